/* Runs the registered tests: all, or those of the files and sentences named as arguments. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"

#define TEST_TIMEOUT_SECONDS 90

static struct test_entry *entries, **entries_end = &entries;
static size_t descriptors_at_start;

void test_register(struct test_entry *entry)
{
	*entries_end = entry;
	entries_end = &entry->next;
}

const char *__ubsan_default_options(void);

/* Otherwise it would report undefined behaviour, and let the test pass. */
const char *__ubsan_default_options(void)
{
	return "halt_on_error=1:print_stacktrace=1";
}

static void set_up(void)
{
	assertions_mark_test_thread();
	descriptors_at_start = count_descriptors();
}

/* Threads may still be leaving, if the last handle was given up on one of them. */
static void check_that_nothing_stayed(void)
{
	clock_thaw();
	wait_until(count_threads("weir-") == 0);
	wait_until(count_descriptors() <= descriptors_at_start);
}

/* `name` is the test's sentence, or its file's name without folder and ".c". */
static bool is_named(const struct test_entry *entry, const char *name)
{
	const char *file = basename(entry->test.file);
	const size_t length = strlen(name);

	return strcmp(entry->test.name, name) == 0 ||
	       (strncmp(file, name, length) == 0 && strcmp(file + length, ".c") == 0);
}

/* Adds every test if `name` is NULL. False if there is none to add. */
static bool add_tests(Suite *suite, const char *name)
{
	TCase *group = tcase_create(name ? name : "all");
	bool found = false;

	tcase_set_timeout(group, TEST_TIMEOUT_SECONDS);
	tcase_add_checked_fixture(group, set_up, check_that_nothing_stayed);
	for (const struct test_entry *entry = entries; entry; entry = entry->next) {
		if (!name || is_named(entry, name)) {
			tcase_add_loop_test(group, &entry->test, 0, entry->variants);
			found = true;
		}
	}
	suite_add_tcase(suite, group);
	if (!found)
		fprintf(stderr, "no test or file is named %s\n", name ? name : "anything");
	return found;
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create(basename(argv[0]));
	bool passed = argc > 1 || add_tests(suite, NULL);
	SRunner *runner;

	for (int i = 1; i < argc; i++)
		passed &= add_tests(suite, argv[i]);
	printf("WEIR_TEST_SEED=%llu\n", (unsigned long long)random_run_seed());
	fflush(stdout);
	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	passed &= srunner_ntests_failed(runner) == 0;
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Runs the registered tests: all, or those of the files and sentences named as arguments. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"

#define TEST_TIMEOUT_SECONDS 90

static struct test_entry *entries, **entries_end = &entries;
static size_t descriptors_at_start;
static _Thread_local bool on_test_thread;

void test_register(struct test_entry *entry)
{
	*entries_end = entry;
	entries_end = &entry->next;
}

void __real__mark_point(const char *file, int line);
void __wrap__mark_point(const char *file, int line);
_Noreturn void __real__ck_assert_failed(const char *file, int line, const char *expression,
					const char *format, ...);
_Noreturn void __wrap__ck_assert_failed(const char *file, int line, const char *expression,
					const char *format, ...) WEIR_PRINTF(4, 5);

const char *__ubsan_default_options(void);

/* Otherwise it would report undefined behaviour, and let the test pass. */
const char *__ubsan_default_options(void)
{
	return "halt_on_error=1:print_stacktrace=1";
}

/*
 * Check logs each assertion that passes, under a lock. On a second thread that
 * lock would order the threads, and hide their races from ThreadSanitizer.
 */
void __wrap__mark_point(const char *file, int line)
{
	const int saved_errno = errno;

	if (!on_test_thread)
		return;
	faults_pause();
	__real__mark_point(file, line);
	faults_resume();
	errno = saved_errno;
}

WEIR_PRINTF(3, 0)
static _Noreturn void fail_with(const char *file, int line, const char *format, va_list arguments)
{
	char text[2048];

	faults_pause();
	vsnprintf(text, sizeof(text), format, arguments);
	__real__ck_assert_failed(file, line, "", "%s", text);
}

void __wrap__ck_assert_failed(const char *file, int line, const char *expression,
			      const char *format, ...)
{
	va_list arguments;

	if (!format)
		test_fail_at(file, line, "%s", expression);
	va_start(arguments, format);
	fail_with(file, line, format, arguments);
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fail_with(file, line, format, arguments);
}

void assert_contains_at(const char *file, int line, const char *text, const char *words)
{
	if (!text || !strstr(text, words))
		test_fail_at(file, line, "\"%s\" lacks \"%s\"", text ? text : "(null)", words);
}

void assert_result_at(const char *file, int line, const char *call, long long result, int expected,
		      const char *words)
{
	if (result != expected)
		test_fail_at(file, line, "%s gave %lld, not %d (latest failure: %s)", call, result,
			     expected, weir_error_message());
	assert_contains_at(file, line, weir_error_message(), words);
}

static void set_up(void)
{
	on_test_thread = true;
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

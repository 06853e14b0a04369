/*
 * test-model SUBJECT [NAME...] searches the subject's scenarios or, if it has any, its broken
 * variants. Each search has a process of its own, which ends at the first failure.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/checker.h"

#define MOST_ENTRIES 128
/* A variant gets more executions than its scenario, so that no small change lets it slip by. */
#define VARIANT_EFFORT 10
/* With the fault switched off, to show that nothing else is what fails. */
#define CONTROL_EXECUTIONS 500

static const struct scenario *scenarios[MOST_ENTRIES];
static struct variant {
	const char *name;
	const char *scenario;
	bool applies;
} variants[MOST_ENTRIES];
static size_t scenario_count, variant_count;

static const struct variant *active_variant;
static const char *expected_words; /* NULL if nothing should fail */

void model_register(const struct scenario *scenario)
{
	model_assert(scenario_count < MOST_ENTRIES);
	scenarios[scenario_count++] = scenario;
}

void model_register_variant(const char *name, const char *scenario, bool applies)
{
	model_assert(variant_count < MOST_ENTRIES);
	variants[variant_count++] = (struct variant){name, scenario, applies};
}

bool model_is_broken(unsigned variant)
{
	return active_variant == &variants[variant];
}

static _Noreturn void conclude(bool passed)
{
	fflush(stdout);
	_exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

void model_fail(const char *format, ...)
{
	char text[512];
	va_list arguments;
	bool is_expected;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	is_expected = expected_words && strstr(text, expected_words);
	if (!is_expected)
		memory_print_trace();
	printf("# execution %u, thread %u, %s membarrier: %s\n", execution, running,
	       has_membarrier ? "with" : "without", text);
	conclude(is_expected);
}

static void on_crash(int signal_number)
{
	model_fail("signal %d", signal_number);
}

static unsigned setting(const char *name)
{
	const char *text = secure_getenv(name);

	return text ? (unsigned)strtoul(text, NULL, 0) : 1;
}

static bool passes(const struct scenario *scenario, unsigned executions, const char *failure)
{
	pid_t child;
	int status;

	fflush(stdout);
	child = fork();
	if (child == 0) {
		expected_words = failure;
		sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash}, NULL);
		search(scenario, executions * setting("WEIR_MODEL_EFFORT"),
		       setting("WEIR_MODEL_SEED"));
		if (failure)
			printf("# no execution of %u failed\n", execution);
		conclude(!failure);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool is_caught(const struct variant *variant)
{
	for (size_t i = 0; variant->applies && i < scenario_count; i++) {
		const struct scenario *scenario = scenarios[i];

		if (strcmp(scenario->name, variant->scenario) != 0)
			continue;
		active_variant = NULL;
		if (!passes(scenario, CONTROL_EXECUTIONS, NULL))
			return false;
		active_variant = variant;
		return passes(scenario, scenario->executions * VARIANT_EFFORT, "");
	}
	printf("# it no longer applies: see variants.py\n");
	return false;
}

static bool is_wanted(const char *name, char **names)
{
	bool wanted = !*names;

	while (*names)
		wanted |= strcmp(*names++, name) == 0;
	return wanted;
}

int main(int argc, char **argv)
{
	void *subject = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
	unsigned count = 0, failures = 0;

	if (!subject) {
		/* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread */
		fprintf(stderr, "%s\n",
			argc > 1 ? dlerror() : "usage: test-model SUBJECT [NAME...]");
		return EXIT_FAILURE;
	}
	memory_adopt(subject);
	for (size_t i = 0; i < (variant_count ? variant_count : scenario_count); i++) {
		const char *name = variant_count ? variants[i].name : scenarios[i]->name;
		bool passed;

		if (!is_wanted(name, argv + 2))
			continue;
		passed = variant_count ? is_caught(&variants[i])
				       : passes(scenarios[i], scenarios[i]->executions,
						scenarios[i]->failure);
		failures += !passed;
		printf("%s %u %s\n", passed ? "ok" : "not ok", ++count, name);
	}
	printf("1..%u\n", count);
	return count && !failures ? EXIT_SUCCESS : EXIT_FAILURE;
}

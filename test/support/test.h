/* Declares tests, and brings in every helper. See test/README.md. */
#ifndef WEIR_TEST_H
#define WEIR_TEST_H

#include <check.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <weir/base.h>

#include "base/internal.h"
#include "support/allocator.h"
#include "support/clock.h"
#include "support/faults.h"
#include "support/process.h"
#include "support/random.h"
#include "support/threads.h"

struct test_entry {
	TTest test;
	int variants;
	struct test_entry *next;
};

void test_register(struct test_entry *entry);

/* A test that runs `count` times, each in a new process, with `variant` counting from 0. */
#define TEST_EACH(sentence, count)                                                                 \
	static void sentence(int variant);                                                         \
	static void run_##sentence(int variant)                                                    \
	{                                                                                          \
		sentence(variant);                                                                 \
		faults_stop(); /* Check needs memory to go on */                                   \
	}                                                                                          \
	__attribute__((constructor)) static void register_##sentence(void)                         \
	{                                                                                          \
		static struct test_entry entry = {                                                 \
			.test = {#sentence, run_##sentence, __FILE__, __LINE__},                   \
			.variants = (int)(count)};                                                 \
		test_register(&entry);                                                             \
	}                                                                                          \
	static void sentence(__attribute__((unused)) int variant)

#define TEST(sentence) TEST_EACH(sentence, 1)

/* These work on any thread. A failure ends the test at once. */
#define assert_ok(call) assert_result_at(__FILE__, __LINE__, #call, (call), 0, "")
#define assert_that(condition)                                                                     \
	(likely(condition) ? (void)0 : test_fail_at(__FILE__, __LINE__, "not so: %s", #condition))
/* The call returns `code`, and weir_error_message() contains `words`. */
#define assert_fails(call, code, words)                                                            \
	assert_result_at(__FILE__, __LINE__, #call, (call), (code), (words))
#define assert_contains(text, words) assert_contains_at(__FILE__, __LINE__, (text), (words))

void assert_result_at(const char *file, int line, const char *call, long long result, int expected,
		      const char *words);
void assert_contains_at(const char *file, int line, const char *text, const char *words);
_Noreturn void test_fail_at(const char *file, int line, const char *format, ...) WEIR_PRINTF(3, 4);
/* For main.c. Only this thread's passed assertions go into Check's log. */
void assertions_mark_test_thread(void);

#endif

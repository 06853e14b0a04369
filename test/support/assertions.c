/* Assertions that work on any thread, and while calls for memory fail. */
#include <stdarg.h>
#include <stdio.h>

#include "support/test.h"

static _Thread_local bool on_test_thread;

void assertions_mark_test_thread(void)
{
	on_test_thread = true;
}

void __real__mark_point(const char *file, int line);
void __wrap__mark_point(const char *file, int line);
_Noreturn void __real__ck_assert_failed(const char *file, int line, const char *expression,
					const char *format, ...);
_Noreturn void __wrap__ck_assert_failed(const char *file, int line, const char *expression,
					const char *format, ...) WEIR_PRINTF(4, 5);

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

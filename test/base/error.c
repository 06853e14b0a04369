/* The thread's latest failure. */
#include "base/error.h"
#include "support/test.h"

TEST(a_thread_that_has_not_failed_has_a_message_all_the_same)
{
	ck_assert_str_eq(weir_error_message(), "no error");
	ck_assert_int_eq(weir_error_cause(), 0);
}

TEST(a_failure_records_its_code_and_message_and_leaves_errno)
{
	errno = EXDEV;
	assert_fails(weir_fail(-EACCES, "login as %s refused", "ann"), -EACCES, "as ann refused");
	ck_assert_int_eq(errno, EXDEV);
	ck_assert_int_eq(weir_error_cause(), -EACCES);
}

TEST(a_failure_can_have_another_code_underneath)
{
	assert_fails(weir__fail_because(WEIR_EALLOCATE, -EIO, "no disk"), WEIR_EALLOCATE, "disk");
	ck_assert_int_eq(weir_error_cause(), -EIO);
}

TEST(a_message_may_quote_the_one_before)
{
	weir_fail(-EIO, "inner");
	weir_fail(-EIO, "outer: %s", weir_error_message());
	ck_assert_str_eq(weir_error_message(), "outer: inner");
}

TEST(a_long_message_is_cut_at_511_bytes)
{
	weir_fail(-EIO, "%02000d", 1);
	ck_assert_uint_eq(strlen(weir_error_message()), 511);
}

TEST(a_message_stays_on_one_line)
{
	weir_fail(-EIO, "one\ntwo\x1b\x7f%s\r\n", "thrée");
	ck_assert_str_eq(weir_error_message(), "one two  thrée");
}

static void fail_with_own_index(void *unused, size_t index)
{
	(void)unused;
	ck_assert_int_eq(weir_error_cause(), 0);
	weir_fail(-(int)index - 1, "a thread's own");
	ck_assert_int_eq(weir_error_cause(), -(int)index - 1);
}

TEST(each_thread_has_a_failure_of_its_own)
{
	weir_fail(-EPIPE, "the first thread's");
	threads_run(8, fail_with_own_index, NULL);
	ck_assert_str_eq(weir_error_message(), "the first thread's");
}

TEST(a_failure_with_no_memory_for_its_message_keeps_its_code)
{
	faults_fail_all(FAULT_MEMORY);
	assert_fails(weir_fail(-EIO, "lost"), -EIO, "out of memory");
	ck_assert_int_eq(weir_error_cause(), -EIO);
	faults_stop();
	assert_fails(weir_fail(-EPIPE, "kept"), -EPIPE, "kept");
}

TEST(a_scope_catches_a_callbacks_failure_and_restores_the_threads_own)
{
	struct weir_error_scope outer, inner;

	weir_fail(-EPIPE, "the caller's");
	errno = EXDEV;
	weir__error_scope_enter(&outer);
	weir_fail(-EIO, "the callback's");
	weir__error_scope_enter(&inner);
	weir__error_scope_leave(&inner, weir_fail(-EBADF, "a nested one's"));
	errno = EBADF;
	weir__error_scope_leave(&outer, -EIO);
	ck_assert_int_eq(errno, EXDEV);
	ck_assert_str_eq(inner.caught.message, "a nested one's");
	ck_assert_str_eq(outer.caught.message, "the callback's");
	ck_assert_int_eq(outer.caught.cause, -EIO);
	ck_assert_str_eq(weir_error_message(), "the caller's");
	ck_assert_int_eq(weir_error_cause(), -EPIPE);
}

TEST(a_callback_that_gives_no_reason_is_described_by_its_code)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	weir__error_scope_leave(&scope, -ECONNREFUSED);
	assert_contains(scope.caught.message, "Connection refused");
	weir__error_scope_enter(&scope);
	weir__error_scope_leave(&scope, 42);
	assert_contains(scope.caught.message, "42");
}

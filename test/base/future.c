/* Futures, through an operation that does nothing but count. */
#include "base/future.h"
#include "base/error.h"
#include "base/threads.h"
#include "job.h"

static atomic_int cancellations, deliveries, destructions, delivered_result;

static void count_cancellation(struct weir_future *future)
{
	(void)future;
	cancellations++;
}

static void count_delivery(struct weir_future *future, int result)
{
	(void)future;
	if (result < 0)
		ck_assert_int_eq(weir_error_cause(), result);
	delivered_result = result;
	deliveries++;
}

static void count_destruction(struct weir_future *future)
{
	(void)future;
	destructions++;
}

static const struct weir_future_kind counting = {
	.on_cancel = count_cancellation, .deliver = count_delivery, .destroy = count_destruction};
static struct weir_future future;

static void finish(int result)
{
	ck_assert(weir__future_decide(&future));
	weir__future_complete(&future, result);
}

static void await_seven(void *unused)
{
	(void)unused;
	ck_assert_int_eq(weir_future_wait(&future, (weir_duration){INT64_MAX}), 7);
}

TEST(every_waiter_gets_the_result)
{
	struct thread *waiters[3];

	weir__future_init(&future, &counting, NULL);
	for (size_t i = 0; i < length_of(waiters); i++)
		waiters[i] = thread_start(await_seven, NULL);
	settle();
	finish(7);
	for (size_t i = 0; i < length_of(waiters); i++)
		thread_join(waiters[i]);
	ck_assert(weir_future_is_done(&future));
	weir_future_free(&future);
	ck_assert(destructions == 1 && cancellations == 0);
}

TEST(the_end_of_a_wait_cancels_nothing)
{
	weir__future_init(&future, &counting, NULL);
	assert_fails(weir_future_wait(&future, NO_WAIT), -ETIMEDOUT, "pending");
	assert_fails(weir_future_wait(&future, weir_ms(1)), -ETIMEDOUT, "1 ms");
	ck_assert(!weir_future_is_done(&future));
	finish(0);
	assert_ok(weir_future_wait(&future, NO_WAIT));
}

static void fail_the_future(void *unused)
{
	(void)unused;
	finish(weir__fail_because(WEIR_EALLOCATE, -EIO, "no disk"));
}

TEST(a_failure_carries_its_cause_and_message_to_the_waiter)
{
	weir__future_init(&future, &counting, NULL);
	thread_join(thread_start(fail_the_future, NULL));
	assert_fails(weir_future_wait(&future, NO_WAIT), WEIR_EALLOCATE, "no disk");
	ck_assert_int_eq(weir_error_cause(), -EIO);
	weir_future_free(&future);
}

TEST(a_failure_keeps_its_code_without_memory_for_its_message)
{
	weir__future_init(&future, &counting, NULL);
	weir_fail(-EIO, "no disk");
	faults_fail_all(FAULT_MEMORY);
	finish(-EIO);
	assert_fails(weir_future_wait(&future, NO_WAIT), -EIO, "out of memory");
}

TEST(only_the_first_cancellation_wins_and_it_is_no_failure_of_its_caller)
{
	weir__future_init(&future, &counting, NULL);
	weir_fail(-EIO, "from before");
	assert_ok(weir_future_cancel(&future));
	ck_assert_str_eq(weir_error_message(), "from before");
	assert_fails(weir_future_cancel(&future), -EALREADY, "cancel");
	assert_fails(weir_future_wait(&future, NO_WAIT), -ECANCELED, "cancelled");
	ck_assert(!weir__future_decide(&future));
	weir_future_free(&future);
	ck_assert_int_eq(cancellations, 1);
}

TEST(freeing_a_pending_future_cancels_it)
{
	weir__future_init(&future, &counting, NULL);
	weir_future_free(&future);
	ck_assert(cancellations == 1 && destructions == 1);
}

TEST(an_operation_with_a_callback_outlives_its_handle_and_keeps_its_owner)
{
	struct owner owner = LIVE_OWNER;
	struct weir_strand strand;

	assert_ok(weir__threads_acquire());
	weir__strand_init(&strand, &owner.ref);
	weir__future_init(&future, &counting, &strand);
	weir__ref_take(&future.ref);
	weir_future_free(&future);
	weir__ref_drop(&owner.ref);
	ck_assert(!owner.is_gone && cancellations == 0);
	finish(weir_fail(-EIO, "no disk"));
	weir__ref_drop(&future.ref);
	weir__threads_release();
	ck_assert(deliveries == 1 && delivered_result == -EIO);
	ck_assert(owner.is_gone && destructions == 1);
}

TEST(a_scrapped_future_never_calls_back_and_lets_its_owner_go)
{
	struct owner owner = LIVE_OWNER;
	struct weir_strand strand;

	weir__strand_init(&strand, &owner.ref);
	weir__future_init(&future, &counting, &strand);
	weir__future_scrap(&future);
	weir__ref_drop(&owner.ref);
	ck_assert(owner.is_gone && destructions == 1 && deliveries == 0);
}

static struct weir_future contested[20000];
static atomic_size_t wins;

static void complete_or_cancel(void *unused, size_t index)
{
	(void)unused;
	for (size_t i = 0; i < length_of(contested); i++) {
		if (index) {
			wins += weir_future_cancel(&contested[i]) == 0;
		} else if (weir__future_decide(&contested[i])) {
			weir__future_complete(&contested[i], 0);
			wins++;
		}
	}
}

TEST(a_result_that_races_cancellations_has_one_winner)
{
	int cancelled = 0;

	for (size_t i = 0; i < length_of(contested); i++)
		weir__future_init(&contested[i], &counting, NULL);
	threads_run(3, complete_or_cancel, NULL);
	for (size_t i = 0; i < length_of(contested); i++) {
		cancelled += weir_future_wait(&contested[i], NO_WAIT) == -ECANCELED;
		weir_future_free(&contested[i]);
	}
	ck_assert_uint_eq(wins, length_of(contested));
	ck_assert_int_eq(cancellations, cancelled);
}

TEST(a_null_future_is_refused_or_ignored)
{
	assert_fails(weir_future_wait(NULL, NO_WAIT), -EINVAL, "future is NULL");
	assert_fails(weir_future_cancel(NULL), -EINVAL, "future is NULL");
	ck_assert(!weir_future_is_done(NULL));
	weir_future_free(NULL);
}

TEST_EACH(a_future_that_is_born_done_is_destroyed_once_by_its_last_holder, 3)
{
	const bool has_handle = variant != 0, has_callback = variant != 1;
	struct owner owner = LIVE_OWNER;
	struct weir_future *handle = NULL;
	struct weir_strand strand;

	assert_ok(weir__threads_acquire());
	weir__strand_init(&strand, &owner.ref);
	weir__future_init_done(&future, &counting, has_callback ? &strand : NULL,
			       has_handle ? &handle : NULL);
	weir__threads_release();
	ck_assert(deliveries == has_callback && destructions == !has_handle);
	if (has_handle) {
		assert_ok(weir_future_wait(handle, NO_WAIT));
		assert_fails(weir_future_cancel(handle), -EALREADY, "cancel");
		weir_future_free(handle);
	}
	ck_assert(destructions == 1 && cancellations == 0);
}

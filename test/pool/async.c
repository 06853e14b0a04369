/* Claims by future and by callback, and the pool's strand. */
#include "base/future.h"
#include "fixture.h"

/* What a claim's callback heard. It keeps the lease. */
struct outcome {
	atomic_int calls;
	int result;
	struct weir_error error;
	struct weir_lease lease;
};

static pthread_t test_thread;

static void keep_outcome(void *user, int result, struct weir_lease *lease)
{
	struct outcome *outcome = user;

	ck_assert(!pthread_equal(pthread_self(), test_thread));
	outcome->result = result;
	outcome->lease = *lease;
	outcome->error.cause = weir_error_cause();
	memccpy(outcome->error.message, weir_error_message(), '\0', WEIR_MESSAGE_CAPACITY);
	outcome->calls++;
}

static void claim_by_callback(struct outcome *outcome, weir_duration timeout,
			      struct weir_future **future)
{
	test_thread = pthread_self();
	assert_ok(weir_claim_async(pool, timeout, &(struct weir_claim_options){.user = outcome},
				   keep_outcome, future));
}

/* Returns the result, with its message and cause made this thread's. */
static int await_outcome(struct outcome *outcome)
{
	settle();
	ck_assert_int_eq(outcome->calls, 1);
	ck_assert((outcome->result == 0) == (outcome->lease.object != NULL));
	return weir__fail_because(outcome->result, outcome->error.cause, "%s",
				  outcome->error.message);
}

static struct weir_future *claim_by_future(weir_duration timeout)
{
	struct weir_future *future;

	assert_ok(weir_claim_future(pool, timeout, NULL, &future));
	return future;
}

static struct weir_lease take_and_free(struct weir_future *future)
{
	struct weir_lease lease;

	assert_ok(weir_future_take_lease(future, HANG_GUARD, &lease));
	weir_future_free(future);
	return lease;
}

TEST_COLD_AND_WARM(a_future_gives_up_its_lease_once)
{
	struct weir_lease lease, again;
	struct weir_future *future;

	open_pool(1);
	warm_up_if(variant);
	future = claim_by_future(NO_WAIT);
	assert_ok(weir_future_wait(future, HANG_GUARD));
	assert_fails(weir_future_cancel(future), -EALREADY, "cancel");
	assert_ok(weir_future_take_lease(future, NO_WAIT, &lease));
	assert_fails(weir_future_take_lease(future, NO_WAIT, &again), -EALREADY, "taken");
	ck_assert_ptr_null(again.object);
	weir_future_free(future);
	assert_nothing_is_idle();
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(a_release_completes_a_future_that_an_earlier_wait_gave_up_on)
{
	struct weir_lease held, lease;
	struct weir_future *future;

	open_pool(1);
	warm_up_if(variant);
	held = claim();
	future = claim_by_future(FOR_EVER);
	assert_fails(weir_future_take_lease(future, NO_WAIT, &lease), -ETIMEDOUT, "pending");
	ck_assert(!weir_future_is_done(future) && stats().waiting == 1);
	release(&held);
	wait_until(weir_future_is_done(future));
	lease = take_and_free(future);
	release(&lease);
	close_pool();
}

TEST(async_claims_time_out_each_at_its_own_deadline)
{
	struct weir_future *late, *early, *hasty;
	struct outcome outcome = {0};
	struct weir_lease held;

	config.name = "crowded";
	open_pool(1);
	held = claim();
	late = claim_by_future(weir_seconds(3));
	early = claim_by_future(weir_seconds(1));
	hasty = claim_by_future(NO_WAIT);
	claim_by_callback(&outcome, weir_seconds(2), NULL);
	clock_run_for((weir_duration){WEIR_SECOND - 1});
	ck_assert(weir_future_is_done(hasty) && !weir_future_is_done(early));
	clock_run_for(weir_ns(1));
	assert_fails(weir_future_wait(early, NO_WAIT), -ETIMEDOUT, "crowded");
	clock_run_for(weir_seconds(1));
	assert_fails(await_outcome(&outcome), -ETIMEDOUT, "crowded");
	ck_assert(!weir_future_is_done(late));
	clock_run_for(weir_seconds(1));
	ck_assert(weir_future_is_done(late));
	ck_assert(stats().timeouts == 4 && stats().waiting == 0);
	weir_future_free(late);
	weir_future_free(early);
	weir_future_free(hasty);
	release(&held);
	assert_pool_holds(1);
	close_pool();
}

TEST(a_cancelled_claim_leaves_the_queue_and_a_second_cancel_is_an_error)
{
	struct weir_future *cancelled, *behind;
	struct weir_lease lease, none;

	open_pool(1);
	lease = claim();
	cancelled = claim_by_future(FOR_EVER);
	behind = claim_by_future(FOR_EVER);
	assert_ok(weir_future_cancel(cancelled));
	assert_fails(weir_future_cancel(cancelled), -EALREADY, "cancel");
	assert_fails(weir_future_take_lease(cancelled, NO_WAIT, &none), -ECANCELED, "cancelled");
	settle();
	ck_assert(stats().waiting == 1 && stats().cancellations == 1);
	release(&lease);
	lease = take_and_free(behind);
	release(&lease);
	weir_future_free(cancelled);
	close_pool();
}

TEST_COLD_AND_WARM(freeing_a_future_cancels_it_or_gives_its_lease_back)
{
	struct weir_future *granted;

	open_pool(1);
	warm_up_if(variant);
	granted = claim_by_future(FOR_EVER);
	assert_ok(weir_future_wait(granted, HANG_GUARD));
	weir_future_free(claim_by_future(FOR_EVER));
	settle();
	ck_assert_uint_eq(stats().cancellations, 1);
	weir_future_free(granted);
	assert_pool_holds(1);
	close_pool();
}

TEST(a_future_may_outlive_its_pool)
{
	struct weir_future *granted, *waiting;

	open_pool(1);
	granted = claim_by_future(FOR_EVER);
	assert_ok(weir_future_wait(granted, HANG_GUARD));
	waiting = claim_by_future(FOR_EVER);
	assert_fails(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT, "");
	weir_future_free(granted);
	wait_until(allocator.contexts_freed == 1 && count_threads("weir-") == 0);
	assert_fails(weir_future_wait(waiting, NO_WAIT), -ESHUTDOWN, "shut");
	assert_fails(weir_future_cancel(waiting), -EALREADY, "");
	weir_future_free(waiting);
}

TEST_COLD_AND_WARM(a_callback_runs_once_and_never_inside_the_callers_claim_or_release)
{
	struct outcome first = {0}, second = {0};

	open_pool(1);
	warm_up_if(variant);
	claim_by_callback(&first, FOR_EVER, NULL);
	assert_ok(await_outcome(&first));
	claim_by_callback(&second, weir_seconds(1), NULL);
	settle();
	ck_assert_int_eq(second.calls, 0);
	release(&first.lease);
	clock_run_for(weir_seconds(2));
	assert_ok(await_outcome(&second));
	assert_nothing_is_idle();
	release(&second.lease);
	close_pool();
}

TEST(a_callback_hears_of_its_cancellation_but_freeing_its_future_cancels_nothing)
{
	struct outcome cancelled = {0}, freed = {0};
	struct weir_future *future;
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	claim_by_callback(&cancelled, FOR_EVER, &future);
	assert_ok(weir_future_cancel(future));
	weir_future_free(future);
	assert_fails(await_outcome(&cancelled), -ECANCELED, "cancelled");
	claim_by_callback(&freed, FOR_EVER, &future);
	weir_future_free(future);
	release(&lease);
	assert_ok(await_outcome(&freed));
	release(&freed.lease);
	close_pool();
}

TEST(a_lease_that_belongs_to_a_callback_cannot_be_taken_from_its_future)
{
	struct outcome outcome = {0};
	struct weir_future *future;
	struct weir_lease lease;

	open_pool(1);
	claim_by_callback(&outcome, FOR_EVER, &future);
	assert_ok(await_outcome(&outcome));
	ck_assert_int_lt(weir_future_take_lease(future, NO_WAIT, &lease), 0);
	weir_future_free(future);
	assert_nothing_is_idle();
	release(&outcome.lease);
	close_pool();
}

TEST(a_callback_hears_of_shutdown_before_destroy_returns_and_a_refused_one_never_runs)
{
	struct outcome waiting = {0}, refused = {0};
	const struct weir_claim_options options = {.user = &refused};

	config.max_waiting = 1;
	config.wait_through_failures = true;
	allocator.fail_with = -EIO;
	start_pool(1);
	claim_by_callback(&waiting, FOR_EVER, NULL);
	assert_fails(weir_claim_async(pool, FOR_EVER, &options, keep_outcome, NULL), -EAGAIN, "");
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	assert_fails(weir_claim_async(pool, FOR_EVER, &options, keep_outcome, NULL), -ESHUTDOWN,
		     "");
	close_pool();
	ck_assert(waiting.calls == 1 && refused.calls == 0);
	assert_fails(await_outcome(&waiting), -ESHUTDOWN, "shut");
}

TEST(an_allocators_failure_reaches_futures_and_callbacks)
{
	struct outcome outcome = {0};
	struct weir_future *future;

	allocator.fail_with = -EIO;
	start_pool(1);
	future = claim_by_future(FOR_EVER);
	claim_by_callback(&outcome, FOR_EVER, NULL);
	clock_run_for(weir_ms(100));
	assert_fails(await_outcome(&outcome), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	ck_assert_int_eq(weir_error_cause(), -EIO);
	assert_fails(weir_future_wait(future, NO_WAIT), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	weir_future_free(future);
	close_pool();
}

TEST(all_three_forms_share_one_queue_in_order_of_arrival)
{
	struct claimer second = {0}, fourth = {0};
	struct outcome third = {0};
	struct weir_future *first;
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	first = claim_by_future(FOR_EVER);
	claimer_start(&second, FOR_EVER);
	claim_by_callback(&third, FOR_EVER, NULL);
	claimer_start(&fourth, FOR_EVER);
	clock_run_for(weir_ms(2));
	release(&lease);
	assert_nothing_is_idle();
	lease = take_and_free(first);
	release(&lease);
	claimer_finish_and_release(&second);
	assert_ok(await_outcome(&third));
	ck_assert(claimer_waits(&fourth));
	release(&third.lease);
	claimer_finish_and_release(&fourth);
	close_pool();
}

static bool is_first_object(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	return weir_slot_claims(slot) > 0 &&
	       ((struct test_object *)weir_slot_object(slot))->serial == 1;
}

TEST_EACH(an_object_handed_to_an_async_claim_is_checked_like_any_other, 2)
{
	struct weir_future *future;
	struct weir_lease lease;

	config.has_expired = is_first_object;
	open_pool(1);
	lease = claim();
	future = claim_by_future(FOR_EVER);
	clock_run_for(weir_ms(2 * variant));
	release(&lease);
	lease = take_and_free(future);
	ck_assert_uint_eq(serial_of(&lease), 2);
	release(&lease);
	close_pool();
}

static size_t served; /* not atomic: only the strand orders it */

static void release_in_turn(void *user, int result, struct weir_lease *lease)
{
	assert_ok(result);
	if ((uintptr_t)user != served++)
		ck_abort_msg("claim %zu was served out of turn", (size_t)(uintptr_t)user);
	use_object(lease->object);
	release(lease);
}

TEST(twenty_thousand_callbacks_pass_one_object_along_in_order)
{
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	for (uintptr_t i = 0; i < 20000; i++)
		assert_ok(weir_claim_async(pool, FOR_EVER,
					   &(struct weir_claim_options){.user = (void *)i},
					   release_in_turn, NULL));
	clock_run_for(weir_ms(2));
	release(&lease);
	lease = claim();
	release(&lease);
	close_pool();
	ck_assert_uint_eq(served, 20000);
}

static atomic_size_t race_grants, race_cancellations, race_callbacks;

static void count_and_release(void *user, int result, struct weir_lease *lease)
{
	(void)user;
	if (result == 0)
		use_object(lease->object);
	release(lease);
	race_callbacks += result == -ECANCELED;
}

static void claim_and_cancel(void *by_callback, size_t index)
{
	for (int i = 0; i < 2000; i++) {
		struct weir_future *future;
		int cancelled;

		assert_ok(weir_claim_async(pool, HANG_GUARD, NULL,
					   *(int *)by_callback ? count_and_release : NULL,
					   &future));
		if ((index + (size_t)i) % 16 == 0)
			sched_yield();
		cancelled = weir_future_cancel(future) == 0;
		assert_fails(weir_future_wait(future, HANG_GUARD), cancelled ? -ECANCELED : 0, "");
		*(cancelled ? &race_cancellations : &race_grants) += 1;
		weir_future_free(future);
	}
}

/* By future, then by callback. */
TEST_EACH(a_cancel_that_races_a_grant_has_one_winner_and_loses_no_object, 2)
{
	open_pool(1);
	clock_thaw();
	threads_run(4, claim_and_cancel, &variant);
	settle();
	ck_assert_uint_eq(stats().claims, race_grants);
	ck_assert_uint_eq(stats().cancellations, race_cancellations);
	ck_assert_uint_eq(race_callbacks, variant ? race_cancellations : 0);
	assert_pool_holds(1);
	close_pool();
}

static void run_in_turn(void *user)
{
	ck_assert_uint_eq((uintptr_t)user, served++);
}

TEST(posted_functions_run_in_order_even_after_shutdown_and_before_destroy_returns)
{
	open_pool(1);
	for (uintptr_t i = 0; i < 1000; i++) {
		if (i == 500)
			assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
		assert_ok(weir_pool_post(pool, run_in_turn, (void *)i));
	}
	close_pool();
	ck_assert_uint_eq(served, 1000);
}

TEST(a_blocked_strand_holds_up_callbacks_but_not_claims_timeouts_or_allocation)
{
	struct gate gate = {.closed = true};
	struct outcome outcome = {0};
	struct weir_future *future;
	struct weir_lease lease;

	open_pool(2);
	assert_ok(weir_pool_post(pool, pass_gate, &gate));
	claim_by_callback(&outcome, FOR_EVER, NULL);
	lease = claim();
	future = claim_by_future(weir_seconds(1));
	clock_run_for(weir_seconds(1));
	ck_assert(weir_future_is_done(future));
	weir_future_free(future);
	future = claim_by_future(FOR_EVER);
	assert_ok(weir_discard(&lease));
	lease = take_and_free(future);
	release(&lease);
	ck_assert_int_eq(outcome.calls, 0);
	gate_open(&gate);
	assert_ok(await_outcome(&outcome));
	release(&outcome.lease);
	close_pool();
}

TEST(no_lease_can_be_taken_from_a_future_of_another_kind)
{
	static const struct weir_future_kind other_kind;
	static struct weir_future futures[16]; /* room for what a claim's would have after it */
	struct weir_lease lease;

	weir__future_init(futures, &other_kind, NULL);
	assert_fails(weir_future_take_lease(futures, NO_WAIT, &lease), -EINVAL, "not from");
}

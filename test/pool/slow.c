/* A user's code that is slow holds up only what needs its answer. */
#include "fixture.h"

static struct gate checking;
static atomic_int checks, slow_checks;
static atomic_bool slow_check_fails;

static bool check(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	checks++;
	if (atomic_fetch_sub(&slow_checks, 1) <= 0)
		return false;
	gate_pass(&checking);
	return slow_check_fails;
}

static void hold_up_next_check(void)
{
	gate_close(&checking);
	slow_checks = 1;
}

TEST(a_waiter_in_a_slow_check_is_not_granted_a_second_object)
{
	struct weir_lease leases[2];
	struct claimer first = {0}, second = {0};

	config.has_expired = check;
	open_pool(2);
	claim_many(leases, 2);
	claimer_start(&first, FOR_EVER);
	claimer_start(&second, FOR_EVER);
	hold_up_next_check();
	release(&leases[0]); /* the clock stands still, so the first is woken to look for itself */
	wait_until(checking.waiting == 1);
	clock_advance(weir_ms(2));
	release(&leases[1]);
	claimer_finish_and_release(&second);
	gate_open(&checking);
	claimer_finish_and_release(&first);
	close_pool();
}

TEST_EACH(an_async_claim_times_out_during_the_slow_check_of_another, 2)
{
	struct weir_future *checked, *hurried;
	struct weir_lease leases[2];

	config.has_expired = check;
	open_pool(2);
	claim_many(leases, 2);
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &checked));
	assert_ok(weir_claim_future(pool, weir_ms(100), NULL, &hurried));
	settle();
	hold_up_next_check();
	release(&leases[0]);
	wait_until(checking.waiting == 1);
	if (variant)
		release(&leases[1]); /* a grant that it never gets to check */
	clock_advance(weir_ms(100));
	wait_until(weir_future_is_done(hurried));
	assert_fails(weir_future_wait(hurried, NO_WAIT), -ETIMEDOUT, "no object within 100 ms");
	ck_assert_uint_eq(stats().timeouts, 1);
	gate_open(&checking);
	assert_ok(weir_future_wait(checked, HANG_GUARD));
	weir_future_free(checked);
	weir_future_free(hurried);
	release(&leases[1]);
	settle();
	assert_pool_holds(2);
	close_pool();
}

/* Leaves the pool's async claims stuck behind the check of the future that it returns. */
static struct weir_future *block_async_claims(struct weir_lease *held)
{
	struct weir_future *future;
	struct weir_lease lease;

	config.has_expired = check;
	open_pool(2);
	*held = claim();
	lease = claim();
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
	hold_up_next_check();
	release(&lease);
	wait_until(checking.waiting == 1);
	return future;
}

TEST(an_async_claim_that_begins_during_the_slow_check_of_another_times_out_too)
{
	struct weir_lease held;
	struct weir_future *checked = block_async_claims(&held), *hurried;

	assert_ok(weir_claim_future(pool, weir_ms(100), NULL, &hurried));
	clock_run_for(weir_ms(100));
	assert_fails(weir_future_wait(hurried, NO_WAIT), -ETIMEDOUT, "no object");
	gate_open(&checking);
	weir_future_free(checked);
	weir_future_free(hurried);
	release(&held);
	close_pool();
}

static bool accept_unless_choosy(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	return !weir_slot_user(slot);
}

TEST(a_choosy_async_claim_times_out_during_the_slow_check_of_another_too)
{
	struct weir_future *choosy, *checked;
	struct weir_lease lease;

	config.has_expired = check;
	config.accept = accept_unless_choosy;
	open_pool(1);
	assert_ok(weir_claim_future(pool, weir_ms(100),
				    &(struct weir_claim_options){.user = &lease}, &choosy));
	settle();
	lease = claim();
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &checked));
	settle();
	gate_close(&checking);
	slow_checks = 2;
	gate_admit(&checking, 1); /* the choosy claim's own check */
	release(&lease);
	clock_run_for(weir_ms(100));
	ck_assert_uint_eq(checking.waiting, 1);
	assert_fails(weir_future_wait(choosy, NO_WAIT), -ETIMEDOUT, "no object");
	gate_open(&checking);
	weir_future_free(choosy);
	weir_future_free(checked);
	close_pool();
}

/* By a cancellation, after which its user pointer may be gone, and by a shutdown. */
TEST_EACH(a_claim_that_ends_before_its_grant_is_checked_runs_no_check_and_gets_nothing, 2)
{
	struct weir_lease held;
	struct weir_future *checked = block_async_claims(&held), *ended;

	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &ended));
	release(&held);
	checks = 0;
	if (variant)
		assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	else
		assert_ok(weir_future_cancel(ended));
	gate_open(&checking);
	settle();
	ck_assert(checks == 0 && stats().waiting == 0);
	assert_fails(weir_future_wait(ended, NO_WAIT), variant ? -ESHUTDOWN : -ECANCELED, "");
	weir_future_free(checked);
	weir_future_free(ended);
	close_pool();
}

/* The one behind it is a thread, and then a future. */
TEST_EACH(a_waiter_that_was_woken_for_two_objects_passes_one_on_before_its_slow_check, 2)
{
	struct claimer first = {0}, second = {0};
	struct weir_future *future = NULL;
	struct weir_lease leases[2];

	config.has_expired = check;
	open_pool(2);
	claim_many(leases, 2);
	claimer_start(&first, FOR_EVER);
	if (variant)
		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
	else
		claimer_start(&second, FOR_EVER);
	claimer_suspend(&first);
	release_many(leases, 2);
	gate_close(&checking);
	slow_checks = 2;
	claimer_resume();
	settle();
	ck_assert_uint_eq(checking.waiting, 2);
	gate_open(&checking);
	claimer_finish_and_release(&first);
	if (variant)
		assert_ok(weir_future_wait(future, HANG_GUARD));
	else
		claimer_finish_and_release(&second);
	weir_future_free(future);
	close_pool();
}

static void keep_result(void *user, int result, struct weir_lease *lease)
{
	ck_assert_ptr_null(lease->object);
	*(atomic_int *)user = result;
}

/* The object passes that check, or fails it. */
TEST_EACH(the_callback_of_a_cancelled_claim_waits_for_its_own_check, 2)
{
	static atomic_int result;
	struct weir_future *future;
	struct weir_lease lease;

	config.has_expired = check;
	open_pool(1);
	lease = claim();
	assert_ok(weir_claim_async(pool, FOR_EVER, &(struct weir_claim_options){.user = &result},
				   keep_result, &future));
	settle();
	hold_up_next_check();
	release(&lease);
	wait_until(checking.waiting == 1);
	slow_check_fails = variant;
	assert_ok(weir_future_cancel(future));
	settle();
	ck_assert_int_eq(result, 0);
	gate_open(&checking);
	wait_until(result == -ECANCELED);
	weir_future_free(future);
	settle();
	ck_assert_uint_eq(stats().cancellations, 1);
	assert_pool_holds(1);
	close_pool();
}

static pthread_key_t key;

static void dawdle_at_exit(void *unused)
{
	(void)unused;
	gate_pass(&checking);
}

static int allocate_with_thread_data(void *context, void **object)
{
	pthread_setspecific(key, &key);
	return test_allocate(context, object);
}

TEST(a_slow_destructor_on_a_worker_does_not_outlast_the_timeout_of_destroy)
{
	ck_assert_int_eq(pthread_key_create(&key, dawdle_at_exit), 0);
	config.allocate = allocate_with_thread_data;
	open_pool(1);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	gate_close(&checking);
	clock_thaw();
	(void)weir_pool_destroy(pool, weir_ms(50)); /* on a busy machine it may time out */
	wait_until(checking.waiting == 1);
	ck_assert_uint_eq(allocator.contexts_freed, 1);
	gate_open(&checking);
	wait_until(count_threads("weir-") == 0);
}

TEST_EACH(a_cancelled_future_is_done_at_once_unless_its_own_check_is_running, 2)
{
	struct weir_lease lease;

	config.has_expired = variant ? check : NULL;
	open_pool(1);
	lease = claim();
	for (int i = 0; i < 20000; i++) {
		struct weir_future *future;

		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
		assert_ok(weir_future_cancel(future));
		assert_fails(weir_future_wait(future, NO_WAIT), -ECANCELED, "cancelled");
		weir_future_free(future);
	}
	ck_assert_uint_eq(stats().cancellations, 20000);
	release(&lease);
	close_pool();
}

static atomic_bool all_are_bad;

static bool find_bad_in_a_second(void *context, void *object)
{
	(void)context, (void)object;
	if (all_are_bad)
		clock_sleep(weir_seconds(1));
	return all_are_bad;
}

static void claim_among_bad_objects(void *warm)
{
	struct weir_lease lease;

	warm_up_if(*(int *)warm);
	all_are_bad = true;
	assert_fails(weir_claim(pool, weir_ms(1500), &lease), -ETIMEDOUT, "");
}

static void open_pool_of_ten_with_no_more_to_come(void)
{
	config.is_broken = find_bad_in_a_second;
	open_pool(10);
	allocator.fail_with = -EIO;
}

TEST_COLD_AND_WARM(slow_checks_of_many_bad_objects_end_at_the_claims_deadline)
{
	struct thread *thread;

	open_pool_of_ten_with_no_more_to_come();
	thread = thread_start(claim_among_bad_objects, &variant);
	clock_run_for(weir_seconds(2));
	ck_assert(thread_is_done(thread));
	thread_join(thread);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], 2);
	close_pool();
}

TEST(slow_checks_end_at_the_deadline_of_a_claim_that_has_queued_too)
{
	struct claimer waiter = {0};
	struct weir_lease leases[10];

	open_pool_of_ten_with_no_more_to_come();
	claim_many(leases, 10);
	claimer_start(&waiter, weir_ms(1500));
	claimer_suspend(&waiter);
	release_many(leases, 10);
	all_are_bad = true;
	claimer_resume();
	clock_run_for(weir_seconds(2));
	ck_assert(!claimer_waits(&waiter));
	assert_fails(claimer_finish(&waiter), -ETIMEDOUT, "");
	close_pool();
}

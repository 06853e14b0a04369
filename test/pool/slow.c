/* A user's code that is slow holds up only what needs its answer. */
#include "fixture.h"

static struct gate checking;
static atomic_int slow_checks;

static void dawdle(void)
{
	if (atomic_fetch_sub(&slow_checks, 1) > 0)
		gate_pass(&checking);
}

static bool expires_never(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	(void)slot;
	dawdle();
	return false;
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

	config.has_expired = expires_never;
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

	config.has_expired = expires_never;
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

static void keep_result(void *user, int result, struct weir_lease *lease)
{
	ck_assert_ptr_null(lease->object);
	*(atomic_int *)user = result;
}

TEST(the_callback_of_a_cancelled_claim_waits_for_its_own_check)
{
	static atomic_int result;
	struct weir_future *future;
	struct weir_lease lease;

	config.has_expired = expires_never;
	open_pool(1);
	lease = claim();
	assert_ok(weir_claim_async(pool, FOR_EVER, &(struct weir_claim_options){.user = &result},
				   keep_result, &future));
	settle();
	hold_up_next_check();
	release(&lease);
	wait_until(checking.waiting == 1);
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

	config.has_expired = variant ? expires_never : NULL;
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

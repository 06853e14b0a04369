/* Shutdown and destruction. */
#include "fixture.h"

TEST_COLD_AND_WARM(shutdown_deallocates_every_object_refuses_claims_and_can_be_repeated)
{
	struct weir_future *future;
	struct weir_lease lease;

	open_pool(3);
	warm_up_if(variant);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	ck_assert(allocator.deallocated == 3 && allocator.contexts_freed == 0);
	assert_fails(weir_claim(pool, FOR_EVER, &lease), -ESHUTDOWN, "shut");
	assert_fails(weir_claim_future(pool, FOR_EVER, NULL, &future), -ESHUTDOWN, "shut");
	assert_fails(weir_claim_future(pool, NO_WAIT, NULL, &future), -ESHUTDOWN, "shut");
	ck_assert_uint_eq(stats().refusals, 0);
	assert_fails(weir_pool_set_target_size(pool, 5), -ESHUTDOWN, "shut");
	assert_ok(weir_pool_shutdown(pool, NO_WAIT));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_SHUTDOWN], 3);
	ck_assert_uint_eq(stats().live, 0);
	close_pool();
}

TEST_COLD_AND_WARM(shutdown_wakes_waiters_at_once_and_lends_nothing_more)
{
	struct claimer waiters[3] = {0};
	struct weir_lease lease, other;

	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	for (size_t i = 0; i < 3; i++)
		claimer_start(&waiters[i], FOR_EVER);
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	for (size_t i = 0; i < 3; i++)
		assert_fails(claimer_finish(&waiters[i]), -ESHUTDOWN, "shut");
	release(&lease);
	assert_fails(weir_claim(pool, NO_WAIT, &other), -ESHUTDOWN, "shut");
	close_pool();
}

static void await_ready_in_vain(void *unused)
{
	(void)unused;
	assert_fails(weir_pool_await_ready(pool, FOR_EVER), -ESHUTDOWN, "shut");
}

TEST(shutdown_ends_a_wait_for_readiness_though_an_allocation_hangs)
{
	struct thread *thread;

	gate_close(&allocator.allocating);
	start_pool(1);
	thread = thread_start(await_ready_in_vain, NULL);
	settle();
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert(thread_is_done(thread));
	thread_join(thread);
	gate_open(&allocator.allocating);
	close_pool();
}

static void shut_down(void *unused)
{
	(void)unused;
	assert_ok(weir_pool_shutdown(pool, FOR_EVER));
	ck_assert_uint_eq(allocator.footprint, 0);
}

TEST_COLD_AND_WARM(shutdown_waits_for_late_returns_discards_and_allocations)
{
	struct weir_lease leases[2];
	struct thread *closers[2];

	open_pool(2);
	warm_up_if(variant);
	claim_many(leases, 2);
	gate_close(&allocator.allocating);
	assert_ok(weir_pool_set_target_size(pool, 5));
	wait_until(allocator.allocating.waiting == 1);
	closers[0] = thread_start(shut_down, NULL);
	closers[1] = thread_start(shut_down, NULL);
	settle();
	release(&leases[0]);
	assert_ok(weir_discard(&leases[1]));
	settle();
	gate_open(&allocator.allocating);
	thread_join(closers[0]);
	thread_join(closers[1]);
	ck_assert(allocator.attempts == 3 && allocator.deallocated == 3);
	close_pool();
}

TEST(shutdown_completes_at_once_though_no_allocation_ever_succeeded)
{
	allocator.fail_with = -EIO;
	start_pool(3);
	clock_run_for(weir_seconds(20));
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	close_pool();
}

TEST_COLD_AND_WARM(shutdown_times_out_on_leaked_leases_and_says_how_many)
{
	struct weir_lease leases[7];

	config.name = "leaky";
	open_pool(9);
	warm_up_if(variant);
	claim_many(leases, 7);
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "leaky");
	settle();
	clock_thaw();
	assert_fails(weir_pool_shutdown(pool, weir_ms(1)), -ETIMEDOUT, " 7 ");
	ck_assert_uint_eq(allocator.deallocated, 2);
	release_many(leases, 7);
	close_pool();
}

TEST_COLD_AND_WARM(leases_stay_valid_after_a_destroy_that_timed_out)
{
	struct weir_lease leases[2];

	open_pool(3);
	warm_up_if(variant);
	claim_many(leases, 2);
	assert_fails(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	use_object(leases[0].object);
	release(&leases[0]);
	settle();
	ck_assert(allocator.deallocated == 2 && allocator.contexts_freed == 0);
	assert_ok(weir_discard(&leases[1]));
	await_the_end();
}

TEST(the_context_is_freed_only_after_a_hung_allocation_has_ended)
{
	gate_close(&allocator.allocating);
	start_pool(1);
	assert_fails(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert_uint_eq(allocator.contexts_freed, 0);
	gate_open(&allocator.allocating);
	await_the_end();
}

TEST(destroying_a_pool_under_waiting_claims_fails_them)
{
	struct claimer waiters[8] = {0};

	config.wait_through_failures = true;
	allocator.fail_with = -EIO;
	start_pool(1);
	for (size_t i = 0; i < length_of(waiters); i++)
		claimer_start(&waiters[i], FOR_EVER);
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	for (size_t i = 0; i < length_of(waiters); i++)
		assert_fails(claimer_finish(&waiters[i]), -ESHUTDOWN, "shut");
	await_the_end();
}

static void release_or_destroy(void *leases, size_t index)
{
	if (index < 2)
		release((struct weir_lease *)leases + index);
	else
		assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

TEST_COLD_AND_WARM(a_destroy_may_race_the_last_releases)
{
	config.size = 2;
	for (size_t round = 1; round <= 100; round++) {
		struct weir_lease leases[2];

		assert_ok(weir_pool_create(&pool, &config));
		warm_up_if(variant);
		claim_many(leases, 2);
		threads_run(3, release_or_destroy, leases);
		ck_assert_uint_eq(allocator.deallocated, 2 * round);
	}
}

static struct gate resetting;

static int reset_slowly(void *context, void *object)
{
	(void)context;
	gate_pass(&resetting);
	use_object(object);
	return 0;
}

static void use_then_reset_slowly(void *warm)
{
	warm_up_if(*(int *)warm);
	gate_close(&resetting);
	use_once();
}

TEST_COLD_AND_WARM(a_pool_may_be_destroyed_under_a_release_in_progress)
{
	struct thread *holder;

	config.reset = reset_slowly;
	open_pool(1);
	holder = thread_start(use_then_reset_slowly, &variant);
	wait_until(resetting.waiting == 1);
	assert_fails(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert_uint_eq(allocator.deallocated, 0);
	gate_open(&resetting);
	thread_join(holder);
	await_the_end();
}

static void claim_until_shut_down(void *unused)
{
	struct weir_lease lease;
	int result;

	(void)unused;
	while ((result = weir_claim(pool, HANG_GUARD, &lease)) == 0) {
		use_object(lease.object);
		release(&lease);
	}
	assert_fails(result, -ESHUTDOWN, "shut");
}

TEST(shutdown_under_full_load_deallocates_each_object_once)
{
	for (size_t round = 0; round < 20; round++) {
		struct thread *threads[3];

		allocator = (struct test_allocator){0};
		config.size = 1 + round % 4;
		assert_ok(weir_pool_create(&pool, &config));
		for (size_t i = 0; i < length_of(threads); i++)
			threads[i] = thread_start(claim_until_shut_down, NULL);
		wait_until(stats().claims >= round * 200);
		assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
		for (size_t i = 0; i < length_of(threads); i++)
			thread_join(threads[i]);
		close_pool();
	}
}

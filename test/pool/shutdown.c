/* Shutdown and destruction. */
#include "fixture.h"

static void await_the_end(void)
{
	wait_until(allocator.contexts_freed == 1);
	ck_assert_uint_eq(allocator.deallocated, allocator.allocated);
}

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

TEST(a_thread_cache_that_outlives_its_pool_lends_nothing_to_the_next)
{
	for (int round = 0; round < 6; round++) {
		allocator = (struct test_allocator){0};
		gate_close(&allocator.allocating);
		start_pool(1 + (size_t)round % 2);
		assert_nothing_is_idle();
		gate_open(&allocator.allocating);
		warm_up_if(true);
		ck_assert_uint_eq(stats().claims, WARM_UP_CLAIMS);
		close_pool();
	}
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

/* The rest is about ending a pool from each of its own callbacks. */

enum callback {
	ALLOCATE,
	DEALLOCATE,
	HAS_EXPIRED,
	HAS_EXPIRED_IN_SWEEP,
	IS_BROKEN,
	ACCEPT,
	RESET,
	POSTED,
	CLAIM_CALLBACK,
	LISTENER,
	SHOULD_REVOKE,
	CALLBACKS
};

static atomic_int ending_callback = CALLBACKS;
static int (*end_pool)(struct weir_pool *pool, weir_duration timeout);
static atomic_bool has_ended;

static bool end_pool_in(enum callback callback)
{
	int expected = (int)callback;

	if (atomic_compare_exchange_strong(&ending_callback, &expected, CALLBACKS)) {
		assert_fails(end_pool(pool, FOR_EVER), -EDEADLK, "callback");
		has_ended = true;
	}
	return false;
}

static int end_in_allocate(void *context, void **object)
{
	end_pool_in(ALLOCATE);
	return test_allocate(context, object);
}

static void end_in_deallocate(void *context, void *object)
{
	end_pool_in(DEALLOCATE);
	test_deallocate(context, object);
}

static bool end_in_has_expired(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return end_pool_in(HAS_EXPIRED) || end_pool_in(HAS_EXPIRED_IN_SWEEP);
}

static bool end_in_is_broken(void *context, void *object)
{
	(void)context, (void)object;
	return end_pool_in(IS_BROKEN);
}

static bool end_in_accept(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return !end_pool_in(ACCEPT);
}

static int end_in_reset(void *context, void *object)
{
	(void)context, (void)object;
	return end_pool_in(RESET);
}

static void end_when_posted(void *user)
{
	(void)user;
	end_pool_in(POSTED);
}

static void end_in_claim_callback(void *user, int result, struct weir_lease *lease)
{
	(void)user;
	assert_ok(result);
	end_pool_in(CLAIM_CALLBACK);
	release(lease);
}

static void end_in_listener(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
	end_pool_in(LISTENER);
}

static bool end_in_should_revoke(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	return end_pool_in(SHOULD_REVOKE);
}

static void provoke(enum callback callback)
{
	const struct weir_claim_options options = {.hold_limit =
							   weir_ms(callback == SHOULD_REVOKE)};
	struct weir_lease lease;
	int result;

	if (callback == POSTED) {
		assert_ok(weir_pool_post(pool, end_when_posted, NULL));
	} else if (callback == CLAIM_CALLBACK) {
		assert_ok(weir_claim_async(pool, FOR_EVER, NULL, end_in_claim_callback, NULL));
	} else if (callback == HAS_EXPIRED_IN_SWEEP) {
		clock_run_for(weir_seconds(31));
	} else {
		result = weir_claim_with(pool, NO_WAIT, &options, &lease);
		ck_assert(result == 0 || result == -ESHUTDOWN);
		clock_run_for(weir_ms(100));
		assert_ok(callback == RESET ? weir_release(&lease) : weir_discard(&lease));
	}
}

static void end_from_callback(enum callback callback)
{
	const struct weir_listener listener = {.on_event = end_in_listener,
					       .kinds = WEIR_EVENT_BIT(WEIR_EVENT_RETIRED)};

	config.allocate = end_in_allocate;
	config.deallocate = end_in_deallocate;
	config.has_expired = end_in_has_expired;
	config.is_broken = end_in_is_broken;
	config.accept = end_in_accept;
	config.reset = end_in_reset;
	config.should_revoke = end_in_should_revoke;
	open_pool(2);
	ck_assert_int_gt(weir_pool_add_listener(pool, &listener), 0);
	ending_callback = (int)callback;
	provoke(callback);
	wait_until(has_ended);
}

TEST_EACH(shutdown_from_the_pools_own_callback_does_not_deadlock, CALLBACKS)
{
	end_pool = weir_pool_shutdown;
	end_from_callback((enum callback)variant);
	close_pool();
}

TEST_EACH(destroy_from_the_pools_own_callback_does_not_deadlock, CALLBACKS)
{
	end_pool = weir_pool_destroy;
	end_from_callback((enum callback)variant);
	await_the_end();
}

static void destroy_other_pool(void *other)
{
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
	has_ended = true;
}

TEST(a_callback_may_destroy_another_pool_and_wait_for_it)
{
	struct weir_pool *other;

	open_pool(1);
	assert_ok(
		weir_pool_create(&other, &(struct weir_pool_config){.object_size = 8, .size = 4}));
	assert_ok(weir_pool_post(pool, destroy_other_pool, other));
	wait_until(has_ended);
	close_pool();
}

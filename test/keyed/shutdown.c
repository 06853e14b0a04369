/* Shutdown and destroy. */
#include "fixture.h"

TEST(shutdown_fails_claims_and_waits_for_leases)
{
	struct weir_lease held, lease;
	struct weir_future *waiting;

	start(1, 0);
	use_heavily("b");
	held = claim("a");
	waiting = claim_later("a");
	assert_fails(weir_keyed_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "still out");
	assert_fails(try_claim("b", HANG_GUARD, &lease), -ESHUTDOWN, "shut down");
	settle();
	ck_assert(!weir_lease_is_revoked(&held));
	assert_fails(try_claim("c", HANG_GUARD, &lease), -ESHUTDOWN, "shut down");
	assert_ok(weir_release(&held));
	assert_fails(weir_future_wait(waiting, HANG_GUARD), -ESHUTDOWN, "shut down");
	weir_future_free(waiting);
	assert_ok(weir_keyed_shutdown(keyed, HANG_GUARD));
	ck_assert_uint_eq(footprint, 0);
	ck_assert_uint_eq(sum().claims, 2001);
	ck_assert_uint_eq(contexts_freed, 0);
	finish();
}

/* The round that closes idle keys is held up part of the way, by deallocations that hang. */
TEST(no_key_lends_from_a_thread_cache_once_shutdown_has_returned)
{
	struct weir_lease lease;

	start_frozen(0, 1, 0);
	for (char key[] = "aa"; key[1] <= 'z'; key[1]++)
		use(key);
	use_heavily("b");
	settle();
	gate_close(&allocator_of("a")->deallocating);
	assert_fails(weir_keyed_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "");
	assert_fails(try_claim("b", NO_WAIT, &lease), -ESHUTDOWN, "shut down");
	gate_open(&allocator_of("a")->deallocating);
	clock_thaw();
	finish();
}

/* At once, and after a plain shutdown has done all that it can. */
TEST_EACH(a_forced_shutdown_revokes_every_lease, 2)
{
	struct weir_lease one, other;

	start(1, 0);
	one = claim("a");
	other = claim("b");
	if (variant) {
		assert_fails(weir_keyed_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "");
		settle();
	}
	assert_fails(weir_keyed_force_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "objects 2");
	ck_assert(weir_lease_is_revoked(&one) && weir_lease_is_revoked(&other));
	assert_ok(weir_release(&one));
	assert_ok(weir_release(&other));
	finish();
}

TEST(the_keys_in_use_are_closed_before_shutdown_returns_though_no_worker_can_start)
{
	struct weir_lease lease;

	start_frozen(0, 1, 0);
	lease = claim("a");
	clock_run_for(weir_seconds(10)); /* idle workers go */
	faults_fail_all(FAULT_THREAD);
	assert_fails(weir_keyed_force_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "");
	ck_assert(weir_lease_is_revoked(&lease));
	faults_stop();
	give_back(lease);
	clock_thaw();
	finish();
}

/* One may be waiting out a grace period in real time, and begins its idle time only then. */
static bool workers_have_gone(void)
{
	clock_run_for(weir_seconds(1));
	return count_threads("weir-worker") == 0;
}

/* An eviction sets the quota's alarm, and the other pool keeps the timer thread. */
TEST(a_keyed_pool_leaves_no_alarm_behind)
{
	struct weir_pool *other;

	start_frozen(1, 0, 1);
	assert_ok(
		weir_pool_create(&other, &(struct weir_pool_config){.object_size = 8, .size = 1}));
	use("a");
	use("b");
	settle();
	finish();
	clock_run_for(weir_seconds(1)); /* that alarm would go off in freed memory */
	wait_until(workers_have_gone());
	clock_run_for(weir_seconds(1)); /* they are joined */
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
}

TEST(a_lease_outlives_a_destroy_that_timed_out)
{
	struct weir_lease lease;

	start(1, 0);
	lease = claim("a");
	assert_fails(weir_keyed_destroy(keyed, NO_WAIT), -ETIMEDOUT, "still out");
	settle();
	ck_assert_uint_eq(contexts_freed, 0);
	assert_ok(weir_release(&lease));
	wait_until(contexts_freed == 1 && !count_threads("weir-"));
}

static atomic_int interruptions;

static void interrupt_allocations(void *context)
{
	(void)context;
	interruptions++;
	gate_open(&allocator_of("a")->allocating);
}

TEST(interrupt_allocations_runs_once_at_shutdown_and_not_for_a_dropped_key)
{
	each.interrupt_allocations = interrupt_allocations;
	start(1, 0);
	gate_close(&allocator_of("a")->allocating);
	weir_future_free(claim_later("a"));
	use("b");
	use("c");
	assert_ok(drop("b"));
	settle();
	ck_assert_int_eq(interruptions, 0);
	assert_ok(weir_keyed_shutdown(keyed, HANG_GUARD));
	finish();
	ck_assert_int_eq(interruptions, 1);
}

static int shut_down_in_reset(void *context, void *object)
{
	(void)context;
	(void)object;
	assert_fails(weir_keyed_shutdown(keyed, HANG_GUARD), -EDEADLK, "own callback");
	return 0;
}

TEST(shutdown_from_a_callback_does_not_wait)
{
	struct weir_lease lease;

	each.reset = shut_down_in_reset;
	start(1, 0);
	use("a");
	assert_fails(try_claim("b", HANG_GUARD, &lease), -ESHUTDOWN, "shut down");
	finish();
}

static int shut_down_and_fail(void *context, const struct weir_key *key,
			      struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	(void)key, (void)adjusted, (void)pool;
	shut_down_in_reset(context, NULL);
	return -EIO;
}

TEST(shutdown_from_create_pool_does_not_wait)
{
	struct weir_lease lease;

	config.create_pool = shut_down_and_fail;
	start(1, 0);
	assert_fails(try_claim("a", HANG_GUARD, &lease), -EIO, "create_pool failed");
	finish();
}

static int end_keyed_in_reset(void *context, void *object)
{
	(void)context, (void)object;
	finish();
	return 0;
}

TEST(a_callback_of_another_keyed_pool_may_wait_for_this_one_to_end)
{
	const struct weir_pool_config blocks = {
		.object_size = 8, .size = 1, .reset = end_keyed_in_reset};
	struct weir_keyed *other;
	struct weir_lease lease;

	start(1, 0);
	use("a");
	assert_ok(weir_keyed_create(&other, &(struct weir_keyed_config){0}, &blocks));
	assert_ok(weir_keyed_claim(other, "a", 1, HANG_GUARD, &lease));
	give_back(lease);
	assert_ok(weir_keyed_destroy(other, HANG_GUARD));
}

static struct gate creating;

static int create_slowly(void *context, const struct weir_key *key,
			 struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	gate_pass(&creating);
	return create_plain_pool(context, key, adjusted, pool);
}

static void claim_in_vain(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	assert_fails(try_claim("a", HANG_GUARD, &lease), -ESHUTDOWN, "shut down");
}

TEST(a_key_that_is_being_made_is_shut_down_too)
{
	struct thread *maker, *follower;

	config.create_pool = create_slowly;
	start(1, 0);
	gate_close(&creating);
	maker = thread_start(claim_in_vain, NULL);
	wait_until(creating.waiting == 1);
	follower = thread_start(claim_in_vain, NULL);
	settle();
	assert_fails(weir_keyed_destroy(keyed, NO_WAIT), -ETIMEDOUT, "not shut down");
	thread_join(follower);
	gate_open(&creating);
	thread_join(maker);
	wait_until(contexts_freed == 1 && !count_threads("weir-"));
}

static int fail_slowly(void *context, const struct weir_key *key, struct weir_pool_config *adjusted,
		       struct weir_pool **pool)
{
	(void)context, (void)key, (void)adjusted, (void)pool;
	gate_pass(&creating);
	return weir_fail(-ESHUTDOWN, "the server is shut down");
}

static void shut_down(void *unused)
{
	(void)unused;
	assert_ok(weir_keyed_shutdown(keyed, HANG_GUARD));
}

TEST(a_shutdown_that_waits_for_create_pool_ends_when_that_fails)
{
	struct thread *maker, *closer;

	config.create_pool = fail_slowly;
	start_frozen(0, 1, 0);
	gate_close(&creating);
	maker = thread_start(claim_in_vain, NULL);
	wait_until(creating.waiting == 1);
	closer = thread_start(shut_down, NULL);
	settle();
	gate_open(&creating);
	thread_join(maker);
	settle();
	ck_assert(thread_is_done(closer));
	thread_join(closer);
	finish();
}

static void shut_down_again(void *context)
{
	shut_down_in_reset(context, NULL);
	interruptions++;
}

TEST(shutdown_from_interrupt_allocations_does_not_wait)
{
	each.interrupt_allocations = shut_down_again;
	start(1, 0);
	use("a");
	finish();
	ck_assert_int_eq(interruptions, 1);
}

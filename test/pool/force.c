/* Forced shutdown. */
#include "fixture.h"

static atomic_int interrupts;

static void interrupt(void *context, void *object)
{
	ck_assert_ptr_eq(((struct test_object *)object)->allocator, context);
	interrupts++;
}

static void expect_revoked(void *context, const struct weir_holder *holder)
{
	(void)context;
	ck_assert(holder->revoked);
}

/* Cold and warm, in a pool without limits and in one with them. */
TEST_EACH(a_forced_shutdown_revokes_every_lease_and_still_waits_for_the_holders, 4)
{
	struct weir_lease leases[2], copy;

	config.interrupt = interrupt;
	config.hold_limit = weir_minutes(variant / 2 ? 1 : 0);
	open_pool(3);
	warm_up_if(variant % 2);
	claim_many(leases, 2);
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert(interrupts == 2 && allocator.deallocated == 1);
	ck_assert(weir_lease_is_revoked(&leases[0]) && weir_lease_is_revoked(&leases[1]));
	ck_assert_uint_eq(stats().revoked, 2);
	ck_assert_int_eq(weir_pool_list_holders(pool, expect_revoked, NULL), 2);
	copy = leases[0];
	release_many(leases, 2);
	ck_assert(!weir_lease_is_revoked(&copy));
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	ck_assert_uint_eq(allocator.attempts, 3);
	close_pool();
}

static void hold_until_interrupted(void *unused)
{
	struct weir_lease lease = claim();

	(void)unused;
	wait_until(interrupts == 1);
	release(&lease);
}

TEST(a_forced_shutdown_completes_once_the_interrupted_holder_lets_go)
{
	struct thread *holder;

	config.interrupt = interrupt;
	open_pool(1);
	holder = thread_start(hold_until_interrupted, NULL);
	wait_until(stats().claimed == 1);
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	thread_join(holder);
	close_pool();
}

/* Cold and warm, in a pool without limits and in one with them. */
TEST_EACH(without_an_interrupt_hook_a_holder_can_still_see_that_it_is_revoked, 4)
{
	struct weir_lease lease;

	config.hold_limit = weir_minutes(variant / 2 ? 1 : 0);
	open_pool(1);
	warm_up_if(variant % 2);
	lease = claim();
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	ck_assert(!weir_lease_is_revoked(&lease));
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "1 lease");
	ck_assert(weir_lease_is_revoked(&lease));
	release(&lease);
	close_pool();
}

static struct gate deliberating;

static bool spare_slowly(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	gate_pass(&deliberating);
	return false;
}

/* Variant 1 lets go before the policy has answered, and so needs no interrupt. */
TEST_EACH(a_forced_shutdown_interrupts_a_lease_only_after_the_policy_has_finished_with_it, 2)
{
	struct weir_lease lease;

	config.is_overdue = spare_slowly;
	config.interrupt = interrupt;
	open_pool(1);
	gate_close(&deliberating);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(deliberating.waiting, 1);
	if (variant)
		release(&lease);
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert_int_eq(interrupts, 0);
	gate_open(&deliberating);
	settle();
	ck_assert_int_eq(interrupts, !variant);
	release(&lease);
	close_pool();
}

static bool check_slowly(void *context, void *object)
{
	(void)context, (void)object;
	gate_pass(&deliberating);
	return false;
}

TEST(a_claim_that_is_under_way_does_not_escape_a_forced_shutdown)
{
	struct claimer late = {0};

	config.is_broken = check_slowly;
	config.interrupt = interrupt;
	open_pool(1);
	gate_close(&deliberating);
	claimer_start(&late, FOR_EVER);
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	gate_open(&deliberating);
	if (claimer_finish(&late) != -ESHUTDOWN) {
		ck_assert(weir_lease_is_revoked(&late.lease));
		wait_until(interrupts == 1);
	}
	release(&late.lease);
	close_pool();
}

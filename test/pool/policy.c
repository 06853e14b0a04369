/* A lease that ends while a policy is still looking at it. */
#include "fixture.h"

static struct gate deliberating = {.closed = true};

static bool revoke_slowly(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	gate_pass(&deliberating);
	return true;
}

TEST_COLD_AND_WARM(a_verdict_that_comes_after_the_release_does_not_revoke_the_next_lease)
{
	struct claimer next = {0};
	struct weir_lease lease;

	config.hold_limit = weir_seconds(1);
	config.should_revoke = revoke_slowly;
	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(deliberating.waiting, 1);
	release(&lease);
	claimer_start(&next, FOR_EVER);
	gate_open(&deliberating);
	settle();
	ck_assert(!claimer_waits(&next));
	ck_assert(!weir_lease_is_revoked(&next.lease) && stats().revoked == 0);
	ck_assert_uint_eq(claimer_finish_and_release(&next), 1);
	close_pool();
}

TEST(an_object_is_not_deallocated_while_a_policy_looks_at_it)
{
	struct weir_lease lease;

	config.is_overdue = revoke_slowly;
	open_pool(1);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(deliberating.waiting, 1);
	assert_ok(weir_discard(&lease));
	settle();
	ck_assert_uint_eq(allocator.deallocated, 0);
	gate_open(&deliberating);
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

static atomic_int resets, reset_result;

static int reset_as_told(void *context, void *object)
{
	(void)context, (void)object;
	resets++;
	return reset_result;
}

enum fate {
	KEPT,
	USED_UP,
	FAILS_RESET,
	DISCARDED,
	FATES
};

/* Cold and warm, for each fate. */
TEST_EACH(a_release_that_meets_a_policy_returns_at_once_and_is_completed_afterwards, 2 * FATES)
{
	const enum fate fate = (enum fate)(variant / 2);
	struct weir_lease lease, copy;

	config.is_overdue = revoke_slowly;
	config.max_claims = (variant % 2 ? WARM_UP_CLAIMS : 0) + (fate == USED_UP ? 1U : 5U);
	config.reset = reset_as_told;
	config.burst = 1;
	open_pool(1);
	warm_up_if(variant % 2);
	lease = copy = claim();
	resets = 0;
	reset_result = fate == FAILS_RESET ? -EIO : 0;
	clock_run_for(weir_seconds(1.1));
	assert_ok(fate == DISCARDED ? weir_discard(&lease) : weir_release(&lease));
	assert_fails(weir_release(&copy), -ESTALE, "");
	ck_assert_int_eq(weir_pool_list_holders(pool, ignore_holder, NULL), 0);
	ck_assert_int_eq(resets, 0);
	gate_open(&deliberating);
	settle();
	ck_assert_int_eq(resets, fate == KEPT || fate == FAILS_RESET);
	ck_assert_uint_eq(stats().overdue, 0);
	ck_assert_uint_eq(use_once(), fate == KEPT ? 1 : 2);
	close_pool();
}

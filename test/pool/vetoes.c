/* Claims for which `accept` passes objects over. */
#include "fixture.h"

/* A claim's user pointer is the one serial number that it takes, or NULL for any. */
static bool accept_wanted(void *context, const struct weir_slot_info *slot)
{
	const uintptr_t wanted = (uintptr_t)weir_slot_user(slot);

	(void)context;
	return !wanted || wanted == ((struct test_object *)weir_slot_object(slot))->serial;
}

static struct weir_claim_options wanting(uintptr_t serial)
{
	return (struct weir_claim_options){.user = (void *)serial};
}

TEST_COLD_AND_WARM(a_veto_passes_an_object_over_for_one_claim_and_leaves_it_in_the_pool)
{
	struct weir_claim_options options;
	struct weir_lease lease;
	size_t claims;

	config.accept = accept_wanted;
	open_pool(40);
	claims = warm_up_if(variant) + 40;
	for (uintptr_t serial = 1; serial <= 40; serial++) {
		options = wanting(serial);
		assert_ok(weir_claim_with(pool, NO_WAIT, &options, &lease));
		ck_assert_uint_eq(serial_of(&lease), serial);
		release(&lease);
	}
	options = wanting(99);
	assert_fails(weir_claim_with(pool, NO_WAIT, &options, &lease), -ETIMEDOUT, "");
	ck_assert_uint_eq(stats().claims, claims);
	assert_pool_holds(40);
	ck_assert_uint_eq(allocator.attempts, 40);
	close_pool();
}

/* Young waiters, then old ones. */
TEST_EACH(a_waiter_that_vetoes_an_object_sleeps_on_and_does_not_keep_it_from_others, 2)
{
	struct claimer picky = {.options = wanting(2)}, easy = {0};
	struct weir_lease leases[2];
	size_t second;

	config.accept = accept_wanted;
	open_pool(2);
	claim_many(leases, 2);
	second = serial_of(&leases[1]) == 2;
	claimer_start(&picky, FOR_EVER);
	claimer_start(&easy, FOR_EVER);
	clock_run_for(weir_ms(2 * variant));
	release(&leases[!second]);
	ck_assert_uint_eq(claimer_finish_and_release(&easy), 1);
	ck_assert(claimer_waits(&picky));
	ck_assert_uint_eq(use_once(), 1);
	release(&leases[second]);
	ck_assert_uint_eq(claimer_finish_and_release(&picky), 2);
	close_pool();
}

TEST_EACH(an_async_claim_can_veto_too, 2)
{
	const struct weir_claim_options options = wanting(2);
	struct weir_future *future;
	struct weir_lease lease;

	config.accept = accept_wanted;
	open_pool(1);
	assert_ok(weir_claim_future(pool, FOR_EVER, &options, &future));
	clock_run_for(weir_ms(2 * variant));
	ck_assert_uint_eq(use_once(), 1);
	settle();
	ck_assert(!weir_future_is_done(future));
	assert_ok(weir_pool_set_target_size(pool, 2));
	assert_ok(weir_future_take_lease(future, HANG_GUARD, &lease));
	ck_assert_uint_eq(serial_of(&lease), 2);
	release(&lease);
	weir_future_free(future);
	close_pool();
}

TEST(a_claim_that_vetoes_every_idle_object_gets_a_burst_one)
{
	struct claimer picky = {.options = wanting(2)};

	config.accept = accept_wanted;
	config.burst = 1;
	open_pool(1);
	claimer_start(&picky, FOR_EVER);
	ck_assert_uint_eq(claimer_finish_and_release(&picky), 2);
	close_pool();
}

TEST(a_veto_does_not_use_up_max_claims)
{
	const struct weir_claim_options options = wanting(99);
	struct weir_lease lease;

	config.accept = accept_wanted;
	config.max_claims = 2;
	open_pool(1);
	for (int i = 0; i < 5; i++)
		assert_fails(weir_claim_with(pool, NO_WAIT, &options, &lease), -ETIMEDOUT, "");
	ck_assert(use_once() == 1);
	ck_assert(use_once() == 1);
	ck_assert(use_once() == 2);
	close_pool();
}

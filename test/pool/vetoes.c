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
		assert_ok(weir_claim_with(pool, serial % 2 ? NO_WAIT : FOR_EVER, &options, &lease));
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

TEST(an_async_claim_goes_past_a_veto_to_an_idle_object_at_once)
{
	config.accept = accept_wanted;
	open_pool(2);
	for (uintptr_t serial = 1; serial <= 2; serial++) {
		const struct weir_claim_options options = wanting(serial);
		struct weir_future *future;
		struct weir_lease lease;

		assert_ok(weir_claim_future(pool, NO_WAIT, &options, &future));
		assert_ok(weir_future_take_lease(future, NO_WAIT, &lease));
		ck_assert_uint_eq(serial_of(&lease), serial);
		release(&lease);
		weir_future_free(future);
	}
	close_pool();
}

/* The clock stands still, so none of them looks again by itself. */
TEST(a_release_goes_down_a_queue_of_choosy_waiters_to_the_one_that_wants_it)
{
	struct claimer waiters[] = {
		{.options = wanting(3)}, {.options = wanting(3)}, {.options = wanting(2)}};
	const struct weir_claim_options options = wanting(2);
	struct weir_lease lease;

	config.accept = accept_wanted;
	open_pool(2);
	assert_ok(weir_claim_with(pool, NO_WAIT, &options, &lease));
	for (size_t i = 0; i < length_of(waiters); i++)
		claimer_start(&waiters[i], FOR_EVER);
	release(&lease);
	ck_assert(!claimer_waits(&waiters[2]));
	claimer_finish_and_release(&waiters[2]);
	settle();
	resize(3);
	claimer_finish_and_release(&waiters[0]);
	claimer_finish_and_release(&waiters[1]);
	close_pool();
}

static struct gate deciding;

static bool accept_wanted_slowly(void *context, const struct weir_slot_info *slot)
{
	gate_pass(&deciding);
	return accept_wanted(context, slot);
}

TEST(a_waiter_that_vetoes_its_burst_object_gets_another)
{
	struct claimer picky = {.options = wanting(2)};

	config.accept = accept_wanted_slowly;
	config.burst = 2;
	open_pool(0);
	gate_close(&deciding);
	claimer_start(&picky, FOR_EVER);
	gate_open(&deciding);
	ck_assert(!claimer_waits(&picky));
	ck_assert_uint_eq(claimer_finish_and_release(&picky), 2);
	close_pool();
}

static atomic_bool vetoes;

static bool accept_unless_told(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return !vetoes;
}

TEST(a_veto_fails_a_claim_by_a_thread_that_holds_one_of_its_cached_objects)
{
	struct weir_lease held;

	config.accept = accept_unless_told;
	open_pool(2);
	warm_up_if(true);
	held = claim();
	warm_up_if(true);
	vetoes = true;
	assert_nothing_is_idle();
	release(&held);
	close_pool();
}

static bool accept_after_a_rest(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	ck_assert_int_le(weir_slot_age(slot).ns, 3 * WEIR_SECOND);
	return weir_slot_idle(slot).ns >= WEIR_SECOND;
}

TEST(accept_sees_the_age_and_idle_time_even_of_the_callers_objects)
{
	struct test_object object = {0};

	config = (struct weir_pool_config){.objects = (void *[]){&object},
					   .accept = accept_after_a_rest};
	open_pool(1);
	for (int round = 0; round < 2; round++) {
		assert_nothing_is_idle();
		clock_run_for(weir_seconds(1));
		use_once();
	}
	close_pool();
}

static atomic_bool breaks;

static bool break_once_if_told(void *context, void *object)
{
	(void)context, (void)object;
	return atomic_exchange(&breaks, false);
}

TEST(the_fast_path_heeds_a_veto_and_a_broken_object)
{
	config.accept = accept_unless_told;
	config.is_broken = break_once_if_told;
	open_pool(1);
	warm_up_if(true);
	vetoes = true;
	assert_nothing_is_idle();
	vetoes = false;
	warm_up_if(true);
	ck_assert_uint_eq(use_once(), 1);
	breaks = true;
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

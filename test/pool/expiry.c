/* When objects are replaced. */
#include <inttypes.h>

#include "fixture.h"

/* What has_expired was last shown, and what it answers. */
static struct {
	atomic_size_t calls;
	_Atomic int64_t age, idle;
	_Atomic uint64_t claims;
	_Atomic(void *) user;
	atomic_size_t doomed_serial; /* expires the next time that it is seen, and only then */
	struct gate gate;
} checks;

static bool record_check(void *context, const struct weir_slot_info *slot)
{
	struct test_object *object = weir_slot_object(slot);
	size_t serial = object->serial;

	ck_assert_ptr_eq(context, &allocator);
	ck_assert(!object->in_use);
	gate_pass(&checks.gate);
	checks.age = weir_slot_age(slot).ns;
	checks.idle = weir_slot_idle(slot).ns;
	checks.claims = weir_slot_claims(slot);
	checks.user = weir_slot_user(slot);
	checks.calls++;
	return atomic_compare_exchange_strong(&checks.doomed_serial, &serial, 0);
}

static void assert_seen(int64_t age_seconds, int64_t idle_seconds, uint64_t claims)
{
	ck_assert_int_le(imaxabs(checks.age - age_seconds * WEIR_SECOND), TICK);
	ck_assert_int_le(imaxabs(checks.idle - idle_seconds * WEIR_SECOND), TICK);
	ck_assert_uint_eq(checks.claims, claims);
}

TEST_COLD_AND_WARM(age_idle_time_and_claim_count_are_right_and_start_afresh_with_each_object)
{
	config.has_expired = record_check;
	open_pool(1);
	for (int object = 0; object < 2; object++) {
		struct weir_lease lease;
		size_t claims;

		clock_run_for(weir_seconds(2));
		use_once();
		assert_seen(2, 2, 0);
		claims = 1 + warm_up_if(variant);
		lease = claim();
		assert_seen(2, 0, claims);
		clock_run_for(weir_seconds(3));
		release(&lease);
		clock_run_for(weir_seconds(4));
		lease = claim();
		assert_seen(9, 4, claims + 1);
		assert_ok(weir_discard(&lease));
	}
	close_pool();
}

TEST(an_object_that_is_taken_from_another_threads_cache_keeps_its_idle_time)
{
	config.has_expired = record_check;
	open_pool(1);
	warm_up_if(true);
	clock_run_for(weir_seconds(4));
	thread_join(thread_start(use_once_here, NULL));
	assert_seen(4, 4, WARM_UP_CLAIMS);
	close_pool();
}

static const uint64_t claim_limits[] = {1, 2, 255, 256, 257, 1500};

TEST_EACH(an_object_serves_exactly_max_claims, length_of(claim_limits))
{
	config.max_claims = claim_limits[variant];
	open_pool(1);
	for (uint64_t i = 0; i < 3 * config.max_claims; i++)
		if (use_once() != 1 + i / config.max_claims)
			ck_abort_msg("claim %ju got the wrong object", (uintmax_t)i);
	settle();
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_CLAIMS], 3);
	close_pool();
}

static void deallocate_used_up(void *context, void *object)
{
	ck_assert_int_eq(((struct test_object *)object)->value,
			 ((struct test_object *)object)->serial <= 10 ? 4 * WARM_UP_CLAIMS / 10
								      : 0);
	test_deallocate(context, object);
}

TEST(the_claim_count_stays_exact_while_threads_take_an_object_from_each_other)
{
	config.max_claims = 4 * WARM_UP_CLAIMS / 10;
	config.deallocate = deallocate_used_up;
	open_pool(1);
	clock_thaw();
	threads_run(4, use_often, NULL);
	close_pool();
}

TEST_COLD_AND_WARM(an_expired_verdict_sticks_whatever_check_interval_says)
{
	config.has_expired = record_check;
	config.check_interval = weir_seconds(5);
	open_pool(1);
	warm_up_if(variant);
	clock_run_for(weir_seconds(6));
	checks.doomed_serial = 1;
	gate_close(&allocator.deallocating);
	assert_nothing_is_idle();
	assert_nothing_is_idle();
	gate_open(&allocator.deallocating);
	ck_assert_uint_eq(use_once(), 2);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_EXPIRED], 1);
	close_pool();
}

TEST(has_expired_runs_at_every_claim_by_default)
{
	config.has_expired = record_check;
	open_pool(1);
	checks.calls = 0;
	warm_up_if(true);
	ck_assert_uint_eq(checks.calls, WARM_UP_CLAIMS);
	close_pool();
}

TEST_COLD_AND_WARM(has_expired_runs_once_in_each_check_interval)
{
	config.has_expired = record_check;
	config.check_interval = weir_seconds(2);
	open_pool(1);
	warm_up_if(variant);
	for (int round = 0; round < 3; round++) {
		checks.calls = 0;
		clock_run_for(weir_ms(1100));
		use_once();
		use_once();
		clock_run_for(weir_ms(1100));
		use_once();
		use_once();
		ck_assert_uint_eq(checks.calls, 1);
	}
	close_pool();
}

TEST(a_replacement_is_checked_at_its_first_claim_whatever_check_interval_says)
{
	config.has_expired = record_check;
	config.check_interval = weir_minutes(1);
	open_pool(1);
	for (size_t object = 1; object <= 3; object++) {
		struct weir_lease lease = claim();

		ck_assert_uint_eq(checks.calls, object);
		assert_ok(weir_discard(&lease));
		settle();
	}
	close_pool();
}

TEST_COLD_AND_WARM(check_after_idle_spares_an_object_that_was_used_lately)
{
	config.has_expired = record_check;
	config.check_after_idle = weir_seconds(2);
	open_pool(1);
	warm_up_if(variant);
	for (int i = 0; i < 40; i++) {
		clock_run_for(weir_seconds(1));
		use_once();
	}
	ck_assert_uint_eq(checks.calls, 0);
	clock_run_for(weir_ms(2100));
	use_once();
	use_once();
	ck_assert_uint_eq(checks.calls, 1);
	close_pool();
}

TEST_COLD_AND_WARM(a_claimed_object_is_neither_checked_nor_deallocated)
{
	struct weir_lease lease;

	config.has_expired = record_check;
	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	checks.calls = 0;
	clock_run_for(weir_minutes(11));
	assert_ok(weir_pool_expire_all(pool));
	settle();
	ck_assert(checks.calls == 0 && allocator.deallocated == 0);
	release(&lease);
	settle();
	ck_assert_uint_eq(allocator.deallocated, 1);
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

TEST(an_object_that_a_sweep_is_checking_is_not_lent_until_the_check_ends)
{
	struct claimer waiter = {0};

	config.has_expired = record_check;
	open_pool(1);
	gate_close(&checks.gate);
	clock_run_for(weir_seconds(31));
	ck_assert_uint_eq(checks.gate.waiting, 1);
	ck_assert_uint_eq(stats().claimed, 1);
	claimer_start(&waiter, FOR_EVER);
	ck_assert(claimer_waits(&waiter));
	gate_open(&checks.gate);
	ck_assert_uint_eq(claimer_finish_and_release(&waiter), 1);
	close_pool();
}

TEST(a_sweep_is_no_claim_and_does_not_end_an_idle_time)
{
	config.has_expired = record_check;
	config.sweep_interval = weir_seconds(1);
	open_pool(1);
	clock_run_for(weir_seconds(10));
	ck_assert_uint_ge(checks.calls, 9);
	ck_assert_uint_le(checks.calls, 11);
	ck_assert_ptr_null(checks.user);
	use_once();
	assert_seen(10, 10, 0);
	ck_assert_uint_eq(stats().claims, 1);
	close_pool();
}

TEST(there_are_no_sweeps_when_they_are_off)
{
	config.has_expired = record_check;
	config.sweep_interval = weir_off();
	open_pool(1);
	checks.calls = 0;
	clock_run_for(weir_minutes(5));
	ck_assert_uint_eq(checks.calls, 0);
	close_pool();
}

/* Variant 1 checks the objects thousands of times. */
TEST_EACH(objects_made_together_expire_apart_in_the_last_fifth_of_max_age, 2)
{
	config.max_age = weir_seconds(100);
	config.has_expired = variant ? record_check : NULL;
	config.sweep_interval = weir_seconds(variant);
	open_pool(100);
	for (int second = 0; second < 79; second++) {
		clock_run_for(weir_seconds(1));
		warm_up_if(variant);
	}
	ck_assert_uint_eq(allocator.deallocated, 0);
	clock_run_for(weir_seconds(11));
	/* Half are expected. Chance gives under 15 or over 85 once in 10^12 runs. */
	ck_assert_uint_ge(allocator.deallocated, 15);
	ck_assert_uint_le(allocator.deallocated, 85);
	clock_run_for((weir_duration){10 * WEIR_SECOND + TICK});
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_AGE], 100);
	assert_pool_holds(100);
	close_pool();
}

TEST_COLD_AND_WARM(a_sweep_replaces_an_expired_object_even_in_a_threads_cache)
{
	config.has_expired = record_check;
	open_pool(1);
	use_once();
	warm_up_if(variant);
	checks.doomed_serial = 1;
	clock_run_for(weir_seconds(31));
	ck_assert(allocator.deallocated == 1 && allocator.allocated == 2);
	close_pool();
}

TEST_COLD_AND_WARM(after_expire_all_no_claim_gets_an_older_object)
{
	struct weir_lease held, leases[3];

	open_pool(3);
	held = claim();
	warm_up_if(variant);
	assert_ok(weir_pool_expire_all(pool));
	release(&held);
	claim_many(leases, 3);
	for (size_t i = 0; i < 3; i++)
		ck_assert_uint_gt(serial_of(&leases[i]), 3);
	release_many(leases, 3);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_EXPIRE_ALL], 3);
	close_pool();
}

TEST(expire_all_covers_an_object_that_is_being_made)
{
	gate_close(&allocator.allocating);
	start_pool(1);
	assert_ok(weir_pool_expire_all(pool));
	gate_open(&allocator.allocating);
	ck_assert_uint_eq(use_once(), 2);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_EXPIRE_ALL], 1);
	close_pool();
}

static atomic_size_t last_doomed_serial;
static atomic_bool expiring_ended;

static void expire_or_claim(void *unused, size_t index)
{
	(void)unused;
	for (int i = 0; index == 0 && i < 200; i++) {
		const size_t begun = allocator.attempts;

		assert_ok(weir_pool_expire_all(pool));
		last_doomed_serial = begun;
		use_once();
	}
	if (index == 0)
		expiring_ended = true;
	while (!expiring_ended) {
		const size_t doomed = last_doomed_serial;

		if (use_once() <= doomed)
			ck_abort_msg("an object from before expire_all was lent");
	}
}

TEST(expire_all_holds_while_other_threads_claim)
{
	open_pool(3);
	clock_thaw();
	threads_run(3, expire_or_claim, NULL);
	close_pool();
}

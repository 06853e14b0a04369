/* reset, is_broken, reallocate and interrupt_allocations. */
#include "fixture.h"

static atomic_int reset_result;
static atomic_size_t resets;

static int reset(void *context, void *object)
{
	ck_assert_msg(context == &allocator, "reset got the wrong context");
	use_object(object);
	resets++;
	errno = EBADF;
	return reset_result ? weir_fail(reset_result, "cannot roll back") : 0;
}

TEST_COLD_AND_WARM(reset_runs_in_each_release_but_not_in_a_discard_or_a_stale_release)
{
	struct weir_lease lease, copy;
	size_t releases;

	config.reset = reset;
	open_pool(1);
	releases = warm_up_if(variant) + 1;
	lease = copy = claim();
	release(&lease);
	ck_assert_uint_eq(resets, releases);
	lease = claim();
	assert_fails(weir_release(&copy), -ESTALE, "");
	assert_ok(weir_discard(&lease));
	close_pool();
	ck_assert_uint_eq(resets, releases);
}

static const struct {
	int result;
	enum weir_reason reason;
} verdicts[] = {
	{-EIO, WEIR_REASON_RESET_FAILED},
	{1, WEIR_REASON_RESET_FAILED},
	{WEIR_EBROKEN, WEIR_REASON_BROKEN},
	{WEIR_EUNFINISHED, WEIR_REASON_UNFINISHED},
};

TEST_EACH(a_failed_reset_replaces_the_object_and_the_release_succeeds, 2 * length_of(verdicts))
{
	struct weir_lease lease;

	config.reset = reset;
	open_pool(1);
	warm_up_if(variant % 2);
	lease = claim();
	reset_result = verdicts[variant / 2].result;
	weir_fail(-EPIPE, "the holder's own");
	errno = EXDEV;
	release(&lease);
	ck_assert_int_eq(errno, EXDEV);
	ck_assert_str_eq(weir_error_message(), "the holder's own");
	reset_result = 0;
	ck_assert_uint_eq(use_once(), 2);
	ck_assert_uint_eq(stats().retirements[verdicts[variant / 2].reason], 1);
	close_pool();
}

TEST(one_of_the_callers_objects_stays_out_until_a_reset_succeeds)
{
	struct test_object object = {0};

	config = (struct weir_pool_config){
		.context = &allocator, .objects = (void *[]){&object}, .reset = reset};
	reset_result = -EIO;
	open_pool(1);
	use_once();
	clock_run_for(weir_seconds(1));
	ck_assert_uint_le(resets, 20);
	assert_nothing_is_idle();
	reset_result = 0;
	clock_run_for(weir_seconds(5));
	assert_pool_holds(1);
	close_pool();
}

static atomic_size_t broken_serial, brokenness_checks, expiry_checks;

static bool is_broken(void *context, void *object)
{
	(void)context;
	brokenness_checks++;
	return ((struct test_object *)object)->serial == broken_serial;
}

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	ck_assert_uint_ne(((struct test_object *)weir_slot_object(slot))->serial, broken_serial);
	expiry_checks++;
	return false;
}

TEST_COLD_AND_WARM(is_broken_runs_at_every_claim_and_sweep_whatever_the_intervals_say)
{
	size_t claims;

	config.is_broken = is_broken;
	config.has_expired = has_expired;
	config.check_interval = config.check_after_idle = weir_minutes(5);
	open_pool(1);
	use_once();
	brokenness_checks = 0;
	claims = warm_up_if(variant);
	ck_assert_uint_eq(brokenness_checks, claims);
	broken_serial = 1;
	ck_assert_uint_eq(use_once(), 2);
	broken_serial = 2;
	clock_run_for(weir_seconds(31));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], 2);
	ck_assert_uint_eq(expiry_checks, 0);
	close_pool();
}

TEST(is_broken_alone_is_reason_enough_to_sweep)
{
	config.is_broken = is_broken;
	open_pool(1);
	broken_serial = 1;
	clock_run_for(weir_seconds(31));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], 1);
	close_pool();
}

TEST(is_broken_runs_before_has_expired)
{
	config.is_broken = is_broken;
	config.has_expired = has_expired;
	open_pool(1);
	use_once();
	broken_serial = 1;
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

static enum {
	IN_PLACE,
	MOVES,
	FAILS,
	MOVES_AND_FAILS,
	LOSES_OBJECT
} refreshing;
static atomic_size_t refreshes;

static int refresh(void *context, void **object)
{
	refreshes++;
	if (refreshing == MOVES || refreshing == MOVES_AND_FAILS || refreshing == LOSES_OBJECT) {
		test_deallocate(context, *object);
		*object = NULL;
		if (refreshing != LOSES_OBJECT)
			assert_ok(test_allocate(context, object));
	}
	return refreshing == FAILS || refreshing == MOVES_AND_FAILS ? -EIO : 0;
}

TEST_COLD_AND_WARM(reallocate_refreshes_an_object_in_place_and_its_life_starts_afresh)
{
	config.reallocate = refresh;
	config.max_age = weir_seconds(100);
	config.max_claims = WARM_UP_CLAIMS + 1;
	open_pool(1);
	for (size_t round = 1; round <= 3; round++) {
		warm_up_if(variant);
		clock_run_for(weir_seconds(round == 1 ? 100.1 : 10));
		if (round > 1)
			assert_ok(weir_pool_expire_all(pool));
		settle();
		ck_assert_uint_eq(refreshes, round);
	}
	ck_assert_uint_eq(use_once(), 1);
	ck_assert_uint_eq(stats().allocations, 4);
	close_pool();
	ck_assert(refreshes == 3 && allocator.attempts == 1);
}

TEST_EACH(reallocate_may_change_the_object_or_fail_and_nothing_leaks, 4)
{
	static const size_t next_serial[] = {
		[MOVES] = 2, [FAILS] = 2, [MOVES_AND_FAILS] = 3, [LOSES_OBJECT] = 2};

	refreshing = MOVES + (unsigned)variant;
	config.reallocate = refresh;
	open_pool(1);
	assert_ok(weir_pool_expire_all(pool));
	clock_run_for(weir_seconds(1));
	ck_assert_uint_eq(use_once(), next_serial[refreshing]);
	ck_assert(refreshes == 1 && allocator.footprint == 1);
	close_pool();
}

TEST(a_surplus_object_is_deallocated_and_not_refreshed)
{
	config.reallocate = refresh;
	open_pool(3);
	assert_ok(weir_pool_set_target_size(pool, 1));
	assert_pool_holds(1);
	ck_assert(refreshes == 0 && allocator.deallocated == 2);
	close_pool();
}

static atomic_int allocation_interrupts;

static void interrupt_allocations(void *context)
{
	struct test_allocator *interrupted = context;

	allocation_interrupts++;
	interrupted->fail_with = -ECANCELED;
	gate_open(&interrupted->allocating);
}

TEST(shutdown_interrupts_allocations_once_beside_the_one_in_progress)
{
	config.interrupt_allocations = interrupt_allocations;
	gate_close(&allocator.allocating);
	start_pool(3);
	ck_assert_int_eq(allocation_interrupts, 0);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	close_pool();
	ck_assert(allocation_interrupts == 1 && allocator.attempts == 1);
}

/* Each call here takes the pool's locks, if it has any. */
static int use_own_pool(void *context, void *object)
{
	(void)context, (void)object;
	assert_ok(weir_pool_set_target_size(pool, stats().target));
	return 0;
}

static int allocate_using_own_pool(void *context, void **object)
{
	return test_allocate(context, object) || use_own_pool(context, *object);
}

static bool check_using_own_pool(void *context, const struct weir_slot_info *slot)
{
	return use_own_pool(context, weir_slot_object(slot)) != 0;
}

TEST(no_callback_runs_under_a_lock_of_the_pools)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	config.allocate = allocate_using_own_pool;
	config.has_expired = check_using_own_pool;
	config.reset = use_own_pool;
	gate_close(&allocator.allocating);
	start_pool(1);
	gate_open(&allocator.allocating);
	lease = claim();
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_ms(2));
	release(&lease);
	claimer_finish_and_release(&waiter);
	clock_run_for(weir_seconds(31));
	close_pool();
}

TEST_COLD_AND_WARM(an_object_that_is_leaving_anyway_is_not_reset)
{
	struct weir_lease lease;
	size_t releases;

	config.reset = reset;
	config.max_claims = 10 * WARM_UP_CLAIMS;
	open_pool(1);
	releases = warm_up_if(variant);
	lease = claim();
	assert_ok(weir_pool_expire_all(pool));
	release(&lease);
	ck_assert_uint_eq(resets, releases);
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

TEST_COLD_AND_WARM(the_callers_objects_are_reset_even_at_a_discard_and_after_shutdown)
{
	struct test_object objects[2] = {0};
	struct weir_lease leases[2];
	size_t releases;

	config = (struct weir_pool_config){.context = &allocator,
					   .objects = (void *[]){&objects[0], &objects[1]},
					   .reset = reset};
	open_pool(2);
	releases = warm_up_if(variant);
	claim_many(leases, 2);
	assert_ok(weir_discard(&leases[0]));
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	release(&leases[1]);
	close_pool();
	ck_assert_uint_eq(resets, releases + 2);
}

/* By a release and by a discard. */
TEST_EACH(another_thread_may_end_a_biased_lease_in_a_pool_with_checks, 2)
{
	struct weir_lease lease, copy;

	config.is_broken = is_broken;
	config.max_claims = variant ? 2 * WARM_UP_CLAIMS : 0;
	open_pool(1);
	warm_up_if(true);
	lease = copy = claim();
	thread_join(thread_start(variant ? discard_lease : release_lease, &lease));
	assert_fails(weir_release(&copy), -ESTALE, "");
	ck_assert_uint_eq(use_once(), variant ? 2 : 1);
	close_pool();
}

/* Cold and warm, without a reset and with one. */
TEST_EACH(a_bad_object_is_replaced_within_the_claim_that_finds_it, 4)
{
	struct weir_lease lease;

	config.is_broken = is_broken;
	config.reset = variant / 2 ? reset : NULL;
	open_pool(1);
	warm_up_if(variant % 2);
	use_once();
	broken_serial = 1;
	ck_assert_uint_eq(use_once(), 2);
	warm_up_if(variant % 2);
	broken_serial = 2;
	assert_ok(weir_claim_with(pool, HANG_GUARD, NULL, &lease));
	ck_assert_uint_eq(serial_of(&lease), 3);
	release(&lease);
	close_pool();
}

/* On the holder's thread, and on another. */
TEST_EACH(a_discard_of_one_of_the_callers_objects_is_a_release_in_every_respect, 2)
{
	struct test_object object = {0};
	struct claimer waiter = {0};
	struct weir_lease lease;

	config = (struct weir_pool_config){
		.context = &allocator, .objects = (void *[]){&object}, .reset = reset};
	open_pool(1);
	warm_up_if(true);
	lease = claim();
	if (variant) {
		thread_join(thread_start(discard_lease, &lease));
		claimer_start(&waiter, FOR_EVER);
	} else {
		claimer_start(&waiter, FOR_EVER);
		discard_lease(&lease);
	}
	claimer_finish_and_release(&waiter);
	ck_assert_int_eq(object.value, WARM_UP_CLAIMS + 2);
	close_pool();
}

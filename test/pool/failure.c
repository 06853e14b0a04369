/* An allocator that fails, dawdles or hangs. */
#include "fixture.h"

static const int failure_codes[] = {-ECONNREFUSED, 7, -ETIMEDOUT};

TEST_EACH(the_allocators_code_and_message_reach_the_claimer, length_of(failure_codes))
{
	allocator.fail_with = failure_codes[variant];
	start_pool(2);
	assert_fails(claim_in_vain(weir_ms(100)), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	ck_assert_int_eq(weir_error_cause(), failure_codes[variant]);
	ck_assert_uint_eq(stats().allocation_failures, allocator.failed);
	close_pool();
}

static int allocate_nothing(void *context, void **object)
{
	(void)context, (void)object;
	return 0;
}

TEST(success_with_a_null_object_is_a_failure)
{
	config.allocate = allocate_nothing;
	start_pool(1);
	assert_fails(claim_in_vain(weir_ms(100)), WEIR_EALLOCATE, "NULL");
	close_pool();
}

static int fail_without_a_word(void *context, void **object)
{
	*object = context; /* a failure's object must be ignored */
	return -EHOSTUNREACH;
}

TEST(an_allocator_that_gives_no_reason_is_described_by_its_code)
{
	config.allocate = fail_without_a_word;
	start_pool(1);
	assert_fails(claim_in_vain(weir_ms(100)), WEIR_EALLOCATE, "No route to host");
	close_pool();
}

TEST(await_ready_reports_a_failure_a_timeout_and_success)
{
	gate_close(&allocator.allocating);
	start_failing_pool(2);
	clock_thaw();
	assert_fails(weir_pool_await_ready(pool, weir_ms(1)), -ETIMEDOUT, "");
	gate_open(&allocator.allocating);
	assert_fails(weir_pool_await_ready(pool, HANG_GUARD), WEIR_EALLOCATE,
		     TEST_ALLOCATOR_MESSAGE);
	ck_assert_int_eq(weir_error_cause(), -ECONNREFUSED);
	allocator.fail_with = 0;
	clock_run_for(weir_seconds(10));
	assert_ok(weir_pool_await_ready(pool, NO_WAIT));
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	assert_fails(weir_pool_await_ready(pool, HANG_GUARD), -ESHUTDOWN, "");
	close_pool();
}

TEST(an_old_failure_is_not_reported_after_recovery)
{
	struct weir_lease lease;

	start_failing_pool(1);
	allocator.fail_with = 0;
	clock_run_for(weir_seconds(10));
	lease = claim();
	assert_fails(claim_in_vain(weir_ms(100)), -ETIMEDOUT, "");
	ck_assert_ptr_null(strstr(weir_error_message(), TEST_ALLOCATOR_MESSAGE));
	ck_assert_int_eq(weir_error_cause(), -ETIMEDOUT);
	release(&lease);
	close_pool();
}

TEST(a_failure_from_before_its_wait_does_not_fail_a_claim)
{
	struct claimer waiter = {0};

	start_failing_pool(1);
	clock_run_for(weir_seconds(60));
	allocator.fail_with = 0;
	claimer_start(&waiter, weir_ms(60));
	clock_run_for(weir_ms(50));
	claimer_finish_and_release(&waiter);
	close_pool();
}

TEST(a_claim_that_does_not_wait_times_out_with_the_latest_failure)
{
	struct weir_lease lease;

	start_failing_pool(1);
	assert_fails(weir_claim(pool, NO_WAIT, &lease), -ETIMEDOUT, TEST_ALLOCATOR_MESSAGE);
	ck_assert_int_eq(weir_error_cause(), -ECONNREFUSED);
	close_pool();
}

TEST(a_failure_does_not_fail_a_claim_that_a_healthy_object_could_serve)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	allocator.fail_with = -EIO;
	assert_ok(weir_pool_set_target_size(pool, 4));
	assert_fails(claim_in_vain(weir_ms(200)), -ETIMEDOUT, TEST_ALLOCATOR_MESSAGE);
	claimer_start(&waiter, weir_seconds(2));
	allocator.failed = 0;
	clock_run_for(weir_seconds(1));
	ck_assert_uint_gt(allocator.failed, 1);
	release(&lease);
	ck_assert_uint_eq(claimer_finish_and_release(&waiter), 1);
	close_pool();
}

TEST(a_waiter_fails_once_the_last_healthy_object_has_gone)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	allocator.fail_with = -EIO;
	claimer_start(&waiter, FOR_EVER);
	assert_ok(weir_discard(&lease));
	clock_run_for(weir_ms(100));
	assert_fails(claimer_finish(&waiter), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	close_pool();
}

TEST(a_failure_that_a_success_has_followed_fails_no_waiter)
{
	struct claimer served = {0}, waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	claimer_start(&served, FOR_EVER);
	claimer_start(&waiter, FOR_EVER);
	allocator.fail_with = -EIO;
	resize(2);
	allocator.fail_with = 0;
	clock_run_for(weir_ms(50));
	assert_ok(claimer_finish(&served));
	gate_close(&allocator.deallocating);
	assert_ok(weir_discard(&lease));
	assert_ok(weir_discard(&served.lease));
	ck_assert(claimer_waits(&waiter));
	gate_open(&allocator.deallocating);
	claimer_finish_and_release(&waiter);
	close_pool();
}

/* Two attempts begin, and one of them fails while the claim waits. */
static void fail_one_of_two_attempts(struct claimer *waiter)
{
	config.max_allocating = 2;
	gate_close(&allocator.allocating);
	start_failing_pool(2);
	ck_assert_uint_eq(allocator.allocating.waiting, 2);
	claimer_start(waiter, FOR_EVER);
	gate_admit(&allocator.allocating, 1);
	clock_run_for(weir_ms(500));
	ck_assert(allocator.failed == 1 && claimer_waits(waiter));
}

TEST(a_failure_does_not_fail_a_claim_while_another_attempt_is_under_way)
{
	struct claimer waiter = {0};

	fail_one_of_two_attempts(&waiter);
	allocator.fail_with = 0;
	gate_open(&allocator.allocating);
	claimer_finish_and_release(&waiter);
	close_pool();
}

TEST(a_stuck_attempt_does_not_keep_a_claim_from_hearing_of_failures)
{
	struct claimer waiter = {0};

	fail_one_of_two_attempts(&waiter);
	clock_run_for(weir_ms(600));
	gate_admit(&allocator.allocating, 1);
	clock_run_for(weir_seconds(1.1));
	assert_fails(claimer_finish(&waiter), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	gate_open(&allocator.allocating);
	close_pool();
}

TEST(with_wait_through_failures_a_claim_waits_for_recovery_or_times_out_with_the_cause)
{
	struct claimer waiter = {0};

	config.wait_through_failures = true;
	start_failing_pool(1);
	claimer_start(&waiter, FOR_EVER);
	assert_fails(claim_in_vain(weir_ms(500)), -ETIMEDOUT, TEST_ALLOCATOR_MESSAGE);
	allocator.fail_with = 0;
	clock_run_for(weir_ms(50));
	claimer_finish_and_release(&waiter);
	close_pool();
}

/* Leaves one call hanging in a pool of one. */
static struct gate *hang_one_call(bool of_deallocate)
{
	struct gate *gate = of_deallocate ? &allocator.deallocating : &allocator.allocating;
	struct weir_lease lease;

	open_pool(1);
	gate_close(gate);
	lease = claim();
	assert_ok(weir_discard(&lease));
	wait_until(gate->waiting == 1);
	return gate;
}

TEST_EACH(a_call_that_hangs_stops_no_other_pool, 2)
{
	struct gate *gate = hang_one_call(variant);
	struct test_allocator other_allocator = {0};
	const struct weir_pool_config other_config = test_allocator_config(&other_allocator, 3);
	struct weir_pool *other;

	assert_ok(weir_pool_create(&other, &other_config));
	assert_ok(weir_pool_await_ready(other, HANG_GUARD));
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
	ck_assert_uint_eq(other_allocator.deallocated, 3);
	gate_open(gate);
	close_pool();
}

TEST_EACH(a_timeout_says_how_long_a_call_has_hung, 2)
{
	struct gate *gate = hang_one_call(variant);

	clock_run_for(weir_seconds(40));
	assert_fails(claim_in_vain(weir_seconds(2)), -ETIMEDOUT, "42 s");
	assert_contains(weir_error_message(), variant ? "deallocat" : "allocat");
	gate_open(gate);
	close_pool();
}

static struct gate first_call = {.closed = true};

static int hang_in_first_allocate(void *context, void **object)
{
	if (!first_call.waiting)
		gate_pass(&first_call);
	return test_allocate(context, object);
}

static void hang_in_first_deallocate(void *context, void *object)
{
	if (!first_call.waiting)
		gate_pass(&first_call);
	test_deallocate(context, object);
}

TEST_EACH(with_max_allocating_above_one_a_call_that_hangs_does_not_stop_its_own_pool, 2)
{
	struct weir_lease lease;

	config.max_allocating = 2;
	if (variant)
		config.deallocate = hang_in_first_deallocate;
	else
		config.allocate = hang_in_first_allocate;
	start_pool(1);
	assert_ok(weir_pool_set_target_size(pool, 2));
	for (int i = 0; i < 5; i++) {
		lease = claim();
		assert_ok(weir_discard(&lease));
		settle();
	}
	ck_assert_uint_eq(first_call.waiting, 1);
	ck_assert_uint_eq(stats().idle, 1);
	gate_open(&first_call);
	close_pool();
}

TEST(a_waiter_whose_burst_allocation_is_stuck_gets_another_after_a_second)
{
	struct claimer waiter = {0};

	config.allocate = hang_in_first_allocate;
	config.max_allocating = 2;
	config.burst = 2;
	open_pool(0);
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_seconds(1));
	ck_assert(!claimer_waits(&waiter));
	claimer_finish_and_release(&waiter);
	gate_open(&first_call);
	close_pool();
}

static const unsigned quotas[] = {0, 1, 4};

TEST_EACH(calls_run_max_allocating_at_once_and_no_more, length_of(quotas))
{
	config.max_allocating = quotas[variant];
	allocator.delay = WEIR_MILLISECOND;
	start_pool(12);
	clock_run_for(weir_ms(6));
	assert_ok(weir_pool_expire_all(pool));
	clock_run_for(weir_ms(50));
	assert_pool_holds(12);
	close_pool();
	ck_assert_uint_eq(allocator.most_calls, quotas[variant] ? quotas[variant] : 1);
}

/* Variant 1 has only burst objects, which nothing but the claims asks for. */
TEST_EACH(a_slow_allocator_fills_the_pool_though_every_claim_gives_up_first, 2)
{
	config.burst = variant ? 1 : 0;
	allocator.delay = 200 * WEIR_MILLISECOND;
	start_pool(variant ? 0 : 1);
	for (int i = 0; i < 3; i++)
		assert_fails(claim_in_vain(weir_ms(50)), -ETIMEDOUT, "");
	clock_run_for(weir_ms(50));
	assert_pool_holds(1);
	ck_assert(allocator.attempts == 1 && allocator.deallocated == 0);
	close_pool();
}

static int fail_at_length(void *context, void **object)
{
	(void)context, (void)object;
	return weir_fail(-EIO, "the gist%0900d", 0);
}

TEST(the_longest_name_and_reason_still_make_one_message_that_has_the_gist)
{
	char name[WEIR_MAX_NAME + 1] = {0};

	config.name = memset(name, 'n', WEIR_MAX_NAME);
	config.allocate = fail_at_length;
	start_pool(1);
	assert_nothing_is_idle();
	assert_contains(weir_error_message(), "the gist");
	ck_assert_uint_eq(strlen(weir_error_message()), 511);
	close_pool();
}

static int allocate_just_once(void *context, void **object)
{
	return allocator.attempts ? 0 : test_allocate(context, object);
}

TEST(an_allocator_that_leaves_the_object_unset_does_not_bring_the_last_one_back)
{
	config.allocate = allocate_just_once;
	open_pool(1);
	assert_ok(weir_pool_expire_all(pool));
	assert_fails(claim_in_vain(weir_ms(100)), WEIR_EALLOCATE, "NULL");
	close_pool();
}

/* How often a failing allocator is tried. */
#include "fixture.h"

static size_t attempts_during(weir_duration span)
{
	const size_t before = allocator.attempts;

	clock_run_for(span);
	return allocator.attempts - before;
}

TEST(without_traffic_attempts_back_off_to_five_seconds_and_the_pool_heals)
{
	size_t attempts;

	start_failing_pool(5);
	ck_assert_uint_le(attempts_during(weir_seconds(20)), 20);
	attempts = attempts_during(weir_seconds(100));
	ck_assert_uint_ge(attempts, 19);
	ck_assert_uint_le(attempts, 41);
	allocator.fail_with = 0;
	clock_run_for(weir_seconds(5));
	assert_pool_holds(5);
	close_pool();
}

TEST(the_back_off_has_jitter)
{
	int64_t pauses[4];

	start_failing_pool(1);
	clock_run_for(weir_seconds(60));
	for (size_t i = 0; i < length_of(pauses); i++) {
		const int64_t start = clock_now();

		while (!attempts_during((weir_duration){clock_next_deadline() - clock_now()}))
			;
		pauses[i] = clock_now() - start;
	}
	ck_assert(pauses[1] != pauses[2] || pauses[2] != pauses[3]);
	close_pool();
}

static const size_t crowds[] = {1, 1000};

TEST_EACH(attempts_are_50_ms_apart_however_many_claims_wait, length_of(crowds))
{
	static struct weir_future *futures[1000];

	config.wait_through_failures = true;
	config.max_allocating = 8;
	config.burst = 100;
	start_failing_pool(10);
	clock_run_for(weir_seconds(30));
	for (size_t i = 0; i < crowds[variant]; i++)
		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &futures[i]));
	clock_run_for(weir_ms(50));
	ck_assert_uint_eq(attempts_during(weir_seconds(1)), 20);
	for (size_t i = 0; i < crowds[variant]; i++)
		weir_future_free(futures[i]);
	clock_run_for(weir_seconds(20));
	ck_assert_uint_le(attempts_during(weir_seconds(10)), 5);
	close_pool();
}

TEST(failing_attempts_run_one_at_a_time)
{
	config.max_allocating = 4;
	allocator.delay = 200 * WEIR_MILLISECOND;
	start_failing_pool(4);
	clock_run_for(weir_ms(200));
	allocator.most_calls = 0;
	ck_assert_uint_gt(attempts_during(weir_seconds(10)), 1);
	ck_assert_uint_eq(allocator.most_calls, 1);
	close_pool();
}

TEST(an_attempt_stuck_for_a_second_no_longer_holds_up_the_next_up_to_max_allocating)
{
	struct claimer waiter = {0};

	config.max_allocating = 3;
	config.wait_through_failures = true;
	start_failing_pool(5);
	gate_close(&allocator.allocating);
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_ms(900));
	ck_assert_uint_eq(allocator.allocating.waiting, 1);
	clock_run_for(weir_ms(600));
	ck_assert_uint_eq(allocator.allocating.waiting, 2);
	clock_run_for(weir_seconds(10));
	ck_assert_uint_eq(allocator.allocating.waiting, 3);
	allocator.fail_with = 0;
	gate_open(&allocator.allocating);
	claimer_finish_and_release(&waiter);
	close_pool();
}

TEST(even_the_first_retry_waits_for_50_ms)
{
	start_failing_pool(1);
	ck_assert_uint_eq(attempts_during((weir_duration){50 * WEIR_MILLISECOND - 1}), 0);
	ck_assert_uint_eq(attempts_during(weir_ns(1)), 1);
	close_pool();
}

TEST(a_claim_that_does_not_wait_causes_one_burst_attempt_even_if_that_fails)
{
	config.burst = 2;
	start_failing_pool(0);
	assert_nothing_is_idle();
	clock_run_for(weir_seconds(10));
	ck_assert_uint_eq(allocator.attempts, 1);
	close_pool();
}

static void await_ready(void *unused)
{
	(void)unused;
	assert_ok(weir_pool_await_ready(pool, FOR_EVER));
}

TEST(awaiting_readiness_cuts_a_long_pause_short)
{
	struct thread *thread;

	start_failing_pool(1);
	clock_run_for(weir_seconds(60));
	while (!attempts_during(weir_ms(100)))
		;
	allocator.fail_with = 0;
	thread = thread_start(await_ready, NULL);
	clock_run_for(weir_ms(50));
	ck_assert(thread_is_done(thread));
	thread_join(thread);
	close_pool();
}

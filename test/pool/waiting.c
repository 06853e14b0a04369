/* Claims that have to wait: wake-ups, deadlines and fairness. */
#include <signal.h>

#include "fixture.h"

/* Cold and warm, on the holder's thread and on another. */
TEST_EACH(a_release_wakes_a_waiter_at_once, 4)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	warm_up_if(variant % 2);
	lease = claim();
	claimer_start(&waiter, FOR_EVER);
	ck_assert(claimer_waits(&waiter));
	if (variant / 2)
		thread_join(thread_start(release_lease, &lease));
	else
		release(&lease);
	ck_assert_uint_eq(claimer_finish_and_release(&waiter), 1);
	close_pool();
}

TEST_COLD_AND_WARM(a_discards_replacement_wakes_a_waiter_at_once)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	claimer_start(&waiter, FOR_EVER);
	assert_ok(weir_discard(&lease));
	ck_assert_uint_eq(claimer_finish_and_release(&waiter), 2);
	close_pool();
}

/* Variant 0 has young waiters, and variant 1 waiters that are owed their turn. */
TEST_EACH(releases_in_quick_succession_wake_as_many_waiters, 2)
{
	struct claimer waiters[8] = {0};
	struct weir_lease leases[8];

	open_pool(8);
	claim_many(leases, 8);
	for (size_t i = 0; i < 8; i++)
		claimer_start(&waiters[i], FOR_EVER);
	clock_run_for(weir_ms(2 * variant));
	release_many(leases, 8);
	for (size_t i = 0; i < 8; i++)
		assert_ok(claimer_finish(&waiters[i]));
	for (size_t i = 0; i < 8; i++)
		release(&waiters[i].lease);
	assert_pool_holds(8);
	close_pool();
}

static atomic_int signals_caught;

static void count_signal(int signal_number)
{
	(void)signal_number;
	signals_caught++;
}

/* The clock stands 900 ms into a claim of one second. */
static void assert_deadline_has_not_moved(struct claimer *waiter)
{
	clock_run_for((weir_duration){100 * WEIR_MILLISECOND - 1});
	ck_assert(claimer_waits(waiter));
	clock_advance(weir_ns(1));
	assert_fails(claimer_finish(waiter), -ETIMEDOUT, "1 s");
}

TEST(signals_do_not_move_a_claims_deadline)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL));
	open_pool(1);
	lease = claim();
	claimer_start(&waiter, weir_seconds(1));
	for (int i = 0; i < 9; i++) {
		clock_run_for(weir_ms(100));
		thread_signal(waiter.thread, SIGUSR1);
		ck_assert(claimer_waits(&waiter));
	}
	assert_deadline_has_not_moved(&waiter);
	ck_assert_int_gt(signals_caught, 0);
	release(&lease);
	close_pool();
}

TEST(expired_candidates_do_not_move_a_claims_deadline)
{
	struct claimer waiter = {0};

	config.has_expired = expire_any;
	start_pool(2);
	claimer_start(&waiter, weir_seconds(1));
	clock_run_for(weir_ms(900));
	assert_deadline_has_not_moved(&waiter);
	ck_assert_uint_gt(allocator.deallocated, 2);
	close_pool();
}

TEST(a_hung_allocator_does_not_move_a_claims_deadline)
{
	struct claimer waiter = {0};

	gate_close(&allocator.allocating);
	start_pool(1);
	claimer_start(&waiter, weir_seconds(1));
	clock_run_for(weir_ms(900));
	assert_deadline_has_not_moved(&waiter);
	gate_open(&allocator.allocating);
	close_pool();
}

TEST(the_largest_and_smallest_timeouts_do_not_overflow)
{
	struct claimer waiter = {0};
	struct weir_lease lease, other;

	config.max_age = weir_off();
	open_pool(1);
	assert_ok(weir_claim(pool, (weir_duration){INT64_MIN}, &lease));
	assert_fails(weir_claim(pool, (weir_duration){INT64_MIN}, &other), -ETIMEDOUT, "");
	assert_fails(weir_claim(pool, weir_off(), &other), -ETIMEDOUT, "");
	assert_fails(claim_in_vain(weir_ns(1)), -ETIMEDOUT, "");
	claimer_start(&waiter, FOR_EVER);
	clock_advance(weir_minutes(100 * 365 * 24 * 60));
	ck_assert(claimer_waits(&waiter));
	release(&lease);
	claimer_finish_and_release(&waiter);
	assert_ok(weir_pool_await_ready(pool, FOR_EVER));
	assert_ok(weir_pool_shutdown(pool, FOR_EVER));
	close_pool();
}

TEST_COLD_AND_WARM(a_waiter_of_a_millisecond_is_not_overtaken)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	for (int round = 0; round < 20; round++) {
		warm_up_if(variant);
		lease = claim();
		claimer_start(&waiter, FOR_EVER);
		clock_run_for(weir_us(1001));
		release(&lease);
		assert_nothing_is_idle();
		claimer_finish_and_release(&waiter);
	}
	close_pool();
}

TEST(old_waiters_are_served_in_order_of_arrival_and_one_that_left_is_skipped)
{
	struct claimer waiters[6] = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	for (size_t i = 0; i < length_of(waiters); i++)
		claimer_start(&waiters[i], i % 3 ? FOR_EVER : weir_ms(1));
	clock_run_for(weir_ms(2));
	for (size_t i = 0; i < length_of(waiters); i++) {
		if (i % 3 == 0) {
			assert_fails(claimer_finish(&waiters[i]), -ETIMEDOUT, "");
			continue;
		}
		release(&lease);
		ck_assert(!claimer_waits(&waiters[i]));
		assert_ok(claimer_finish(&waiters[i]));
		lease = waiters[i].lease;
	}
	release(&lease);
	close_pool();
}

static atomic_bool should_stop;
static atomic_size_t laps;

static void hog(void *unused)
{
	(void)unused;
	while (!should_stop) {
		use_once();
		laps++;
	}
}

TEST(a_thread_in_a_tight_loop_lets_a_second_have_its_turn_within_two_milliseconds)
{
	struct thread *looper;

	open_pool(1);
	looper = thread_start(hog, NULL);
	for (int round = 0; round < 20; round++) {
		const size_t warm = laps + WARM_UP_CLAIMS;
		struct thread *second;

		wait_until(laps > warm);
		second = thread_start(use_once_here, NULL);
		wait_until(thread_is_done(second) || stats().waiting > 0);
		clock_advance(weir_ms(2));
		wait_until(thread_is_done(second));
		thread_join(second);
	}
	should_stop = true;
	thread_join(looper);
	close_pool();
}

TEST_COLD_AND_WARM(a_timeout_that_races_a_release_has_one_winner)
{
	size_t grants = 0, timeouts = 0;

	open_pool(1);
	for (int round = 0; round < 50; round++) {
		struct claimer waiter = {0};
		struct weir_lease lease;
		struct thread *releaser;

		grants += warm_up_if(variant) + 1;
		lease = claim();
		claimer_start(&waiter, weir_ms(round % 2 ? 0.5 : 5));
		releaser = thread_start(release_lease, &lease);
		clock_advance(waiter.timeout);
		thread_join(releaser);
		*(claimer_finish(&waiter) ? &timeouts : &grants) += 1;
		release(&waiter.lease);
		ck_assert_uint_eq(stats().idle, 1);
	}
	ck_assert_uint_eq(stats().claims, grants);
	ck_assert_uint_eq(stats().timeouts, timeouts);
	close_pool();
}

static atomic_size_t impatient_grants, impatient_timeouts;

static void claim_impatiently(void *unused, size_t index)
{
	struct random random = random_start(index);

	(void)unused;
	for (int i = 0; i < 2000; i++) {
		const weir_duration timeout = {(int64_t)random_below(&random, 30000)};
		struct weir_lease lease;
		const int result = weir_claim(pool, timeout, &lease);

		if (result) {
			assert_fails(result, -ETIMEDOUT, "");
			impatient_timeouts++;
			continue;
		}
		use_object(lease.object);
		if (i % 8 == 0)
			clock_sleep(timeout);
		release(&lease);
		impatient_grants++;
	}
}

TEST(a_crowd_with_tiny_timeouts_loses_no_object)
{
	open_pool(2);
	clock_thaw();
	threads_run(8, claim_impatiently, NULL);
	ck_assert_uint_eq(stats().claims, impatient_grants);
	ck_assert_uint_eq(stats().timeouts, impatient_timeouts);
	assert_pool_holds(2);
	close_pool();
}

TEST(waiters_do_not_poll)
{
	struct claimer waiters[3] = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	for (size_t i = 0; i < length_of(waiters); i++)
		claimer_start(&waiters[i], FOR_EVER);
	clock_run_for(weir_seconds(6));
	ck_assert_int_gt(clock_next_deadline() - clock_now(), WEIR_SECOND);
	release(&lease);
	for (size_t i = 0; i < length_of(waiters); i++)
		claimer_finish_and_release(&waiters[i]);
	close_pool();
}

TEST(a_claim_beyond_max_waiting_is_refused_at_once_in_every_form)
{
	struct claimer waiter = {0};
	struct weir_future *future, *refused;
	struct weir_lease lease, other;

	config.max_waiting = 2;
	open_pool(1);
	lease = claim();
	claimer_start(&waiter, FOR_EVER);
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
	assert_fails(weir_claim(pool, FOR_EVER, &other), -EAGAIN, "max_waiting");
	refused = future;
	assert_fails(weir_claim_future(pool, FOR_EVER, NULL, &refused), -EAGAIN, "max_waiting");
	ck_assert_ptr_null(refused);
	ck_assert_uint_eq(stats().refusals, 2);
	ck_assert_uint_eq(stats().waiting, 2);

	/* A claim that is cancelled makes room at once. */
	for (int i = 0; i < 100; i++) {
		weir_future_free(future);
		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
	}
	weir_future_free(future);
	assert_fails(claim_in_vain(weir_ms(5)), -ETIMEDOUT, "");
	release(&lease);
	claimer_finish_and_release(&waiter);
	close_pool();
}

TEST_COLD_AND_WARM(a_copy_of_a_lease_is_stale_once_its_object_was_handed_straight_to_a_waiter)
{
	struct weir_lease lease, copy;
	struct claimer waiter = {0};

	open_pool(1);
	warm_up_if(variant);
	lease = copy = claim();
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_ms(2));
	release(&lease);
	assert_ok(claimer_finish(&waiter));
	assert_fails(weir_release(&copy), -ESTALE, "");
	assert_nothing_is_idle();
	release(&waiter.lease);
	close_pool();
}

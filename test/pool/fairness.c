/* For how long a waiter may be overtaken. A signal holds it up, so that it never wins a race. */
#include <sched.h>

#include "fixture.h"

static weir_duration head_start;

/* The waiter joins behind `ahead` claims, `head_start` after them. They then leave. */
static void wait_behind(struct claimer *waiter, size_t ahead, weir_duration timeout)
{
	static struct weir_future *futures[1000];

	for (size_t i = 0; i < ahead; i++)
		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &futures[i]));
	clock_run_for(head_start);
	claimer_start(waiter, timeout);
	for (size_t i = 0; i < ahead; i++)
		weir_future_free(futures[i]);
	settle();
	claimer_suspend(waiter);
}

static void overtake(struct weir_lease *lease)
{
	release(lease);
	assert_ok(weir_claim(pool, NO_WAIT, lease));
}

/* The waiter is overtaken until `grace` has passed, and then gets the object of `lease`. */
static void assert_due_after(struct claimer *waiter, struct weir_lease *lease, int64_t grace)
{
	clock_advance((weir_duration){grace - 1});
	for (int i = 0; i < 20; i++)
		overtake(lease);
	clock_advance(weir_ns(1));
	release(lease);
	assert_nothing_is_idle();
	claimer_resume();
	claimer_finish_and_release(waiter);
}

static void assert_grace(size_t size, size_t ahead, weir_duration timeout, int64_t grace)
{
	struct claimer waiter = {0};
	struct weir_lease leases[4];

	open_pool(size);
	claim_many(leases, size);
	wait_behind(&waiter, ahead, timeout);
	assert_due_after(&waiter, &leases[0], grace);
	release_many(leases, size);
	close_pool();
}

TEST_EACH(a_waiter_in_a_short_queue_is_overtaken_for_a_millisecond, 2)
{
	assert_grace(1, variant ? 10 : 0, FOR_EVER, WEIR_MILLISECOND);
}

TEST(a_waiter_in_a_long_queue_allows_a_tenth_of_a_millisecond_for_each_claim_ahead)
{
	assert_grace(1, 200, FOR_EVER, 20 * WEIR_MILLISECOND);
}

TEST(a_waiter_in_a_long_queue_falls_due_one_turn_after_the_claim_before_it)
{
	head_start = weir_ms(15);
	assert_grace(1, 200, FOR_EVER, 5 * WEIR_MILLISECOND);
}

TEST(no_queue_is_so_long_that_a_waiter_is_overtaken_past_fifty_milliseconds)
{
	assert_grace(1, 1000, FOR_EVER, 50 * WEIR_MILLISECOND);
}

TEST(a_waiter_in_a_long_queue_is_not_overtaken_past_half_its_timeout)
{
	assert_grace(1, 200, weir_ms(10), 5 * WEIR_MILLISECOND);
}

/* The second time, a claim that is due sooner than either stands between the two. */
TEST_EACH(a_waiter_is_not_overtaken_past_half_the_timeout_of_a_claim_behind_it, 2)
{
	struct weir_future *between = NULL, *hurried;
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	wait_behind(&waiter, 200, FOR_EVER);
	if (variant)
		assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &between));
	assert_ok(weir_claim_future(pool, weir_ms(10), NULL, &hurried));
	settle();
	assert_due_after(&waiter, &lease, 5 * WEIR_MILLISECOND);
	weir_future_free(between);
	assert_ok(weir_future_wait(hurried, HANG_GUARD));
	weir_future_free(hurried);
	close_pool();
}

TEST(a_claim_that_joins_later_does_not_put_off_the_first)
{
	struct claimer waiter = {0};
	struct weir_future *behind;
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	wait_behind(&waiter, 0, FOR_EVER);
	assert_ok(weir_claim_future(pool, weir_ms(10), NULL, &behind));
	settle();
	assert_due_after(&waiter, &lease, WEIR_MILLISECOND);
	weir_future_free(behind);
	close_pool();
}

/* How many more times this thread overtakes a waiter that is due, after releases `gap` apart. */
static size_t count_late_overtakings(weir_duration gap)
{
	struct claimer waiter = {0};
	struct weir_lease lease;
	size_t late = 0;

	open_pool(1);
	lease = claim();
	wait_behind(&waiter, 0, FOR_EVER);
	clock_stop_ticks();
	for (int i = 0; i < 2; i++) {
		clock_advance(gap);
		overtake(&lease);
	}
	clock_advance(weir_ms(1));
	for (release(&lease); late < 100 && weir_claim(pool, NO_WAIT, &lease) == 0; late++)
		release(&lease);
	claimer_resume();
	claimer_finish_and_release(&waiter);
	close_pool();
	return late;
}

TEST(between_ticks_a_brisk_thread_overtakes_a_due_waiter_seven_times_at_most)
{
	ck_assert_uint_eq(count_late_overtakings(weir_ns(100)), 7);
}

TEST(between_ticks_a_slower_thread_does_not_overtake_a_due_waiter)
{
	ck_assert_uint_eq(count_late_overtakings(weir_ns(50 * WEIR_MICROSECOND)), 0);
}

TEST(a_long_queue_is_shared_among_the_objects_that_can_be_in_use_on_the_cores)
{
	cpu_set_t allowed;
	int lanes;

	assert_ok(sched_getaffinity(0, sizeof(allowed), &allowed));
	lanes = CPU_COUNT(&allowed) < 4 ? CPU_COUNT(&allowed) : 4;
	assert_grace(4, 200, FOR_EVER, 200 * (100 * WEIR_MICROSECOND / lanes));
}

/* The target size, and burst capacity on top of it. */
#include "fixture.h"

TEST(a_pool_fills_in_the_background_and_makes_no_more_than_its_target)
{
	config.burst = 3;
	gate_close(&allocator.allocating);
	start_pool(5);
	ck_assert_uint_eq(stats().live, 0);
	gate_open(&allocator.allocating);
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	assert_pool_holds(5);
	settle();
	ck_assert_uint_eq(allocator.attempts, 5);
	close_pool();
}

TEST(growth_serves_waiters_at_once)
{
	struct claimer waiters[3] = {0};
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	for (size_t i = 0; i < 3; i++)
		claimer_start(&waiters[i], FOR_EVER);
	resize(4);
	ck_assert_uint_eq(stats().claimed, 4);
	for (size_t i = 0; i < 3; i++)
		claimer_finish_and_release(&waiters[i]);
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(shrinking_takes_idle_objects_first_and_claimed_ones_as_they_come_back)
{
	struct weir_lease leases[3];

	open_pool(6);
	claim_many(leases, 2);
	warm_up_if(variant);
	leases[2] = claim();
	resize(1);
	ck_assert_uint_eq(allocator.deallocated, 3);
	for (size_t i = 0; i < 3; i++) {
		release(&leases[2 - i]);
		settle();
		ck_assert_uint_eq(allocator.deallocated, i < 2 ? 4 + i : 5);
	}
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_SURPLUS], 5);
	ck_assert_uint_eq(allocator.attempts, 6);
	assert_pool_holds(1);
	close_pool();
}

TEST_COLD_AND_WARM(a_pool_can_shrink_to_nothing_and_grow_again)
{
	struct claimer waiter = {0};

	open_pool(2);
	warm_up_if(variant);
	resize(0);
	assert_pool_holds(0);
	assert_ok(weir_pool_await_ready(pool, NO_WAIT));
	claimer_start(&waiter, FOR_EVER);
	resize(300);
	claimer_finish_and_release(&waiter);
	assert_pool_holds(300);
	close_pool();
}

TEST(the_last_target_set_wins)
{
	struct random random = random_start(0);
	size_t size = 0;

	config.max_allocating = 3;
	open_pool(4);
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 20; i++) {
			size = random_below(&random, 40);
			assert_ok(weir_pool_set_target_size(pool, size));
		}
		assert_pool_holds(size);
	}
	close_pool();
}

TEST(growing_back_spares_claimed_objects_that_were_surplus)
{
	struct weir_lease leases[3];

	open_pool(3);
	claim_many(leases, 3);
	resize(1);
	resize(3);
	release_many(leases, 3);
	assert_pool_holds(3);
	ck_assert_uint_eq(allocator.attempts, 3);
	close_pool();
}

TEST(an_allocation_that_ends_after_a_shrink_is_not_kept)
{
	open_pool(2);
	gate_close(&allocator.allocating);
	resize(3);
	resize(2);
	gate_open(&allocator.allocating);
	assert_pool_holds(2);
	close_pool();
}

TEST(burst_objects_are_made_one_for_each_claim_that_finds_none_up_to_the_limit)
{
	struct weir_lease leases[5];

	config.burst = 3;
	config.max_allocating = 4;
	open_pool(2);
	for (size_t i = 0; i < 5; i++) {
		leases[i] = claim();
		settle();
		ck_assert_uint_eq(allocator.attempts, i < 2 ? 2 : i + 1);
	}
	assert_fails(claim_in_vain(weir_ms(100)), -ETIMEDOUT, "");
	ck_assert_uint_eq(allocator.attempts, 5);
	release_many(leases, 5);
	close_pool();
}

TEST(a_claim_that_does_not_wait_starts_a_burst_allocation_for_the_next)
{
	config.burst = 4;
	open_pool(0);
	gate_close(&allocator.allocating);
	assert_nothing_is_idle();
	gate_open(&allocator.allocating);
	assert_pool_holds(1);
	close_pool();
}

TEST_COLD_AND_WARM(a_surplus_object_goes_once_it_has_been_idle_for_a_minute)
{
	struct weir_lease leases[4];

	config.burst = 3;
	open_pool(1);
	claim_many(leases, 4);
	clock_run_for(weir_seconds(100));
	release_many(leases, 4);
	warm_up_if(variant);
	clock_run_for(weir_seconds(59));
	ck_assert_uint_eq(stats().live, 4);
	clock_run_for(weir_seconds(62));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_SURPLUS], 3);
	assert_pool_holds(1);
	close_pool();
}

TEST(surplus_objects_stay_when_burst_idle_is_off)
{
	struct weir_lease leases[3];

	config.burst = 2;
	config.burst_idle = weir_off();
	open_pool(1);
	claim_many(leases, 3);
	release_many(leases, 3);
	clock_run_for(weir_minutes(5));
	assert_pool_holds(3);
	close_pool();
}

TEST_COLD_AND_WARM(a_surplus_object_in_steady_use_is_kept)
{
	config.burst = 1;
	config.burst_idle = weir_seconds(2);
	open_pool(0);
	for (int i = 0; i < 20; i++) {
		warm_up_if(variant);
		ck_assert_uint_eq(use_once(), 1);
		clock_run_for(weir_seconds(1));
	}
	close_pool();
}

TEST(a_surplus_object_that_is_discarded_is_not_replaced)
{
	struct weir_lease leases[2];

	config.burst = 1;
	open_pool(1);
	claim_many(leases, 2);
	assert_ok(weir_discard(&leases[1]));
	release(&leases[0]);
	assert_pool_holds(1);
	close_pool();
}

#define USERS 8

static struct user {
	struct thread *thread;
	struct gate turn;
} users[USERS];
static atomic_bool users_leave;

/* Each warms its cache with an object of its own, then claims once for each turn. */
static void use_lightly(void *argument)
{
	struct user *user = argument;
	struct weir_lease lease;

	warm_up_if(true);
	lease = claim();
	gate_pass(&user->turn);
	release(&lease);
	for (gate_pass(&user->turn); !users_leave; gate_pass(&user->turn))
		use_once();
}

TEST(after_a_burst_light_load_from_many_threads_lets_the_pool_fall_back_to_its_size)
{
	config.burst = USERS - 2;
	config.burst_idle = weir_seconds(4);
	open_pool(2);
	for (size_t i = 0; i < USERS; i++) {
		gate_close(&users[i].turn);
		users[i].thread = thread_start(use_lightly, &users[i]);
		wait_until(users[i].turn.waiting == 1);
	}
	ck_assert_uint_eq(stats().claimed, USERS);
	for (size_t turn = 0; turn < 20 * USERS; turn++) {
		gate_admit(&users[turn % USERS].turn, 1);
		clock_run_for(weir_ms(125));
	}
	ck_assert_uint_eq(stats().live, 2);
	ck_assert_uint_eq(allocator.attempts, USERS);
	users_leave = true;
	for (size_t i = 0; i < USERS; i++) {
		gate_open(&users[i].turn);
		thread_join(users[i].thread);
	}
	close_pool();
}

TEST(no_allocation_starts_while_objects_being_deallocated_fill_the_limit)
{
	struct claimer waiter = {0};
	struct weir_lease leases[3];

	config.burst = 1;
	config.max_allocating = 8;
	open_pool(2);
	claim_many(leases, 3);
	gate_close(&allocator.deallocating);
	for (size_t i = 0; i < 3; i++)
		assert_ok(weir_discard(&leases[i]));
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_seconds(5));
	ck_assert_uint_eq(allocator.attempts, 3);
	gate_admit(&allocator.deallocating, 1);
	claimer_finish_and_release(&waiter);
	gate_open(&allocator.deallocating);
	close_pool();
	ck_assert_uint_eq(allocator.largest_footprint, 3);
}

static void claim_and_often_discard(void *unused, size_t index)
{
	(void)unused;
	for (size_t i = 0; i < 300; i++) {
		struct weir_lease lease = claim();

		use_object(lease.object);
		assert_ok((i + index) % 3 ? weir_release(&lease) : weir_discard(&lease));
	}
}

TEST(churn_never_takes_the_objects_past_size_plus_burst)
{
	config.burst = 2;
	config.max_allocating = 4;
	open_pool(2);
	clock_thaw();
	threads_run(8, claim_and_often_discard, NULL);
	close_pool();
	ck_assert_uint_le(allocator.largest_footprint, 4);
}

#define LIGHT_THREADS 6
#define LIGHT_ROUNDS 12

static pthread_barrier_t round_barrier;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

/* Between two looks for idle objects, each thread claims often enough to earn a bias. */
static void claim_lightly(void *unused, size_t index)
{
	(void)unused;
	for (int round = 0; round < LIGHT_ROUNDS; round++) {
		pthread_mutex_lock(&one_at_a_time);
		for (int i = 0; i < 5000; i++) {
			if (i % 50 == 0)
				clock_advance(weir_ms(2));
			use_once();
		}
		pthread_mutex_unlock(&one_at_a_time);
		pthread_barrier_wait(&round_barrier);
		if (index == 0)
			settle();
		pthread_barrier_wait(&round_barrier);
	}
}

TEST(threads_that_claim_steadily_but_lightly_do_not_each_keep_a_surplus_object)
{
	struct weir_lease leases[LIGHT_THREADS];

	config.burst = LIGHT_THREADS - 1;
	config.burst_idle = weir_seconds(5);
	open_pool(1);
	claim_many(leases, LIGHT_THREADS);
	release_many(leases, LIGHT_THREADS);
	pthread_barrier_init(&round_barrier, NULL, LIGHT_THREADS);
	threads_run(LIGHT_THREADS, claim_lightly, NULL);
	ck_assert_uint_eq(stats().live, 1);
	close_pool();
}

TEST(releases_in_quick_succession_shrink_the_pool_no_further_than_its_target)
{
	struct weir_lease leases[8];

	open_pool(8);
	for (size_t round = 0; round < 10; round++) {
		claim_many(leases, 8);
		resize(7);
		release_many(leases, 8);
		settle();
		ck_assert_uint_eq(allocator.deallocated, round + 1);
		resize(8);
	}
	close_pool();
}

TEST_COLD_AND_WARM(a_surplus_objects_idle_time_starts_when_a_long_lease_ends)
{
	struct weir_lease lease;

	config.burst = 1;
	open_pool(0);
	warm_up_if(variant);
	lease = claim();
	clock_run_for(weir_seconds(10));
	release(&lease);
	clock_run_for(weir_seconds(59));
	ck_assert_uint_eq(stats().live, 1);
	close_pool();
}

TEST(after_a_burst_the_pool_falls_back_though_each_lease_ends_on_another_thread)
{
	struct weir_lease leases[6];

	config.burst = 5;
	config.burst_idle = weir_seconds(4);
	open_pool(1);
	claim_many(leases, 6);
	release_many(leases, 6);
	for (int turn = 0; turn < 50; turn++) {
		leases[0] = claim();
		thread_join(thread_start(release_lease, &leases[0]));
		clock_run_for(weir_ms(250));
	}
	ck_assert_uint_eq(stats().live, 1);
	close_pool();
}

TEST(a_pool_is_ready_after_a_shrink_once_its_idle_surplus_is_retired)
{
	open_pool(50);
	assert_ok(weir_pool_set_target_size(pool, 2));
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	ck_assert_uint_eq(stats().live, 2);
	close_pool();
}

TEST(a_pool_is_not_ready_while_its_shrinking_waits_for_a_worker)
{
	open_pool(3);
	clock_run_for(weir_seconds(10)); /* idle workers go */
	faults_fail_all(FAULT_THREAD);
	assert_ok(weir_pool_set_target_size(pool, 2));
	assert_fails(weir_pool_await_ready(pool, NO_WAIT), -ETIMEDOUT, "not ready");
	faults_stop();
	clock_run_for(weir_seconds(1));
	assert_ok(weir_pool_await_ready(pool, NO_WAIT));
	close_pool();
}

TEST(a_pool_whose_burst_has_gone_sets_no_alarm)
{
	config.burst = 1;
	config.max_age = weir_off();
	config.has_expired = expire_none;
	open_pool(0);
	use_once();
	clock_run_for(weir_minutes(3));
	ck_assert_uint_eq(stats().live, 0);
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	close_pool();
}

TEST(burst_objects_that_follow_a_shrink_or_meet_a_higher_target_stay_until_idle)
{
	struct weir_lease leases[4];

	config.burst = 3;
	open_pool(3);
	claim_many(leases, 3);
	resize(1);
	leases[3] = claim();
	release_many(leases, 4);
	assert_pool_holds(4);
	resize(1);
	resize(2);
	assert_pool_holds(4);
	close_pool();
}

TEST(claims_that_miss_while_a_burst_object_is_on_the_way_start_no_second)
{
	config.burst = 4;
	open_pool(0);
	gate_close(&allocator.allocating);
	for (int i = 0; i < 3; i++) {
		assert_nothing_is_idle();
		settle();
	}
	gate_open(&allocator.allocating);
	assert_pool_holds(1);
	close_pool();
}

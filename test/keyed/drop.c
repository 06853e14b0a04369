/* Dropping keys: when they are unused, when there are too many, and on request. */
#include "fixture.h"

TEST_EACH(a_key_is_dropped_once_unused_for_key_idle, 2)
{
	clock_freeze();
	config.key_idle = weir_seconds(60);
	start(1, 0);
	(variant ? use_heavily : use)("a");
	for (int i = 0; i < 3; i++) {
		clock_run_for(weir_seconds(59));
		use("a");
	}
	ck_assert_uint_eq(stats().keys_dropped, 0);
	clock_run_for(weir_seconds(80));
	ck_assert_uint_eq(stats().keys, 0);
	ck_assert_uint_eq(allocator_of("a")->deallocated, 1);
	clock_run_for(weir_seconds(20));
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	use("a");
	ck_assert_uint_eq(stats().keys_created, 2);
	finish();
}

TEST_EACH(a_key_is_in_use_until_its_lease_or_waiting_claim_ends, 2)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	clock_freeze();
	config.key_idle = weir_seconds(60);
	config.max_total = 1;
	start(1, 0);
	(variant ? use_heavily : use)("a");
	lease = claim("a");
	waiting = claim_later("b");
	clock_run_for(weir_seconds(200));
	assert_fails(drop("a"), -EBUSY, "in use");
	assert_fails(drop("b"), -EBUSY, "in use");
	weir_future_free(waiting);
	assert_ok(weir_release(&lease));
	clock_run_for(weir_seconds(59));
	ck_assert_uint_eq(stats().keys, 2);
	clock_run_for(weir_seconds(21));
	ck_assert_uint_eq(stats().keys, 0);
	assert_fails(drop("a"), -ENOENT, "no such key");
	finish();
}

TEST(with_key_idle_off_keys_stay_and_no_timer_runs)
{
	clock_freeze();
	config.key_idle = weir_off();
	each.max_age = weir_off();
	start(1, 0);
	use("a");
	clock_run_for(weir_minutes(60));
	ck_assert_uint_eq(stats().keys, 1);
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	finish();
}

TEST(a_key_past_max_keys_displaces_an_unused_one_or_is_refused)
{
	struct weir_lease first, second, third;

	config.max_keys = 2;
	start(1, 0);
	first = claim("a");
	second = claim("b");
	assert_fails(try_claim("c", HANG_GUARD, &third), -ENOSPC, "max_keys (2)");
	assert_ok(weir_release(&second));
	use("c");
	ck_assert_uint_eq(stats().keys, 2);
	assert_fails(drop("b"), -ENOENT, "no such key");
	assert_ok(weir_release(&first));
	finish();
}

TEST(the_next_pool_of_a_key_waits_for_the_objects_of_the_last)
{
	struct test_allocator *allocator = allocator_of("a");
	struct weir_future *waiting;
	struct weir_lease lease;

	start(1, 0);
	use("a");
	gate_close(&allocator->deallocating);
	for (int i = 0; i < 3; i++) {
		assert_ok(drop("a"));
		assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "previous pool");
	}
	waiting = claim_later("a");
	settle();
	ck_assert_uint_eq(allocator->attempts, 1);
	gate_open(&allocator->deallocating);
	lease = take(waiting);
	assert_ok(weir_release(&lease));
	finish();
	ck_assert_uint_eq(allocator->largest_footprint, 1);
}

static atomic_bool stop;

static void claim_or_drop(void *unused, size_t index)
{
	(void)unused;
	while (index && !stop)
		use("a");
	while (!index && !stop) {
		const int result = drop("a");

		if (result != -EBUSY && result != -ENOENT)
			assert_ok(result);
		stop = stats().keys_dropped >= 100;
	}
}

TEST(a_claim_that_races_a_drop_succeeds)
{
	start(1, 0);
	threads_run(2, claim_or_drop, NULL);
	finish();
	ck_assert_uint_eq(allocator_of("a")->largest_footprint, 1);
}

TEST(a_key_whose_pool_is_still_filling_is_not_in_use)
{
	config.max_keys = 1;
	start(64, 0);
	for (int i = 0; i < 1000; i++)
		use(i % 2 ? "a" : "b");
	finish();
}

/* The second pool of "a" ends at once, but its key stays in the table for as long as the first. */
TEST(a_dropped_key_does_not_lead_to_the_pool_that_has_its_header_now)
{
	struct weir_lease lease;

	start(1, 0);
	use("a");
	gate_close(&allocator_of("a")->deallocating);
	assert_ok(drop("a"));
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "previous pool");
	assert_ok(drop("a"));
	settle();
	use_heavily("b");
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "previous pool");
	gate_open(&allocator_of("a")->deallocating);
	finish();
}

/* The second allocation is the table's if that is due to grow, and otherwise the pool's. */
static bool fail_to_add_key(const char *key)
{
	struct weir_lease lease;

	settle();
	faults_fail_nth(FAULT_MEMORY, 2);
	ck_assert_int_eq(try_claim(key, NO_WAIT, &lease), -ENOMEM);
	return strstr(weir_error_message(), "a key") != NULL;
}

TEST(a_dropped_key_still_holds_its_successor_back_after_a_shortage)
{
	struct weir_lease lease;
	unsigned shortages = 0;

	start(1, 0);
	use("a");
	gate_close(&allocator_of("a")->deallocating);
	assert_ok(drop("a"));
	for (char other[] = "b"; other[0] <= 'z'; other[0]++) {
		use(other);
		/* Twice, as the first may itself take the cell that fills the table. */
		for (int i = 0; i < 2; i++)
			shortages += fail_to_add_key("a");
		assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "previous pool");
		assert_ok(drop("a"));
	}
	ck_assert_uint_gt(shortages, 0);
	gate_open(&allocator_of("a")->deallocating);
	finish();
}

TEST(a_key_that_is_dropped_is_gone_though_its_objects_are_not_and_holds_back_each_successor)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	start_frozen(0, 1, 0);
	use("a");
	gate_close(&allocator_of("a")->deallocating);
	for (int life = 0; life < 3; life++) {
		assert_ok(drop("a"));
		assert_fails(drop("a"), -ENOENT, "no such key");
		assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "previous pool");
		settle();
	}
	waiting = join_queue("a");
	ck_assert_uint_eq(allocator_of("a")->attempts, 1);
	gate_open(&allocator_of("a")->deallocating);
	give_back(take(waiting));
	finish();
}

TEST(a_new_key_displaces_one_that_has_not_been_claimed_lately)
{
	config.max_keys = 4;
	start_frozen(0, 1, 0);
	use("a");
	for (char key[] = "b"; key[0] <= 'z'; key[0]++) {
		use(key);
		settle();
		/* At the first displacement all are as recent, so it may go once. */
		use("a");
		settle();
	}
	ck_assert_uint_le(allocator_of("a")->attempts, 2);
	finish();
}

TEST(keys_are_displaced_as_before_once_the_next_in_line_has_been_dropped)
{
	config.max_keys = 3;
	start_frozen(0, 1, 0);
	for (char key[] = "a"; key[0] <= 'd'; key[0]++) {
		use(key);
		settle();
	}
	assert_ok(drop("b"));
	clock_run_for(weir_seconds(1));
	for (char key[] = "e"; key[0] <= 'h'; key[0]++) {
		use(key);
		settle();
	}
	ck_assert(stats().keys == 3 && footprint == 3);
	finish();
}

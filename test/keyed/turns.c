/* The limit on allocations at once, for all keys. */
#include "fixture.h"

static void hang(const char *key)
{
	gate_close(&allocator_of(key)->allocating);
}

static void resume(const char *key)
{
	gate_open(&allocator_of(key)->allocating);
}

TEST(by_default_a_flood_of_slow_keys_takes_128_turns_and_all_are_served)
{
	struct weir_future *futures[300];

	clock_freeze();
	hang("a");
	start(1, 0);
	for (size_t i = 0; i < length_of(futures); i++)
		futures[i] =
			claim_later((char[]){'a', (char)(1 + i % 100), (char)(1 + i / 100), 0});
	settle();
	ck_assert_uint_eq(allocator_of("a")->attempts, 128);
	resume("a");
	for (size_t i = 0; i < length_of(futures); i++)
		give_back(take(futures[i]));
	finish();
}

TEST(turns_go_to_claims_in_order_of_arrival)
{
	static const char *const keys[] = {"c", "a", "d", "b"};
	struct weir_future *futures[length_of(keys)];

	clock_freeze();
	config.max_allocating = 1;
	start(1, 0);
	for (size_t i = 0; i < length_of(keys); i++) {
		hang(keys[i]);
		futures[i] = claim_later(keys[i]);
		clock_run_for(weir_ms(1));
	}
	for (size_t i = 0; i < length_of(keys); i++) {
		for (size_t j = 0; j < length_of(keys); j++)
			ck_assert_uint_eq(allocator_of(keys[j])->attempts, j <= i);
		resume(keys[i]);
		give_back(take(futures[i]));
		settle();
	}
	finish();
}

/* In the second variant no claim waits for the stuck key, so none has it look at the time. */
TEST_EACH(a_stuck_allocation_gives_up_its_turn_after_a_second, 2)
{
	struct weir_future *stuck = NULL, *waiting;
	struct weir_lease lease;

	clock_freeze();
	config.max_allocating = 1;
	hang("a");
	start(1, 0);
	if (variant)
		assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "test/a");
	else
		stuck = claim_later("a");
	settle();
	assert_fails(try_claim("b", NO_WAIT, &lease), -ETIMEDOUT, "limit of 1 allocations at once");
	waiting = claim_later("b");
	clock_run_for(weir_ms(900));
	ck_assert_uint_eq(allocator_of("b")->attempts, 0);
	clock_run_for(weir_ms(200));
	give_back(take(waiting));
	weir_future_free(stuck);
	resume("a");
	finish();
}

TEST(a_claim_whose_allocation_is_stuck_tries_again_behind_those_that_are_waiting)
{
	struct weir_future *stuck, *waiting;

	clock_freeze();
	config.max_allocating = 1;
	each.max_allocating = 4;
	hang("a");
	start(0, 4);
	stuck = claim_later("a");
	clock_run_for(weir_ms(1));
	waiting = claim_later("b");
	clock_run_for(weir_ms(1100));
	ck_assert_uint_eq(allocator_of("b")->attempts, 1);
	ck_assert_uint_eq(allocator_of("a")->attempts, 2);
	give_back(take(waiting));
	resume("a");
	give_back(take(stuck));
	finish();
}

/* While either pauses, the other has the only turn, or in the second variant the only place. */
TEST_EACH(older_claims_on_failing_keys_do_not_starve_a_healthy_key, 2)
{
	static const char *const keys[] = {"a", "b"};
	struct weir_future *futures[length_of(keys)], *healthy;

	clock_freeze();
	*(variant ? &config.max_total : &config.max_allocating) = 1;
	each.wait_through_failures = true;
	start(1, 0);
	for (size_t i = 0; i < length_of(keys); i++) {
		allocator_of(keys[i])->fail_with = -ECONNREFUSED;
		allocator_of(keys[i])->delay = weir_ms(100).ns;
		futures[i] = claim_later(keys[i]);
		clock_run_for(weir_ms(1));
	}
	healthy = claim_later("c");
	clock_run_for(weir_ms(250));
	ck_assert_uint_eq(allocator_of("c")->attempts, 1);
	clock_thaw();
	give_back(take(healthy));
	for (size_t i = 0; i < length_of(keys); i++)
		weir_future_free(futures[i]);
	finish();
}

static struct gate reallocating;

static int reallocate(void *context, void **object)
{
	(void)context;
	(void)object;
	gate_pass(&reallocating);
	return 0;
}

/* It waits for none, so a stream of them could otherwise keep every turn for ever. */
TEST(a_reallocation_takes_no_turn)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	clock_freeze();
	config.max_allocating = 1;
	each.reallocate = reallocate;
	gate_close(&reallocating);
	start(1, 0);
	lease = claim("a");
	assert_ok(weir_discard(&lease));
	wait_until(reallocating.waiting == 1);
	waiting = claim_later("b");
	settle();
	ck_assert_uint_eq(allocator_of("b")->attempts, 1);
	give_back(take(waiting));
	gate_open(&reallocating);
	finish();
}

static int allocate_through_another_key(void *context, const struct weir_key *key, void **object)
{
	(void)context;
	if (key->bytes[0] == 'a')
		use("b");
	return test_allocate(allocator_of(key->bytes), object);
}

static void deallocate(void *context, void *object)
{
	(void)context;
	test_deallocate(((struct test_object *)object)->allocator, object);
}

TEST(an_allocation_that_has_the_last_turn_may_claim_from_another_key)
{
	struct weir_future *future;

	clock_freeze();
	config.max_allocating = 1;
	config.allocate = allocate_through_another_key;
	each.deallocate = deallocate;
	each.max_allocating = 4;
	start(0, 4);
	future = claim_later("a");
	clock_run_for(weir_ms(1100));
	ck_assert(weir_future_is_done(future));
	give_back(take(future));
	finish();
}

TEST(keys_that_only_fill_to_their_size_leave_half_the_turns_to_claims)
{
	clock_freeze();
	config.max_allocating = 4;
	each.max_allocating = 4;
	start(6, 0);
	hang("a");
	gate_admit(&allocator_of("a")->allocating, 1);
	give_back(take(claim_later("a")));
	settle();
	ck_assert_uint_eq(allocator_of("a")->allocating.waiting, 2);
	give_back(take(claim_later("b")));
	resume("a");
	wait_until(stats().total == 12);
	finish();
}

TEST(a_claim_that_waits_only_for_a_turn_evicts_nothing)
{
	struct weir_future *first, *second;

	clock_freeze();
	config.max_allocating = 1;
	config.max_total = 3;
	start(1, 0);
	use("a");
	hang("b");
	first = claim_later("b");
	settle();
	second = claim_later("c");
	clock_run_for(weir_ms(500));
	resume("b");
	give_back(take(first));
	give_back(take(second));
	ck_assert_uint_eq(stats().evictions, 0);
	finish();
}

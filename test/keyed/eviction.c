/* How many objects make way under the total limit, how soon, and what a timeout then blames. */
#include "fixture.h"

static void miss(const char *key)
{
	struct weir_lease lease;

	assert_fails(try_claim(key, NO_WAIT, &lease), -ETIMEDOUT, "");
	settle();
}

TEST(a_used_object_makes_way_at_once_each_time_for_a_claim_that_did_not_wait)
{
	start_frozen(1, 0, 1);
	use("a");
	for (uint64_t round = 1; round <= 4; round++) {
		const char *key = round % 2 ? "b" : "a";

		miss(key);
		ck_assert(stats().evictions == round && sum().idle == 1);
		use(key);
	}
	finish();
}

TEST(a_new_object_makes_way_within_half_a_second_with_no_further_claim)
{
	start_frozen(1, 0, 1);
	miss("a");
	miss("b");
	clock_run_for(weir_ms(249));
	ck_assert_uint_eq(stats().evictions, 0);
	clock_run_for(weir_ms(251));
	ck_assert_uint_eq(allocator_of("b")->allocated, 1);
	finish();
}

/* An eviction that ended long before, or just before, must not move that time. */
TEST_EACH(a_second_object_makes_way_when_a_deallocation_has_taken_250_ms_and_no_sooner, 2)
{
	struct weir_future *waiting;
	struct weir_lease held[3], other;

	start_frozen(3, 0, 3);
	for (size_t i = 0; i < 3; i++)
		held[i] = claim("a");
	for (size_t i = 0; i < 3; i++)
		give_back(held[i]);
	other = claim("b");
	clock_run_for(weir_ms(variant ? 200 : 1000));
	gate_close(&allocator_of("a")->deallocating);
	waiting = join_queue("c");
	clock_run_for(weir_ms(100));
	assert_ok(weir_keyed_expire(keyed, "c", 1)); /* the quota takes stock */
	clock_run_for(weir_ms(149));
	ck_assert_uint_eq(stats().evictions, 2);
	clock_run_for(weir_ms(1));
	ck_assert_uint_eq(stats().evictions, 3);
	gate_open(&allocator_of("a")->deallocating);
	give_back(take(waiting));
	give_back(other);
	finish();
}

TEST(one_deallocation_that_ends_does_not_void_another_that_is_under_way)
{
	struct weir_future *first, *second;
	struct weir_lease lease;

	start_frozen(3, 0, 1);
	use("a");
	use("b");
	use("c");
	for (const char *key = "abc"; *key; key++)
		gate_close(&allocator_of(key)->deallocating);
	first = join_queue("x");
	second = join_queue("y");
	gate_open(&allocator_of("a")->deallocating);
	lease = take(first);
	settle();
	ck_assert_uint_eq(stats().evictions, 2);
	gate_open(&allocator_of("b")->deallocating);
	gate_open(&allocator_of("c")->deallocating);
	give_back(take(second));
	give_back(lease);
	finish();
}

TEST(a_key_takes_no_place_that_it_cannot_fill_yet)
{
	struct weir_future *waiting;

	each.wait_through_failures = true;
	allocator_of("a")->fail_with = -EIO;
	gate_close(&allocator_of("b")->allocating);
	start_frozen(10, 3, 0);
	waiting = join_queue("a");
	ck_assert_uint_eq(stats().total, 0);
	miss("b");
	ck_assert_uint_eq(stats().total, 1);
	gate_open(&allocator_of("b")->allocating);
	weir_future_free(waiting);
	finish();
}

TEST(a_place_goes_back_if_its_claim_ends_before_a_worker_can_be_started)
{
	struct weir_future *waiting;

	start_frozen(1, 0, 1);
	clock_run_for(weir_seconds(10)); /* idle workers go */
	faults_fail_all(FAULT_THREAD);
	waiting = join_queue("a");
	ck_assert_uint_eq(stats().total, 1);
	weir_future_free(waiting);
	faults_stop();
	clock_run_for(weir_seconds(1));
	ck_assert(stats().total == 0 && allocator_of("a")->attempts == 0);
	finish();
}

TEST(only_the_claims_that_the_total_has_no_room_for_evict_while_they_wait_for_a_turn)
{
	struct weir_future *waiting[3];

	config.max_allocating = 1;
	start_frozen(4, 0, 1);
	use("a");
	use("b");
	gate_close(&allocator_of("c")->allocating);
	waiting[0] = join_queue("c");
	waiting[1] = join_queue("d");
	waiting[2] = join_queue("e");
	ck_assert_uint_eq(stats().evictions, 1);
	gate_open(&allocator_of("c")->allocating);
	for (size_t i = 0; i < length_of(waiting); i++)
		give_back(take(waiting[i]));
	finish();
}

TEST(a_new_object_whose_claim_has_left_makes_way_for_an_older_claim_than_its_keys_next)
{
	struct weir_future *left, *older, *younger;

	gate_close(&allocator_of("a")->allocating);
	start_frozen(1, 0, 1);
	left = join_queue("a");
	older = join_queue("b");
	clock_run_for(weir_ms(20));
	younger = join_queue("a");
	weir_future_free(left);
	settle();
	gate_open(&allocator_of("a")->allocating);
	settle();
	ck_assert(weir_future_is_done(older) && !weir_future_is_done(younger));
	give_back(take(older));
	give_back(take(younger));
	finish();
}

TEST(a_claim_that_has_timed_out_goes_behind_those_that_still_wait)
{
	struct weir_future *expired, *waiting;
	struct weir_lease held;

	start_frozen(1, 0, 1);
	held = claim("a");
	assert_ok(weir_keyed_claim_future(keyed, "b", 1, weir_ms(50), NULL, &expired));
	clock_run_for(weir_ms(20));
	waiting = join_queue("c");
	clock_run_for(weir_ms(30));
	weir_future_free(expired);
	give_back(held);
	held = take(waiting);
	ck_assert_uint_eq(allocator_of("b")->attempts, 0);
	give_back(held);
	finish();
}

static void assert_no_limit_is_blamed(const char *key)
{
	struct weir_lease lease;

	assert_fails(try_claim(key, NO_WAIT, &lease), -ETIMEDOUT, "");
	ck_assert_ptr_null(strstr(weir_error_message(), "for all keys"));
}

TEST(a_timeout_blames_no_limit_for_all_keys_if_the_key_is_failing_or_allocating)
{
	struct weir_lease held;

	allocator_of("c")->fail_with = -EIO;
	gate_close(&allocator_of("b")->allocating);
	start_frozen(2, 0, 2);
	miss("c");
	assert_no_limit_is_blamed("c");
	assert_ok(drop("c"));
	held = claim("a");
	miss("b");
	assert_no_limit_is_blamed("b");
	gate_open(&allocator_of("b")->allocating);
	give_back(held);
	finish();
}

TEST(a_timeout_does_not_blame_the_total_limit_if_the_keys_own_is_reached)
{
	struct weir_lease held;

	start_frozen(1, 1, 0);
	held = claim("a");
	settle();
	assert_no_limit_is_blamed("a");
	give_back(held);
	finish();
}

TEST(a_key_that_was_asked_to_make_way_does_not_pass_that_on_to_the_next_plain_pool)
{
	struct weir_future *waiting;
	struct weir_pool *pools[2];
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	lease = claim("a");
	waiting = join_queue("b");
	assert_fails(weir_keyed_shutdown(keyed, NO_WAIT), -ETIMEDOUT, "");
	give_back(lease);
	weir_future_free(waiting);
	finish();
	for (size_t i = 0; i < length_of(pools); i++) {
		assert_ok(weir_pool_create(
			&pools[i], &(struct weir_pool_config){.object_size = 8, .size = 1}));
		assert_ok(weir_claim(pools[i], HANG_GUARD, &lease));
		give_back(lease);
	}
	for (size_t i = 0; i < length_of(pools); i++)
		assert_ok(weir_pool_destroy(pools[i], HANG_GUARD));
}

static int refresh(void *context, void **object)
{
	(void)context;
	((struct test_object *)*object)->value++;
	return 0;
}

TEST(an_object_that_does_not_make_way_is_refreshed_as_in_any_pool)
{
	struct weir_lease lease;

	each.reallocate = refresh;
	start_frozen(1, 1, 0);
	use("a");
	assert_ok(weir_keyed_expire_all(keyed));
	lease = claim("a");
	ck_assert_int_eq(((struct test_object *)lease.object)->value, 1);
	give_back(lease);
	finish();
}

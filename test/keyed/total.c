/* The total limit, and how objects make way under it. */
#include "fixture.h"

TEST(a_timeout_names_the_total_limit)
{
	struct weir_lease held, lease;

	config.max_total = 1;
	start(0, 2);
	held = claim("a");
	assert_fails(try_claim("b", weir_ms(1), &lease), -ETIMEDOUT, "total limit of 1");
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "max_total");
	assert_ok(weir_release(&held));
	finish();
}

TEST_EACH(an_idle_object_makes_way_even_from_a_thread_cache, 2)
{
	struct weir_lease lease;

	start_frozen(1, 1, 0);
	(variant ? use_heavily : use)("a");
	lease = take(claim_later("b"));
	ck_assert_uint_eq(allocator_of("a")->deallocated, 1);
	ck_assert_uint_eq(stats().evictions, 1);
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(a_released_object_makes_way_before_its_holder_can_claim_it_again, 2)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	start_frozen(1, 1, 0);
	(variant ? use_heavily : use)("a");
	lease = claim("a");
	waiting = join_queue("b");
	assert_ok(weir_release(&lease));
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "test/a");
	give_back(take(waiting));
	finish();
}

TEST(one_waiting_claim_evicts_one_object)
{
	static const char *const keys[] = {"a", "b", "c", "d"};
	struct weir_lease leases[length_of(keys)], lease;
	struct weir_future *waiting;

	start_frozen(length_of(keys), 0, 4);
	for (size_t i = 0; i < length_of(keys); i++)
		leases[i] = claim(keys[i]);
	waiting = join_queue("e");
	for (size_t i = 0; i < length_of(keys); i++)
		assert_ok(weir_release(&leases[i]));
	lease = take(waiting);
	settle();
	ck_assert_uint_eq(stats().evictions, 1);
	assert_ok(weir_release(&lease));
	finish();
}

TEST(keys_are_served_in_order_of_arrival)
{
	static const char *const keys[] = {"b", "a", "d", "b", "c", "a"};
	struct weir_future *futures[length_of(keys)];
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	lease = claim("a");
	for (size_t i = 0; i < length_of(keys); i++) {
		futures[i] = claim_later(keys[i]);
		clock_run_for(weir_ms(20));
	}
	for (size_t i = 0; i < length_of(keys); i++) {
		assert_ok(weir_release(&lease));
		lease = take(futures[i]);
		settle();
	}
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_claim_that_came_at_much_the_same_time_reuses_its_keys_object)
{
	struct weir_future *other, *own;
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	lease = claim("a");
	other = claim_later("b");
	clock_run_for(weir_ms(1));
	own = join_queue("a");
	assert_ok(weir_release(&lease));
	lease = take(own);
	ck_assert_uint_eq(stats().evictions, 0);
	assert_ok(weir_release(&lease));
	give_back(take(other));
	finish();
}

TEST(a_cancelled_claim_evicts_nothing)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	lease = claim("a");
	waiting = join_queue("b");
	weir_future_free(waiting);
	settle();
	assert_ok(weir_release(&lease));
	settle();
	ck_assert_uint_eq(stats().evictions, 0);
	finish();
}

TEST(a_claim_that_does_not_wait_makes_way_for_the_next)
{
	struct weir_lease lease;

	config.max_total = 1;
	start(0, 1);
	use("a");
	wait_until(try_claim("b", NO_WAIT, &lease) == 0);
	assert_ok(weir_release(&lease));
	finish();
}

TEST(standing_sizes_do_not_fight_and_fill_when_there_is_room)
{
	start_frozen(4, 3, 0);
	use("a");
	settle();
	use("b");
	clock_run_for(weir_minutes(1));
	ck_assert_uint_eq(allocator_of("a")->attempts, 3);
	ck_assert_uint_eq(allocator_of("b")->attempts, 1);
	ck_assert_uint_eq(stats().evictions, 0);
	assert_ok(drop("a"));
	wait_until(allocator_of("b")->allocated == 3);
	finish();
}

TEST(a_key_that_is_in_use_is_evicted_last)
{
	char cold[] = "c";

	start_frozen(4, 0, 1);
	for (; cold[0] <= 'g'; cold[0]++)
		use(cold);
	for (; cold[0] <= 'z'; cold[0]++) {
		use("a");
		use(cold);
		settle();
	}
	ck_assert_uint_le(allocator_of("a")->allocated, 2);
	finish();
}

TEST_EACH(objects_count_while_they_are_being_made_or_deallocated, 2)
{
	struct test_allocator *first = allocator_of("a");
	struct gate *gate = variant ? &first->deallocating : &first->allocating;
	struct weir_future *waiting;

	start_frozen(1, 1, 0);
	gate_close(gate);
	weir_future_free(claim_later("a"));
	settle();
	waiting = claim_later("b");
	clock_run_for(weir_seconds(5));
	ck_assert_uint_eq(gate->waiting, 1);
	ck_assert_uint_eq(allocator_of("b")->attempts, 0);
	gate_open(gate);
	give_back(take(waiting));
	finish();
}

TEST(a_hung_deallocation_does_not_keep_other_objects_from_making_way)
{
	struct weir_lease other;
	struct weir_future *waiting;

	start_frozen(2, 0, 1);
	use("a");
	other = claim("b");
	gate_close(&allocator_of("a")->deallocating);
	waiting = join_queue("c");
	assert_ok(weir_release(&other));
	clock_run_for(weir_seconds(1));
	give_back(take(waiting));
	gate_open(&allocator_of("a")->deallocating);
	finish();
}

TEST(a_failing_key_keeps_no_place)
{
	struct weir_lease lease;

	config.max_total = 1;
	start(1, 0);
	allocator_of("a")->fail_with = -EIO;
	assert_fails(try_claim("a", HANG_GUARD, &lease), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	use("b");
	finish();
}

static int refresh(void *context, void **object)
{
	(void)context;
	((struct test_object *)*object)->value++;
	return 0;
}

TEST(an_object_that_makes_way_is_not_refreshed_instead)
{
	config.max_total = 1;
	each.reallocate = refresh;
	start(1, 0);
	use("a");
	use("b");
	ck_assert_uint_eq(stats().evictions, 1);
	finish();
}

static bool always(void *context, const struct weir_holder *holder)
{
	(void)context;
	(void)holder;
	return true;
}

TEST(a_revoked_object_counts_until_its_holder_lets_go)
{
	struct weir_lease lease;

	each.hold_limit = weir_seconds(1);
	each.should_revoke = always;
	start_frozen(1, 1, 0);
	lease = claim("a");
	clock_run_for(weir_seconds(3));
	ck_assert(weir_lease_is_revoked(&lease));
	ck_assert_uint_eq(allocator_of("a")->attempts, 1);
	assert_ok(weir_release(&lease));
	wait_until(allocator_of("a")->allocated == 2);
	finish();
}

TEST(claims_that_do_not_wait_leave_each_other_time_to_come_back)
{
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	gate_close(&allocator_of("a")->allocating);
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "test/a");
	settle();
	assert_fails(try_claim("b", NO_WAIT, &lease), -ETIMEDOUT, "total limit");
	settle();
	gate_open(&allocator_of("a")->allocating);
	settle();
	assert_ok(try_claim("a", NO_WAIT, &lease));
	assert_ok(weir_release(&lease));
	clock_run_for(weir_seconds(1));
	assert_ok(try_claim("b", NO_WAIT, &lease));
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_new_object_is_not_kept_from_a_claim_that_waits)
{
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	for (char key[] = "a"; key[0] <= 'b'; key[0]++) {
		assert_fails(try_claim(key, NO_WAIT, &lease), -ETIMEDOUT, "no object");
		settle();
	}
	give_back(take(claim_later("c")));
	finish();
}

TEST(a_claim_whose_object_is_on_the_way_does_not_lend_its_turn_to_a_later_one)
{
	struct weir_future *first, *second, *third;
	struct weir_lease held, lease;

	each.max_allocating = 2;
	start_frozen(2, 0, 2);
	held = claim("c");
	gate_close(&allocator_of("a")->allocating);
	first = claim_later("a");
	clock_run_for(weir_ms(20));
	second = claim_later("b");
	clock_run_for(weir_ms(20));
	third = join_queue("a");
	assert_ok(weir_release(&held));
	settle();
	ck_assert_uint_eq(allocator_of("a")->attempts, 1);
	lease = take(second);
	weir_future_free(first);
	weir_future_free(third);
	gate_open(&allocator_of("a")->allocating);
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_key_whose_only_object_made_way_has_none_alive_and_hears_of_failures)
{
	struct weir_future *waiting;
	struct weir_lease lease;

	start_frozen(1, 0, 1);
	lease = claim("a");
	waiting = join_queue("b");
	assert_ok(weir_release(&lease));
	give_back(take(waiting));
	allocator_of("a")->fail_with = -EIO;
	waiting = claim_later("a");
	clock_run_for(weir_seconds(1));
	assert_fails(weir_future_wait(waiting, NO_WAIT), WEIR_EALLOCATE, TEST_ALLOCATOR_MESSAGE);
	weir_future_free(waiting);
	finish();
}

TEST(a_timeout_does_not_blame_a_total_limit_that_is_not_reached)
{
	struct weir_lease lease;

	config.max_total = 5;
	gate_close(&allocator_of("a")->allocating);
	start(0, 3);
	assert_fails(try_claim("a", weir_ms(1), &lease), -ETIMEDOUT, "test/a");
	ck_assert_ptr_null(strstr(weir_error_message(), "max_total"));
	gate_open(&allocator_of("a")->allocating);
	finish();
}

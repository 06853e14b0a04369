/* An allocator whose objects fail their first check is paced, until one passes. */
#include "fixture.h"

#define COMPLAINT "new objects are failing their first check"

static atomic_bool are_bad = true;

static bool is_broken(void *context, void *object)
{
	ck_assert_msg(object && ((struct test_object *)object)->allocator == context,
		      "what was checked is no object");
	return are_bad;
}

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	return is_broken(context, weir_slot_object(slot));
}

static bool is_on_probation(void)
{
	assert_fails(weir_pool_await_ready(pool, NO_WAIT), -ETIMEDOUT, "");
	return strstr(weir_error_message(), COMPLAINT) != NULL;
}

/* By is_broken, and by has_expired. The allocator also fails outright for a while. */
TEST_EACH(a_timeout_blames_the_new_objects_and_one_good_one_ends_the_pacing, 2)
{
	config.is_broken = variant ? NULL : is_broken;
	config.has_expired = variant ? has_expired : NULL;
	open_pool(1);
	assert_fails(claim_in_vain(weir_seconds(1)), -ETIMEDOUT, COMPLAINT);
	ck_assert_uint_le(allocator.attempts, 2 + 1000 / 50);
	allocator.fail_with = -EIO;
	clock_run_for(weir_seconds(10));
	allocator.fail_with = 0;
	are_bad = false;
	clock_run_for(weir_seconds(5));
	resize(10);
	assert_pool_holds(10);
	close_pool();
}

TEST(an_unchecked_object_from_before_the_probation_does_not_end_it)
{
	config.is_broken = is_broken;
	open_pool(1);
	gate_close(&allocator.allocating);
	resize(3);
	assert_nothing_is_idle();
	settle();
	ck_assert(is_on_probation());
	gate_admit(&allocator.allocating, 1);
	settle();
	ck_assert(stats().live == 1 && is_on_probation());
	gate_open(&allocator.allocating);
	close_pool();
}

static atomic_size_t refreshes;

static int refresh(void *context, void **object)
{
	(void)context, (void)object;
	if (++refreshes > 2 + 1000 / 50)
		ck_abort_msg("reallocate is not paced");
	return 0;
}

TEST(reallocate_is_paced_too)
{
	config.is_broken = is_broken;
	config.reallocate = refresh;
	open_pool(1);
	assert_fails(claim_in_vain(weir_seconds(1)), -ETIMEDOUT, COMPLAINT);
	close_pool();
}

TEST(a_has_expired_that_always_says_yes_gives_timeouts_and_a_paced_allocator)
{
	config.has_expired = expire_any;
	start_pool(4);
	assert_fails(claim_in_vain(weir_seconds(2)), -ETIMEDOUT, "");
	ck_assert_uint_ge(allocator.attempts, 20);
	ck_assert_uint_le(allocator.attempts, 2 * 4 + 2000 / 50);
	close_pool();
}

/* Objects that are replaced for their age. */
#include "fixture.h"

TEST_COLD_AND_WARM(idle_objects_are_replaced_at_ten_minutes_without_any_claim)
{
	open_pool(3);
	use_once();
	warm_up_if(variant);
	clock_run_for(weir_minutes(7.9));
	ck_assert_uint_eq(allocator.deallocated, 0);
	clock_run_for(weir_minutes(2.11));
	ck_assert_uint_eq(allocator.deallocated, 3);
	ck_assert_uint_gt(use_once(), 3);
	close_pool();
}

TEST_COLD_AND_WARM(an_object_in_constant_use_still_goes_at_max_age)
{
	config.max_age = weir_seconds(1);
	open_pool(1);
	for (int i = 0; i < 11; i++) {
		warm_up_if(variant);
		use_once();
		clock_run_for(weir_ms(100));
	}
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

TEST(objects_never_age_when_max_age_is_off_or_vast)
{
	const weir_duration settings[] = {weir_off(), FOR_EVER};

	for (size_t i = 0; i < length_of(settings); i++) {
		allocator = (struct test_allocator){0};
		config.max_age = settings[i];
		open_pool(1);
		clock_advance(weir_minutes(1e6));
		settle();
		ck_assert_uint_eq(use_once(), 1);
		close_pool();
	}
}

TEST(a_max_age_shorter_than_an_allocation_does_not_spin_the_allocator)
{
	config.max_age = weir_ns(1);
	start_pool(1);
	clock_run_for(weir_ms(200));
	ck_assert_uint_le(allocator.attempts, 250);
	close_pool();
}

TEST(each_replacement_ages_in_its_turn)
{
	config.max_age = weir_seconds(100);
	open_pool(1);
	clock_run_for(weir_seconds(301));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_AGE], 3);
	close_pool();
}

TEST(all_objects_go_in_the_last_fifth_of_max_age_and_none_for_its_forerunners_age)
{
	config.max_age = weir_seconds(100);
	open_pool(500);
	clock_run_for(weir_seconds(80));
	ck_assert_uint_eq(allocator.deallocated, 0);
	gate_close(&allocator.allocating);
	clock_run_for((weir_duration){20 * WEIR_SECOND + TICK});
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_AGE], 500);
	gate_open(&allocator.allocating);
	settle();
	ck_assert(allocator.attempts == 1000 && stats().idle == 500);
	close_pool();
}

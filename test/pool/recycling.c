/* A new pool takes over the memory of the last one to end, and nothing else of it. */
#include "fixture.h"

static void open_next_pool(size_t size)
{
	allocator = (struct test_allocator){0};
	open_pool(size);
}

TEST(a_thread_cache_that_outlives_its_pool_lends_nothing_to_the_next)
{
	for (int round = 0; round < 6; round++) {
		allocator = (struct test_allocator){0};
		gate_close(&allocator.allocating);
		start_pool(1 + (size_t)round % 2);
		assert_nothing_is_idle();
		gate_open(&allocator.allocating);
		warm_up_if(true);
		ck_assert_uint_eq(stats().claims, WARM_UP_CLAIMS);
		close_pool();
	}
}

#define LARGE 1100 /* some of its slots are in pages that go back to the kernel */
#define TURNS 20

/* One of two objects is busier, then the other; then the pool is large. */
TEST_EACH(no_lease_of_an_earlier_pool_can_end_one_of_the_next, 3)
{
	static struct weir_lease leases[LARGE], ended[2 * (LARGE + TURNS)];
	const size_t size = variant == 2 ? LARGE : 2;
	size_t count = 0;

	for (int life = 0; life < 2; life++) {
		open_next_pool(size);
		claim_many(leases, size);
		for (int turn = 0; turn < TURNS; turn++) {
			for (size_t i = 0; i < count; i++)
				release_stale(&ended[i]);
			ended[count++] = leases[variant];
			release(&leases[variant]);
			leases[variant] = claim();
		}
		memcpy(&ended[count], leases, size * sizeof(*leases));
		count += size;
		release_many(leases, size);
		close_pool();
	}
}

TEST(the_listeners_of_a_config_have_the_first_ids_in_every_pool)
{
	config.listeners = &(struct weir_listener){.on_event = ignore_event};
	config.listener_count = 1;
	for (int life = 0; life < 2; life++) {
		open_next_pool(1);
		assert_ok(weir_pool_remove_listener(pool, 1, HANG_GUARD));
		close_pool();
	}
}

/* The other pool keeps the timer thread going, and only its alarms may be left. */
TEST(a_pool_leaves_no_alarm_behind)
{
	struct weir_pool *other;

	clock_freeze();
	assert_ok(
		weir_pool_create(&other, &(struct weir_pool_config){.object_size = 8, .size = 1}));
	config.has_expired = expire_none;
	config.hold_limit = weir_minutes(1);
	config.burst = 1;
	open_next_pool(0);
	use_once();
	settle();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	clock_run_for(weir_seconds(10)); /* idle workers go */
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
}

/* What pools leave behind, by the figures of glibc's own malloc and of /proc. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weir/keyed.h>

#include "fixture.h"

#define POOLS 50
#define ROUNDS 60

static void cycle_pools(void)
{
	struct weir_pool *pools[POOLS];

	for (size_t i = 0; i < POOLS; i++) {
		assert_ok(weir_pool_create(&pools[i], &config));
		pool = pools[i];
		use_once();
	}
	for (size_t i = 0; i < POOLS; i++)
		assert_ok(weir_pool_destroy(pools[i], HANG_GUARD));
}

static void cycle_keyed_pools(void)
{
	struct weir_keyed *pools[POOLS];
	struct weir_lease lease;

	for (size_t i = 0; i < POOLS; i++) {
		assert_ok(weir_keyed_create(&pools[i], &(struct weir_keyed_config){0}, &config));
		assert_ok(weir_keyed_claim(pools[i], "a", 1, HANG_GUARD, &lease));
		release(&lease);
	}
	for (size_t i = 0; i < POOLS; i++)
		assert_ok(weir_keyed_destroy(pools[i], HANG_GUARD));
}

/* The first two figures of /proc/self/statm. */
enum extent {
	MAPPED,
	RESIDENT
};

static size_t count_bytes(enum extent extent)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	ck_assert(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(extent == MAPPED ? line : strchr(line, ' '), NULL, 10) *
	       (size_t)getpagesize();
}

/*
 * Plain pools, then keyed ones. The least that a pool could leave on the heap is
 * 32 bytes, and its backlog of events maps megabytes.
 */
TEST_EACH(pools_that_come_and_go_take_no_more_memory_each_time, 2)
{
	void (*const cycle)(void) = variant ? cycle_keyed_pools : cycle_pools;
	const struct weir_listener listener = {.on_event = ignore_event};
	size_t on_heap, mapped;

	mallopt(M_ARENA_MAX, 1); /* NOLINT(concurrency-mt-unsafe): there is one thread */
	config.size = 1;
	config.listeners = &listener;
	config.listener_count = 1;
	for (int round = 0; round < 3; round++)
		cycle();
	on_heap = mallinfo2().uordblks;
	mapped = count_bytes(MAPPED);
	for (int round = 0; round < ROUNDS; round++)
		cycle();
	ck_assert_uint_lt(mallinfo2().uordblks, on_heap + ROUNDS * POOLS * 24);
	ck_assert_uint_lt(count_bytes(MAPPED), mapped + ((size_t)ROUNDS * POOLS << 18));
}

/* A slot takes 128 bytes. */
TEST(a_large_pool_gives_the_pages_of_its_slots_back)
{
	static void *objects[100000];
	size_t resident;

	for (uintptr_t i = 0; i < length_of(objects); i++)
		objects[i] = (void *)(i + 1);
	config = (struct weir_pool_config){.objects = objects};
	open_pool(length_of(objects));
	resident = count_bytes(RESIDENT);
	close_pool();
	ck_assert_uint_lt(count_bytes(RESIDENT), resident - length_of(objects) * 110);
}

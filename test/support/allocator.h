/* An allocator for pools that counts, and can be made to fail, dawdle or hang. */
#ifndef WEIR_TEST_ALLOCATOR_H
#define WEIR_TEST_ALLOCATOR_H

#include <weir/pool.h>

#include "support/threads.h"

#define TEST_ALLOCATOR_MESSAGE "the test allocator is out of order"

/* Deallocating one twice, in use, or in another process than its maker's fails the test. */
struct test_object {
	struct test_allocator *allocator;
	size_t serial; /* from 1, in the order in which the attempts began */
	int process;
	bool in_use; /* for the holder to set; not atomic, so that sharing is a race */
	long value;  /* for the holder; starts as zero */
};

/* All zero works, and succeeds at once. */
struct test_allocator {
	atomic_int fail_with;	/* allocate returns this, with TEST_ALLOCATOR_MESSAGE */
	_Atomic int64_t delay;	/* allocate takes this many nanoseconds, by the test clock */
	struct gate allocating; /* close one to make its callback hang */
	struct gate deallocating;

	atomic_size_t attempts; /* counted as they begin, the next three as they end */
	atomic_size_t allocated;
	atomic_size_t failed;
	atomic_size_t deallocated;
	atomic_size_t footprint; /* objects alive, being made or being deallocated */
	atomic_size_t largest_footprint;
	atomic_size_t calls; /* of allocate and deallocate, now in progress */
	atomic_size_t most_calls;
	atomic_size_t contexts_freed;
};

/* Sets context, allocate, deallocate, free_context and size. */
struct weir_pool_config test_allocator_config(struct test_allocator *allocator, size_t size);

int test_allocate(void *context, void **object);
void test_deallocate(void *context, void *object);
/* A has_expired that only puts claims on the path with checks. */
bool expire_none(void *context, const struct weir_slot_info *slot);

/* Raises *most to `value`, unless it is higher. */
void record_most(atomic_size_t *most, size_t value);

#endif

/* Counters that any thread may read. They order no other memory. */
#ifndef WEIR_BASE_COUNT_H
#define WEIR_BASE_COUNT_H

#include <stdatomic.h>
#include <stdint.h>

static inline uint64_t read_count(const _Atomic uint64_t *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void count_one(_Atomic uint64_t *counter)
{
	atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

/* The same with no locked instruction, where one thread at a time counts. Returns the count. */
static inline uint64_t count_alone(_Atomic uint64_t *counter)
{
	const uint64_t count = read_count(counter) + 1;

	atomic_store_explicit(counter, count, memory_order_relaxed);
	return count;
}

#endif

/*
 * A pool's slots, in segments that double. Slots never move and are never
 * unmapped: the last load of a release can come after the pool's end.
 */
#ifndef WEIR_POOL_TABLE_H
#define WEIR_POOL_TABLE_H

#include "pool/slot.h"

#define TABLE_FIRST_BITS 1
#define TABLE_FIRST (1U << TABLE_FIRST_BITS)
/* Room for twice WEIR_MAX_OBJECTS, as revoked objects keep their slots. */
#define TABLE_INDEX_BITS 27
#define TABLE_SEGMENTS (TABLE_INDEX_BITS - TABLE_FIRST_BITS)

struct table {
	_Atomic uint32_t count;
	/* Each is its slots, then as many holds. Written before any index into it is published. */
	struct slot *segments[TABLE_SEGMENTS];
	uint64_t first_generation;
};

static inline uint32_t table_count(const struct table *table)
{
	/* Acquire: pairs with weir__table_add(). */
	return atomic_load_explicit(&table->count, memory_order_acquire);
}

static inline unsigned table_segment(uint32_t index)
{
	return 31 - TABLE_FIRST_BITS - (unsigned)__builtin_clz(index + TABLE_FIRST);
}

static inline uint32_t table_segment_length(unsigned segment)
{
	return TABLE_FIRST << segment;
}

static inline uint32_t table_offset(uint32_t index)
{
	return index + TABLE_FIRST - table_segment_length(table_segment(index));
}

static inline struct slot *table_slot(const struct table *table, uint32_t index)
{
	return table->segments[table_segment(index)] + table_offset(index);
}

/* The same, at less cost, for a walk whose last slot was `previous`. */
static inline const struct slot *table_slot_after(const struct table *table,
						  const struct slot *previous, uint32_t index)
{
	const uint32_t position = index + TABLE_FIRST;

	/* Each segment begins at a power of two. */
	return position & (position - 1) ? previous + 1 : table_slot(table, index);
}

static inline struct hold *table_hold(const struct table *table, uint32_t index)
{
	const unsigned segment = table_segment(index);
	void *holds = table->segments[segment] + table_segment_length(segment);

	return (struct hold *)holds + table_offset(index);
}

/* Adds an EMPTY slot, or returns NULL for want of memory. One thread at a time. */
struct slot *weir__table_add(struct table *table, struct weir_pool *pool);

/*
 * Empties the table for the next pool, and gives its large pages back. Every
 * slot is EMPTY. False, with nothing done, if one is still marked as listed.
 */
bool weir__table_clear(struct table *table);

#endif

/*
 * The free list: a lock-free stack of slot indexes. The rest of the head is a
 * tag that every change raises, so an equal head means that nothing happened.
 *
 * Every operation on the head is seq_cst. A push pairs with the pop that takes
 * it, and precedes the pusher's look at the attention word; a waiter raises
 * that word before it pops. So one of the two sees the other.
 */
#ifndef WEIR_POOL_LIST_H
#define WEIR_POOL_LIST_H

#include "pool/core.h"

/* A link is an index plus one, so that zero ends the list. */
#define LIST_LINK ((UINT64_C(1) << TABLE_INDEX_BITS) - 1)

static inline uint64_t list_head(const struct weir_pool *pool)
{
	/* seq_cst: pairs with list_change(). */
	return atomic_load(&pool->free_list);
}

static inline uint32_t list_top(uint64_t head)
{
	return (uint32_t)(head & LIST_LINK);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the CAS writes through it */
static inline bool list_change(struct weir_pool *pool, uint64_t *head, uint32_t top)
{
	/* seq_cst: pairs with list_head() and with other changes. */
	return atomic_compare_exchange_weak(&pool->free_list, head, (*head | LIST_LINK) + 1 + top);
}

/* For whoever set the slot's listed mark. */
static inline void list_push(struct weir_pool *pool, struct slot *slot)
{
	const uint32_t link = slot->index + 1;
	uint64_t head = list_head(pool);

	do
		atomic_store_explicit(&slot->below, list_top(head), memory_order_relaxed);
	while (!list_change(pool, &head, link));
}

static inline struct slot *list_pop(struct weir_pool *pool)
{
	uint64_t head = list_head(pool);

	while (list_top(head)) {
		struct slot *slot = table_slot(&pool->table, list_top(head) - 1);

		if (list_change(pool, &head,
				atomic_load_explicit(&slot->below, memory_order_relaxed)))
			return slot;
	}
	return NULL;
}

/* For the popper: clears the listed mark, and takes the slot if it is idle. */
static inline bool list_settle(struct slot *slot)
{
	uint64_t word = slot_word(slot), next;

	do {
		next = word & ~WORD_LISTED;
		if (word_state(word) == SLOT_IDLE)
			next = word_with_state(next, SLOT_CLAIMED);
	} while (!slot_change(slot, &word, next));
	return word_state(word) == SLOT_IDLE;
}

/* Takes an idle slot, dropping on the way those that were taken where they lay. */
static inline struct slot *list_take(struct weir_pool *pool)
{
	struct slot *slot;

	do
		slot = list_pop(pool);
	while (slot && !list_settle(slot));
	return slot;
}

#endif

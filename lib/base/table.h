/*
 * A hash table keyed by bytes. Look-ups are lock-free, inside an RCU read
 * section or under the owner's lock; every change is made under that lock, with
 * a use of Weir's threads held. It is our own because liburcu's cds_lfht resizes
 * on a thread of its own, or waits for a grace period.
 *
 * Entries are embedded in the owner's records, and the cells point to them, with
 * linear probing. At least half the cells are always zero, which ends a search.
 * An entry never moves within an array: resizing publishes a new one. The low bits
 * of a cell repeat some of the hash, so a search seldom touches another key's entry.
 */
#ifndef WEIR_BASE_TABLE_H
#define WEIR_BASE_TABLE_H

#include <stdalign.h>
#include <string.h>

#include "base/hash.h"
#include "base/task.h"

#define WEIR_TABLE_TAG ((uintptr_t)7)

/* Set `key` and `length` before inserting. They and the key's bytes stay as they are. */
struct weir_table_entry {
	alignas(WEIR_TABLE_TAG + 1) const void *key;
	size_t length;
	uint64_t hash;
};

struct weir_table_cells {
	size_t mask;
	struct weir_task disposal;
	/* Marks a cell whose entry was removed. No key is as long as its key. */
	struct weir_table_entry vacated;
	_Atomic uintptr_t at[];
};

struct weir_table {
	_Atomic(struct weir_table_cells *) cells;
	struct weir_hash_seed seed;
	size_t count;	 /* entries; read it under the lock */
	size_t occupied; /* entries and vacated cells */
};

/* Takes no memory until the first insertion. */
WEIR_PRIVATE void weir__table_init(struct weir_table *table);

/* Frees the cells, and not the entries. Nobody may be reading. */
WEIR_PRIVATE void weir__table_destroy(struct weir_table *table);

/* Of two entries with one key, a look-up finds either. Fails only with -ENOMEM. Amortised O(1). */
WEIR_PRIVATE WEIR_MUST_CHECK int weir__table_insert(struct weir_table *table,
						    struct weir_table_entry *entry);

/* Readers may still hold the entry, so free it through weir__rcu_defer(). Amortised O(1). */
WEIR_PRIVATE void weir__table_remove(struct weir_table *table, struct weir_table_entry *entry);

/*
 * The next entry, or NULL after the last; start *cursor at zero. Hold the lock,
 * and make no change until the walk is over: a removal may resize the table.
 */
WEIR_PRIVATE struct weir_table_entry *weir__table_next(const struct weir_table *table,
						       size_t *cursor);

/* The top of the hash, as its bottom picks the cell. */
WEIR_INLINE uintptr_t weir__table_tag(uint64_t hash)
{
	return (uintptr_t)(hash >> 56) & WEIR_TABLE_TAG;
}

WEIR_INLINE struct weir_table_entry *weir__table_entry_in(uintptr_t cell)
{
	return (struct weir_table_entry *)(cell & ~WEIR_TABLE_TAG);
}

WEIR_INLINE struct weir_table_entry *weir__table_find(const struct weir_table *table,
						      const void *key, size_t length)
{
	/* Acquire, here and below: pairs with the stores in table.c. */
	const struct weir_table_cells *cells =
		atomic_load_explicit(&table->cells, memory_order_acquire);
	const uint64_t hash = weir__hash(&table->seed, key, length);

	if (unlikely(!cells))
		return NULL;
	for (size_t i = (size_t)hash;; i++) {
		const uintptr_t cell =
			atomic_load_explicit(&cells->at[i & cells->mask], memory_order_acquire);
		struct weir_table_entry *entry = weir__table_entry_in(cell);

		if (!cell || likely((cell & WEIR_TABLE_TAG) == weir__table_tag(hash) &&
				    entry->hash == hash && entry->length == length &&
				    (!length || memcmp(entry->key, key, length) == 0)))
			return entry;
	}
}

#endif

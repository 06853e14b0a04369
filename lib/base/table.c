/* Changes to the hash table. Each release store pairs with a load in weir__table_find(). */
#include "base/table.h"

#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/rcu.h"

#define FEWEST_CELLS 32

void weir__table_init(struct weir_table *table)
{
	/* Early in boot the kernel has no randomness to give, and this has to do. */
	const uint64_t stand_in = weir__hash_fold((uint64_t)weir__clock_now() ^ (uintptr_t)table,
						  UINT64_C(0x9e3779b97f4a7c15));

	*table = (struct weir_table){.count = 0};
	if (getrandom(&table->seed, sizeof(table->seed), GRND_NONBLOCK) < 0)
		table->seed = (struct weir_hash_seed){stand_in, stand_in * (stand_in | 1)};
}

static struct weir_table_cells *cells_of(const struct weir_table *table)
{
	return atomic_load_explicit(&table->cells, memory_order_relaxed);
}

static struct weir_table_entry *entry_at(const struct weir_table_cells *cells, size_t index)
{
	return weir__table_entry_in(
		atomic_load_explicit(&cells->at[index & cells->mask], memory_order_relaxed));
}

void weir__table_destroy(struct weir_table *table)
{
	free(cells_of(table));
}

struct weir_table_entry *weir__table_next(const struct weir_table *table, size_t *cursor)
{
	const struct weir_table_cells *cells = cells_of(table);

	while (cells && *cursor <= cells->mask) {
		struct weir_table_entry *entry = entry_at(cells, (*cursor)++);

		if (entry && entry != &cells->vacated)
			return entry;
	}
	return NULL;
}

/* True if it took a cell that was zero. */
static bool place(struct weir_table_cells *cells, struct weir_table_entry *entry)
{
	size_t index = (size_t)entry->hash;
	const struct weir_table_entry *before;

	while ((before = entry_at(cells, index)) && before != &cells->vacated)
		index++;
	atomic_store_explicit(&cells->at[index & cells->mask],
			      (uintptr_t)entry | weir__table_tag(entry->hash),
			      memory_order_release);
	return !before;
}

static void free_cells(struct weir_task *disposal)
{
	free(container_of(disposal, struct weir_table_cells, disposal));
}

/* Leaves it between an eighth and a quarter full, far from both of the limits that lead here. */
static bool resize(struct weir_table *table)
{
	struct weir_table_cells *old = cells_of(table), *cells;
	size_t capacity = FEWEST_CELLS, cursor = 0;
	struct weir_table_entry *entry;

	while (capacity / 4 < table->count)
		capacity *= 2;
	cells = calloc(1, sizeof(*cells) + capacity * sizeof(cells->at[0]));
	if (!cells)
		return false;
	cells->mask = capacity - 1;
	cells->vacated.length = SIZE_MAX;
	while ((entry = weir__table_next(table, &cursor)))
		place(cells, entry);
	table->occupied = table->count;
	atomic_store_explicit(&table->cells, cells, memory_order_release);
	if (old)
		weir__rcu_defer(&old->disposal, free_cells);
	return true;
}

int weir__table_insert(struct weir_table *table, struct weir_table_entry *entry)
{
	const struct weir_table_cells *cells = cells_of(table);

	if ((!cells || table->occupied > cells->mask / 2) && !resize(table))
		return weir__fail_memory("a hash table");
	entry->hash = weir__hash(&table->seed, entry->key, entry->length);
	table->occupied += place(cells_of(table), entry);
	table->count++;
	return 0;
}

void weir__table_remove(struct weir_table *table, struct weir_table_entry *entry)
{
	struct weir_table_cells *cells = cells_of(table);
	size_t index = (size_t)entry->hash;

	while (entry_at(cells, index) != entry)
		index++;
	atomic_store_explicit(&cells->at[index & cells->mask], (uintptr_t)&cells->vacated,
			      memory_order_release);
	table->count--;
	/* Without the memory to shrink, it stays large and still works. */
	if (cells->mask >= FEWEST_CELLS && table->count < cells->mask / 16)
		resize(table);
}

/* The memory of the slot table. */
#include "pool/table.h"

#include <sys/mman.h>

#include "base/fork.h"
#include "pool/lasting.h"

/* From here on a segment is mapped, so that only the pages in use are resident. */
#define MAPPED_LENGTH 1024
/* From here on it asks for huge pages: claims all over a large pool miss the TLB otherwise. */
#define HUGE_LENGTH 32768

static size_t segment_size(unsigned segment)
{
	return table_segment_length(segment) * (sizeof(struct slot) + sizeof(struct hold));
}

static struct slot *make_segment(unsigned segment)
{
	const uint32_t length = table_segment_length(segment);
	const size_t size = segment_size(segment);
	void *memory;

	if (length < MAPPED_LENGTH)
		return weir__lasting_allocate(size);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	if (length >= HUGE_LENGTH)
		madvise(memory, length * sizeof(struct slot), MADV_HUGEPAGE);
	return memory;
}

struct slot *weir__table_add(struct table *table, struct weir_pool *pool)
{
	const uint32_t index = atomic_load_explicit(&table->count, memory_order_relaxed);
	const unsigned segment = table_segment(index);
	struct slot *slot;

	if (segment >= TABLE_SEGMENTS)
		return NULL;
	if (!table->segments[segment])
		table->segments[segment] = make_segment(segment);
	if (!table->segments[segment])
		return NULL;
	slot = table_slot(table, index);
	slot->object = NULL;
	slot->pool = pool;
	slot->index = index;
	slot->forks = weir__forks;
	atomic_store_explicit(&slot->claims, 0, memory_order_relaxed);
	atomic_store_explicit(&slot->word, table->first_generation << WORD_GENERATION_SHIFT,
			      memory_order_relaxed);
	/* Release: pairs with table_count(). */
	atomic_store_explicit(&table->count, index + 1, memory_order_release);
	return slot;
}

bool weir__table_clear(struct table *table)
{
	const uint32_t count = table_count(table);

	/* A thread cache may still expect a word from this pool, so generations only go up. */
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t word = slot_word(table_slot(table, i));

		if (word & WORD_LISTED)
			return false;
		if (word_generation(word) >= table->first_generation)
			table->first_generation = word_generation(word) + 1;
	}
	atomic_store_explicit(&table->count, 0, memory_order_relaxed);
	for (unsigned segment = 0; count && segment <= table_segment(count - 1); segment++)
		if (table_segment_length(segment) >= MAPPED_LENGTH)
			madvise(table->segments[segment], segment_size(segment), MADV_DONTNEED);
	return true;
}

/*
 * A program with a few pools gets this memory from malloc. One with thousands,
 * as a keyed pool makes, would then miss the TLB at each step of a claim, so
 * from there on it is cut from blocks that ask for huge pages.
 */
#include "pool/lasting.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fork.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define BLOCKS_FROM (2 * HUGE_PAGE)
/* Blocks grow with the total, so that the kernel's limit on mappings is never near. */
#define BLOCKS_PER_DOUBLING 8

static atomic_size_t total;
static struct block {
	pthread_mutex_t lock;
	char *next;
	size_t left;
} block = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_block(void)
{
	block = (struct block){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_block)

static bool begin_block(size_t so_far)
{
	const size_t size = (so_far / BLOCKS_PER_DOUBLING / HUGE_PAGE + 1) * HUGE_PAGE;

	block.next = aligned_alloc(HUGE_PAGE, size);
	block.left = block.next ? size : 0;
	if (block.next)
		madvise(block.next, size, MADV_HUGEPAGE);
	return block.next != NULL;
}

static void *cut(size_t size, size_t so_far)
{
	void *memory = NULL;

	pthread_mutex_lock(&block.lock);
	if (size <= block.left || begin_block(so_far)) {
		memory = block.next;
		block.next += size;
		block.left -= size;
	}
	pthread_mutex_unlock(&block.lock);
	return memory;
}

void *weir__lasting_allocate(size_t size)
{
	const size_t so_far = atomic_load_explicit(&total, memory_order_relaxed);
	void *memory =
		so_far < BLOCKS_FROM ? aligned_alloc(WEIR_CACHE_LINE, size) : cut(size, so_far);

	if (!memory)
		return NULL;
	/* A refusal does not count, or a shortage would make the blocks ever harder to get. */
	atomic_fetch_add_explicit(&total, size, memory_order_relaxed);
	return memset(memory, 0, size);
}

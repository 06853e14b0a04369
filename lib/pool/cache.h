/* Each thread's cache in each pool. Caches belong to the pool's header, and are never freed. */
#ifndef WEIR_POOL_CACHE_H
#define WEIR_POOL_CACHE_H

#include "pool/core.h"
#include "pool/self.h"

/* How many objects a thread can hold at once on the fast path. */
#define CACHE_ENTRIES 8

/* One bias (bias.c). Only its own thread writes it, but for `held` when a lease ends elsewhere. */
struct entry {
	/*
	 * Only grows: even is idle, and odd is held or unbound. It lives here, as
	 * in the slot a preempted owner would overwrite its successor's.
	 */
	alignas(WEIR_CACHE_LINE) _Atomic uint64_t held;
	_Atomic(struct slot *) slot; /* NULL once the owner knows that the bias has ended */
	uint64_t word;		     /* what the slot holds while the bias stands */
	/* Each is `word` if that path in fast.c is enough, and otherwise never matches. */
	uint64_t fast_word;
	uint64_t checked_word;
	void *object;
	_Atomic uint64_t held_at_grant;
	uint32_t owner;
	uint32_t place; /* in its cache */
};

struct cache {
	struct entry entries[CACHE_ENTRIES];

	uint32_t credit;   /* unbiased claims since a bias last ended */
	uint32_t patience; /* the credit that earns a bias */
	uint32_t cursor;   /* the slot to try first, if leases do not come back here */
	bool claimed_last;
	int64_t credit_since; /* kept only while the pool is above its target */
	uint64_t lives;
	_Atomic uint64_t timeouts; /* counted here to spare a refused claim a shared write */
	struct cache *next;
};

struct cache_table {
	size_t length;
	struct cache_table *outgrown; /* kept, as a claim may still be reading it */
	_Atomic(struct cache *) rows[];
};

/* Stands in every row without a cache, so that the fast path has no test for one. */
WEIR_HIDDEN extern struct cache weir__no_cache;
WEIR_HIDDEN extern struct cache_table weir__no_caches;

WEIR_INLINE struct cache *cache_find(const struct weir_pool *pool)
{
	/* Acquire: pairs with grow() in cache.c. */
	struct cache_table *table = atomic_load_explicit(&pool->caches, memory_order_acquire);
	const size_t number = weir__self.number;

	if (unlikely(number >= table->length))
		return &weir__no_cache;
	return atomic_load_explicit(&table->rows[number], memory_order_relaxed);
}

/* The others follow through `next`. */
static inline struct cache *cache_first(const struct weir_pool *pool)
{
	/* Acquire: pairs with weir__cache_make(). */
	return atomic_load_explicit(&pool->all_caches, memory_order_acquire);
}

/*
 * Takes a lock and memory, once for each thread and pool. Returns weir__no_cache
 * without memory, and in a key's pool until its ration allows one.
 */
struct cache *weir__cache_make(struct weir_pool *pool);

#endif

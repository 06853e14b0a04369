/*
 * Among many keys, each step from a key to its pool, the pool's table of caches,
 * the cache, the slot and the object is a cache miss that waits for the last. So a
 * key keeps a trail of where a claim went, and the next fetches it all at once.
 * It is only a hint: racing claims may mix theirs.
 */
#ifndef WEIR_POOL_TRAIL_H
#define WEIR_POOL_TRAIL_H

#include "pool/ticket.h"

#define TRAIL_NOBODY UINT32_MAX

struct trail {
	_Atomic(struct cache *) cache;
	_Atomic(void *) slot; /* these two are only prefetched, and may dangle */
	_Atomic(void *) object;
	_Atomic uint32_t thread; /* the number that goes with `cache`, or TRAIL_NOBODY */
};

static inline void trail_init(struct trail *trail)
{
	*trail = (struct trail){.cache = &weir__no_cache, .thread = TRAIL_NOBODY};
}

/*
 * After a claim, with the pool kept. Where other threads have biases the key is busy,
 * and nobody gets a short cut: a branch that goes either way would cost them more.
 */
static inline void trail_leave(struct trail *trail, const struct weir_pool *pool,
			       const struct weir_lease *lease)
{
	const bool is_biased = lease->private_slot && !(lease->private_ticket & TICKET_UNBIASED);
	const bool is_shared =
		atomic_load_explicit(&pool->biases, memory_order_relaxed) > is_biased;
	void *pointer = lease_pointer(lease);

	atomic_store_explicit(&trail->slot, is_biased ? entry_slot(pointer) : pointer,
			      memory_order_relaxed);
	atomic_store_explicit(&trail->object, lease->object, memory_order_relaxed);
	/* Release: pairs with trail_follow(), which reads the cache's owner. */
	atomic_store_explicit(&trail->cache, cache_find(pool), memory_order_release);
	atomic_store_explicit(&trail->thread, is_shared ? TRAIL_NOBODY : weir__self.number,
			      memory_order_relaxed);
}

/* cache_find(), which does not wait for the pool if the trail is this thread's. */
WEIR_INLINE struct cache *trail_follow(const struct trail *trail, const struct weir_pool *pool)
{
	const uint32_t number = weir__self.number;
	const bool is_own = atomic_load_explicit(&trail->thread, memory_order_relaxed) == number;
	/* Acquire: pairs with trail_leave(). */
	struct cache *cache = atomic_load_explicit(&trail->cache, memory_order_acquire);

	/* Another thread that has a cache is busy here, and must keep its lines. */
	if (is_own || cache == &weir__no_cache) {
		__builtin_prefetch(atomic_load_explicit(&trail->slot, memory_order_relaxed));
		__builtin_prefetch(atomic_load_explicit(&trail->object, memory_order_relaxed));
	}
	return is_own && cache->entries[0].owner == number ? cache : cache_find(pool);
}

#endif

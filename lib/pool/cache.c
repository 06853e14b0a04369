/* Makes thread caches. */
#include "pool/cache.h"

#include <stdlib.h>

#include "pool/bias.h"
#include "pool/lasting.h"
#include "pool/quota.h"

#define FIRST_LENGTH 8

_Static_assert(CACHE_ENTRIES == 8, "every entry of weir__no_cache must be unbound");
struct cache weir__no_cache = {
	.entries = {{.held = 1},
		    {.held = 1},
		    {.held = 1},
		    {.held = 1},
		    {.held = 1},
		    {.held = 1},
		    {.held = 1},
		    {.held = 1}},
};
struct cache_table weir__no_caches;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void forget_lock(void)
{
	pthread_mutex_init(&lock, NULL);
}

WEIR_ON_FORK(forget_lock)

static struct cache_table *grow(struct weir_pool *pool, struct cache_table *old, size_t number)
{
	size_t length = FIRST_LENGTH;
	struct cache_table *table;

	while (length <= number)
		length *= 2;
	table = malloc(sizeof(*table) + length * sizeof(table->rows[0]));
	if (!table)
		return NULL;
	table->length = length;
	table->outgrown = old;
	for (size_t i = 0; i < length; i++)
		atomic_init(&table->rows[i],
			    i < old->length
				    ? atomic_load_explicit(&old->rows[i], memory_order_relaxed)
				    : &weir__no_cache);
	/* Release: pairs with cache_find(). */
	atomic_store_explicit(&pool->caches, table, memory_order_release);
	return table;
}

static struct cache *new_cache(uint32_t owner)
{
	struct cache *cache = weir__lasting_allocate(sizeof(*cache));

	if (!cache)
		return NULL;
	for (uint32_t i = 0; i < CACHE_ENTRIES; i++) {
		atomic_init(&cache->entries[i].held, 1);
		cache->entries[i].owner = owner;
		cache->entries[i].place = i;
	}
	return cache;
}

static WEIR_NOINLINE struct cache *add_cache(struct weir_pool *pool, uint32_t credit)
{
	struct cache_table *table;
	struct cache *cache;

	pthread_mutex_lock(&lock);
	table = atomic_load_explicit(&pool->caches, memory_order_relaxed);
	if (weir__self.number >= table->length)
		table = grow(pool, table, weir__self.number);
	cache = table ? new_cache(weir__self.number) : NULL;
	if (cache) {
		cache->credit = credit;
		cache->lives = read_count(&pool->lives);
		atomic_fetch_add_explicit(&pool->cache_count, 1, memory_order_relaxed);
		cache->next = atomic_load_explicit(&pool->all_caches, memory_order_relaxed);
		/* Release: pairs with cache_first(). */
		atomic_store_explicit(&pool->all_caches, cache, memory_order_release);
		atomic_store_explicit(&table->rows[weir__self.number], cache, memory_order_relaxed);
	}
	pthread_mutex_unlock(&lock);
	return cache ? cache : &weir__no_cache;
}

struct cache *weir__cache_make(struct weir_pool *pool)
{
	struct weir_share *share = pool_share(pool);
	enum allowance allowance;
	struct cache *cache;

	if (!weir__self.number && !weir__self_enrol())
		return &weir__no_cache;
	cache = cache_find(pool);
	if (cache != &weir__no_cache)
		return cache; /* it came with the number */
	allowance = share ? weir__ration_ask(&share->ration, pool) : ALLOW_CACHE;
	if (allowance == ALLOW_NOTHING)
		return &weir__no_cache;
	return add_cache(pool, allowance == ALLOW_BIAS ? BIAS_PATIENCE : 0);
}

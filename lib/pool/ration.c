/*
 * A cache for each thread at each key is too much memory, and one that is out of
 * the processor's caches and holds no bias only slows a claim. So a key's pool
 * gives one to a thread that has the key to itself, or that helps to keep it busy.
 *
 * No more threads than objects can have a bias, so each cache past that number
 * takes twice the claims of the last. Those that came with the header count too,
 * or keys that come and go would leave one there for every thread.
 */
#include "pool/ration.h"

#include "base/clock.h"
#include "pool/bias.h"

/* Among many keys, a bias saves cache misses: this many claims' worth pays for a revocation. */
#define STREAK 16U
/* A key is busy if this many claims come, on average, within BUSY_INTERVAL of each other. */
#define SAMPLE 64U
#define BUSY_INTERVAL WEIR_MILLISECOND
#define MOST_DOUBLINGS 14U

/* Counts one more, and starts again at `limit`. No locked instruction is worth it. */
static bool reaches(_Atomic uint32_t *count, uint32_t limit)
{
	const uint32_t next = atomic_load_explicit(count, memory_order_relaxed) + 1;

	atomic_store_explicit(count, next < limit ? next : 0, memory_order_relaxed);
	return next >= limit;
}

static bool ends_streak(struct ration *ration, uint32_t length)
{
	if (atomic_load_explicit(&ration->thread, memory_order_relaxed) != weir__self.number) {
		atomic_store_explicit(&ration->thread, weir__self.number, memory_order_relaxed);
		atomic_store_explicit(&ration->streak, 0, memory_order_relaxed);
	}
	return reaches(&ration->streak, length);
}

static bool ends_busy_sample(struct ration *ration, uint32_t length)
{
	int64_t now;

	if (!reaches(&ration->claims, length))
		return false;
	now = weir__clock_coarse();
	return now - atomic_exchange_explicit(&ration->since, now, memory_order_relaxed) <=
	       length * BUSY_INTERVAL;
}

enum allowance weir__ration_ask(struct ration *ration, const struct weir_pool *pool)
{
	const size_t caches = atomic_load_explicit(&pool->cache_count, memory_order_relaxed);
	const size_t objects = pool_alive(pool);
	const size_t excess = caches > objects ? caches - objects : 0;
	const size_t doublings = excess < MOST_DOUBLINGS ? excess : MOST_DOUBLINGS;

	if (ends_streak(ration, STREAK << doublings) && !bias_may_keep_surplus(pool))
		return ALLOW_BIAS;
	return ends_busy_sample(ration, SAMPLE << doublings) ? ALLOW_CACHE : ALLOW_NOTHING;
}

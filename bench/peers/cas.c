/*
 * Not a pool but a yardstick: one inline compare-and-swap to claim and one
 * store to release, on a line that no other thread touches. No pool that claims
 * with a locked instruction can beat it.
 */
#include "bench.h"

struct lease {
	void *object;
	struct slot *slot;
};

#include "pool/loops.h"

struct slot {
	_Alignas(BENCH_APART) _Atomic uint64_t claimed;
	struct pool_object object;
};

static void *create(const struct bench_trial *trial)
{
	return bench_allocate(trial->settings.threads * POOL_DEPTH, sizeof(struct slot));
}

static void destroy(void *pool)
{
	free(pool);
}

BENCH_INLINE void claim(void *pool, size_t lane, struct lease *lease)
{
	struct slot *slot = (struct slot *)pool + lane;
	uint64_t idle = 0;

	/* Acquire: pairs with release(). */
	if (!atomic_compare_exchange_strong_explicit(&slot->claimed, &idle, 1, memory_order_acquire,
						     memory_order_relaxed))
		bench_die("two claims met on one private line");
	*lease = (struct lease){&slot->object, slot};
}

BENCH_INLINE void release(void *pool, struct lease *lease)
{
	(void)pool;
	atomic_store_explicit(&lease->slot->claimed, 0, memory_order_release);
}

static bool shares_nothing(const struct bench_workload *workload)
{
	const enum pool_loop loop = plan_of(workload)->loop;

	return loop == POOL_SOLO || loop == POOL_CHECKED || loop == POOL_NESTED;
}

static const struct bench_contender contenders[] = {{
	.name = "cas",
	.family = "pool",
	.enters = shares_nothing,
	.set_up = set_up,
	.run = run_unchecked,
	.tear_down = tear_down,
}};

BENCH_REGISTER(contenders, contenders);

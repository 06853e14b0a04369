/* What the pool's workloads and contenders share. */
#ifndef BENCH_POOL_COMMON_H
#define BENCH_POOL_COMMON_H

#include <weir/pool.h>

#include "bench.h"

/* Long enough that only a broken pool reaches it. */
#define POOL_TIMEOUT ((weir_duration){10 * WEIR_MINUTE})
/* Operations between looks at the stop flag. */
#define POOL_BATCH 256
/* How many objects a thread of `nested` holds at once. */
#define POOL_DEPTH 4

/* The target of every way to use a pool that has none of its own. */
#define WITHIN_A_FIFTH .targets = {{BENCH_RATE, .peer = "mutex", .at_least = 0.8}}

/* The loops of loops.h. */
enum pool_loop {
	POOL_SOLO,
	POOL_CHECKED,
	POOL_NESTED,
	POOL_HANDOFF,
	POOL_CROWD,
	POOL_QUEUE,
	POOL_FULL,
	POOL_MEMORY,
};

/* A pool workload's `detail`. */
struct pool_plan {
	enum pool_loop loop;
	/* Optional: changes Weir's config. */
	void (*configure)(struct weir_pool_config *config);
	/* Optional: Weir runs this in place of the loop. It claims from pool_of(). */
	void (*weir_loop)(struct bench_thread *thread);
	/* If a listener hears each pair, how many events that is. Pairs with dropped ones do not
	 * count. */
	unsigned events_in_a_pair;
};

struct pool_object {
	_Alignas(BENCH_APART) volatile uint64_t written;
	int64_t made;	 /* by the coarse clock */
	uint64_t claims; /* counted only where a caller checks for expiry itself */
};

/* A pool trial's `state`. */
struct pool_state {
	void *pool;
	void *leases; /* one for each object, where a loop holds them all */
	void *rings;

	/* Every contender's objects lie in one array, so that none gains from its layout. */
	struct pool_object *objects;
	size_t object_count;
	atomic_size_t objects_made;
};

static inline const struct pool_plan *plan_of(const struct bench_workload *workload)
{
	return workload->detail;
}

static inline void *pool_of(const struct bench_thread *thread)
{
	return ((const struct pool_state *)thread->trial->state)->pool;
}

/* What every claim does with its object. */
BENCH_INLINE void pool_use(void *object, uint64_t value)
{
	((struct pool_object *)object)->written = value;
}

/* The rule of `checked`, which no object meets within a run. */
BENCH_INLINE bool pool_is_worn_out(int64_t age, uint64_t claims)
{
	return age > WEIR_MINUTE * 60 * 48 || claims > UINT64_C(1) << 60;
}

/* Waits on the CPU until `span` after `start`. */
BENCH_INLINE void pool_spin(int64_t start, int64_t span)
{
	while (bench_now() - start < span)
		;
}

struct pool_state *pool_state_create(size_t size);
void pool_state_free(struct pool_state *state);
struct pool_object *pool_object_make(struct pool_state *state);
void pool_object_free(struct pool_state *state, struct pool_object *object);

#endif

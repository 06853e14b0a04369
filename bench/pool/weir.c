/* Weir's pool as a contender, called as any program would call it. */
#include <weir/pool.h>

#define lease weir_lease
#include "pool/loops.h"

static int allocate(void *context, void **object)
{
	*object = pool_object_make(context);
	return 0;
}

static void deallocate(void *context, void *object)
{
	pool_object_free(context, object);
}

static void *create(const struct bench_trial *trial)
{
	const struct pool_plan *plan = plan_of(trial->workload);
	struct weir_pool_config config = {
		.context = trial->state,
		.allocate = allocate,
		.deallocate = deallocate,
		.size = trial->settings.size,
	};
	struct weir_pool *pool;

	if (plan->configure)
		plan->configure(&config);
	bench_check(weir_pool_create(&pool, &config), "creating a pool");
	bench_check(weir_pool_await_ready(pool, POOL_TIMEOUT), "filling a pool");
	return pool;
}

static void destroy(void *pool)
{
	bench_check(weir_pool_destroy(pool, POOL_TIMEOUT), "destroying a pool");
}

BENCH_INLINE void claim(void *pool, size_t lane, struct lease *lease)
{
	(void)lane;
	bench_check(weir_claim(pool, POOL_TIMEOUT, lease), "claiming");
}

BENCH_INLINE void release(void *pool, struct lease *lease)
{
	(void)pool;
	bench_check(weir_release(lease), "releasing");
}

static uint64_t count_unheard_pairs(const struct bench_trial *trial)
{
	const unsigned events_in_a_pair = plan_of(trial->workload)->events_in_a_pair;
	const struct pool_state *state = trial->state;
	struct weir_pool_stats stats;

	if (!events_in_a_pair)
		return 0;
	bench_check(weir_pool_get_stats(state->pool, &stats), "reading statistics");
	return stats.dropped_events / events_in_a_pair;
}

/* A plan's own loop is unpinned, or the workers that it starts would share its core. */
static void run_weir(struct bench_trial *trial, struct bench_round *round)
{
	const struct pool_plan *plan = plan_of(trial->workload);
	const uint64_t unheard_before = count_unheard_pairs(trial);

	if (plan->weir_loop)
		bench_run_threads(trial, trial->settings.threads, BENCH_UNPINNED, plan->weir_loop,
				  round);
	else
		run_unchecked(trial, round);
	round->operations -= count_unheard_pairs(trial) - unheard_before;
}

/* A variant fills its pool anew for each round, which is too slow for a million objects. */
static bool fills_quickly(const struct bench_workload *workload)
{
	const enum pool_loop loop = plan_of(workload)->loop;

	return loop != POOL_FULL && loop != POOL_MEMORY;
}

static const struct bench_contender contenders[] = {
	{
		.name = "weir",
		.family = "pool",
		.set_up = set_up,
		.run = run_weir,
		.tear_down = tear_down,
	},
#if BENCH_HAS_LTO
	{
		.name = "weir-static-lto",
		.family = "pool",
		.enters = fills_quickly,
		.variant_of = "weir",
		.program = "weir-bench-lto",
	},
#endif
	{
		.name = "weir-no-membarrier",
		.family = "pool",
		.enters = fills_quickly,
		.variant_of = "weir",
		.environment = "WEIR_MEMBARRIER=0",
	},
};

BENCH_REGISTER(contenders, contenders);

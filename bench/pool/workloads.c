/* The pool's main workloads, and their targets. */
#include "pool/common.h"

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	return pool_is_worn_out(weir_slot_age(slot).ns, weir_slot_claims(slot));
}

static void check_each_claim(struct weir_pool_config *config)
{
	config->has_expired = has_expired;
}

static const char *refuse_deadlock(const struct bench_settings *settings)
{
	if (settings->size > settings->threads * (POOL_DEPTH - 1))
		return NULL;
	return "would deadlock: --size must be more than three times --threads";
}

static const char *refuse_odd_threads(const struct bench_settings *settings)
{
	return settings->threads % 2 ? "pairs its threads: --threads must be even" : NULL;
}

static const char *refuse_empty_shares(const struct bench_settings *settings)
{
	if (settings->size >= settings->threads)
		return NULL;
	return "shares out the pool: --size must be at least --threads";
}

static const struct bench_workload workloads[] = {
	{
		.name = "solo",
		.family = "pool",
		.summary = "claim, release",
		.unit = "pairs",
		.defaults = {.threads = 1, .size = 10},
		.takes_hold = true,
		.peer = "cas",
		.ratio = BENCH_BEST_RATE,
		.targets = {{BENCH_BEST_RATE, .peer = "cas", .at_least = 1.6}},
		.detail = &(const struct pool_plan){.loop = POOL_SOLO},
	},
	{
		.name = "pair",
		.family = "pool",
		.summary = "claim, release, on two threads",
		.unit = "pairs",
		.defaults = {.threads = 2, .size = 10},
		.takes_hold = true,
		.peer = "cas",
		.ratio = BENCH_BEST_RATE,
		.targets = {{BENCH_BEST_RATE, .peer = "cas", .at_least = 1.6}},
		.detail = &(const struct pool_plan){.loop = POOL_SOLO},
	},
	{
		.name = "nested",
		.family = "pool",
		.summary = "claim four, release four",
		.unit = "pairs",
		.defaults = {.threads = 2, .size = 16},
		.takes_hold = true,
		.peer = "cas",
		.ratio = BENCH_BEST_RATE,
		.targets = {{BENCH_BEST_RATE, .peer = "cas", .at_least = 1.4}},
		.refuse = refuse_deadlock,
		.detail = &(const struct pool_plan){.loop = POOL_NESTED},
	},
	{
		.name = "checked",
		.family = "pool",
		.summary = "solo, checking the object's age and claim count at each claim",
		.unit = "pairs",
		.defaults = {.threads = 1, .size = 10},
		.takes_hold = true,
		.peer = "cas",
		.ratio = BENCH_BEST_RATE,
		.targets = {{BENCH_BEST_RATE, .peer = "cas", .at_least = 0.4}},
		.detail = &(const struct pool_plan){POOL_CHECKED, .configure = check_each_claim},
	},
	{
		.name = "handoff",
		.family = "pool",
		.summary = "one thread claims and another releases, through a ring",
		.unit = "pairs",
		.defaults = {.threads = 2, .size = 128},
		.takes_hold = true,
		.peer = "mutex",
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 5}},
		.refuse = refuse_odd_threads,
		.detail = &(const struct pool_plan){.loop = POOL_HANDOFF},
	},
	{
		.name = "crowd",
		.family = "pool",
		.summary = "claim, spin, release, with more threads than objects",
		.unit = "pairs",
		.defaults = {.threads = 16, .size = 4, .hold = 500},
		.peer = "mutex",
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 0.9},
			    {BENCH_FAIRNESS, .at_least = 0.5}},
		.detail = &(const struct pool_plan){.loop = POOL_CROWD},
	},
	{
		.name = "queue",
		.family = "pool",
		.summary = "claim, sleep, release, with more threads than objects",
		.unit = "pairs",
		.defaults = {.threads = 32, .size = 4, .hold = 200 * WEIR_MICROSECOND},
		.peer = "mutex",
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 0.9},
			    {BENCH_ROUND_WORST_WAIT, .peer = "mutex", .at_most = 0.05}},
		.detail = &(const struct pool_plan){.loop = POOL_QUEUE},
	},
	{
		.name = "convoy/bare",
		.family = "pool",
		.summary = "solo, with hundreds of threads on one object",
		.unit = "pairs",
		.defaults = {.threads = 256, .size = 1},
		.peer = "mutex",
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.loop = POOL_SOLO},
	},
	{
		.name = "convoy/timed",
		.family = "pool",
		.summary = "crowd, with hundreds of threads on a few objects",
		.unit = "pairs",
		.defaults = {.threads = 256, .size = 3, .hold = 2 * WEIR_MICROSECOND},
		.peer = "mutex",
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.loop = POOL_CROWD},
	},
	{
		.name = "full",
		.family = "pool",
		.summary = "hold every object; release 64 at random, claim 64",
		.unit = "pairs",
		.defaults = {.threads = 1, .size = 1000000},
		.peer = "mutex",
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 0.5},
			    {BENCH_WORST_WAIT, .at_most = WEIR_MILLISECOND}},
		.refuse = refuse_empty_shares,
		.detail = &(const struct pool_plan){.loop = POOL_FULL},
	},
	{
		.name = "memory",
		.family = "pool",
		.summary = "fill a pool, and count its own resident bytes for each slot",
		.unit = "slots",
		.defaults = {.size = 1000000},
		.isolated = true,
		.targets = {{BENCH_BYTES, .at_most = 160}},
		.detail = &(const struct pool_plan){.loop = POOL_MEMORY},
	},
};

BENCH_REGISTER(workloads, workloads);

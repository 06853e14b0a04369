/* The pool's metric families. It reads a pool only through the public header. */
#include <weir/metrics.h>

#include "base/metrics.h"

static void write_retirements(const struct weir_series *series, const void *stats)
{
	const uint64_t *retirements = ((const struct weir_pool_stats *)stats)->retirements;

#define WRITE_REASON(constant, name)                                                               \
	weir__metrics_write(series, (const char *[]){"reason", name, NULL}, &retirements[constant]);
	WEIR_REASONS(WRITE_REASON)
#undef WRITE_REASON
}

#define METRIC(name, type, field, help)                                                            \
	{                                                                                          \
		"weir_pool_" name, WEIR_METRIC_##type, offsetof(struct weir_pool_stats, field),    \
			help, NULL                                                                 \
	}

static const struct weir_metric metrics[] = {
	METRIC("target_objects", GAUGE, target, "The target size."),
	METRIC("live_objects", GAUGE, live, "Objects that are idle or claimed."),
	METRIC("idle_objects", GAUGE, idle, "Objects ready to be claimed."),
	METRIC("claimed_objects", GAUGE, claimed, "Objects lent out, or being checked."),
	METRIC("revoked_objects", GAUGE, revoked, "Objects revoked and not yet deallocated."),
	METRIC("waiting_claims", GAUGE, waiting, "Claims in the queue."),
	METRIC("claims_total", COUNTER, claims, "Claims that got an object."),
	METRIC("timeouts_total", COUNTER, timeouts, "Claims that timed out."),
	METRIC("refusals_total", COUNTER, refusals, "Claims refused because the queue was full."),
	METRIC("cancellations_total", COUNTER, cancellations, "Claims cancelled."),
	METRIC("overdue_leases_total", COUNTER, overdue, "Leases reported overdue."),
	METRIC("allocations_total", COUNTER, allocations, "Objects made or refreshed."),
	METRIC("allocation_failures_total", COUNTER, allocation_failures,
	       "Attempts to make an object that failed."),
	METRIC("dropped_events_total", COUNTER, dropped_events, "Events lost to a slow listener."),
	{
		.name = "weir_pool_retirements_total",
		.type = WEIR_METRIC_COUNTER,
		.help = "Objects that left the pool, by reason.",
		.write = write_retirements,
	},
	METRIC("wait_seconds", SUMMARY, wait, "How long claims that had to queue waited."),
	METRIC("allocation_seconds", SUMMARY, allocation, "How long successful allocations took."),
	METRIC("lifetime_seconds", SUMMARY, lifetime, "How long retired objects had lived."),
};

static void *pool_at(const void *pools, size_t index)
{
	return ((struct weir_pool *const *)pools)[index];
}

static int read_pool(void *pool, void *stats, const char **name)
{
	*name = weir_pool_get_name(pool);
	return weir_pool_get_stats(pool, stats);
}

int weir_pool_render_metrics(struct weir_pool *const *pools, size_t count, char **text)
{
	static const struct weir_metrics_kind kind = {
		.function = "weir_pool_render_metrics",
		.label = "pool",
		.metrics = metrics,
		.metric_count = length_of(metrics),
		.stats_size = sizeof(struct weir_pool_stats),
		.source_at = pool_at,
		.read = read_pool,
	};

	return weir__metrics_render(&kind, pools, count, text);
}

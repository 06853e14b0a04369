/* Statistics. Claims are counted in each slot, to spare them a shared write, and summed here. */
#include "base/sized.h"
#include "pool/bias.h"
#include "pool/upkeep.h"

/*
 * A bias that is just ending hides its claims for a moment, and a claim through one is
 * counted before it is sure to succeed. A counter that fell would be taken for a restart.
 */
static uint64_t steady_claims(struct counters *counters, uint64_t claims)
{
	uint64_t reported = read_count(&counters->claims_reported);

	while (reported < claims)
		if (atomic_compare_exchange_weak_explicit(&counters->claims_reported, &reported,
							  claims, memory_order_relaxed,
							  memory_order_relaxed))
			return claims;
	return reported;
}

static void sum_slots(const struct weir_pool *pool, struct weir_pool_stats *stats)
{
	const uint32_t count = table_count(&pool->table);
	const struct slot *slot = NULL;
	uint64_t claims = 0;
	size_t live = 0, idle = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct slot_survey survey;

		slot = table_slot_after(&pool->table, slot, i);
		survey = bias_survey(slot);
		claims += survey.claims;
		if (word_is_alive(survey.word) && word_doom(survey.word) != WEIR_REASON_REVOKED) {
			live++;
			idle += survey.is_idle;
		}
	}
	stats->claims = claims;
	stats->live = live;
	stats->idle = idle;
	stats->claimed = live - idle;
}

static void gather(struct weir_pool *pool, struct weir_pool_stats *stats)
{
	struct counters *counters = &pool->life.counters;

	sum_slots(pool, stats);
	stats->claims = steady_claims(counters, stats->claims);
	stats->waiting = pool_waiting(pool);
	stats->target = pool_target(pool);
	stats->revoked = upkeep_revoked(pool);
	stats->timeouts = read_count(&counters->timeouts);
	for (const struct cache *cache = cache_first(pool); cache; cache = cache->next)
		stats->timeouts += read_count(&cache->timeouts);
	stats->refusals = read_count(&counters->refusals);
	stats->cancellations = read_count(&counters->cancellations);
	stats->overdue = read_count(&counters->overdue);
	stats->dropped_events = read_count(&pool->life.events.dropped);
	stats->allocation_failures = read_count(&pool->life.upkeep.pacing.failures);
	for (size_t reason = 0; reason < WEIR_REASON_LIMIT; reason++)
		stats->retirements[reason] = read_count(&counters->retirements[reason]);
	stats->wait = weir__histogram_read(&counters->wait);
	stats->allocation = weir__histogram_read(&counters->allocation);
	stats->lifetime = weir__histogram_read(&counters->lifetime);
	stats->allocations = stats->allocation.count;
}

int weir_pool_get_stats_sized(struct weir_pool *pool, struct weir_pool_stats *stats,
			      size_t stats_size)
{
	const int error = pool_enter(pool, "weir_pool_get_stats");
	struct weir_pool_stats own_version = {0};

	if (error)
		return error;
	if (!stats)
		return weir__fail_null("weir_pool_get_stats", "stats");
	gather(pool, &own_version);
	weir__sized_export(stats, stats_size, &own_version, sizeof(own_version));
	return 0;
}

const char *weir_pool_get_name(const struct weir_pool *pool)
{
	return pool ? pool->settings.name : "";
}

const char *weir_reason_name(enum weir_reason reason)
{
#define NAME(constant, name) [constant] = (name),
	static const char *const names[] = {WEIR_REASONS(NAME)};
#undef NAME

	return (size_t)reason < length_of(names) ? names[reason] : NULL;
}

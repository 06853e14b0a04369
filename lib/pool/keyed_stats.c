/* The calls that reach into the keys' pools: statistics, visits and expiry. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/sized.h"
#include "pool/keyed.h"

static void raise_to(weir_duration *most, weir_duration value)
{
	if (value.ns > most->ns)
		*most = value;
}

static void add_timings(struct weir_timings *sum, const struct weir_timings *more)
{
	sum->count += more->count;
	sum->total.ns = weir__after(sum->total.ns, more->total.ns);
	raise_to(&sum->max, more->max);
}

static void add_percentiles(struct weir_timings *sum, const struct weir_timings *more)
{
	raise_to(&sum->p50, more->p50);
	raise_to(&sum->p90, more->p90);
	raise_to(&sum->p99, more->p99);
}

static void add_counters(struct weir_pool_stats *sum, const struct weir_pool_stats *more)
{
	sum->claims += more->claims;
	sum->timeouts += more->timeouts;
	sum->allocations += more->allocations;
	sum->allocation_failures += more->allocation_failures;
	sum->refusals += more->refusals;
	sum->cancellations += more->cancellations;
	sum->overdue += more->overdue;
	sum->dropped_events += more->dropped_events;
	for (size_t reason = 0; reason < WEIR_REASON_LIMIT; reason++)
		sum->retirements[reason] += more->retirements[reason];
	add_timings(&sum->wait, &more->wait);
	add_timings(&sum->allocation, &more->allocation);
	add_timings(&sum->lifetime, &more->lifetime);
}

static void add_gauges(struct weir_pool_stats *sum, const struct weir_pool_stats *more)
{
	sum->live += more->live;
	sum->idle += more->idle;
	sum->claimed += more->claimed;
	sum->waiting += more->waiting;
	sum->target += more->target;
	sum->revoked += more->revoked;
	add_percentiles(&sum->wait, &more->wait);
	add_percentiles(&sum->allocation, &more->allocation);
	add_percentiles(&sum->lifetime, &more->lifetime);
}

void weir__keyed_keep_counters(const struct key *key)
{
	struct weir_pool_stats stats;

	if (weir_pool_get_stats(key_pool(key), &stats) == 0)
		add_counters(&key->keyed->life.departed, &stats);
}

/* Under the lock throughout, so that a key that is dropped meanwhile counts exactly once. */
static void sum_pools(const struct keyed_life *life, struct weir_pool_stats *sum)
{
	*sum = life->departed;
	for (const struct key *key = TAILQ_FIRST(&life->keys); key; key = TAILQ_NEXT(key, link)) {
		struct weir_pool_stats stats;

		if (key->state == KEY_LIVE && weir_pool_get_stats(key_pool(key), &stats) == 0) {
			add_counters(sum, &stats);
			add_gauges(sum, &stats);
		}
	}
}

int weir_keyed_get_stats_sized(struct weir_keyed *keyed, struct weir_keyed_stats *stats,
			       size_t stats_size, struct weir_pool_stats *sum, size_t sum_size)
{
	const int error = weir__keyed_enter(keyed, "weir_keyed_get_stats");
	struct weir_keyed_stats own_stats;
	struct weir_pool_stats own_sum;

	if (error)
		return error;
	keyed_lock(keyed);
	own_stats = (struct weir_keyed_stats){
		.keys = keyed->life.count,
		.total = atomic_load(&keyed->life.quota.used),
		.keys_created = keyed->life.created,
		.keys_dropped = keyed->life.dropped,
		.evictions = read_count(&keyed->life.quota.evictions),
	};
	if (sum)
		sum_pools(&keyed->life, &own_sum);
	keyed_unlock(keyed);
	if (stats)
		weir__sized_export(stats, stats_size, &own_stats, sizeof(own_stats));
	if (sum)
		weir__sized_export(sum, sum_size, &own_sum, sizeof(own_sum));
	return 0;
}

/* The LIVE keys of one moment, each with its handle taken. */
struct snapshot {
	struct weir_key *keys;
	struct weir_pool **pools;
	size_t count;
};

static bool take_snapshot(const struct keyed_life *life, struct snapshot *snapshot)
{
	snapshot->keys = calloc(life->count + 1, sizeof(struct weir_key));
	snapshot->pools = calloc(life->count + 1, sizeof(struct weir_pool *));
	snapshot->count = 0;
	if (!snapshot->keys || !snapshot->pools)
		return false;
	for (struct key *key = TAILQ_FIRST(&life->keys); key; key = TAILQ_NEXT(key, link)) {
		if (key->state != KEY_LIVE)
			continue;
		weir__ref_take(&key->handle);
		snapshot->keys[snapshot->count] = key_view(key);
		snapshot->pools[snapshot->count++] = key_pool(key);
	}
	return true;
}

static void free_snapshot(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		weir__ref_drop(&pool_key(snapshot->pools[i])->handle);
	free(snapshot->keys);
	free(snapshot->pools);
}

int weir_keyed_visit(struct weir_keyed *keyed, weir_keyed_visitor *visit, void *context)
{
	int result = weir__keyed_enter(keyed, __func__);
	struct snapshot snapshot;
	bool has_memory;

	if (result)
		return result;
	if (!visit)
		return weir__fail_null(__func__, "visit");
	keyed_lock(keyed);
	has_memory = take_snapshot(&keyed->life, &snapshot);
	keyed_unlock(keyed);
	result = has_memory ? visit(context, snapshot.keys, snapshot.pools, snapshot.count)
			    : weir__fail_memory("a list of the keys");
	free_snapshot(&snapshot);
	return result;
}

int weir_keyed_expire(struct weir_keyed *keyed, const void *key, size_t length)
{
	const int error = weir__keyed_enter_with(keyed, key, length, __func__);
	struct key *found;

	if (error)
		return error;
	keyed_lock(keyed);
	found = keyed_find(keyed, key, length);
	if (found && found->state == KEY_LIVE)
		weir_pool_expire_all(key_pool(found));
	else if (found)
		found->must_expire = true;
	keyed_unlock(keyed);
	return 0;
}

int weir_keyed_expire_all(struct weir_keyed *keyed)
{
	const int error = weir__keyed_enter(keyed, __func__);

	if (error)
		return error;
	keyed_lock(keyed);
	for (struct key *key = TAILQ_FIRST(&keyed->life.unmade); key; key = TAILQ_NEXT(key, link))
		key->must_expire = true;
	keyed_unlock(keyed);
	for (struct key *key = NULL; (key = weir__key_next(keyed, key));)
		weir_pool_expire_all(key_pool(key));
	return 0;
}

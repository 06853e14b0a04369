/* Compares the pool's statistics and events with what the actors saw. */
#include "torture/torture.h"

struct weir_pool_stats ledger_read_stats(struct round *round)
{
	struct weir_pool_stats stats;

	assert_ok(weir_pool_get_stats(round->pool, &stats));
	if (stats.claimed)
		record_most(&round->tally.claims_read, stats.claims);
	return stats;
}

/* A cancelled claim leaves the queue, and is counted, after its future has completed. */
static bool has_settled(struct round *round, struct weir_pool_stats *stats)
{
	const struct tally *tally = &round->tally;

	*stats = ledger_read_stats(round);
	return !stats->waiting && !stats->claimed && !stats->revoked &&
	       stats->cancellations >= tally->cancellations && stats->claims >= tally->claims;
}

static bool agrees(const struct round *round, uint64_t reported, uint64_t seen)
{
	return reported >= seen && reported <= seen + round->tally.unknown;
}

/* A reading may have counted a claim on each object that then failed, and the count cannot fall. */
static bool was_read_early(const struct round *round, uint64_t claims)
{
	const struct tally *tally = &round->tally;

	return claims == tally->claims_read && claims <= tally->claims + tally->unknown +
								 round->largest_target +
								 round->config.burst;
}

void ledger_check_quiet(struct round *round)
{
	const struct tally *tally = &round->tally;
	struct weir_pool_stats stats;

	wait_until(round->pending_calls == 0);
	wait_until(has_settled(round, &stats));
	expect(round,
	       agrees(round, stats.claims, tally->claims) || was_read_early(round, stats.claims));
	expect(round, agrees(round, stats.timeouts, tally->timeouts));
	expect(round, agrees(round, stats.cancellations, tally->cancellations));
	expect(round, stats.refusals == tally->refusals);
}

static void check_events(const struct round *round)
{
	const uint64_t *events = round->events;

	expect(round, events[WEIR_EVENT_STOPPED] == 1);
	expect(round, events[WEIR_EVENT_READY] <= 1);
	if (events[WEIR_EVENT_DROPPED])
		return;
	expect(round, events[WEIR_EVENT_REQUESTED] ==
			      events[WEIR_EVENT_GRANTED] + events[WEIR_EVENT_CANCELLED] +
				      events[WEIR_EVENT_TIMED_OUT] + events[WEIR_EVENT_REFUSED]);
	expect(round, agrees(round, events[WEIR_EVENT_GRANTED], round->tally.claims));
	expect(round, events[WEIR_EVENT_RELEASED] == events[WEIR_EVENT_GRANTED]);
	expect(round, events[WEIR_EVENT_RETIRED] == events[WEIR_EVENT_CREATED]);
	expect(round, round->config.objects || events[WEIR_EVENT_CREATED] == round->serials);
}

void ledger_close(struct round *round)
{
	expect(round, round->contexts_freed == 1);
	expect(round, round->pending_calls == 0);
	if (round->config.listeners)
		check_events(round);
	oracle_free_objects(round);
}

/* Compares the pool's statistics and events with what the actors saw. */
#include "torture/torture.h"

static struct weir_pool_stats read_stats(const struct round *round)
{
	struct weir_pool_stats stats;

	assert_ok(weir_pool_get_stats(round->pool, &stats));
	return stats;
}

/* A cancelled claim leaves the queue, and is counted, after its future has completed. */
static bool has_settled(const struct round *round, struct weir_pool_stats *stats)
{
	const struct tally *tally = &round->tally;

	*stats = read_stats(round);
	return !stats->waiting && !stats->claimed && !stats->revoked &&
	       stats->cancellations >= tally->cancellations && stats->claims >= tally->claims;
}

static bool agrees(const struct round *round, uint64_t reported, uint64_t seen)
{
	return reported >= seen && reported <= seen + round->tally.unknown;
}

void ledger_check_quiet(struct round *round)
{
	const struct tally *tally = &round->tally;
	struct weir_pool_stats stats;

	wait_until(round->pending_calls == 0);
	wait_until(has_settled(round, &stats));
	expect(round, agrees(round, stats.claims, tally->claims));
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

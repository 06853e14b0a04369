/* A claim that found nothing: its time in the queue, and how it ends. */
#include <errno.h>

#include "base/clock.h"
#include "pool/claim.h"
#include "pool/events.h"
#include "pool/fairness.h"
#include "pool/report.h"
#include "pool/supply.h"
#include "pool/upkeep.h"

/* An answer from `accept` can change with no release to say so, so a choosy claim asks again. */
#define FIRST_PATIENCE WEIR_MILLISECOND
#define MOST_PATIENCE (128 * WEIR_MILLISECOND)

/* Time spent in the first candidate's checks, at least: the coarse clock may have been behind. */
static int64_t time_in_checks(const struct claim *claim)
{
	const int64_t span =
		claim->checks_began ? weir__clock_coarse() - claim->checks_began - WEIR_TICK : 0;

	return span > 0 ? span : 0;
}

void weir__claim_slow_down(struct claim *claim)
{
	if (claim->has_slowed)
		return;
	claim->has_slowed = true;
	weir__ref_take(&claim->pool->ref);
	claim->deadline = 0;
	if (claim->timeout.ns > 0)
		claim->deadline =
			weir__after(weir__clock_now() - time_in_checks(claim), claim->timeout.ns);

	claim->patience = FIRST_PATIENCE;
	claim->place = (struct place){0};
}

static uint64_t choosy_mark(const struct claim *claim)
{
	return claim->is_choosy ? WAITER_CHOOSY : 0;
}

int weir__claim_enqueue(struct claim *claim, uint64_t marks)
{
	struct weir_pool *pool = claim->pool;
	int64_t now;
	int error;

	if (pool_is_closing(pool))
		return -ESHUTDOWN;
	if (claim->timeout.ns <= 0)
		return -ETIMEDOUT;
	now = weir__clock_now();
	if (now >= claim->deadline)
		return -ETIMEDOUT;
	error = weir__queue_join(pool, marks | choosy_mark(claim), now,
				 weir__fairness_due(pool, now, claim->deadline), &claim->place);
	if (error)
		return error;
	weir__upkeep_demand(pool, false);
	return CLAIM_PENDING;
}

static struct slot *granted_slot(const struct claim *claim, uint64_t state)
{
	return table_slot(&claim->pool->table, waiter_payload(state));
}

/* For a claim that needs no grant any more, and may just have had one. */
static void stop_waiting(const struct claim *claim)
{
	uint64_t state;

	if (weir__queue_end(claim->pool, &claim->place, -ECANCELED))
		return;
	state = waiter_state(claim->place.waiter);
	if (waiter_status(state) == WAITER_GRANTED)
		weir__supply_offer_new(granted_slot(claim, state));
}

/* True if claim->grip has a candidate. The claim is then passed over by releases. */
static bool get_candidate(struct claim *claim, uint64_t state, bool may_look)
{
	if (waiter_status(state) == WAITER_GRANTED) {
		claim->grip = (struct grip){.slot = granted_slot(claim, state)};
		return true;
	}
	if (!may_look || !weir__claim_take(claim))
		return false;
	stop_waiting(claim);
	return true;
}

static int run_checks(struct claim *claim)
{
	if (pool_mode(claim->pool) & MODE_CHECKS) {
		/* They can be slow, and its wake-up may have stood for more than one object. */
		weir__supply_serve(claim->pool);
		if (claim->place.state & WAITER_ASYNC)
			return weir__request_examine(claim);
	}
	return weir__claim_examine(claim) ? 0 : CLAIM_PENDING;
}

/* CLAIM_PENDING if no object was any good, and the claim waits again in its old place. */
static int examine(struct claim *claim)
{
	const uint64_t marks = claim->place.state & WAITER_ASYNC;
	int error = run_checks(claim);

	if (error != CLAIM_PENDING)
		return error;
	error = weir__queue_rejoin(claim->pool, claim->place.waiter, marks | choosy_mark(claim));
	weir__upkeep_demand(claim->pool, false);
	return error ? error : CLAIM_PENDING;
}

static void plan_next_look(struct claim *claim, int64_t now)
{
	claim->look_again_at = claim->deadline;
	if (claim->is_choosy) {
		claim->look_again_at = weir__earlier(claim->deadline, now + claim->patience);
		claim->patience = weir__earlier(2 * claim->patience, MOST_PATIENCE);
	}
}

static int await_outcome(struct claim *claim)
{
	for (bool may_look = true;;) {
		const uint64_t state = waiter_state(claim->place.waiter);
		int64_t now;

		if (waiter_status(state) == WAITER_ENDED)
			return -(int)waiter_payload(state);
		if (get_candidate(claim, state, may_look)) {
			const int result = examine(claim);

			if (result != CLAIM_PENDING)
				return result;
			/* A choosy claim would only meet again what it has passed over. */
			may_look = !claim->is_choosy && weir__clock_now() < claim->deadline;
			continue;
		}
		now = weir__clock_now();
		if (now < claim->deadline) {
			plan_next_look(claim, now);
			return CLAIM_PENDING;
		}
		weir__queue_end(claim->pool, &claim->place, -ETIMEDOUT);
	}
}

static void leave(const struct claim *claim)
{
	atomic_store_explicit(&claim->place.waiter->request, NULL, memory_order_relaxed);
	weir__queue_leave(claim->pool, claim->place.waiter, weir__clock_now());
	/* A wake-up that it took may have stood for more idle objects than one. */
	weir__supply_serve(claim->pool);
}

int weir__claim_advance(struct claim *claim)
{
	const int result = await_outcome(claim);

	if (result != CLAIM_PENDING)
		leave(claim);
	return result;
}

void weir__claim_withdraw(const struct claim *claim)
{
	stop_waiting(claim);
	leave(claim);
}

int weir__claim_wait(struct claim *claim)
{
	int result = weir__claim_enqueue(claim, 0);
	bool was_woken = false;

	while (result == CLAIM_PENDING && (result = weir__claim_advance(claim)) == CLAIM_PENDING) {
		struct weir_parker *parker = &claim->place.waiter->parker;

		/* Once overtaken, a spin would only take cache lines from the winner. */
		if (was_woken)
			weir__parker_skip_spin(parker);
		was_woken = weir__park(parker, claim->look_again_at);
	}
	return result;
}

static int time_out(const struct claim *claim)
{
	struct weir_pool *pool = claim->pool;
	struct cache *cache = cache_find(pool);

	weir__report_timeout(pool, "no object", claim->timeout);
	if (likely(cache != &weir__no_cache))
		count_alone(&cache->timeouts);
	else
		count_one(&pool->life.counters.timeouts);
	weir__upkeep_demand(pool, true);
	events_report(pool, WEIR_EVENT_TIMED_OUT, NULL, claim->options->user);
	return -ETIMEDOUT;
}

int weir__claim_fail(const struct claim *claim, int result)
{
	struct weir_pool *pool = claim->pool;
	void *user = claim->options->user;

	if (likely(result == -ETIMEDOUT))
		return time_out(claim);
	weir__report_failure(pool, result, "no object", claim->timeout);
	if (result == -ECANCELED) {
		count_one(&pool->life.counters.cancellations);
		events_report(pool, WEIR_EVENT_CANCELLED, NULL, user);
		return result;
	}
	if (result == -EAGAIN)
		count_one(&pool->life.counters.refusals);
	events_send(pool,
		    &(struct weir_event){.kind = WEIR_EVENT_REFUSED, .user = user, .code = result});
	return result;
}

int weir__claim_conclude(struct claim *claim, int result)
{
	struct weir_pool *pool = claim->pool;

	if (result)
		weir__claim_fail(claim, result);
	weir__ref_drop(&pool->ref);
	return result;
}

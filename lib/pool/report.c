/* Says what the pool was doing. It reads counts only, so the cost does not grow with the pool. */
#include "pool/report.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "pool/hold.h"
#include "pool/quota.h"
#include "pool/upkeep.h"

/* What the pool was doing when a timeout ran out. */
struct facts {
	const char *outcome; /* NULL for a shutdown */
	int64_t timeout;
	size_t alive, target, burst, waiting;
	int64_t allocating_for, deallocating_for; /* negative if not running */
	size_t full_quota, busy_quota;		  /* the limit in the way, or zero */
	bool is_held_back, on_probation, has_oldest;
	struct weir_holder oldest;
	char name[WEIR_MAX_NAME + 1];
};

_Static_assert(sizeof(struct facts) <= WEIR_MESSAGE_CAPACITY, "see weir__fail_lazily()");

static void append_counts(struct weir_text *text, const struct facts *facts)
{
	const struct weir_span_text timeout = weir__span_text(facts->timeout);

	text_append(text, "pool \"%s\": ", facts->name);
	if (facts->outcome)
		text_append(text, "%s within %s: %zu alive, size %zu, burst %zu, %zu waiting",
			    facts->outcome, timeout.text, facts->alive, facts->target, facts->burst,
			    facts->waiting);
	else
		text_append(text, "not shut down within %s: %zu %s still out", timeout.text,
			    facts->alive, facts->alive == 1 ? "lease is" : "leases are");
	if (facts->is_held_back)
		text_append(text,
			    "; the objects of the key's previous pool are still being deallocated");
	else if (facts->full_quota)
		text_append(text, "; the total limit of %zu for all keys (max_total) is reached",
			    facts->full_quota);
	else if (facts->busy_quota)
		text_append(text,
			    "; the limit of %zu allocations at once for all keys (max_allocating) "
			    "is reached",
			    facts->busy_quota);
}

static void append_running(struct weir_text *text, const char *callback, int64_t span)
{
	if (span >= 0)
		text_append(text, "; %s has been running for %s", callback,
			    weir__span_text(span).text);
}

static int word_with(const struct facts *facts, const struct weir_error *failure)
{
	struct weir_text text = {.length = 0};
	char holder[256];

	append_counts(&text, facts);
	append_running(&text, "allocate", facts->allocating_for);
	append_running(&text, "deallocate", facts->deallocating_for);
	if (failure)
		text_append(&text, "; the latest allocation failed: %s", failure->message);
	else if (facts->on_probation)
		text_append(&text, "; new objects are failing their first check");
	if (facts->has_oldest && weir_holder_describe(&facts->oldest, holder, sizeof(holder)) > 0)
		text_append(&text, "; the oldest lease has been %s", holder);
	return weir__fail_because(-ETIMEDOUT, failure ? failure->cause : -ETIMEDOUT, "%s",
				  text.bytes);
}

static void word(const void *facts)
{
	word_with(facts, NULL);
}

static int64_t running_for(const _Atomic int64_t *since)
{
	const int64_t began = atomic_load_explicit(since, memory_order_relaxed);

	return began == WEIR_NEVER ? -1 : weir__clock_now() - began;
}

WEIR_INLINE void gather(struct weir_pool *pool, const char *outcome, weir_duration timeout,
			struct facts *facts)
{
	const struct upkeep *upkeep = &pool->life.upkeep;
	struct weir_share *share = outcome ? pool_share(pool) : NULL;
	const enum quota_limit obstacle = share ? weir__quota_obstacle(pool) : QUOTA_NEITHER;

	facts->outcome = outcome;
	facts->timeout = timeout.ns;
	facts->alive = pool_alive(pool) + (outcome ? 0 : upkeep_revoked(pool));
	facts->target = pool_target(pool);
	facts->burst = pool->settings.config.burst;
	facts->waiting = pool_waiting(pool);
	facts->allocating_for = running_for(&upkeep->allocating_since);
	facts->deallocating_for = running_for(&upkeep->deallocating_since);
	facts->is_held_back = share && weir__share_is_held_back(share);
	facts->full_quota = obstacle == QUOTA_MAX_TOTAL ? share->quota->max_total : 0;
	facts->busy_quota = obstacle == QUOTA_MAX_ALLOCATING ? share->quota->max_allocating : 0;
	facts->on_probation =
		atomic_load_explicit(&upkeep->pacing.on_probation, memory_order_relaxed);
	facts->has_oldest =
		atomic_load_explicit(&pool->life.has_tracked, memory_order_relaxed) &&
		weir__holder_find_oldest(pool, outcome && timeout.ns <= 0, &facts->oldest);
	memcpy(facts->name, pool->settings.name, pool->settings.name_size);
}

static WEIR_NOINLINE int word_now(struct weir_pool *pool, const char *outcome,
				  weir_duration timeout, bool is_failing)
{
	struct weir_error failure;
	struct facts facts;

	gather(pool, outcome, timeout, &facts);
	if (is_failing)
		weir__pacing_latest_failure(&pool->life.upkeep.pacing, &failure);
	return word_with(&facts, is_failing ? &failure : NULL);
}

int weir__report_timeout(struct weir_pool *pool, const char *outcome, weir_duration timeout)
{
	/* Acquire: pairs with weir__pacing_record(). */
	const bool is_failing =
		atomic_load_explicit(&pool->life.upkeep.pacing.is_failing, memory_order_acquire);
	struct facts *facts = is_failing ? NULL : weir__fail_lazily(-ETIMEDOUT, word);

	if (unlikely(!facts))
		return word_now(pool, outcome, timeout, is_failing);
	gather(pool, outcome, timeout, facts);
	return -ETIMEDOUT;
}

int weir__report_shutdown_timeout(struct weir_pool *pool, weir_duration timeout)
{
	return weir__report_timeout(pool, NULL, timeout);
}

int weir__report_shut_down(const struct weir_pool *pool)
{
	return weir_fail(-ESHUTDOWN, "pool \"%s\" is shut down", pool->settings.name);
}

int weir__report_failure(struct weir_pool *pool, int code, const char *outcome,
			 weir_duration timeout)
{
	const char *name = pool->settings.name;
	struct weir_error failure;

	switch (code) {
	case -ETIMEDOUT:
		return weir__report_timeout(pool, outcome, timeout);
	case WEIR_EALLOCATE:
		weir__pacing_latest_failure(&pool->life.upkeep.pacing, &failure);
		return weir__fail_because(code, failure.cause, "pool \"%s\": allocation failed: %s",
					  name, failure.message);
	case -EAGAIN:
		return weir_fail(code, "pool \"%s\": max_waiting (%zu) claims are waiting already",
				 name, pool->settings.config.max_waiting);
	case -ENOMEM:
		return weir__fail_memory("a place in the pool's queue");
	case -ECANCELED:
		return weir_fail(code, "pool \"%s\": the claim was cancelled", name);
	default:
		return weir__report_shut_down(pool);
	}
}

/*
 * A pool needs a permit to allocate, and gives it back once the object is
 * deallocated. With none free it files a request, one at a time. Requests are
 * served by rank: waiting claims in order of arrival, then claims that missed,
 * then pools below their target. eviction.c makes room for all but the last
 * kind, so targets that add up to more than the limit do not fight.
 *
 * Each allocation takes a thread, so a permit also counts against max_allocating
 * until its attempt has ended or is stuck. Targets may take only half of those
 * turns, which leaves some for claims however many keys are slowly failing. A
 * reallocation waits for no turn, so it takes none, or it could keep them all.
 *
 * The quota's lock is taken inside a pool's upkeep lock. Its atomics are seq_cst
 * among themselves; a stale one costs a second look or a spare eviction.
 */
#include "pool/quota.h"

#include <errno.h>

#include "base/clock.h"
#include "pool/eviction.h"
#include "pool/queue.h"
#include "pool/upkeep.h"

/*
 * When the pool last had a permit that came to nothing. Its claims rank as if they came
 * then. Otherwise old claims on keys that fail or hang would win back every permit.
 */
static int64_t last_setback(const struct weir_pool *pool, const struct activity *activity)
{
	const struct pacing *pacing = &pool->life.upkeep.pacing;
	const int64_t failed_at = weir__pacing_is_slow(pacing) ? pacing->last_attempt_ended : 0;

	return weir__later(weir__later(failed_at, activity->last_stuck_at),
			   atomic_load(&pool_share(pool)->passed_over_at));
}

/* The rank of the first claim that has no object on the way, or WEIR_NEVER. */
static int64_t unserved_since(struct weir_pool *pool, const struct activity *activity)
{
	struct place place;

	for (size_t i = 0; i <= activity->fresh_attempts; i++) {
		const struct place served = i ? place : (struct place){0};

		if (!weir__queue_find(pool, 0, i ? &served : NULL, &place))
			return WEIR_NEVER;
	}
	return weir__later(atomic_load_explicit(&place.waiter->since, memory_order_relaxed),
			   last_setback(pool, activity));
}

/* From here to weir__quota_settle(), all is under the lock. */

static bool is_urgent(const struct weir_share *share)
{
	return share->is_asking && share->request.key < RANK_STANDING;
}

static void withdraw(struct weir_share *share)
{
	share->quota->urgent -= is_urgent(share);
	if (share->is_asking)
		weir__heap_remove(&share->quota->requests, &share->request);
	share->is_asking = false;
}

/* Among targets the latest comes first, so a pool that replaces an object keeps its permit. */
static int64_t rank(struct weir_share *share, enum need need, int64_t since)
{
	const bool was_missed = is_urgent(share) && share->request.key >= RANK_MISSED;

	if (need == NEED_STANDING)
		return share->is_asking && !is_urgent(share) ? share->request.key
							     : INT64_MAX - ++share->quota->serial;
	if (since != WEIR_NEVER)
		return since;
	return was_missed ? share->request.key : RANK_MISSED + ++share->quota->serial;
}

static void ask(struct weir_share *share, int64_t key)
{
	if (share->is_asking && share->request.key == key)
		return;
	withdraw(share);
	share->request.key = key;
	share->is_asking = true;
	share->quota->urgent += is_urgent(share);
	weir__heap_insert(&share->quota->requests, &share->request);
}

static struct weir_share *first_asker(const struct quota *quota)
{
	struct weir_heap_node *least = quota->requests.least;

	return least ? container_of(least, struct weir_share, request) : NULL;
}

/* The counts that others read without the lock. They are published only when consistent. */
struct tally {
	size_t used;
	size_t allocating;
	size_t freed;
};

static size_t count_turns(const struct weir_share *share)
{
	return share->attempts + share->has_permit;
}

static void count_objects(struct weir_share *share, size_t in_use, struct tally *tally)
{
	if (in_use > share->in_use)
		share->has_permit = false; /* it has become an object */
	else
		tally->freed += share->in_use - in_use;
	share->in_use = in_use;
}

static void file_need(struct weir_share *share, enum need need, int64_t since, struct tally *tally)
{
	if (need == NEED_NONE && share->has_permit) {
		share->has_permit = false;
		tally->freed++;
	}
	if (need == NEED_NONE || share->has_permit || share->is_held_back)
		withdraw(share);
	else
		ask(share, rank(share, need, since));
}

static bool has_room_for(const struct weir_share *share, const struct tally *tally)
{
	const struct quota *quota = share->quota;
	const size_t kept_for_claims = is_urgent(share) ? 0 : quota->max_allocating / 2;

	return tally->used < quota->max_total &&
	       tally->allocating < quota->max_allocating - kept_for_claims;
}

static void grant_permits(const struct weir_share *caller, struct tally *tally)
{
	struct quota *quota = caller->quota;
	struct weir_share *share;

	while ((share = first_asker(quota)) && has_room_for(share, tally)) {
		tally->allocating++;
		tally->used++;
		withdraw(share);
		share->has_permit = true;
		if (share != caller)
			weir__timer_post(&share->pool->poke);
	}
}

static void publish(struct quota *quota, const struct tally *tally)
{
	const struct weir_share *first = first_asker(quota);
	const size_t room = quota->max_total - tally->used;
	size_t promised = atomic_load(&quota->promised);

	atomic_store(&quota->used, tally->used);
	atomic_store(&quota->allocating, tally->allocating);
	if (first) {
		atomic_store(&quota->neediest, first->pool);
		atomic_store(&quota->neediest_rank, first->request.key);
	}
	atomic_store(&quota->shortfall, quota->urgent > room ? quota->urgent - room : 0);
	/* Any permit that comes back serves as well as the one that was promised. */
	while (promised && tally->freed &&
	       !atomic_compare_exchange_weak(&quota->promised, &promised,
					     promised > tally->freed ? promised - tally->freed : 0))
		;
	if (tally->freed || !promised)
		quota->promises_due_at = WEIR_NEVER;
}

static void release_heir(struct weir_share *share)
{
	struct weir_share *heir = share->is_held_back ? NULL : share->heir;

	if (heir)
		share->heir = NULL;
	/* An heir that has gone already never had an object, and passes its turn on. */
	while (heir) {
		struct weir_share *next = heir->pool ? NULL : heir->heir;

		heir->is_held_back = false;
		if (heir->pool)
			weir__timer_post(&heir->pool->poke);
		else
			heir->heir = NULL;
		weir__ref_drop(&heir->ref);
		heir = next;
	}
}

static void set_running(struct weir_share *share, struct weir_pool *pool, bool is_running)
{
	struct quota *quota = share->quota;

	if (is_running && !share->pool)
		atomic_fetch_add(&quota->running, 1);
	if (!is_running && share->pool) {
		/* The header passes to another pool with its attention word as it is. */
		atomic_fetch_and(&pool->attention, ~ATTENTION_YIELD);
		release_heir(share);
		if (atomic_fetch_sub(&quota->running, 1) == 1)
			weir__bell_ring(&quota->changed);
	}
	share->pool = is_running ? pool : NULL;
}

bool weir__quota_settle(struct weir_pool *pool, enum need need, const struct activity *activity)
{
	const size_t in_use = upkeep_total(pool) + upkeep_revoked(pool);
	const int64_t since = need == NEED_CLAIMED ? unserved_since(pool, activity) : WEIR_NEVER;
	const bool is_open = !pool_is_closing(pool);
	struct weir_share *share = pool_share(pool);
	struct quota *quota = share->quota;
	struct tally tally = {0};
	bool has_permit;

	pthread_mutex_lock(&quota->lock);
	tally.allocating = atomic_load(&quota->allocating) - count_turns(share);
	share->attempts = activity->fresh_allocations;
	count_objects(share, in_use, &tally);
	file_need(share, need, since, &tally);
	tally.used = atomic_load(&quota->used) - tally.freed;
	tally.allocating += count_turns(share);
	if (is_open || in_use)
		set_running(share, pool, true);
	grant_permits(share, &tally);
	publish(quota, &tally);
	weir__eviction_plan(share, is_open && in_use && !(pool_attention(pool) & ATTENTION_YIELD));
	if (!is_open && !in_use)
		set_running(share, pool, false);
	has_permit = share->has_permit;
	pthread_mutex_unlock(&quota->lock);
	return has_permit;
}

enum quota_limit weir__quota_obstacle(const struct weir_pool *pool)
{
	const struct quota *quota = pool_share(pool)->quota;
	const struct upkeep *upkeep = &pool->life.upkeep;

	if (!atomic_load(&upkeep->has_room) ||
	    atomic_load_explicit(&upkeep->allocating_since, memory_order_relaxed) != WEIR_NEVER)
		return QUOTA_NEITHER;
	if (atomic_load(&quota->used) >= quota->max_total)
		return QUOTA_MAX_TOTAL;
	return atomic_load(&quota->allocating) >= quota->max_allocating ? QUOTA_MAX_ALLOCATING
									: QUOTA_NEITHER;
}

int weir__share_attach(struct weir_share *share)
{
	if (atomic_exchange(&share->is_attached, true))
		return weir_fail(-EINVAL, "config: a key's config can make only one pool");
	weir__ref_take(&share->ref);
	return 0;
}

void weir__share_detach(struct weir_share *share)
{
	atomic_store(&share->is_attached, false);
	weir__ref_drop(&share->ref);
}

void weir__share_bequeath(struct weir_share *share, struct weir_share *heir)
{
	pthread_mutex_lock(&share->quota->lock);
	heir->is_held_back = share->pool || share->is_held_back;
	if (heir->is_held_back) {
		weir__ref_take(&heir->ref);
		share->heir = heir;
	}
	pthread_mutex_unlock(&share->quota->lock);
}

void weir__quota_init(struct quota *quota, size_t max_total, size_t max_allocating,
		      struct weir_ref *owner)
{
	*quota = (struct quota){.max_total = max_total,
				.max_allocating = max_allocating,
				.promises_due_at = WEIR_NEVER};
	pthread_mutex_init(&quota->lock, NULL);
	TAILQ_INIT(&quota->candidates);
	TAILQ_INIT(&quota->excused);
	weir__strand_init(&quota->strand, owner);
	weir__alarm_init(&quota->reclaim, &quota->strand, weir__eviction_reclaim);
}

void weir__quota_destroy(struct quota *quota)
{
	weir__timer_cancel(&quota->reclaim.timer);
	pthread_mutex_destroy(&quota->lock);
}

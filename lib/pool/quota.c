/*
 * A pool needs a permit to allocate, and gives it back once the object is
 * deallocated. With none free it files a request, one at a time. Requests are
 * served by rank: waiting claims in order of arrival, then claims that missed,
 * then pools below their target. The last kind never evicts, so targets that
 * add up to more than the limit do not fight.
 *
 * While urgent requests outnumber the evictions already promised, candidates
 * are asked in turn: ATTENTION_YIELD sends each object that is idle there, or is
 * released later, to weir__quota_take(). A pool that has objects is always
 * on a list of candidates, or has that mark, or has a plan coming that will list
 * it again. So no idle object is overlooked, and nobody polls.
 *
 * A choosy claim may leave objects idle, so it keeps from other keys only a new
 * one, which it may have yet to see. Once any other is asked for, the claim ranks
 * as if it came then. Otherwise it would win back each place that it gave up.
 *
 * The quota's lock is taken inside a pool's upkeep lock. Its atomics are seq_cst
 * among themselves; a stale one costs a second look or a spare eviction.
 */
#include "pool/quota.h"

#include <errno.h>

#include "base/clock.h"
#include "pool/bias.h"
#include "pool/supply.h"
#include "pool/upkeep.h"

/* Ranks below this are the times at which claims began to wait. */
#define RANK_MISSED (INT64_C(1) << 62)
#define RANK_STANDING (RANK_MISSED + RANK_MISSED / 2)

/* A key's own claim may overtake another's by this much, as reuse is cheaper than replacement. */
#define REUSE_WITHIN (10 * WEIR_MILLISECOND)
/* A deallocation that takes longer is no longer counted on, and another object is evicted. */
#define PROMISE_LASTS (250 * WEIR_MILLISECOND)
/*
 * For this long an object that nobody has claimed is kept from claims that do not
 * wait. Otherwise two keys that poll would evict each other's at birth, for ever.
 */
#define NEW_FOR (250 * WEIR_MILLISECOND)
/* How many candidates in a row may be spared for having been claimed from lately. */
#define MOST_SPARED 64

static bool is_short(const struct quota *quota)
{
	return atomic_load(&quota->promised) < atomic_load(&quota->urgent);
}

/* When the first claim without the `unwanted` marks began to wait, or WEIR_NEVER. Lock-free. */
static int64_t waiting_since(struct weir_pool *pool, uint64_t unwanted)
{
	struct place place;

	if (!weir__queue_find(pool, unwanted, NULL, &place))
		return WEIR_NEVER;
	return atomic_load_explicit(&place.waiter->since, memory_order_relaxed);
}

/* The rank of the first claim that has no object on the way, or WEIR_NEVER. Lock-free. */
static int64_t unserved_since(struct weir_pool *pool, size_t on_the_way)
{
	const int64_t passed_over_at = atomic_load(&pool_share(pool)->passed_over_at);
	struct place place;
	int64_t since;

	for (size_t i = 0; i <= on_the_way; i++) {
		const struct place served = i ? place : (struct place){0};

		if (!weir__queue_find(pool, 0, i ? &served : NULL, &place))
			return WEIR_NEVER;
	}
	since = atomic_load_explicit(&place.waiter->since, memory_order_relaxed);
	return since > passed_over_at ? since : passed_over_at;
}

/* From here to weir__quota_settle(), all is under the lock. */

static bool is_urgent(const struct weir_share *share)
{
	return share->is_asking && share->request.key < RANK_STANDING;
}

static void withdraw(struct weir_share *share)
{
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
	size_t urgent;
	size_t freed;
};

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
	tally->urgent -= is_urgent(share);
	if (need == NEED_NONE || share->has_permit || share->is_held_back)
		withdraw(share);
	else
		ask(share, rank(share, need, since));
	tally->urgent += is_urgent(share);
}

static void grant_permits(const struct weir_share *caller, struct tally *tally)
{
	struct quota *quota = caller->quota;
	struct weir_share *share;

	while (tally->used < quota->limit && (share = first_asker(quota))) {
		tally->urgent -= is_urgent(share);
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
	size_t promised = atomic_load(&quota->promised);

	atomic_store(&quota->used, tally->used);
	if (first) {
		atomic_store(&quota->neediest, first->pool);
		atomic_store(&quota->neediest_rank, first->request.key);
	}
	atomic_store(&quota->urgent, tally->urgent);
	/* Any permit that comes back serves as well as the one that was promised. */
	while (promised && tally->freed &&
	       !atomic_compare_exchange_weak(&quota->promised, &promised,
					     promised > tally->freed ? promised - tally->freed : 0))
		;
	if (tally->freed || !promised)
		quota->promises_due_at = WEIR_NEVER;
}

/* To the back of `list`, or off any if that is NULL. */
static void move_to(struct weir_share *share, struct share_list *list)
{
	if (share->list)
		TAILQ_REMOVE(share->list, share, link);
	if (list)
		TAILQ_INSERT_TAIL(list, share, link);
	share->list = list;
}

static void list_share(struct weir_share *share, bool is_candidate)
{
	struct quota *quota = share->quota;

	if (!is_candidate) {
		move_to(share, NULL);
	} else if (atomic_exchange(&share->kept_new_object, false)) {
		if (TAILQ_EMPTY(&quota->excused))
			quota->excuses_end_at = weir__clock_now() + NEW_FOR;
		move_to(share, &quota->excused);
	} else if (!share->list) {
		move_to(share, &quota->candidates);
	}
}

static void review_excuses(struct quota *quota)
{
	if (!is_short(quota) || TAILQ_EMPTY(&quota->excused))
		return;
	if (atomic_load(&quota->neediest_rank) >= RANK_MISSED &&
	    weir__clock_now() < quota->excuses_end_at) {
		weir__timer_arm(&quota->reclaim.timer, quota->excuses_end_at);
		return;
	}
	while (!TAILQ_EMPTY(&quota->excused))
		move_to(TAILQ_FIRST(&quota->excused), &quota->candidates);
}

static void plan_reclaiming(struct quota *quota)
{
	review_excuses(quota);
	if (is_short(quota) && !TAILQ_EMPTY(&quota->candidates))
		weir__strand_post(&quota->strand, &quota->reclaim.task);
	if (!atomic_load(&quota->urgent) || !atomic_load(&quota->promised))
		return;
	if (quota->promises_due_at == WEIR_NEVER)
		quota->promises_due_at = weir__clock_now() + PROMISE_LASTS;
	weir__timer_arm(&quota->reclaim.timer, quota->promises_due_at);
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

bool weir__quota_settle(struct weir_pool *pool, enum need need, size_t on_the_way)
{
	const size_t in_use = upkeep_total(pool) + upkeep_revoked(pool);
	const int64_t since = need == NEED_CLAIMED ? unserved_since(pool, on_the_way) : WEIR_NEVER;
	const bool is_open = !pool_is_closing(pool);
	struct weir_share *share = pool_share(pool);
	struct quota *quota = share->quota;
	struct tally tally = {0};
	bool has_permit;

	pthread_mutex_lock(&quota->lock);
	tally.urgent = atomic_load(&quota->urgent);
	count_objects(share, in_use, &tally);
	file_need(share, need, since, &tally);
	tally.used = atomic_load(&quota->used) - tally.freed;
	if (is_open || in_use)
		set_running(share, pool, true);
	grant_permits(share, &tally);
	publish(quota, &tally);
	list_share(share, is_open && in_use && !(pool_attention(pool) & ATTENTION_YIELD));
	plan_reclaiming(quota);
	if (!is_open && !in_use)
		set_running(share, pool, false);
	has_permit = share->has_permit;
	pthread_mutex_unlock(&quota->lock);
	return has_permit;
}

/* Under the lock. Keys that have gone unclaimed for longest tend to come first. */
static struct weir_share *choose_candidate(struct quota *quota)
{
	struct weir_share *share;
	unsigned spared = 0;

	while ((share = TAILQ_FIRST(&quota->candidates)) && spared++ < MOST_SPARED &&
	       share_was_used(share, RECENT_FOR_OBJECTS))
		move_to(share, &quota->candidates);
	return share;
}

static void reclaim(struct weir_task *task)
{
	struct quota *quota = container_of(task, struct quota, reclaim.task);
	struct weir_share *share;

	pthread_mutex_lock(&quota->lock);
	if (weir__clock_now() >= quota->promises_due_at) {
		quota->promises_due_at = WEIR_NEVER;
		atomic_store(&quota->promised, 0);
	}
	while (is_short(quota) && (share = choose_candidate(quota))) {
		struct weir_pool *pool = share->pool;

		move_to(share, NULL);
		/* seq_cst: a release sees this, or the two calls below see that release's slot. */
		atomic_fetch_or(&pool->attention, ATTENTION_YIELD);
		weir__ref_take(&pool->ref); /* a running pool has its objects' */
		pthread_mutex_unlock(&quota->lock);
		weir__supply_serve(pool);
		if (pool_attention(pool) & ATTENTION_YIELD)
			weir__bias_revoke_all(pool);
		weir__ref_drop(&pool->ref);
		pthread_mutex_lock(&quota->lock);
	}
	plan_reclaiming(quota);
	pthread_mutex_unlock(&quota->lock);
}

/*
 * Whether the first request has a better right to a place than this pool's own
 * claims. A request is not told when its claim is served by its own pool, so
 * its rank may be out of date; a poke corrects it. The neediest pool may have
 * ended, and only its lasting part is touched.
 */
static bool is_outranked(struct weir_pool *pool, const struct quota *quota, int64_t own_since)
{
	struct weir_pool *neediest = atomic_load(&quota->neediest);
	const int64_t rank = atomic_load(&quota->neediest_rank);
	const int64_t must_precede = own_since - REUSE_WITHIN;

	if (neediest == pool) {
		/* The claim that missed would find this very object. */
		atomic_store(&pool->life.upkeep.missed, false);
	} else if (rank >= must_precede) {
		return false;
	} else if (rank >= RANK_MISSED || waiting_since(neediest, 0) < must_precede) {
		return true;
	}
	if (rank < must_precede)
		weir__timer_post(&neediest->poke);
	return false;
}

static bool promise(struct quota *quota)
{
	size_t promised = atomic_load(&quota->promised);

	while (promised < atomic_load(&quota->urgent))
		if (atomic_compare_exchange_weak(&quota->promised, &promised, promised + 1))
			return true;
	return false;
}

static bool is_new(const struct slot *slot)
{
	return !slot_object_claims(slot) && weir__clock_coarse() - slot->born_at < NEW_FOR;
}

/*
 * Since when the pool's own claims have wanted this object, or WEIR_NEVER. `first`
 * heads its queue, and may be busy with a candidate, which hides it from a search.
 */
static int64_t wanted_since(const struct slot *slot, const struct waiter *first)
{
	int64_t since;

	if (!first)
		return WEIR_NEVER;
	if (is_new(slot))
		return atomic_load_explicit(&first->since, memory_order_relaxed);
	since = waiting_since(slot->pool, WAITER_CHOOSY);
	if (since == WEIR_NEVER)
		atomic_store(&pool_share(slot->pool)->passed_over_at, weir__clock_now());
	return since;
}

static bool is_too_new(const struct slot *slot, const struct quota *quota)
{
	if (atomic_load(&quota->neediest_rank) < RANK_MISSED || !is_new(slot))
		return false;
	atomic_store(&pool_share(slot->pool)->kept_new_object, true);
	return true;
}

bool weir__quota_take(struct slot *slot)
{
	struct weir_pool *pool = slot->pool;
	struct quota *quota = pool_share(pool)->quota;
	const struct waiter *first = atomic_load(&pool->queue.first);
	const bool is_needed = is_short(quota);
	const bool takes = is_needed && is_outranked(pool, quota, wanted_since(slot, first)) &&
			   !is_too_new(slot, quota) && promise(quota);

	if (!takes && is_needed && first)
		return false; /* it is asked again at the next release, and as each claim leaves */
	/* seq_cst: precedes the plan that the poke or the retirement brings. */
	atomic_fetch_and(&pool->attention, ~ATTENTION_YIELD);
	if (!takes) {
		weir__timer_post(&pool->poke);
		return false;
	}
	count_one(&quota->evictions);
	atomic_fetch_sub_explicit(&pool->alive, 1, memory_order_relaxed);
	weir__supply_retire(slot, WEIR_REASON_SURPLUS);
	return true;
}

bool weir__quota_is_in_the_way(const struct weir_pool *pool)
{
	const struct quota *quota = pool_share(pool)->quota;
	const struct upkeep *upkeep = &pool->life.upkeep;

	return atomic_load(&upkeep->has_room) && atomic_load(&quota->used) >= quota->limit &&
	       atomic_load_explicit(&upkeep->allocating_since, memory_order_relaxed) == WEIR_NEVER;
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

void weir__quota_init(struct quota *quota, size_t limit, struct weir_ref *owner)
{
	*quota = (struct quota){.limit = limit, .promises_due_at = WEIR_NEVER};
	pthread_mutex_init(&quota->lock, NULL);
	TAILQ_INIT(&quota->candidates);
	TAILQ_INIT(&quota->excused);
	weir__strand_init(&quota->strand, owner);
	weir__alarm_init(&quota->reclaim, &quota->strand, reclaim);
}

void weir__quota_destroy(struct quota *quota)
{
	weir__timer_cancel(&quota->reclaim.timer);
	pthread_mutex_destroy(&quota->lock);
}

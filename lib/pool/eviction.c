/*
 * Finds the objects that make way, when a claim is kept waiting by the total limit.
 *
 * While the shortfall exceeds the evictions already promised, candidates
 * are asked in turn: ATTENTION_YIELD sends each object that is idle there, or is
 * released later, to weir__quota_take(). A pool that has objects is always
 * on a list of candidates, or has that mark, or has a plan coming that will list
 * it again. So no idle object is overlooked, and nobody polls.
 *
 * A choosy claim may leave objects idle, so it keeps from other keys only a new
 * one, which it may have yet to see. Once any other is asked for, the claim ranks
 * as if it came then. Otherwise it would win back each place that it gave up.
 *
 * As in quota.c, the atomics are seq_cst among themselves.
 */
#include "pool/eviction.h"

#include "base/clock.h"
#include "pool/bias.h"
#include "pool/queue.h"
#include "pool/supply.h"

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
	return atomic_load(&quota->promised) < atomic_load(&quota->shortfall);
}

/* When the first claim without the `unwanted` marks began to wait, or WEIR_NEVER. Lock-free. */
static int64_t waiting_since(struct weir_pool *pool, uint64_t unwanted)
{
	struct place place;

	if (!weir__queue_find(pool, unwanted, NULL, &place))
		return WEIR_NEVER;
	return atomic_load_explicit(&place.waiter->since, memory_order_relaxed);
}

/* From here to choose_candidate(), all is under the lock. */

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
	if (!atomic_load(&quota->shortfall) || !atomic_load(&quota->promised))
		return;
	if (quota->promises_due_at == WEIR_NEVER)
		quota->promises_due_at = weir__clock_now() + PROMISE_LASTS;
	weir__timer_arm(&quota->reclaim.timer, quota->promises_due_at);
}

void weir__eviction_plan(struct weir_share *share, bool is_candidate)
{
	list_share(share, is_candidate);
	plan_reclaiming(share->quota);
}

/* Keys that have gone unclaimed for longest tend to come first. */
static struct weir_share *choose_candidate(struct quota *quota)
{
	struct weir_share *share;
	unsigned spared = 0;

	while ((share = TAILQ_FIRST(&quota->candidates)) && spared++ < MOST_SPARED &&
	       share_was_used(share, RECENT_FOR_OBJECTS))
		move_to(share, &quota->candidates);
	return share;
}

void weir__eviction_reclaim(struct weir_task *task)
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

	while (promised < atomic_load(&quota->shortfall))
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

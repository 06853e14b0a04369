/*
 * The fairness rule. While the first waiter is young, a release lists its slot
 * and wakes that waiter, so that a running thread can overtake it and keep the
 * object busy. Once it is due (fairness.c), releases hand over directly, in
 * order of arrival. An async waiter is always handed its object, as it has no
 * thread to send.
 */
#include "pool/supply.h"

#include "pool/fairness.h"
#include "pool/quota.h"
#include "pool/upkeep.h"

bool weir__supply_shed_one(struct weir_pool *pool)
{
	size_t alive = pool_alive(pool);

	while (alive > pool_target(pool))
		if (atomic_compare_exchange_weak_explicit(&pool->alive, &alive, alive - 1,
							  memory_order_relaxed,
							  memory_order_relaxed))
			return true;
	return false;
}

void weir__supply_condemn(struct slot *slot, enum weir_reason reason)
{
	slot_doom(slot, reason);
	/* Shedding and revoking lower the count themselves. */
	if (reason != WEIR_REASON_SURPLUS && word_doom(slot_word(slot)) != WEIR_REASON_REVOKED)
		atomic_fetch_sub_explicit(&slot->pool->alive, 1, memory_order_relaxed);
	slot_renew(slot, SLOT_BAD);
}

void weir__supply_retire(struct slot *slot, enum weir_reason reason)
{
	weir__supply_condemn(slot, reason);
	/* The slot is its own message, so a thread frozen in here holds up no other. */
	slot->retirement.run = weir__upkeep_receive;
	weir__timer_post(&slot->retirement);
}

static bool is_due(const struct place *place)
{
	const int64_t due_at = atomic_load_explicit(&place->waiter->due_at, memory_order_relaxed);

	/* A choosy waiter is not woken for what is idle, so it must be shown each release. */
	return place->state & (WAITER_ASYNC | WAITER_CHOOSY) || weir__fairness_is_due(due_at);
}

static bool hand_over(struct slot *slot, bool at_once, const struct place *behind)
{
	struct weir_pool *pool = slot->pool;
	struct place place;

	while (weir__queue_find(pool, 0, behind, &place) && (at_once || is_due(&place))) {
		slot_renew(slot, SLOT_CLAIMED);
		if (weir__queue_grant(pool, &place, slot)) {
			weir__queue_wake(pool, &place);
			return true;
		}
	}
	return false;
}

/* True if the slot has found a better place than the free list. */
static bool divert(struct slot *slot, unsigned attention, bool at_once, const struct place *behind)
{
	if (word_doom(slot_word(slot)))
		return false;
	if (attention & ATTENTION_SHRINK && weir__supply_shed_one(slot->pool)) {
		weir__supply_retire(slot, WEIR_REASON_SURPLUS);
		return true;
	}
	if (attention & ATTENTION_YIELD && weir__quota_take(slot))
		return true;
	return hand_over(slot, at_once, behind);
}

/* False if the slot was doomed, and has been retired instead. */
WEIR_INLINE bool make_idle(struct weir_pool *pool, struct slot *slot)
{
	uint64_t word = slot_word(slot);

	do {
		if (unlikely(word_doom(word))) {
			weir__supply_retire(slot, word_doom(word));
			return false;
		}
	} while (!slot_change(slot, &word, word_renewed(word, SLOT_IDLE) | WORD_LISTED));
	if (!(word & WORD_LISTED))
		list_push(pool, slot);
	return true;
}

/* True if the slot became idle. */
WEIR_INLINE bool place_slot(struct slot *slot, bool at_once, const struct place *behind)
{
	struct weir_pool *pool = slot->pool;
	const unsigned attention = pool_attention(pool);

	if (unlikely(attention) && divert(slot, attention, at_once, behind))
		return false;
	return make_idle(pool, slot);
}

static bool place_an_idle_slot(struct weir_pool *pool)
{
	struct slot *slot = list_take(pool);

	if (slot)
		place_slot(slot, true, NULL);
	return slot != NULL;
}

/*
 * What the quota leaves is not handed over, or choosy waiters would pass it round for ever.
 * The quota may ask anew while the slot is off the list, so look again, unless a waiter will.
 */
static void make_way(struct weir_pool *pool)
{
	struct slot *slot;

	while (pool_attention(pool) & ATTENTION_YIELD && (slot = list_take(pool))) {
		if (word_doom(slot_word(slot)) || !weir__quota_take(slot))
			make_idle(pool, slot);
		/* seq_cst: pairs with weir__queue_leave(), after which that waiter serves. */
		if (atomic_load(&pool->queue.first))
			return;
	}
}

void weir__supply_serve(struct weir_pool *pool)
{
	struct place place;

	if (pool_attention(pool) & ATTENTION_SHRINK && pool_has_surplus(pool))
		place_an_idle_slot(pool);
	make_way(pool);
	while (list_top(list_head(pool)) && weir__queue_find(pool, WAITER_CHOOSY, NULL, &place)) {
		/* A thread that is woken serves the next waiter as it leaves. */
		if (!(place.state & WAITER_ASYNC)) {
			weir__queue_wake(pool, &place);
			return;
		}
		if (!place_an_idle_slot(pool))
			return;
	}
}

WEIR_INLINE void offer(struct slot *slot, bool at_once, const struct place *behind)
{
	struct weir_pool *pool = slot->pool;

	/* Look again: a claim that joined meanwhile may have tried the list too early. */
	if (place_slot(slot, at_once, behind) && unlikely(pool_attention(pool)))
		weir__supply_serve(pool);
}

void weir__supply_offer(struct slot *slot)
{
	offer(slot, false, NULL);
}

void weir__supply_offer_new(struct slot *slot)
{
	weir__supply_pass_on(slot, NULL);
}

void weir__supply_pass_on(struct slot *slot, const struct place *place)
{
	offer(slot, true, place);
}

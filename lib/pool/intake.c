/* How upkeep learns that an object has left the pool, and accounts for it. */
#include "base/clock.h"
#include "pool/events.h"
#include "pool/upkeep.h"

static bool failed_first_check(const struct slot *slot, enum weir_reason reason)
{
	return (reason == WEIR_REASON_EXPIRED || reason == WEIR_REASON_BROKEN) &&
	       !slot_object_claims(slot);
}

void weir__upkeep_count_retirement(struct slot *slot, int64_t now)
{
	struct weir_pool *pool = slot->pool;
	const enum weir_reason reason = word_doom(slot_word(slot));

	count_alone(&pool->life.counters.retirements[reason]);
	weir__histogram_record(&pool->life.counters.lifetime, now - slot->born_at);
	events_send(pool, &(struct weir_event){.kind = WEIR_EVENT_RETIRED,
					       .object = slot->object,
					       .reason = reason});
	if (failed_first_check(slot, reason))
		atomic_store_explicit(&pool->life.upkeep.pacing.on_probation, true,
				      memory_order_relaxed);
	slot_chain_push(&pool->life.upkeep.retired, slot);
}

void weir__upkeep_receive_chain(struct weir_pool *pool, struct slot **chain)
{
	const int64_t now = weir__clock_now();
	struct slot *slot;

	upkeep_lock(pool);
	while ((slot = slot_chain_pop(chain)))
		weir__upkeep_count_retirement(slot, now);
	weir__upkeep_unlock(pool);
}

void weir__upkeep_take_in(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.intake);
	struct slot *oldest_first = NULL;

	slot_chain_reverse(&pool->life.arrivals, &oldest_first);
	/* Once the lock is free, a maker can deallocate the slots and end the pool. */
	weir__ref_take(&pool->ref);
	weir__upkeep_receive_chain(pool, &oldest_first);
	weir__ref_drop(&pool->ref);
}

/* Slots that come together go in together: taking the lock for each would fight the makers. */
void weir__upkeep_receive(struct weir_task *task)
{
	struct slot *slot = container_of(task, struct slot, retirement);
	struct life *life = &slot->pool->life;

	if (!life->arrivals)
		weir__timer_post(&life->intake);
	slot_chain_push(&life->arrivals, slot);
}

void weir__upkeep_write_off(struct slot *slot)
{
	struct weir_pool *pool = slot->pool;

	slot_doom(slot, WEIR_REASON_REVOKED);
	upkeep_lock(pool);
	atomic_fetch_sub_explicit(&pool->alive, 1, memory_order_relaxed);
	atomic_fetch_sub_explicit(&pool->life.upkeep.total, 1, memory_order_relaxed);
	atomic_fetch_add_explicit(&pool->life.upkeep.revoked, 1, memory_order_relaxed);
	weir__upkeep_unlock(pool);
}

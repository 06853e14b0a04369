/*
 * Finds overdue leases, on the pool's strand. It runs only when one may be due,
 * so a pool with no lease out costs nothing. Leases are timed by the coarse
 * clock, and a tick's grace keeps any from being reported early.
 */
#include "base/clock.h"
#include "pool/hold.h"
#include "pool/upkeep.h"

/* A patrol rests for this many nanoseconds a slot, so that it takes a small share of one core. */
#define REST_PER_SLOT INT64_C(100)

static void report(struct slot *slot, uint64_t pinned, const struct weir_holder *holder)
{
	struct weir_pool *pool = slot->pool;
	const struct weir_pool_config *config = &pool->settings.config;
	struct hold *hold = slot_hold(slot);

	count_one(&pool->life.counters.overdue);
	weir__holder_report(slot, WEIR_EVENT_OVERDUE, holder);
	if (hold->on_overdue)
		hold->on_overdue(holder->user, holder);
	/* The holder's callback may have renewed or released the lease. */
	if (config->should_revoke && weir__hold_mark(hold, pinned, HOLD_REPORTED) &&
	    config->should_revoke(config->context, holder) &&
	    weir__hold_mark(hold, pinned, HOLD_REVOKED))
		weir__hold_revoke(slot);
}

static void examine(struct slot *slot, uint64_t pinned, bool is_late)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;
	struct weir_holder holder;
	struct weir_frame frame;

	frame_enter(&frame, slot->pool);
	if (weir__holder_read(slot, &holder) &&
	    (is_late || config->is_overdue(config->context, &holder)) &&
	    weir__hold_mark(slot_hold(slot), pinned, HOLD_REPORTED))
		report(slot, pinned, &holder);
	frame_leave(&frame);
	weir__hold_unpin(slot);
}

struct patrol {
	int64_t now;
	int64_t next;

	bool asks_policy;
};

static bool is_watched(uint64_t state)
{
	return state & HOLD_ACTIVE && !(state & (HOLD_PINNED | HOLD_REPORTED | HOLD_REVOKED));
}

static void visit(struct slot *slot, struct patrol *patrol)
{
	struct life *life = &slot->pool->life;
	struct hold *hold = slot_hold(slot);
	uint64_t state = hold_state(hold);

	const int64_t due_at = atomic_load_explicit(&hold->due_at, memory_order_relaxed);
	const bool is_late = due_at <= patrol->now;

	if (!is_watched(state))
		return;
	if (!is_late)
		patrol->next = weir__earlier(weir__earlier(patrol->next, due_at), life->policy_at);
	/* If this fails, the lease has ended or been renewed, and a new time asks for its own
	 * patrol. */
	if ((is_late || patrol->asks_policy) && hold_change(hold, &state, state | HOLD_PINNED))
		examine(slot, state, is_late);
}

void weir__watchdog_patrol(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.watchdog.task);
	struct life *life = &pool->life;
	const int64_t interval = pool->settings.hold_check_interval;
	struct patrol patrol = {.now = weir__clock_now() - WEIR_TICK, .next = WEIR_NEVER};
	int64_t planned = WEIR_NEVER;
	uint32_t count;

	patrol.asks_policy = interval != WEIR_NEVER && patrol.now >= life->policy_at;
	if (patrol.asks_policy || interval == WEIR_NEVER)
		life->policy_at = weir__after(patrol.now, interval);
	atomic_store_explicit(&life->watch_at, WEIR_NEVER, memory_order_relaxed);
	weir__fence_heavy(); /* pairs with watch_by() */
	count = table_count(&pool->table);
	for (uint32_t i = 0; i < count; i++)
		visit(table_slot(&pool->table, i), &patrol);
	atomic_store_explicit(&life->rests_until,
			      weir__clock_now() + WEIR_MILLISECOND + count * REST_PER_SLOT,
			      memory_order_relaxed);
	while (patrol.next < planned &&
	       !atomic_compare_exchange_weak_explicit(&life->watch_at, &planned, patrol.next,
						      memory_order_relaxed, memory_order_relaxed))
		;
	weir__watchdog_arm(pool);
}

void weir__watchdog_arm(struct weir_pool *pool)
{
	struct life *life = &pool->life;
	const int64_t when =
		weir__after(atomic_load_explicit(&life->watch_at, memory_order_relaxed), WEIR_TICK);
	const int64_t rests_until = atomic_load_explicit(&life->rests_until, memory_order_relaxed);

	weir__timer_arm(&life->watchdog.timer, when > rests_until ? when : rests_until);
}

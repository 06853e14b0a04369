/*
 * The holder owns a tracked lease, but the watchdog must run callbacks on it. So
 * it pins the lease. A release never waits for the pin: it leaves its slot to
 * the pinner, and so the object is not reset, lent or deallocated meanwhile.
 *
 * Changes of a hold's state are seq_cst CASes that pair with each other. They
 * pass the record to the pinner, and the slot between pinner and holder.
 */
#include "pool/hold.h"

#include <errno.h>

#include "base/clock.h"
#include "pool/release.h"
#include "pool/ticket.h"
#include "pool/upkeep.h"

static uint64_t next_serial(uint64_t state)
{
	return (state | (HOLD_SERIAL - 1)) + 1;
}

/* Call after storing the news. The watchdog sees that news, or this sees that it must be called. */
static void watch_by(struct weir_pool *pool, int64_t when)
{
	_Atomic int64_t *watch_at = &pool->life.watch_at;
	int64_t planned;

	weir__fence_light(); /* pairs with the heavy fence of a patrol or a forced shutdown */
	planned = atomic_load_explicit(watch_at, memory_order_relaxed);
	while (unlikely(when < planned))
		if (atomic_compare_exchange_weak_explicit(
			    watch_at, &planned, when, memory_order_relaxed, memory_order_relaxed)) {
			weir__timer_post(&pool->poke);
			return;
		}
}

void weir__hold_begin(struct slot *slot, const struct weir_claim_options *options,
		      const void *caller, int thread)
{
	struct weir_pool *pool = slot->pool;
	struct hold *hold = slot_hold(slot);
	const uint64_t state = atomic_load_explicit(&hold->state, memory_order_relaxed);
	const int64_t now = weir__clock_coarse();
	const int64_t due_at =
		weir__after(now, weir__setting(options->hold_limit, pool->settings.hold_limit));

	/* Each release pairs with weir__holder_read(), which then sees the last lease ended. */
	atomic_store_explicit(&hold->since, now, memory_order_release);
	atomic_store_explicit(&hold->due_at, due_at, memory_order_release);
	atomic_store_explicit(&hold->object, slot->object, memory_order_release);
	atomic_store_explicit(&hold->user, options->user, memory_order_release);
	atomic_store_explicit(&hold->site, options->site ? options->site : caller,
			      memory_order_release);
	atomic_store_explicit(&hold->thread, thread, memory_order_release);
	atomic_store_explicit(&hold->has_text, options->site != NULL, memory_order_release);
	hold->on_overdue = options->on_overdue;
	if (unlikely(!atomic_load_explicit(&pool->life.has_tracked, memory_order_relaxed)))
		atomic_store_explicit(&pool->life.has_tracked, true, memory_order_relaxed);
	atomic_store_explicit(&hold->state, state | HOLD_ACTIVE, memory_order_release);
	watch_by(pool, weir__earlier(due_at, weir__after(now, pool->settings.hold_check_interval)));
	if (unlikely(atomic_load_explicit(&pool->life.forced, memory_order_relaxed)))
		weir__hold_force(slot);
}

bool weir__hold_end(struct grip *grip)
{
	struct hold *hold = slot_hold(grip->slot);
	uint64_t state = hold_state(hold);

	while (likely(!(state & HOLD_PINNED)))
		if (likely(hold_change(hold, &state, next_serial(state))))
			return true;
	/* Copies of the lease must be stale from now on, though the slot goes nowhere yet. */
	if (grip->entry)
		weir__bias_give_up(grip, true);
	else
		slot_renew(grip->slot, SLOT_CLAIMED);
	while (!hold_change(hold, &state,
			    state & HOLD_PINNED ? state | HOLD_LET_GO : next_serial(state)))
		;
	return !(state & HOLD_PINNED);
}

bool weir__hold_mark(struct hold *hold, uint64_t pinned, uint64_t mark)
{
	uint64_t state = hold_state(hold);

	while (next_serial(state) == next_serial(pinned) && !(state & HOLD_LET_GO))
		if (hold_change(hold, &state, state | mark))
			return true;
	return false;
}

void weir__hold_revoke(struct slot *slot)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;
	struct weir_holder holder;
	struct weir_frame frame;

	weir__upkeep_write_off(slot);
	if (weir__holder_read(slot, &holder))
		weir__holder_report(slot, WEIR_EVENT_REVOKED, &holder);
	if (config->interrupt) {
		frame_enter(&frame, slot->pool);
		config->interrupt(config->context, slot->object);
		frame_leave(&frame);
	}
}

void weir__hold_unpin(struct slot *slot)
{
	struct hold *hold = slot_hold(slot);
	uint64_t state = hold_state(hold);

	while (!(state & HOLD_LET_GO)) {
		if ((state & (HOLD_WANTED | HOLD_REVOKED)) != HOLD_WANTED) {
			if (hold_change(hold, &state, state & ~HOLD_PINNED))
				return;
		} else if (hold_change(hold, &state, state | HOLD_REVOKED)) {
			weir__hold_revoke(slot);
			state = hold_state(hold);
		}
	}
	/* seq_cst: pairs with hold_state(), in whoever reads or next takes this hold. */
	atomic_store(&hold->state, next_serial(state));
	weir__release_finish(slot);
}

void weir__hold_force(struct slot *slot)
{
	struct hold *hold = slot_hold(slot);
	uint64_t state = hold_state(hold);

	do {
		if (!(state & HOLD_ACTIVE) || state & (HOLD_REVOKED | HOLD_LET_GO))
			return;
	} while (!hold_change(hold, &state, state | HOLD_WANTED | HOLD_PINNED));
	if (!(state & HOLD_PINNED))
		weir__hold_unpin(slot);
}

static bool is_revoked(const struct weir_lease *lease, const struct slot *slot)
{
	if (lease->private_ticket & TICKET_TRACKED && hold_state(slot_hold(slot)) & HOLD_REVOKED)
		return true;
	return atomic_load_explicit(&slot->pool->life.forced, memory_order_relaxed);
}

bool weir_lease_is_revoked(const struct weir_lease *lease)
{
	struct grip grip;

	return lease && lease->private_slot && lease_grip(lease, &grip) &&
	       grip.slot->forks == weir__forks && is_revoked(lease, grip.slot);
}

static int extend(struct slot *slot, weir_duration from_now)
{
	struct weir_pool *pool = slot->pool;
	struct hold *hold = slot_hold(slot);
	const int64_t due_at = weir__after(weir__clock_coarse(),
					   weir__setting(from_now, pool->settings.hold_limit));
	uint64_t state = hold_state(hold);

	atomic_store_explicit(&hold->due_at, due_at, memory_order_relaxed);
	/* The new serial voids whatever a patrol has decided on the old time. */
	do {
		if (state & HOLD_REVOKED)
			return weir_fail(WEIR_EREVOKED, "pool \"%s\" has revoked the lease",
					 pool->settings.name);
	} while (!hold_change(hold, &state, (state & ~HOLD_REPORTED) + HOLD_SERIAL));
	watch_by(pool, weir__earlier(due_at, weir__after(weir__clock_coarse(),
							 pool->settings.hold_check_interval)));
	return 0;
}

int weir_lease_renew(const struct weir_lease *lease, weir_duration from_now)
{
	struct grip grip;

	if (!lease)
		return weir__fail_null(__func__, "lease");
	if (!lease->private_slot || !lease_grip(lease, &grip))
		return weir__fail_stale(__func__);
	if (grip.slot->forks != weir__forks)
		return weir_fail(WEIR_EFORKED, "%s: the lease is from before fork()", __func__);
	if (!(lease->private_ticket & TICKET_TRACKED))
		return weir_fail(-EINVAL, "%s: neither the pool nor the claim set a hold_limit",
				 __func__);
	return extend(grip.slot, from_now);
}

/* Releases and discards that have more to do than the fast path can. */
#include "pool/release.h"

#include <errno.h>

#include "base/clock.h"
#include "pool/events.h"
#include "pool/hold.h"
#include "pool/source.h"
#include "pool/supply.h"
#include "pool/ticket.h"

int weir__fail_stale(const char *function)
{
	return weir_fail(-ESTALE, "%s: the lease has already ended", function);
}

static WEIR_NOINLINE enum weir_reason reset_object(const struct slot *slot)
{
	struct weir_error failure;
	const int result = weir__source_reset(slot->pool, slot->object, &failure);

	if (result == WEIR_EBROKEN)
		return WEIR_REASON_BROKEN;
	if (result == WEIR_EUNFINISHED)
		return WEIR_REASON_UNFINISHED;
	if (result)
		weir__events_report_failure(slot->pool, "reset", slot->object, &failure);
	return result ? WEIR_REASON_RESET_FAILED : WEIR_REASON_NONE;
}

/* Readies the object for its next holder, or says why it will have none. */
WEIR_INLINE enum weir_reason tidy(const struct grip *grip)
{
	struct slot *slot = grip->slot;
	const struct settings *settings = &slot->pool->settings;
	const bool resets = pool_mode(slot->pool) & MODE_RESETS; /* spares two lines of settings */
	const uint64_t max_claims = unlikely(resets) ? settings->config.max_claims : 0;
	enum weir_reason reason = word_doom(slot_word(slot));

	if (unlikely(max_claims) && !reason &&
	    grip_claims(grip) + (grip->entry != NULL) >= max_claims)
		reason = WEIR_REASON_CLAIMS;
	/* The caller's own objects outlive the pool, and are left clean even at shutdown. */
	if (unlikely(resets) && settings->config.reset && (!reason || settings->is_fixed))
		reason = reset_object(slot);
	if (settings->stamps_releases)
		atomic_store_explicit(&slot->released_at, weir__clock_coarse(),
				      memory_order_relaxed);
	return reason;
}

static void give_back(struct slot *slot, enum weir_reason reason)
{
	struct weir_pool *pool = slot->pool;
	struct cache *cache = cache_find(pool);

	if (unlikely(reason)) {
		weir__supply_retire(slot, reason);
		return;
	}
	if (cache->claimed_last) /* never true of weir__no_cache, which is not to be written */
		cache->claimed_last = false;
	if (!bias_is_earned(cache) || !weir__bias_grant(pool, cache, slot))
		weir__supply_offer(slot);
}

void weir__release_finish(struct slot *slot)
{
	give_back(slot, tidy(&(struct grip){.slot = slot}));
}

WEIR_INLINE void end_grip(struct grip *grip)
{
	const enum weir_reason reason = tidy(grip);
	struct entry *entry = grip->entry;

	if (entry && !reason && entry->owner == weir__self.number) {
		bias_let_go(entry, grip->held);
		weir__fence_light(); /* pairs with the heavy fence in revoke_batch() */
		if (unlikely(!bias_stands(entry)))
			weir__bias_release_contested(entry);
		return;
	}
	if (entry)
		weir__bias_give_up(grip, true);
	give_back(grip->slot, reason);
}

WEIR_INLINE int end_lease(struct weir_lease *lease, bool discards, const char *function)
{
	struct weir_lease ended;
	struct grip grip;

	if (unlikely(!lease))
		return weir__fail_null(function, "lease");
	ended = *lease;
	*lease = (struct weir_lease){0};
	if (unlikely(!ended.private_slot))
		return 0;
	if (unlikely(!lease_grip(&ended, &grip)))
		return weir__fail_stale(function);
	if (unlikely(grip.slot->forks != weir__forks)) {
		weir__release_inherited(grip.slot);
		return 0;
	}
	if (discards && !grip.slot->pool->settings.is_fixed)
		slot_doom(grip.slot, WEIR_REASON_DISCARDED);
	if (unlikely(ended.private_ticket & TICKET_HEARD))
		events_report(grip.slot->pool, WEIR_EVENT_RELEASED, grip.slot->object,
			      hold_user(slot_hold(grip.slot)));
	if (likely(!(ended.private_ticket & TICKET_TRACKED)) || weir__hold_end(&grip))
		end_grip(&grip);
	return 0;
}

int weir__release_slowly(struct weir_lease *lease)
{
	return end_lease(lease, false, "weir_release");
}

int weir_discard(struct weir_lease *lease)
{
	return end_lease(lease, true, __func__);
}

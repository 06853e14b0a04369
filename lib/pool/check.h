/* Asks the user's callbacks about an object that is in hand. */
#ifndef WEIR_POOL_CHECK_H
#define WEIR_POOL_CHECK_H

#include "base/clock.h"
#include "pool/bias.h"

struct weir_slot_info {
	const struct slot *slot;
	uint64_t claims;
	int64_t now;
	void *user;
};

static inline struct weir_slot_info slot_info(const struct grip *grip, void *user)
{
	return (struct weir_slot_info){
		.slot = grip->slot,
		.claims = grip_claims(grip),
		.now = weir__clock_coarse(),
		.user = user,
	};
}

static inline bool check_is_due(struct slot *slot, const struct weir_slot_info *info)
{
	const struct settings *settings = &slot->pool->settings;

	if (settings->check_after_idle && weir_slot_idle(info).ns < settings->check_after_idle)
		return false;
	if (settings->check_interval) {
		if (info->now < slot->next_check_at)
			return false;
		slot->next_check_at = weir__after(info->now, settings->check_interval);
	}
	return true;
}

/* Why the object must go, if it must. Call it inside a frame. */
static inline enum weir_reason check_health(struct slot *slot, const struct weir_slot_info *info)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;

	if (config->is_broken && config->is_broken(config->context, slot->object))
		return WEIR_REASON_BROKEN;
	if (config->has_expired && check_is_due(slot, info) &&
	    config->has_expired(config->context, info))
		return WEIR_REASON_EXPIRED;
	return WEIR_REASON_NONE;
}

/* check_health() on one of Weir's threads, for no claim in particular. */
enum weir_reason weir__check_idle(struct slot *slot);

#endif

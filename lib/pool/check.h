/* Asks the user's callbacks about an object that is in hand. */
#ifndef WEIR_POOL_CHECK_H
#define WEIR_POOL_CHECK_H

#include "base/clock.h"
#include "pool/bias.h"

struct weir_slot_info {
	struct slot *slot;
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

static inline bool check_is_due(const struct settings *settings, const struct weir_slot_info *info)
{
	if (likely(!(settings->check_after_idle | settings->check_interval)))
		return true;
	if (weir_slot_idle(info).ns < settings->check_after_idle ||
	    info->now < info->slot->next_check_at)
		return false;
	info->slot->next_check_at = weir__after(info->now, settings->check_interval);
	return true;
}

/* Why the object must go, if it must. Call it inside a frame. */
WEIR_INLINE enum weir_reason check_health(const struct settings *settings,
					  const struct weir_slot_info *info)
{
	const struct weir_pool_config *config = &settings->config;

	if (unlikely(config->is_broken) && config->is_broken(config->context, info->slot->object))
		return WEIR_REASON_BROKEN;
	if (likely(config->has_expired) && likely(check_is_due(settings, info)) &&
	    unlikely(config->has_expired(config->context, info)))
		return WEIR_REASON_EXPIRED;
	return WEIR_REASON_NONE;
}

/* Whether a claim may have the object. If not, *reason is why it must go, or none if it stays. */
WEIR_INLINE bool check_for_claim(const struct weir_pool *pool, const struct weir_slot_info *info,
				 enum weir_reason *reason)
{
	const struct weir_pool_config *config = &pool->settings.config;
	struct weir_frame frame;
	bool is_good;

	frame_enter(&frame, pool);
	*reason = check_health(&pool->settings, info);
	is_good = !*reason && (likely(!config->accept) || config->accept(config->context, info));
	frame_leave(&frame);
	return is_good;
}

/* check_health() on one of Weir's threads, for no claim in particular. */
enum weir_reason weir__check_idle(struct slot *slot);

#endif

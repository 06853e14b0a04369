/* What a callback can ask about a slot. */
#include "pool/check.h"

static weir_duration since(const struct weir_slot_info *info, int64_t then)
{
	return (weir_duration){info->now > then ? info->now - then : 0};
}

void *weir_slot_object(const struct weir_slot_info *slot)
{
	return slot ? slot->slot->object : NULL;
}

WEIR_HOT weir_duration weir_slot_age(const struct weir_slot_info *slot)
{
	return slot ? since(slot, slot->slot->born_at) : (weir_duration){0};
}

weir_duration weir_slot_idle(const struct weir_slot_info *slot)
{
	if (!slot)
		return (weir_duration){0};
	return since(slot, atomic_load_explicit(&slot->slot->released_at, memory_order_relaxed));
}

uint64_t weir_slot_claims(const struct weir_slot_info *slot)
{
	return slot ? slot->claims : 0;
}

void *weir_slot_user(const struct weir_slot_info *slot)
{
	return slot ? slot->user : NULL;
}

enum weir_reason weir__check_idle(struct slot *slot)
{
	const struct weir_slot_info info = slot_info(&(struct grip){.slot = slot}, NULL);
	enum weir_reason reason;
	struct weir_frame frame;

	frame_enter(&frame, slot->pool);
	reason = check_health(&slot->pool->settings, &info);
	frame_leave(&frame);
	return reason;
}

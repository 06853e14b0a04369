/*
 * Claim and release through a bias: no locked instruction, no clock, no shared
 * write and no stack frame. Everything else is a tail call. See bias.c.
 */
#include "pool/claim.h"
#include "pool/release.h"
#include "pool/ticket.h"

#define HOT __attribute__((aligned(WEIR_CACHE_LINE)))

HOT int weir_claim(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease)
{
	struct entry *entry;
	uint64_t held;

	if (unlikely(!pool) || unlikely(!lease))
		return weir__claim_refuse(pool, lease, __func__);
	entry = bias_grab(cache_find(pool), &held);
	if (unlikely(!entry))
		return weir__claim_unbiased(pool, timeout, lease, __builtin_return_address(0));
	atomic_signal_fence(
		memory_order_seq_cst); /* light; fast_word never matches if it is not free */
	if (unlikely(!bias_stands(entry, entry->fast_word)))
		return weir__claim_grabbed(pool, timeout, lease, __builtin_return_address(0),
					   entry);
	lease->object = entry->object;
	lease->private_slot = (uintptr_t)entry;
	lease->private_ticket = held;
	return 0;
}

HOT int weir_release(struct weir_lease *lease)
{
	struct entry *entry;
	uint64_t ticket;

	if (unlikely(!lease))
		return weir__release_slowly(lease);
	ticket = lease->private_ticket;
	entry = lease_pointer(lease);
	if (unlikely((int64_t)ticket <= 0) || unlikely(entry->owner != weir__self.number) ||
	    unlikely(atomic_load_explicit(&entry->held, memory_order_relaxed) != ticket))
		return weir__release_slowly(lease);
	*lease = (struct weir_lease){0};
	bias_let_go(entry, ticket);
	atomic_signal_fence(
		memory_order_seq_cst); /* light, as in the claim that made this ticket */
	if (unlikely(!bias_stands(entry, entry->fast_word)))
		return weir__bias_release_contested(entry);
	return 0;
}

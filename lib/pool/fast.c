/*
 * Claim and release through a bias: no locked instruction, no clock, no shared
 * write and no stack frame. Everything else is a tail call. See bias.c.
 */
#include "pool/check.h"
#include "pool/claim.h"
#include "pool/release.h"
#include "pool/ticket.h"

/* In a pool whose only extra work is its checks, those are all that a biased claim adds. */
WEIR_HOT static WEIR_NOINLINE int check_and_lend(struct weir_pool *pool, weir_duration timeout,
						 struct weir_lease *lease, const void *caller,
						 struct entry *entry, uint64_t held)
{
	const int64_t now = weir__clock_coarse(); /* first, so that less is kept across the call */
	struct slot *slot = entry_slot(entry);
	const struct weir_slot_info info = {.slot = slot,
					    .claims = slot_object_claims(slot) +
						      bias_claims(entry, held),
					    .now = now};
	enum weir_reason reason;

	if (unlikely(!check_for_claim(pool, &info, &reason)))
		return weir__claim_rejected(
			pool, timeout, lease, caller,
			&(struct rejection){{info.slot, entry, held}, reason, info.now});
	lease_fill(lease, entry, TICKET_SLOW | TICKET_CHECKED | held);
	return 0;
}

WEIR_INLINE int lend(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
		     struct entry *entry, uint64_t held)
{
	uint64_t word;

	/* Light: pairs with the heavy fence in revoke_batch(). If not free, neither word matches.
	 */
	atomic_signal_fence(memory_order_seq_cst);
	word = bias_word(entry);
	if (unlikely(word != entry->fast_word)) {
		if (likely(word == entry->checked_word))
			return check_and_lend(pool, timeout, lease, __builtin_return_address(0),
					      entry, held);
		return weir__claim_grabbed(pool, timeout, lease, __builtin_return_address(0),
					   entry);
	}
	lease_fill(lease, entry, held);
	return 0;
}

WEIR_HOT int weir_claim(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease)
{
	struct entry *entries;
	uint64_t held;

	if (unlikely(!pool))
		return weir__claim_refuse(pool, lease, __func__);
	if (unlikely(!lease))
		return weir__claim_refuse(pool, NULL, __func__);
	entries = cache_find(pool)->entries;
	if (bias_grab(entries, &held))
		return lend(pool, timeout, lease, entries, held);
#pragma GCC unroll 8
	for (size_t i = 1; i < CACHE_ENTRIES; i++)
		if (bias_grab(&entries[i], &held))
			return lend(pool, timeout, lease, &entries[i], held);
	return weir__claim_unbiased(pool, timeout, lease, __builtin_return_address(0));
}

WEIR_INLINE bool is_own(const struct entry *entry, uint64_t held)
{
	return likely(entry->owner == weir__self.number) &&
	       likely(atomic_load_explicit(&entry->held, memory_order_relaxed) == held);
}

WEIR_INLINE int let_go(struct entry *entry, uint64_t held)
{
	bias_let_go(entry, held);
	atomic_signal_fence(memory_order_seq_cst); /* light, as in the claim that made this lease */
	return likely(bias_stands(entry)) ? 0 : weir__bias_release_contested(entry);
}

WEIR_HOT static WEIR_NOINLINE int stamp_and_let_go(struct entry *entry, uint64_t held)
{
	const int64_t now = weir__clock_coarse();

	atomic_store_explicit(&entry_slot(entry)->released_at, now, memory_order_relaxed);
	return let_go(entry, held);
}

WEIR_HOT int weir_release(struct weir_lease *lease)
{
	struct entry *entry;
	uint64_t ticket;

	if (unlikely(!lease))
		return weir__release_slowly(lease);
	ticket = lease->private_ticket;
	entry = lease_pointer(lease);
	if (likely((int64_t)ticket > 0) && is_own(entry, ticket)) {
		*lease = (struct weir_lease){0};
		return let_go(entry, ticket);
	}
	if (likely(ticket & TICKET_CHECKED) && is_own(entry, ticket & TICKET_NUMBER)) {
		*lease = (struct weir_lease){0};
		return stamp_and_let_go(entry, ticket & TICKET_NUMBER);
	}
	return weir__release_slowly(lease);
}

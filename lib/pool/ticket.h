/*
 * What a lease's private fields mean. A biased lease is (entry, `held`), and any
 * other is (slot, generation). The ticket's top bits say which, and what the
 * release has to do; with none of them set it is the fast path's, and positive.
 */
#ifndef WEIR_POOL_TICKET_H
#define WEIR_POOL_TICKET_H

#include "pool/bias.h"

#define TICKET_SLOW (UINT64_C(1) << 63)
#define TICKET_UNBIASED (UINT64_C(1) << 62)
#define TICKET_TRACKED (UINT64_C(1) << 61)
#define TICKET_HEARD (UINT64_C(1) << 60)
#define TICKET_CHECKED (UINT64_C(1) << 59) /* biased, and needs only the time of its release */
#define TICKET_NUMBER (TICKET_CHECKED - 1)

WEIR_INLINE void *lease_pointer(const struct weir_lease *lease)
{
	return (void *)lease->private_slot;
}

/* What a biased lease needs at its release, if the claim added nothing to that. */
static inline uint64_t marks_of_bias(const struct entry *entry)
{
	if (entry->fast_word == entry->word)
		return 0;
	return entry->checked_word == entry->word ? TICKET_SLOW | TICKET_CHECKED : TICKET_SLOW;
}

/* A lease straight from a bias, which touches no slot. */
WEIR_INLINE void lease_fill(struct weir_lease *lease, const struct entry *entry, uint64_t ticket)
{
	lease->object = entry->object;
	lease->private_slot = (uintptr_t)entry;
	lease->private_ticket = ticket;
}

static inline struct weir_lease lease_make(const struct grip *grip, uint64_t marks)
{
	struct weir_lease lease = {.object = grip->slot->object};

	if (grip->entry) {
		lease.private_slot = (uintptr_t)grip->entry;
		lease.private_ticket =
			(marks ? TICKET_SLOW | marks : marks_of_bias(grip->entry)) | grip->held;
	} else {
		lease.private_slot = (uintptr_t)grip->slot;
		lease.private_ticket = TICKET_SLOW | TICKET_UNBIASED | marks |
				       word_generation(slot_word(grip->slot));
	}
	return lease;
}

/* False if the lease, which is not empty, has ended. */
static inline bool lease_grip(const struct weir_lease *lease, struct grip *grip)
{
	const uint64_t number = lease->private_ticket & TICKET_NUMBER;
	uint64_t word;

	if (!(lease->private_ticket & TICKET_UNBIASED)) {
		struct entry *entry = lease_pointer(lease);

		*grip = (struct grip){.slot = entry_slot(entry), .entry = entry, .held = number};
		return atomic_load_explicit(&entry->held, memory_order_relaxed) == number;
	}
	*grip = (struct grip){.slot = lease_pointer(lease)};
	prefetch_to_write(grip->slot);
	word = slot_word(grip->slot);
	return word_state(word) == SLOT_CLAIMED && word_generation(word) == number;
}

#endif

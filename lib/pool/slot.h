/*
 * A slot holds one object. Its word alone decides who owns that object: the
 * free list and the thread caches only help to find a candidate.
 *
 *   EMPTY -> MAKING -> CLAIMED <-> IDLE
 *     ^                 |  ^ \
 *     +------ BAD <-----+  |  +-> BIASED -> REVOKING -> REVOKED
 *                          +--------+----------+----------+
 *
 * Invariants:
 * - CLAIMED has one owner: a lease, or the pool's own code passing it along.
 *   Only the owner changes its state, and only the owner touches plain fields.
 * - The generation grows whenever a lease or a bias ends, so a ticket or a CAS
 *   from before then matches nothing.
 * - Anyone may set the doom, which stays until the object is gone. So every
 *   change is a CAS: a plain store would erase a mark made meanwhile.
 * - An IDLE slot is LISTED. Whoever sets that mark pushes the slot, and only
 *   whoever pops it clears the mark, in any state. So it is on the list once at most.
 *
 * Every operation on the word is seq_cst. They pair with each other, to pass
 * the object from owner to owner, and with the pool's attention word.
 */
#ifndef WEIR_POOL_SLOT_H
#define WEIR_POOL_SLOT_H

#include <stdalign.h>
#include <weir/lease.h>

#include "base/task.h"

enum slot_state {
	SLOT_EMPTY,
	SLOT_MAKING,
	SLOT_BAD,
	SLOT_IDLE,
	SLOT_CLAIMED,
	SLOT_BIASED,
	SLOT_REVOKING,
	SLOT_REVOKED,
};

#define WORD_STATE UINT64_C(0x07)
#define WORD_LISTED UINT64_C(0x08)
#define WORD_DOOM UINT64_C(0xf0) /* an enum weir_reason */
#define WORD_DOOM_SHIFT 4
#define WORD_GENERATION_SHIFT 8

struct slot {
	/* What a claim and a release touch. */
	alignas(WEIR_CACHE_LINE) _Atomic uint64_t word;
	void *object;
	struct weir_pool *pool;
	_Atomic uint64_t claims; /* of all its objects, less those of a bias in force */
	_Atomic uint32_t below;	 /* on the free list */
	uint32_t index;
	unsigned forks;
	int64_t born_at;
	_Atomic int64_t released_at; /* kept only if the pool has a use for it */

	alignas(WEIR_CACHE_LINE) _Atomic(struct entry *) bias;
	uint64_t claims_at_birth;
	int64_t next_check_at;
	_Atomic int64_t expires_at;
	/* Takes a BAD slot to upkeep. At other times `next` chains the slots of one owner. */
	struct weir_task retirement;
};

/* The record of a tracked lease (hold.c). It lies apart, so other pools never touch its pages. */
struct hold {
	alignas(WEIR_CACHE_LINE) _Atomic uint64_t state;
	_Atomic int64_t since;
	_Atomic int64_t due_at;
	_Atomic(void *) object;
	_Atomic(void *) user;
	_Atomic(const void *)
		site; /* the claim's own text if `has_text`, else its return address */
	void (*on_overdue)(void *user, const struct weir_holder *holder);
	atomic_int thread;
	atomic_bool has_text;
};

static inline enum slot_state word_state(uint64_t word)
{
	return (enum slot_state)(word & WORD_STATE);
}

static inline bool word_is_alive(uint64_t word)
{
	return word_state(word) >= SLOT_IDLE;
}

static inline bool word_is_biased(uint64_t word)
{
	return word_state(word) >= SLOT_BIASED;
}

static inline enum weir_reason word_doom(uint64_t word)
{
	return (enum weir_reason)((word & WORD_DOOM) >> WORD_DOOM_SHIFT);
}

static inline uint64_t word_generation(uint64_t word)
{
	return word >> WORD_GENERATION_SHIFT;
}

static inline uint64_t word_with_state(uint64_t word, enum slot_state state)
{
	return (word & ~WORD_STATE) | state;
}

static inline uint64_t word_with_doom(uint64_t word, enum weir_reason reason)
{
	return (word & ~WORD_DOOM) | (uint64_t)reason << WORD_DOOM_SHIFT;
}

/* The same marks in the next generation. */
static inline uint64_t word_renewed(uint64_t word, enum slot_state state)
{
	return word_with_state(word, state) + (UINT64_C(1) << WORD_GENERATION_SHIFT);
}

static inline uint64_t slot_word(const struct slot *slot)
{
	/* seq_cst: pairs with slot_change(). */
	return atomic_load(&slot->word);
}

/* On failure *word is what the slot holds now. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the CAS writes through it */
static inline bool slot_change(struct slot *slot, uint64_t *word, uint64_t next)
{
	/* seq_cst: pairs with slot_word() and with other changes. */
	return atomic_compare_exchange_strong(&slot->word, word, next);
}

/* For the owner: moves to `state` in the next generation. */
static inline void slot_renew(struct slot *slot, enum slot_state state)
{
	uint64_t word = slot_word(slot);

	while (!slot_change(slot, &word, word_renewed(word, state)))
		;
}

/* Takes an idle slot wherever it lies, and leaves it on the list. */
static inline bool slot_take(struct slot *slot)
{
	uint64_t word = slot_word(slot);

	return word_state(word) == SLOT_IDLE &&
	       slot_change(slot, &word, word_with_state(word, SLOT_CLAIMED));
}

/* For whoever keeps the slot from being retired. The first reason stands, unless it is revoked. */
static inline void slot_doom(struct slot *slot, enum weir_reason reason)
{
	uint64_t word = slot_word(slot);

	while ((!word_doom(word) || reason == WEIR_REASON_REVOKED) &&
	       !slot_change(slot, &word, word_with_doom(word, reason)))
		;
}

/* For the owner. */
static inline void slot_count_claims(struct slot *slot, uint64_t more)
{
	const uint64_t claims = atomic_load_explicit(&slot->claims, memory_order_relaxed);

	/* Release: pairs with bias_survey(), which must not count a bias's claims twice. */
	atomic_store_explicit(&slot->claims, claims + more, memory_order_release);
}

/* For the owner: the claims of the present object, less those of a bias in force. */
static inline uint64_t slot_object_claims(const struct slot *slot)
{
	return atomic_load_explicit(&slot->claims, memory_order_relaxed) - slot->claims_at_birth;
}

static inline void slot_chain_push(struct slot **chain, struct slot *slot)
{
	slot->retirement.next = *chain ? &(*chain)->retirement : NULL;
	*chain = slot;
}

static inline struct slot *slot_chain_pop(struct slot **chain)
{
	struct slot *slot = *chain;

	if (slot)
		*chain = slot->retirement.next
				 ? container_of(slot->retirement.next, struct slot, retirement)
				 : NULL;
	return slot;
}

/* Moves every slot to the head of `to`, which reverses their order. */
static inline void slot_chain_reverse(struct slot **from, struct slot **to)
{
	while (*from)
		slot_chain_push(to, slot_chain_pop(from));
}

#endif

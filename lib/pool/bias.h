/* Biased slots, which their thread claims and releases with plain stores. See bias.c. */
#ifndef WEIR_POOL_BIAS_H
#define WEIR_POOL_BIAS_H

#include "base/kernel.h"
#include "pool/cache.h"

/* The credit that earns a first bias. The model check lowers it. */
#ifndef BIAS_PATIENCE
#define BIAS_PATIENCE 256
#endif

/* A slot in a thread's hands: through a bias if `entry` is set, otherwise as CLAIMED. */
struct grip {
	struct slot *slot;
	struct entry *entry;
	uint64_t held; /* what the entry holds meanwhile */
};

WEIR_INLINE struct slot *entry_slot(const struct entry *entry)
{
	return atomic_load_explicit(&entry->slot, memory_order_relaxed);
}

/* If the entry is idle, marks it as held with *held. The slot's word has yet to agree. */
WEIR_INLINE bool bias_grab(struct entry *entry, uint64_t *held)
{
	/* Acquire: pairs with weir__bias_give_up() on another thread. */
	*held = atomic_load_explicit(&entry->held, memory_order_acquire);
	if (unlikely(*held & 1))
		return false;
	/* Release only so that a revoker never reads it without the previous release. */
	atomic_store_explicit(&entry->held, ++*held, memory_order_release);
	return true;
}

/* Marks the entry as idle. The slot's word has yet to agree. */
WEIR_INLINE void bias_let_go(struct entry *entry, uint64_t held)
{
	/* Release: pairs with the revoker's load in finish_revoking(). */
	atomic_store_explicit(&entry->held, held + 1, memory_order_release);
}

/* After either of those and a fence. */
WEIR_INLINE uint64_t bias_word(const struct entry *entry)
{
	return atomic_load_explicit(&entry_slot(entry)->word, memory_order_relaxed);
}

WEIR_INLINE bool bias_stands(const struct entry *entry)
{
	return bias_word(entry) == entry->word;
}

/* For the owner, when the word did not agree. Returns the slot as CLAIMED, or NULL if gone. */
struct slot *weir__bias_contest(struct entry *entry);

/* For the owner, when the word did not agree after a release. Always returns 0. */
int weir__bias_release_contested(struct entry *entry);

/* Completes bias_grab(). False if the slot is no longer this thread's. */
WEIR_INLINE bool bias_confirm(struct entry *entry, uint64_t held, struct grip *grip)
{
	weir__fence_light(); /* pairs with the heavy fence in revoke_batch() */
	if (likely(bias_stands(entry)))
		*grip = (struct grip){.slot = entry_slot(entry), .entry = entry, .held = held};
	else
		*grip = (struct grip){.slot = weir__bias_contest(entry)};
	return grip->slot != NULL;
}

/* The claims that ended under this bias before `held`. */
static inline uint64_t bias_claims(const struct entry *entry, uint64_t held)
{
	/* Acquire: pairs with bind_entry(), for bias_survey(). */
	return (held - atomic_load_explicit(&entry->held_at_grant, memory_order_acquire)) / 2;
}

/* The claims of the gripped object, less the present one if it came through a bias. */
static inline uint64_t grip_claims(const struct grip *grip)
{
	return slot_object_claims(grip->slot) +
	       (grip->entry ? bias_claims(grip->entry, grip->held) : 0);
}

/* For the holder, on any thread: turns a biased grip into a CLAIMED one. */
void weir__bias_give_up(struct grip *grip, bool was_lent);

static inline bool bias_is_earned(const struct cache *cache)
{
	return cache->credit >= BIAS_PATIENCE + cache->patience;
}

/* Whether a bias might keep an object that would otherwise go. Any use keeps the only one. */
static inline bool bias_may_keep_surplus(const struct weir_pool *pool)
{
	return pool->settings.config.burst && pool_has_surplus(pool) && pool_alive(pool) > 1;
}

/* Releases a CLAIMED slot into the cache as a bias. False, with nothing done, if it may not. */
bool weir__bias_grant(struct weir_pool *pool, struct cache *cache, struct slot *slot);

/* Afterwards each slot that was biased is either given back, or will be by its release. */
void weir__bias_revoke_all(struct weir_pool *pool);

static inline bool is_same_bias(uint64_t word, uint64_t earlier)
{
	return word_is_biased(word) && word_generation(word) == word_generation(earlier);
}

/* It may belong to a later bias, so check the slot's word after using it. */
static inline const struct entry *holder_of(const struct slot *slot)
{
	/* Acquire: pairs with bind_entry(). */
	return atomic_load_explicit(&slot->bias, memory_order_acquire);
}

/* A consistent look at a slot, from any thread. */
struct slot_survey {
	uint64_t word;
	uint64_t claims;
	bool is_idle;
};

WEIR_INLINE struct slot_survey bias_survey(const struct slot *slot)
{
	struct slot_survey survey;

	/* Each acquire pairs with a release made after the bias ended, if it has. */
	do {
		survey.word = slot_word(slot);
		survey.claims = atomic_load_explicit(&slot->claims, memory_order_acquire);
		survey.is_idle = word_state(survey.word) == SLOT_IDLE;
		if (word_is_biased(survey.word)) {
			const struct entry *entry = holder_of(slot);
			const uint64_t held =
				atomic_load_explicit(&entry->held, memory_order_acquire);

			survey.claims += bias_claims(entry, held + 1);
			survey.is_idle = held % 2 == 0;
		}
	} while (word_is_biased(survey.word) && !is_same_bias(slot_word(slot), survey.word));
	return survey;
}

#endif

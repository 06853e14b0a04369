/* Finds an idle object, checks it and lends it. Lock-free, once the thread has a cache. */
#include "pool/claim.h"

#include <errno.h>

#include "pool/check.h"
#include "pool/events.h"
#include "pool/hold.h"
#include "pool/supply.h"
#include "pool/ticket.h"

/*
 * A slot taken by index stays on the free list, for some later pop to drop.
 * Keeping to the first few bounds that pop's work in a pool of any size.
 */
#define CURSOR_RANGE 1024U

enum verdict {
	VERDICT_GOOD,
	VERDICT_RETIRED,
	VERDICT_PASSED_OVER
};

const struct weir_claim_options weir__no_options;

int weir__claim_refuse(const struct weir_pool *pool, struct weir_lease *lease, const char *function)
{
	if (lease)
		*lease = (struct weir_lease){0};
	return weir__fail_null(function, pool ? "lease" : "pool");
}

/*
 * When leases end on another thread, they come back in the order that they were
 * claimed. Going round the table then spares both threads the list's head.
 */
static struct slot *take_at_cursor(struct weir_pool *pool, struct cache *cache)
{
	const uint32_t count = table_count(&pool->table);
	const uint32_t range = count < CURSOR_RANGE ? count : CURSOR_RANGE;
	const uint32_t index = cache->cursor < range ? cache->cursor : 0;

	struct slot *slot;

	/* Going round would keep surplus objects from ever looking idle. */
	if (!count || (pool->settings.config.burst && pool_has_surplus(pool)))
		return NULL;
	slot = table_slot(&pool->table, index);
	if (!slot_take(slot))
		return NULL;
	cache->cursor = index + 1;
	/* The next slot is with the core that released it. */
	prefetch_to_write(table_slot(&pool->table, index + 1 < range ? index + 1 : 0));
	return slot;
}

/* An unchanged head shows that nothing was listed while the caches were being searched. */
static WEIR_NOINLINE struct slot *take_from_other_caches(struct weir_pool *pool)
{
	struct slot *slot = NULL;

	while (!slot) {
		const uint64_t head = list_head(pool);

		if (!list_top(head)) {
			weir__bias_revoke_all(pool);
			if (list_head(pool) == head)
				return NULL;
		}
		slot = list_take(pool);
	}
	return slot;
}

/* The thread's cache in this life of the pool, or NULL if there was no memory for one. */
WEIR_INLINE struct cache *own_cache(struct weir_pool *pool)
{
	const uint64_t lives = read_count(&pool->lives);
	struct cache *cache = cache_find(pool);

	if (unlikely(cache == &weir__no_cache))
		return NULL;
	if (unlikely(cache->lives != lives)) {
		cache->lives = lives;
		cache->credit = 0;
		cache->patience = 0;
		cache->claimed_last = false;
	}
	return cache;
}

WEIR_INLINE bool take_unbiased(struct claim *claim)
{
	struct weir_pool *pool = claim->pool;
	struct cache *cache = own_cache(pool);
	struct slot *slot = cache && cache->claimed_last ? take_at_cursor(pool, cache) : NULL;

	if (!slot) {
		slot = list_take(pool);
		if (unlikely(!slot))
			slot = take_from_other_caches(pool);
		if (slot && cache && slot->index < CURSOR_RANGE)
			cache->cursor = slot->index + 1;
	}
	if (slot && cache) {
		cache->claimed_last = true;
		cache->credit++;
	}
	claim->grip = (struct grip){.slot = slot};
	return slot != NULL;
}

bool weir__claim_take(struct claim *claim)
{
	struct cache *cache = cache_find(claim->pool);
	uint64_t held;

	/* A new thread may adopt biases with its cache, so it looks there too. */
	if (unlikely(cache == &weir__no_cache))
		cache = weir__cache_make(claim->pool);
	for (struct entry *entry = cache->entries; entry < cache->entries + CACHE_ENTRIES; entry++)
		if (bias_grab(entry, &held) && bias_confirm(entry, held, &claim->grip))
			return true;
	return take_unbiased(claim);
}

static WEIR_NOINLINE enum verdict reject(struct claim *claim, enum weir_reason reason)
{
	weir__claim_slow_down(claim);
	if (claim->grip.entry)
		weir__bias_give_up(&claim->grip, false);
	if (reason) {
		weir__supply_retire(claim->grip.slot, reason);
		return VERDICT_RETIRED;
	}
	claim->is_choosy = true;
	return VERDICT_PASSED_OVER;
}

WEIR_INLINE enum verdict ask_callbacks(struct claim *claim)
{
	const struct weir_slot_info info = slot_info(&claim->grip, claim->options->user);
	enum weir_reason reason;

	claim->checks_began = info.now;
	return check_for_claim(claim->pool, &info, &reason) ? VERDICT_GOOD : reject(claim, reason);
}

/* Checks the candidate in claim->grip. One that is passed over stays there, as CLAIMED. */
WEIR_INLINE enum verdict vet(struct claim *claim)
{
	const enum weir_reason doom = word_doom(slot_word(claim->grip.slot));

	if (unlikely(doom))
		return reject(claim, doom);
	return pool_mode(claim->pool) & MODE_CHECKS ? ask_callbacks(claim) : VERDICT_GOOD;
}

/* A claim that does not wait has no deadline to keep, and sees every idle object. */
static bool may_search_on(const struct claim *claim)
{
	return !pool_is_closing(claim->pool) &&
	       (claim->timeout.ns <= 0 || weir__clock_now() < claim->deadline);
}

/* Objects that are passed over stay in hand until the end, or the search would meet them again. */
static bool search_past(struct claim *claim, enum verdict verdict)
{
	struct slot *passed_over = NULL, *slot;

	while (verdict != VERDICT_GOOD) {
		if (verdict == VERDICT_PASSED_OVER)
			slot_chain_push(&passed_over, claim->grip.slot);
		if (!may_search_on(claim) || !weir__claim_take(claim))
			break;
		verdict = vet(claim);
	}
	while ((slot = slot_chain_pop(&passed_over)))
		weir__supply_pass_on(slot, claim->place.waiter ? &claim->place : NULL);
	return verdict == VERDICT_GOOD;
}

bool weir__claim_examine(struct claim *claim)
{
	return search_past(claim, vet(claim));
}

WEIR_INLINE void lend(struct claim *claim, struct weir_lease *lease)
{
	const struct weir_claim_options *options = claim->options;
	struct slot *slot = claim->grip.slot;
	uint64_t marks = 0;

	if (!claim->grip.entry)
		slot_count_claims(slot, 1);
	if (unlikely(claim->is_heard)) {
		marks |= TICKET_HEARD;
		atomic_store_explicit(&slot_hold(slot)->user, options->user, memory_order_relaxed);
		events_report(claim->pool, WEIR_EVENT_GRANTED, slot->object, options->user);
	}
	if (unlikely(pool_mode(claim->pool) & MODE_TRACKS || options->hold_limit.ns > 0)) {
		marks |= TICKET_TRACKED;
		weir__hold_begin(slot, options, claim->caller,
				 claim->thread ? claim->thread : weir__self_id());
	}
	*lease = lease_make(&claim->grip, marks);
}

void weir__claim_lend(struct claim *claim, struct weir_lease *lease)
{
	lend(claim, lease);
}

bool weir__claim_at_once(struct claim *claim, struct weir_lease *lease)
{
	enum verdict verdict;

	if (unlikely(!weir__claim_take(claim)))
		return false;
	verdict = vet(claim);
	if (unlikely(verdict != VERDICT_GOOD) && !search_past(claim, verdict))
		return false;
	lend(claim, lease);
	return true;
}

static WEIR_NOINLINE int persevere(struct claim *claim, bool found, struct weir_lease *lease)
{
	int result;

	if (!claim->has_slowed && claim->timeout.ns <= 0) {
		*lease = (struct weir_lease){0};
		return weir__claim_fail(claim,
					pool_is_closing(claim->pool) ? -ESHUTDOWN : -ETIMEDOUT);
	}
	weir__claim_slow_down(claim);
	result = found ? 0 : weir__claim_wait(claim);
	if (result)
		*lease = (struct weir_lease){0};
	else
		weir__claim_lend(claim, lease);
	return weir__claim_conclude(claim, result);
}

/* The common case, that the first candidate is good, is all inline. */
WEIR_INLINE int finish(struct claim *claim, bool has_candidate, struct weir_lease *lease)
{
	enum verdict verdict;

	if (unlikely(!has_candidate))
		return persevere(claim, false, lease);
	verdict = vet(claim);
	if (unlikely(verdict != VERDICT_GOOD))
		return persevere(claim, search_past(claim, verdict), lease);
	lend(claim, lease);
	return 0;
}

WEIR_INLINE int enter(struct weir_pool *pool, struct weir_lease *lease)
{
	if (likely(!pool_is_inherited(pool)))
		return 0;
	*lease = (struct weir_lease){0};
	return weir__pool_restart(pool, false);
}

int weir__claim_unbiased(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			 const void *caller)
{
	const int error = enter(pool, lease);
	struct claim claim;

	if (unlikely(error))
		return error;
	claim_begin(&claim, pool, timeout, &weir__no_options, caller);
	return finish(&claim,
		      likely(cache_find(pool) != &weir__no_cache) ? take_unbiased(&claim)
								  : weir__claim_take(&claim),
		      lease);
}

int weir__claim_grabbed(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			const void *caller, struct entry *entry)
{
	const uint64_t held = atomic_load_explicit(&entry->held, memory_order_relaxed);
	struct claim claim;

	claim_begin(&claim, pool, timeout, &weir__no_options, caller);
	return finish(&claim,
		      likely(bias_confirm(entry, held, &claim.grip)) || weir__claim_take(&claim),
		      lease);
}

int weir__claim_rejected(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			 const void *caller, const struct rejection *rejection)
{
	struct claim claim;

	claim_begin(&claim, pool, timeout, &weir__no_options, caller);
	claim.grip = rejection->grip;
	claim.checks_began = rejection->checks_began;
	return persevere(&claim, search_past(&claim, reject(&claim, rejection->reason)), lease);
}

int weir__claim_with(struct weir_pool *pool, weir_duration timeout,
		     const struct weir_claim_options *options, size_t options_size,
		     struct weir_lease *lease, const void *caller)
{
	struct weir_claim_options own_version;
	struct claim claim;
	int error;

	if (unlikely(!pool || !lease))
		return weir__claim_refuse(pool, lease, "weir_claim_with");
	error = enter(pool, lease);
	if (likely(!error))
		error = claim_import_options(&options, options_size, &own_version);
	if (unlikely(error)) {
		*lease = (struct weir_lease){0};
		return error;
	}
	claim_begin(&claim, pool, timeout, options, caller);
	return finish(&claim, weir__claim_take(&claim), lease);
}

int weir_claim_with_sized(struct weir_pool *pool, weir_duration timeout,
			  const struct weir_claim_options *options, size_t options_size,
			  struct weir_lease *lease)
{
	return weir__claim_with(pool, timeout, options, options_size, lease,
				__builtin_return_address(0));
}

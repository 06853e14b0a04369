/*
 * A locked instruction costs more than all the rest of a claim, so a thread
 * that keeps claiming earns a bias on the slots that it releases.
 *
 *   The owner:  store `held`; light fence; compare the slot's word.
 *   A revoker:  CAS to REVOKING; heavy fence; CAS to REVOKED; load `held`.
 *
 * The fences make at least one of them see the other. An owner that finds the
 * word changed does not trust its bias; a revoker that finds `held` odd leaves
 * the slot to the owner, whose release is then sure to find the word changed.
 * If both go for the slot, the CAS to CLAIMED in the next generation decides.
 *
 * A bias never ends under a live lease, except by that lease's holder. Any
 * thread can finish any revocation, so a frozen revoker holds up nobody. A
 * biased slot is not on the free list: it is found through the caches.
 */
#include "pool/bias.h"

#include "base/clock.h"
#include "pool/supply.h"

/* Slots for each heavy fence, which costs microseconds and takes a machine-wide lock. */
#define BATCH 64
#define MOST_PATIENCE 65536
/* A bias that served this many claims has paid for its revocation. */
#define WORTHWHILE_CLAIMS 4096
/* With claims further apart than this, a bias saves under a hundredth of the time. */
#define BUSY_INTERVAL (2 * WEIR_MICROSECOND)

struct sighting {
	struct slot *slot;
	uint64_t word;
};

/* True if the caller is the one to end it, and so owns the slot. */
static bool end_bias(struct slot *slot, uint64_t seen, uint64_t claims)
{
	uint64_t word = slot_word(slot);

	while (is_same_bias(word, seen)) {
		if (slot_change(slot, &word, word_renewed(word, SLOT_CLAIMED))) {
			slot_count_claims(slot, claims);
			atomic_fetch_sub_explicit(&slot->pool->biases, 1, memory_order_relaxed);
			return true;
		}
	}
	return false;
}

/* The fast path keeps no times, so all that is known is that it was not idle for long before. */
static void give_back(struct slot *slot)
{
	const struct weir_pool *pool = slot->pool;

	if (pool->settings.stamps_releases && !(pool_mode(pool) & MODE_CHECKS))
		atomic_store_explicit(&slot->released_at, weir__clock_coarse(),
				      memory_order_relaxed);
	weir__supply_offer(slot);
}

static void unbind_entry(struct entry *entry, uint64_t held)
{
	/* Release: as in bias_grab(). */
	atomic_store_explicit(&entry->held, held, memory_order_release);
	atomic_store_explicit(&entry->slot, NULL, memory_order_relaxed);
}

/* Biases that keep being cut short are granted ever more rarely. */
static void learn(struct cache *cache, uint64_t claims)
{
	cache->credit = 0;
	if (claims >= WORTHWHILE_CLAIMS)
		cache->patience /= 2;
	else if (cache->patience < MOST_PATIENCE)
		cache->patience = 2 * cache->patience + BIAS_PATIENCE;
}

struct slot *weir__bias_contest(struct entry *entry)
{
	const uint64_t held = atomic_load_explicit(&entry->held, memory_order_relaxed);
	const uint64_t claims = bias_claims(entry, held);
	struct slot *slot = entry_slot(entry);
	const bool won = end_bias(slot, entry->word, claims);

	unbind_entry(entry, held | 1);
	learn(container_of(entry - entry->place, struct cache, entries), claims);
	return won ? slot : NULL;
}

int weir__bias_release_contested(struct entry *entry)
{
	struct slot *slot = weir__bias_contest(entry);

	if (slot)
		give_back(slot);
	return 0;
}

void weir__bias_give_up(struct grip *grip, bool was_lent)
{
	struct entry *entry = grip->entry;

	end_bias(grip->slot, entry->word, bias_claims(entry, grip->held + was_lent));
	/* Either way `held` moves on, so that copies of the lease are stale. */
	if (entry->owner == weir__self.number)
		unbind_entry(entry, grip->held + 2);
	else
		bias_let_go(entry, grip->held); /* the owner's next claim finds the bias gone */
	grip->entry = NULL;
}

static struct entry *find_unbound(struct cache *cache)
{
	for (size_t i = 0; i < CACHE_ENTRIES; i++)
		if (!entry_slot(&cache->entries[i]))
			return &cache->entries[i];
	cache->credit = 0; /* or every release would look again */
	return NULL;
}

static void bind_entry(struct entry *entry, struct slot *slot, uint64_t word, unsigned mode)
{
	const uint64_t held = atomic_load_explicit(&entry->held, memory_order_relaxed) + 1;

	entry->word = word;
	entry->fast_word = weir__fence_is_free() && !mode ? word : UINT64_MAX;
	entry->checked_word = weir__fence_is_free() && mode == MODE_CHECKS ? word : UINT64_MAX;
	entry->object = slot->object;
	/* Release: a survey that reads these also sees that the entry's last bias has ended. */
	atomic_store_explicit(&entry->held_at_grant, held, memory_order_release);
	atomic_store_explicit(&entry->held, held, memory_order_release);
	/* Release: pairs with weir__bias_revoke_all(), to which the slot may be new. */
	atomic_store_explicit(&entry->slot, slot, memory_order_release);
	/* Release: pairs with holder_of(). */
	atomic_store_explicit(&slot->bias, entry, memory_order_release);
}

/*
 * Above the target, a bias keeps a surplus object looking busy. So it is only
 * for a thread that claims often enough to feel the difference.
 */
static bool is_too_light(const struct weir_pool *pool, struct cache *cache)
{
	int64_t now;

	if (!bias_may_keep_surplus(pool))
		return false;
	now = weir__clock_now();
	if (now - cache->credit_since < cache->credit * BUSY_INTERVAL)
		return false;
	cache->credit = 0;
	cache->credit_since = now;
	return true;
}

bool weir__bias_grant(struct weir_pool *pool, struct cache *cache, struct slot *slot)
{
	const unsigned mode = pool_mode(pool);
	uint64_t word = slot_word(slot);
	struct entry *entry;

	if (pool_attention(pool) || word_doom(word) || is_too_light(pool, cache))
		return false;
	entry = find_unbound(cache);
	if (!entry)
		return false;
	bind_entry(entry, slot, word_renewed(word, SLOT_BIASED), mode);
	/* seq_cst: publishes the entry to weir__bias_revoke_all(), before the look below. */
	atomic_fetch_add(&pool->biases, 1);
	if (!slot_change(slot, &word, entry->word)) {
		atomic_fetch_sub_explicit(&pool->biases, 1, memory_order_relaxed);
		unbind_entry(entry, atomic_load_explicit(&entry->held, memory_order_relaxed) + 1);
		return false;
	}
	/* Whoever raised either of these since may have looked for biases too early. */
	if (pool_attention(pool) || pool_mode(pool) != mode)
		weir__bias_release_contested(entry);
	return true;
}

/* The caller knows of a heavy fence since the slot left BIASED. */
static void finish_revoking(struct slot *slot, uint64_t seen)
{
	uint64_t word = slot_word(slot), held;
	const struct entry *entry;

	while (is_same_bias(word, seen) && word_state(word) == SLOT_REVOKING &&
	       !slot_change(slot, &word, word_with_state(word, SLOT_REVOKED)))
		;
	entry = holder_of(slot);
	/* Acquire: pairs with bias_let_go(). */
	held = atomic_load_explicit(&entry->held, memory_order_acquire);
	if (held % 2 == 0 && end_bias(slot, seen, bias_claims(entry, held)))
		give_back(slot);
}

static void revoke_batch(const struct sighting *batch, size_t count)
{
	if (count)
		weir__fence_heavy(); /* pairs with the owner's light fence */
	for (size_t i = 0; i < count; i++)
		finish_revoking(batch[i].slot, batch[i].word);
}

/* True if the slot now waits for a heavy fence, whoever began the revocation. */
static bool begin_revoking(struct sighting *sighting)
{
	struct slot *slot = sighting->slot;
	uint64_t word = slot_word(slot);

	while (word_state(word) == SLOT_BIASED &&
	       !slot_change(slot, &word, word_with_state(word, SLOT_REVOKING)))
		;
	sighting->word = word;
	if (word_state(word) == SLOT_REVOKED)
		finish_revoking(slot, word);
	return word_state(word) == SLOT_BIASED || word_state(word) == SLOT_REVOKING;
}

void weir__bias_revoke_all(struct weir_pool *pool)
{
	struct sighting batch[BATCH];
	size_t count = 0;

	/* seq_cst: pairs with weir__bias_grant(). */
	if (!atomic_load(&pool->biases))
		return;
	for (const struct cache *cache = cache_first(pool); cache; cache = cache->next) {
		for (size_t i = 0; i < CACHE_ENTRIES; i++) {
			/* Acquire: pairs with bind_entry(). */
			batch[count].slot =
				atomic_load_explicit(&cache->entries[i].slot, memory_order_acquire);
			if (batch[count].slot && begin_revoking(&batch[count]) &&
			    ++count == BATCH) {
				revoke_batch(batch, count);
				count = 0;
			}
		}
	}
	revoke_batch(batch, count);
}

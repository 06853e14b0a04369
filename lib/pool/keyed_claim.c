/*
 * Claims by key. The look-up is a read section. If the thread has a bias there
 * and the pool has no checks to run, the section covers the claim as well, and
 * nothing shared is written. Any other claim passes the key's gate, and goes on
 * outside the section, where it may wait or run the user's code. ration.c says
 * which threads get a cache, and trail.h how the cache misses are overlapped.
 *
 * A dropped key stays in the table for a while, and its pool's header may by then
 * be another pool's, so only a key with an open gate is followed. If it is dropped
 * just after that look, the thread has no standing bias there: a drop ends them
 * all, and to earn another it would have had to leave the section.
 */
#include "base/rcu.h"
#include "pool/claim.h"
#include "pool/keyed.h"
#include "pool/supply.h"
#include "pool/ticket.h"

WEIR_INLINE bool is_routine(const struct weir_keyed *keyed, const void *bytes, size_t length)
{
	return likely(keyed && bytes && length <= WEIR_MAX_KEY) &&
	       likely(!keyed_is_inherited(keyed) && !keyed_closure(keyed));
}

WEIR_INLINE bool is_open(const struct key *key)
{
	/* Relaxed: the drop happens before any bias that this thread has in a later pool. */
	return atomic_load_explicit(&key->gate.count, memory_order_relaxed) != 0;
}

WEIR_INLINE void note_use(struct key *key)
{
	if (unlikely(atomic_load_explicit(&key->recent, memory_order_relaxed) != RECENT_FOR_ALL))
		atomic_store_explicit(&key->recent, RECENT_FOR_ALL, memory_order_relaxed);
}

/* In a read section. The pool of *key, or NULL if there is no such key or its gate is shut. */
WEIR_INLINE struct weir_pool *find_open(const struct weir_keyed *keyed, const void *bytes,
					size_t length, struct key **key)
{
	*key = keyed_find(keyed, bytes, length);
	if (unlikely(!*key || !is_open(*key)))
		return NULL;
	note_use(*key);
	return key_pool(*key);
}

/* First it asks for the lines that the claim and its release would fetch one after another. */
WEIR_INLINE bool pass_gate(struct key *key, const struct weir_pool *pool)
{
	__builtin_prefetch(pool);
	__builtin_prefetch(&pool->free_list);
	__builtin_prefetch(&pool->attention);
	__builtin_prefetch(&pool->alive);
	__builtin_prefetch(&pool->settings.config.private_share);
	__builtin_prefetch(&key->share.ration);
	return weir__ref_try_take(&key->gate);
}

static WEIR_NOINLINE int admit_slowly(struct weir_keyed *keyed, const void *bytes, size_t length,
				      weir_duration *timeout, struct key **key)
{
	int error = weir__keyed_enter_with(keyed, bytes, length, "weir_keyed_claim");

	if (!error)
		error = weir__key_admit(keyed, bytes, length, timeout, key);
	if (!error)
		note_use(*key);
	return error;
}

/* On success the caller is through the gate of *key. */
static int admit(struct weir_keyed *keyed, const void *bytes, size_t length, weir_duration *timeout,
		 struct key **key)
{
	if (is_routine(keyed, bytes, length)) {
		const struct weir_pool *pool;
		bool is_through;

		weir__rcu_read_lock();
		pool = find_open(keyed, bytes, length, key);
		if (likely(pool))
			__builtin_prefetch(trail_follow(&(*key)->trail, pool));
		is_through = pool && pass_gate(*key, pool);
		weir__rcu_read_unlock();
		if (likely(is_through))
			return 0;
	}
	return admit_slowly(keyed, bytes, length, timeout, key);
}

static int leave_gate(struct key *key, int result)
{
	weir__ref_drop(&key->gate);
	return result;
}

/* bias_grab() of the cache's first idle entry. NULL if it has none. */
WEIR_INLINE struct entry *grab_any(struct cache *cache, uint64_t *held)
{
	for (size_t i = 0; i < CACHE_ENTRIES; i++)
		if (likely(bias_grab(&cache->entries[i], held)))
			return &cache->entries[i];
	return NULL;
}

/* `entry` is NULL, or was grabbed and is not enough by itself. */
static WEIR_NOINLINE int claim_inside_gate(struct key *key, weir_duration timeout,
					   struct weir_lease *lease, const void *caller,
					   struct entry *entry)
{
	struct weir_pool *pool = key_pool(key);
	const int error = entry ? weir__claim_grabbed(pool, timeout, lease, caller, entry)
				: weir__claim_unbiased(pool, timeout, lease, caller);

	trail_leave(&key->trail, pool, lease);
	return leave_gate(key, error);
}

/* `entry` is NULL, or was grabbed at a key whose gate then proved to be shut. */
static WEIR_NOINLINE int claim_slowly(struct weir_keyed *keyed, const void *bytes, size_t length,
				      weir_duration timeout, struct weir_lease *lease,
				      const void *caller, struct entry *entry)
{
	struct slot *slot = entry ? weir__bias_contest(entry) : NULL;
	struct key *key;
	int error;

	if (slot)
		weir__supply_offer(slot);
	if (!lease)
		return weir__fail_null("weir_keyed_claim", "lease");
	*lease = (struct weir_lease){0};
	error = admit_slowly(keyed, bytes, length, &timeout, &key);
	return error ? error : claim_inside_gate(key, timeout, lease, caller, NULL);
}

int weir_keyed_claim(struct weir_keyed *keyed, const void *key, size_t length,
		     weir_duration timeout, struct weir_lease *lease)
{
	const void *caller = __builtin_return_address(0);
	struct entry *entry = NULL;
	struct weir_pool *pool;
	struct key *found;
	bool is_through;
	uint64_t held;

	if (!is_routine(keyed, key, length) || unlikely(!lease))
		return claim_slowly(keyed, key, length, timeout, lease, caller, NULL);
	weir__rcu_read_lock();
	pool = find_open(keyed, key, length, &found);
	if (likely(pool))
		entry = grab_any(trail_follow(&found->trail, pool), &held);
	atomic_signal_fence(memory_order_seq_cst); /* the light fence, as in fast.c */
	if (likely(entry && bias_word(entry) == entry->fast_word)) {
		lease_fill(lease, entry, held);
		weir__rcu_read_unlock();
		return 0;
	}
	is_through = pool && pass_gate(found, pool);
	weir__rcu_read_unlock();
	if (unlikely(!is_through))
		return claim_slowly(keyed, key, length, timeout, lease, caller, entry);
	return claim_inside_gate(found, timeout, lease, caller, entry);
}

int weir_keyed_claim_with_sized(struct weir_keyed *keyed, const void *key, size_t length,
				weir_duration timeout, const struct weir_claim_options *options,
				size_t options_size, struct weir_lease *lease)
{
	struct key *found;
	int error;

	if (!lease)
		return weir__fail_null("weir_keyed_claim_with", "lease");
	*lease = (struct weir_lease){0};
	error = admit(keyed, key, length, &timeout, &found);
	if (error)
		return error;
	error = weir__claim_with(key_pool(found), timeout, options, options_size, lease,
				 __builtin_return_address(0));
	trail_leave(&found->trail, key_pool(found), lease);
	return leave_gate(found, error);
}

int weir_keyed_claim_async_sized(struct weir_keyed *keyed, const void *key, size_t length,
				 weir_duration timeout, const struct weir_claim_options *options,
				 size_t options_size, weir_claim_callback *callback,
				 struct weir_future **future)
{
	struct key *found;
	int error;

	if (future)
		*future = NULL;
	error = admit(keyed, key, length, &timeout, &found);
	if (error)
		return error;
	return leave_gate(found, weir__claim_async(key_pool(found), timeout, options, options_size,
						   callback, future, __builtin_return_address(0)));
}

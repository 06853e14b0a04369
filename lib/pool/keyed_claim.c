/*
 * Claims by key. The look-up is a read section. If the thread has a bias there
 * and the pool has no checks to run, the section covers the claim as well, and
 * nothing shared is written. Any other claim passes the key's gate, and goes on
 * outside the section, where it may wait or run the user's code.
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
	if (unlikely(atomic_load_explicit(&key->share.recent, memory_order_relaxed) !=
		     RECENT_FOR_ALL))
		atomic_store_explicit(&key->share.recent, RECENT_FOR_ALL, memory_order_relaxed);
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
		bool is_through;

		weir__rcu_read_lock();
		*key = keyed_find(keyed, bytes, length);
		is_through = *key && weir__ref_try_take(&(*key)->gate);
		weir__rcu_read_unlock();
		if (likely(is_through)) {
			note_use(*key);
			return 0;
		}
	}
	return admit_slowly(keyed, bytes, length, timeout, key);
}

static int leave(struct key *key, int result)
{
	weir__ref_drop(&key->gate);
	return result;
}

/* Marks the thread's first idle bias in the pool as held, with *held. */
WEIR_INLINE struct entry *grab_any(const struct weir_pool *pool, uint64_t *held)
{
	struct entry *entries = cache_find(pool)->entries;

	for (size_t i = 0; i < CACHE_ENTRIES; i++)
		if (likely(bias_grab(&entries[i], held)))
			return &entries[i];
	return NULL;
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
	return error ? error
		     : leave(key, weir__claim_unbiased(key_pool(key), timeout, lease, caller));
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
	found = keyed_find(keyed, key, length);
	pool = likely(found && is_open(found)) ? key_pool(found) : NULL;
	if (likely(pool)) {
		note_use(found);
		entry = grab_any(pool, &held);
	}
	atomic_signal_fence(memory_order_seq_cst); /* the light fence, as in fast.c */
	if (likely(entry && bias_word(entry) == entry->fast_word)) {
		*lease = (struct weir_lease){entry->object, (uintptr_t)entry, held};
		weir__rcu_read_unlock();
		return 0;
	}
	is_through = pool && weir__ref_try_take(&found->gate);
	weir__rcu_read_unlock();
	if (unlikely(!is_through))
		return claim_slowly(keyed, key, length, timeout, lease, caller, entry);
	return leave(found, entry ? weir__claim_grabbed(pool, timeout, lease, caller, entry)
				  : weir__claim_unbiased(pool, timeout, lease, caller));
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
	return leave(found, weir__claim_with(key_pool(found), timeout, options, options_size, lease,
					     __builtin_return_address(0)));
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
	return leave(found, weir__claim_async(key_pool(found), timeout, options, options_size,
					      callback, future, __builtin_return_address(0)));
}

/* Claims by key. The look-up is a read section, and the claim goes on through the key's gate. */
#include "base/rcu.h"
#include "pool/claim.h"
#include "pool/keyed.h"

WEIR_INLINE bool is_routine(const struct weir_keyed *keyed, const void *bytes, size_t length)
{
	return likely(keyed && bytes && length <= WEIR_MAX_KEY) &&
	       likely(!keyed_is_inherited(keyed) && !keyed_closure(keyed));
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

int weir_keyed_claim(struct weir_keyed *keyed, const void *key, size_t length,
		     weir_duration timeout, struct weir_lease *lease)
{
	return weir_keyed_claim_with(keyed, key, length, timeout, NULL, lease);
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
	return leave(found,
		     weir_claim_with_sized(key_pool(found), timeout, options, options_size, lease));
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
	return leave(found, weir_claim_async_sized(key_pool(found), timeout, options, options_size,
						   callback, future));
}

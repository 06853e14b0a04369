/**
 * @file
 * One pool for each key, made on first use, under a total limit. pkg-config: weir.
 */
#ifndef WEIR_KEYED_H
#define WEIR_KEYED_H

#include <weir/lease.h>

WEIR_BEGIN_DECLS

/** The longest key, in bytes. */
#define WEIR_MAX_KEY 1024

struct weir_keyed;

/** A key as callbacks see it. It lasts until its pool's free_context has returned. */
struct weir_key {
	const char *bytes; /**< followed by a zero byte, so a text key is a C string */
	size_t length;	   /**< without that byte */
};

/**
 * Zero is the default for every field. All else comes from the template, a
 * struct weir_pool_config whose limits apply to each key. Callbacks get the
 * template's context, and those of different keys may run at once.
 */
struct weir_keyed_config {
	/** Makes one object for `key`, in place of the template's allocate. */
	int (*allocate)(void *context, const struct weir_key *key, void **object);
	/**
	 * Instead of allocate: makes the key's pool, on the thread of its first
	 * claim. Adjust `config`, a copy of the template, and pass it to one call
	 * of weir_pool_create() or of a function built on that. The handle then
	 * belongs to the keyed pool. A callback that fails leaves no pool behind.
	 */
	int (*create_pool)(void *context, const struct weir_key *key,
			   struct weir_pool_config *config, struct weir_pool **pool);

	/** Of objects alive, being made or being deallocated, for all keys; no limit. */
	size_t max_total;
	/** A key past this many takes the place of an unused one; 250,000. */
	size_t max_keys;
	/** A key is dropped once it has been unused for this long; 5 minutes. */
	weir_duration key_idle;
	/** Allocations at once for all keys, not counting any that has run for a second; 128. */
	size_t max_allocating;
};

/** weir_keyed_create() for structs of the given sizes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int
weir_keyed_create_sized(struct weir_keyed **keyed, const struct weir_keyed_config *config,
			size_t config_size, const struct weir_pool_config *each, size_t each_size);

/**
 * Makes a keyed pool with no keys; `each` is the template. Both structs are
 * copied. The template's interrupt_allocations and free_context run once, for
 * the keyed pool as a whole, and `objects` cannot be set.
 */
WEIR_MUST_CHECK static inline int weir_keyed_create(struct weir_keyed **keyed,
						    const struct weir_keyed_config *config,
						    const struct weir_pool_config *each)
{
	return weir_keyed_create_sized(keyed, config, sizeof(*config), each, sizeof(*each));
}

/**
 * weir_claim() from the pool for the `length` bytes at `key`. End the lease
 * with weir_release() or weir_discard(). It fails as weir_claim() does, as
 * create_pool did, or with:
 *
 * @retval -ENAMETOOLONG the key is longer than WEIR_MAX_KEY
 * @retval -ENOSPC the key is new, and there are max_keys keys, all in use
 */
WEIR_API WEIR_MUST_CHECK int weir_keyed_claim(struct weir_keyed *keyed, const void *key,
					      size_t length, weir_duration timeout,
					      struct weir_lease *lease);

/** weir_keyed_claim_with() for options of `options_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_keyed_claim_with_sized(struct weir_keyed *keyed, const void *key,
							 size_t length, weir_duration timeout,
							 const struct weir_claim_options *options,
							 size_t options_size,
							 struct weir_lease *lease);

/** weir_keyed_claim() with options. */
WEIR_MUST_CHECK static inline int weir_keyed_claim_with(struct weir_keyed *keyed, const void *key,
							size_t length, weir_duration timeout,
							const struct weir_claim_options *options,
							struct weir_lease *lease)
{
	return weir_keyed_claim_with_sized(keyed, key, length, timeout, options, sizeof(*options),
					   lease);
}

/**
 * weir_keyed_claim_async() for options of `options_size` bytes, as bindings
 * need. With a NULL callback it is weir_keyed_claim_future().
 */
WEIR_API WEIR_MUST_CHECK int weir_keyed_claim_async_sized(struct weir_keyed *keyed, const void *key,
							  size_t length, weir_duration timeout,
							  const struct weir_claim_options *options,
							  size_t options_size,
							  weir_claim_callback *callback,
							  struct weir_future **future);

/**
 * weir_claim_async() from the key's pool, on whose strand the callback runs. It
 * blocks only while that pool is being created, and a failure there is returned.
 */
WEIR_MUST_CHECK static inline int weir_keyed_claim_async(struct weir_keyed *keyed, const void *key,
							 size_t length, weir_duration timeout,
							 const struct weir_claim_options *options,
							 weir_claim_callback *callback,
							 struct weir_future **future)
{
	return weir_keyed_claim_async_sized(keyed, key, length, timeout, options, sizeof(*options),
					    callback, future);
}

/** weir_claim_future() from the key's pool. It blocks as weir_keyed_claim_async() does. */
WEIR_MUST_CHECK static inline int weir_keyed_claim_future(struct weir_keyed *keyed, const void *key,
							  size_t length, weir_duration timeout,
							  const struct weir_claim_options *options,
							  struct weir_future **future)
{
	return weir_keyed_claim_async_sized(keyed, key, length, timeout, options, sizeof(*options),
					    NULL, future);
}

/** weir_pool_expire_all() for one key. A key that has no pool has nothing to expire. */
WEIR_API int weir_keyed_expire(struct weir_keyed *keyed, const void *key, size_t length);

/** weir_pool_expire_all() for every key. */
WEIR_API int weir_keyed_expire_all(struct weir_keyed *keyed);

/**
 * Drops a key now; its objects are deallocated in the background. The next
 * claim for it makes a new pool.
 *
 * @retval -ENOENT there is no such key
 * @retval -EBUSY it has a lease out or a claim under way, or an object is being checked
 */
WEIR_API int weir_keyed_drop(struct weir_keyed *keyed, const void *key, size_t length);

/** Exact in a quiet keyed pool. In a busy one, each figure is from its own moment. */
struct weir_keyed_stats {
	size_t keys;	       /**< how many there are now */
	size_t total;	       /**< objects that count towards max_total */
	uint64_t keys_created; /**< pools made */
	uint64_t keys_dropped; /**< pools dropped */
	uint64_t evictions;    /**< objects that made way for another key's */
};

/** weir_keyed_get_stats() for structs of the given sizes, as bindings need. */
WEIR_API int weir_keyed_get_stats_sized(struct weir_keyed *keyed, struct weir_keyed_stats *stats,
					size_t stats_size, struct weir_pool_stats *sum,
					size_t sum_size);

/**
 * Reads the statistics; either pointer may be NULL. `sum` adds up every pool's,
 * with the counters of dropped keys, and each of its percentiles is that of the
 * worst key. New keys wait while it is summed.
 */
static inline int weir_keyed_get_stats(struct weir_keyed *keyed, struct weir_keyed_stats *stats,
				       struct weir_pool_stats *sum)
{
	return weir_keyed_get_stats_sized(keyed, stats, sizeof(*stats), sum, sizeof(*sum));
}

/** Sees every key at once: `pools[i]` is the pool of `keys[i]`. */
typedef int weir_keyed_visitor(void *context, const struct weir_key *keys,
			       struct weir_pool *const *pools, size_t count);

/**
 * Calls `visit` once, on this thread, and returns its result. Until then the
 * handles are valid, though a key that is dropped has its pool shut down. Read
 * them, resize them or pass them to weir_pool_render_metrics(); do not claim
 * from them, shut them down or destroy them.
 */
WEIR_API int weir_keyed_visit(struct weir_keyed *keyed, weir_keyed_visitor *visit, void *context);

/** weir_pool_shutdown() for every key, under one timeout. No key is made afterwards. */
WEIR_API int weir_keyed_shutdown(struct weir_keyed *keyed, weir_duration timeout);

/** weir_keyed_shutdown() that revokes every lease first, as weir_pool_force_shutdown() does. */
WEIR_API int weir_keyed_force_shutdown(struct weir_keyed *keyed, weir_duration timeout);

/**
 * Shuts down and gives up the handle, whatever it returns: so shut down, join
 * the threads that claim, then destroy. After -ETIMEDOUT the leases still out
 * stay valid, and callbacks go on until the template's free_context.
 */
WEIR_API int weir_keyed_destroy(struct weir_keyed *keyed, weir_duration timeout);

WEIR_END_DECLS

#endif

/**
 * @file
 * More ways to claim, and limits on how long a lease is held. pkg-config: weir.
 */
#ifndef WEIR_LEASE_H
#define WEIR_LEASE_H

#include <weir/future.h>
#include <weir/pool.h>

WEIR_BEGIN_DECLS

#define WEIR_QUOTE_(text) #text
#define WEIR_QUOTE(text) WEIR_QUOTE_(text)
/** This file and line, for weir_claim_options.site. */
#define WEIR_HERE __FILE__ ":" WEIR_QUOTE(__LINE__)

/** Declares an empty lease that is released when its block is left, by any route but longjmp. */
#define WEIR_SCOPED_LEASE(name)                                                                    \
	struct weir_lease name __attribute__((cleanup(weir_release))) = {NULL, 0, 0}

/** One tracked lease. */
struct weir_holder {
	void *object;	     /**< its holder may be using it */
	void *user;	     /**< from the claim's options */
	const char *site;    /**< from the claim's options, or NULL */
	const void *caller;  /**< without a site, the return address of the call that claimed */
	int thread;	     /**< the kernel's id of the thread that claimed */
	weir_duration age;   /**< the time since the grant */
	weir_duration limit; /**< the age at which it is overdue; negative if none */
	bool revoked;	     /**< the pool has revoked it */
};

/** Options for one claim. Zero is the default for every field, and NULL is all zero. */
struct weir_claim_options {
	void *user;		  /**< passed to hooks, events and the claim's callback */
	const char *site;	  /**< names the call site: WEIR_HERE, or any lasting string */
	weir_duration hold_limit; /**< the pool's by default; weir_off() lifts it */
	/**
	 * Runs on the pool's strand when the lease becomes overdue. It can overlap
	 * the release, so free `user` through weir_pool_post().
	 */
	void (*on_overdue)(void *user, const struct weir_holder *holder);
};

/** weir_claim_with() for options of `options_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_claim_with_sized(struct weir_pool *pool, weir_duration timeout,
						   const struct weir_claim_options *options,
						   size_t options_size, struct weir_lease *lease);

/** weir_claim() with options. */
__attribute__((always_inline)) WEIR_MUST_CHECK static inline int
weir_claim_with(struct weir_pool *pool, weir_duration timeout,
		const struct weir_claim_options *options, struct weir_lease *lease)
{
	return weir_claim_with_sized(pool, timeout, options, sizeof(*options), lease);
}

/**
 * Hears how a claim ended: `result` is what weir_claim() would return, or
 * -ECANCELED, and weir_error_message() has the reason. On success the lease is
 * the callback's to end; copy the struct to keep it past the call.
 */
typedef void weir_claim_callback(void *user, int result, struct weir_lease *lease);

/**
 * weir_claim_async() for options of `options_size` bytes, as bindings need.
 * With a NULL callback it is weir_claim_future().
 */
WEIR_API WEIR_MUST_CHECK int weir_claim_async_sized(struct weir_pool *pool, weir_duration timeout,
						    const struct weir_claim_options *options,
						    size_t options_size,
						    weir_claim_callback *callback,
						    struct weir_future **future);

/**
 * Claims without blocking. If this returns 0, the callback runs exactly once,
 * on the pool's strand; otherwise it never does. Pass `future` to be able to
 * cancel, and free it; or pass NULL.
 *
 * @retval -ESHUTDOWN the pool is shut down
 * @retval -EAGAIN max_waiting claims are waiting already
 */
__attribute__((always_inline)) WEIR_MUST_CHECK static inline int
weir_claim_async(struct weir_pool *pool, weir_duration timeout,
		 const struct weir_claim_options *options, weir_claim_callback *callback,
		 struct weir_future **future)
{
	return weir_claim_async_sized(pool, timeout, options, sizeof(*options), callback, future);
}

/**
 * Claims without blocking, and fails at once as weir_claim_async() does. The
 * claim stays in the queue for `timeout`. Take its lease with
 * weir_future_take_lease(), and free the future.
 */
__attribute__((always_inline)) WEIR_MUST_CHECK static inline int
weir_claim_future(struct weir_pool *pool, weir_duration timeout,
		  const struct weir_claim_options *options, struct weir_future **future)
{
	return weir_claim_async_sized(pool, timeout, options, sizeof(*options), NULL, future);
}

/**
 * Waits as weir_future_wait() does, then moves the lease out of a future from
 * weir_claim_future(). -EALREADY if the lease was taken before.
 */
WEIR_API WEIR_MUST_CHECK int
weir_future_take_lease(struct weir_future *future, weir_duration timeout, struct weir_lease *lease);

/**
 * Makes the lease overdue `from_now`: zero for the pool's hold_limit, and
 * weir_off() for never.
 *
 * @retval -ESTALE the lease has ended
 * @retval WEIR_EREVOKED it has been revoked; the holder still has to release it
 * @retval -EINVAL neither the pool nor the claim set a limit, so it is not tracked
 */
WEIR_API int weir_lease_renew(const struct weir_lease *lease, weir_duration from_now);

/** Whether the pool has revoked a lease that the caller still holds. */
WEIR_API bool weir_lease_is_revoked(const struct weir_lease *lease);

/**
 * Calls `visit` on this thread for each tracked lease, oldest first, and
 * returns how many there were. The list is a snapshot: a lease may have ended
 * by then, so its `object` and `user` only identify it.
 */
WEIR_API int weir_pool_list_holders(struct weir_pool *pool,
				    void (*visit)(void *context, const struct weir_holder *holder),
				    void *context);

/** Writes the holder's thread, call site and age as one line, as snprintf() does. */
WEIR_API int weir_holder_describe(const struct weir_holder *holder, char *text, size_t capacity);

WEIR_END_DECLS

#endif

/**
 * @file
 * A pool of any C object, with lock-free claim and release. pkg-config: weir.
 */
#ifndef WEIR_POOL_H
#define WEIR_POOL_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

/** The most that size + burst may come to. */
#define WEIR_MAX_OBJECTS ((size_t)1 << 26)
/** The most that max_allocating may be. */
#define WEIR_MAX_ALLOCATING 1024
/** The longest name, in bytes. */
#define WEIR_MAX_NAME 255

struct weir_pool;
struct weir_slot_info;
struct weir_holder;   /* weir/lease.h */
struct weir_listener; /* weir/events.h */
struct weir_share;

/**
 * The right to use one object; all zero is empty. It may be copied, passed to
 * another thread, or kept inside the object.
 */
struct weir_lease {
	void *object;		 /**< the caller's alone, until the lease ends */
	uintptr_t private_slot;	 /**< Weir's own */
	uint64_t private_ticket; /**< Weir's own */
};

/**
 * What a pool holds, and how it behaves. Zero is the default for every field.
 * No two callbacks run on one object at once, and none runs under a lock of the
 * pool's.
 */
struct weir_pool_config {
	const char *name; /**< for messages and metrics; "pool-1" and so on */
	void *context;	  /**< first argument of every callback */
	/** The last callback. It does not run if weir_pool_create() fails. */
	void (*free_context)(void *context);

	/** Makes one object. Set exactly one of allocate, object_size and objects. */
	int (*allocate)(void *context, void **object);
	/** Pools plain blocks of this size: zeroed when made, not when reused. */
	size_t object_size;
	/** Pools these `size` objects, which stay the caller's and never expire. */
	void *const *objects;

	size_t object_alignment; /**< with object_size; a cache line */
	/** Required with allocate. */
	void (*deallocate)(void *context, void *object);

	/**
	 * allocate and deallocate run on Weir's threads, this many at once. The
	 * default, 1, needs no locking in them; raise it where one can hang.
	 */
	unsigned max_allocating;

	size_t size;  /**< the target: made up front, and kept; size + burst is at least 1 */
	size_t burst; /**< extra objects, made only for claims that find none */
	weir_duration burst_idle; /**< a surplus object goes once this idle; 60 s */

	/**
	 * Each object draws its own age limit from the last fifth of this. The
	 * default is 10 minutes with allocate, and otherwise off.
	 */
	weir_duration max_age;
	uint64_t max_claims; /**< an object is replaced after this many; no limit */
	/** True replaces the object. Runs on the claiming thread, and in sweeps of idle objects. */
	bool (*has_expired)(void *context, const struct weir_slot_info *slot);
	weir_duration check_interval; /**< has_expired at most this often; every claim */
	weir_duration sweep_interval; /**< how often idle objects are checked; 30 s */

	/**
	 * Runs in weir_release(). If it fails, the object is replaced.
	 * WEIR_EBROKEN and WEIR_EUNFINISHED are verdicts rather than faults of
	 * the callback, and each is counted apart.
	 */
	int (*reset)(void *context, void *object);

	/** has_expired skips an object that has been idle for less than this; off. */
	weir_duration check_after_idle;
	/**
	 * A cheap test that runs before has_expired, at every claim and sweep,
	 * whatever check_interval and check_after_idle say. True replaces the object.
	 */
	bool (*is_broken)(void *context, void *object);
	/** False passes the object over for this one claim, and leaves it in the pool. */
	bool (*accept)(void *context, const struct weir_slot_info *slot);

	/**
	 * Refreshes an object that is due for replacement, in place of deallocate
	 * and allocate. It may change *object. If it fails, *object is deallocated.
	 */
	int (*reallocate)(void *context, void **object);
	/**
	 * Runs once, at shutdown, beside any allocate in progress. It should make
	 * that one, and one that is just starting, return soon.
	 */
	void (*interrupt_allocations)(void *context);
	/**
	 * Runs in a forked child, to let go of its copy of a parent's object:
	 * close the descriptor and free the memory, but say no goodbye.
	 */
	void (*abandon)(void *context, void *object);

	/** Claims wait on through allocator failures, and never get WEIR_EALLOCATE. */
	bool wait_through_failures;
	/** A claim that would wait behind this many gets -EAGAIN at once; no limit. */
	size_t max_waiting;

	/** A lease held for longer is overdue; off. See weir/lease.h. */
	weir_duration hold_limit;
	/** True makes a lease overdue on other grounds. Runs on the pool's strand. */
	bool (*is_overdue)(void *context, const struct weir_holder *holder);
	weir_duration hold_check_interval; /**< how often is_overdue sees each lease; 1 s */
	/** True revokes an overdue lease; unset, none is. Runs on the pool's strand. */
	bool (*should_revoke)(void *context, const struct weir_holder *holder);
	/** Wakes the holder of a revoked object, who may be using it at that moment. */
	void (*interrupt)(void *context, void *object);

	/** `listener_count` listeners that hear every event from the first. See weir/events.h. */
	const struct weir_listener *listeners;
	size_t listener_count;	   /**< how many there are in `listeners` */
	size_t max_pending_events; /**< events beyond this are dropped; 65,536, at most 2^24 */

	/** Weir's own: ties the pool to a keyed pool's total limit. Copy it with the rest. */
	struct weir_share *private_share;
};

/** The object that has_expired or accept is being asked about. */
WEIR_API void *weir_slot_object(const struct weir_slot_info *slot);
/** The time since the object was made, to within a clock tick. */
WEIR_API weir_duration weir_slot_age(const struct weir_slot_info *slot);
/** The time since the object was last released, or made, to within a clock tick. */
WEIR_API weir_duration weir_slot_idle(const struct weir_slot_info *slot);
/** How many times the object was claimed before this one. */
WEIR_API uint64_t weir_slot_claims(const struct weir_slot_info *slot);
/** The user pointer of the claim that is asking; NULL in a sweep. */
WEIR_API void *weir_slot_user(const struct weir_slot_info *slot);

/**
 * weir_pool_create() for a config of `config_size` bytes, as bindings need.
 * Fields past an older, smaller config take their defaults.
 */
WEIR_API WEIR_MUST_CHECK int weir_pool_create_sized(struct weir_pool **pool,
						    const struct weir_pool_config *config,
						    size_t config_size);

/** Makes a pool. It returns at once, and the pool fills in the background. The config is copied. */
WEIR_MUST_CHECK static inline int weir_pool_create(struct weir_pool **pool,
						   const struct weir_pool_config *config)
{
	return weir_pool_create_sized(pool, config, sizeof(*config));
}

/** Waits for the pool to reach its target. WEIR_EALLOCATE if an attempt fails. */
WEIR_API int weir_pool_await_ready(struct weir_pool *pool, weir_duration timeout);

/**
 * Takes an object for the caller alone. On failure *lease is empty. Even a
 * claim that does not wait starts a burst allocation, for the next to find.
 *
 * @retval -ETIMEDOUT none came in time; the message says what the pool was doing
 * @retval WEIR_EALLOCATE no object is alive and an attempt to make one failed meanwhile
 * @retval -ESHUTDOWN the pool is shut down
 * @retval -EAGAIN max_waiting claims are waiting already
 */
WEIR_API WEIR_MUST_CHECK int weir_claim(struct weir_pool *pool, weir_duration timeout,
					struct weir_lease *lease);

/**
 * Gives the object back, from any thread. It empties *lease first, and does
 * nothing to an empty one. While the pool exists, a copy of a lease that has
 * already ended gets -ESTALE and disturbs nobody. Ending one lease on two
 * threads at the same moment is the caller's error.
 */
WEIR_API int weir_release(struct weir_lease *lease);

/**
 * Ends a lease as weir_release() does, but has the object replaced. A pool of
 * `objects` has no replacement, so there it is a release.
 */
WEIR_API int weir_discard(struct weir_lease *lease);

/** Changes `size`, without waiting. The pool converges on the target, which may be zero. */
WEIR_API int weir_pool_set_target_size(struct weir_pool *pool, size_t size);
/** The target that was last set. */
WEIR_API size_t weir_pool_get_target_size(const struct weir_pool *pool);

/** The pool's name. It lasts as long as the handle. */
WEIR_API const char *weir_pool_get_name(const struct weir_pool *pool);

/**
 * Has every object replaced. No claim begun after this returns gets an object
 * begun before it was called.
 */
WEIR_API int weir_pool_expire_all(struct weir_pool *pool);

/** Why an object left the pool: X(constant, name). */
#define WEIR_REASONS(X)                                                                            \
	X(WEIR_REASON_AGE, "age")                                                                  \
	X(WEIR_REASON_CLAIMS, "claims")                                                            \
	X(WEIR_REASON_EXPIRED, "expired")                                                          \
	X(WEIR_REASON_EXPIRE_ALL, "expire_all")                                                    \
	X(WEIR_REASON_BROKEN, "broken")                                                            \
	X(WEIR_REASON_DISCARDED, "discarded")                                                      \
	X(WEIR_REASON_RESET_FAILED, "reset_failed")                                                \
	X(WEIR_REASON_UNFINISHED, "unfinished")                                                    \
	X(WEIR_REASON_SURPLUS, "surplus")                                                          \
	X(WEIR_REASON_REVOKED, "revoked")                                                          \
	X(WEIR_REASON_SHUTDOWN, "shutdown")

/** Why an object left the pool. */
enum weir_reason {
	WEIR_REASON_NONE,
#define WEIR_REASON_CONSTANT(constant, name) constant,
	WEIR_REASONS(WEIR_REASON_CONSTANT)
#undef WEIR_REASON_CONSTANT
};

/** Every reason, now and in later releases, is below this. */
#define WEIR_REASON_LIMIT 16

/** The reason in one lower-case word, or NULL if there is no such reason. */
WEIR_API const char *weir_reason_name(enum weir_reason reason);

/** A distribution of times since the pool began. Percentiles are right to within an eighth. */
struct weir_timings {
	uint64_t count;	     /**< how many were measured */
	weir_duration total; /**< their sum */
	weir_duration p50;   /**< the median */
	weir_duration p90;   /**< the 90th percentile */
	weir_duration p99;   /**< the 99th percentile */
	weir_duration max;   /**< the longest */
};

/** A pool's statistics. Exact in a quiet pool; in a busy one, each is from its own moment. */
struct weir_pool_stats {
	size_t live;		      /**< idle + claimed */
	size_t idle;		      /**< objects ready to be claimed */
	size_t claimed;		      /**< objects lent out, or being checked */
	size_t waiting;		      /**< claims in the queue */
	uint64_t claims;	      /**< claims that got an object, or were about to */
	uint64_t timeouts;	      /**< claims that got -ETIMEDOUT */
	uint64_t allocations;	      /**< objects made or refreshed */
	uint64_t allocation_failures; /**< attempts that failed */

	size_t target;		 /**< the target size */
	size_t revoked;		 /**< objects revoked and not yet deallocated; not live */
	uint64_t refusals;	 /**< claims refused by max_waiting */
	uint64_t cancellations;	 /**< claims cancelled */
	uint64_t overdue;	 /**< leases reported overdue */
	uint64_t dropped_events; /**< events lost to a slow listener */
	uint64_t retirements[WEIR_REASON_LIMIT]; /**< by enum weir_reason */
	struct weir_timings wait;		 /**< of the claims that had to queue */
	struct weir_timings allocation;		 /**< of the allocations that succeeded */
	struct weir_timings lifetime;		 /**< of the objects retired */
};

/** weir_pool_get_stats() for a struct of `stats_size` bytes, as bindings need. */
WEIR_API int weir_pool_get_stats_sized(struct weir_pool *pool, struct weir_pool_stats *stats,
				       size_t stats_size);

/** Reads the statistics. It visits every slot, and delays no claim. */
static inline int weir_pool_get_stats(struct weir_pool *pool, struct weir_pool_stats *stats)
{
	return weir_pool_get_stats_sized(pool, stats, sizeof(*stats));
}

/**
 * Runs `function` on the pool's strand: on one of Weir's threads, after what
 * was posted before, and never beside a claim's callback or another such
 * function. It works until the handle is given up.
 */
WEIR_API WEIR_MUST_CHECK int weir_pool_post(struct weir_pool *pool, void (*function)(void *user),
					    void *user);

/**
 * Fails waiting and later claims, then waits for every object to come back
 * and be deallocated. Repeatable; -ETIMEDOUT says how many are still out. From
 * the pool's own callback it does not wait, and returns -EDEADLK.
 */
WEIR_API int weir_pool_shutdown(struct weir_pool *pool, weir_duration timeout);

/**
 * weir_pool_shutdown() that revokes every lease first. An object is still
 * deallocated only when its holder lets go.
 */
WEIR_API int weir_pool_force_shutdown(struct weir_pool *pool, weir_duration timeout);

/**
 * Shuts down and gives up the handle, whatever it returns: so shut down, join
 * the threads that claim, then destroy. After -ETIMEDOUT the leases still out
 * stay valid, and callbacks go on until free_context.
 */
WEIR_API int weir_pool_destroy(struct weir_pool *pool, weir_duration timeout);

WEIR_END_DECLS

#endif

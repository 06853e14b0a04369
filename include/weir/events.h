/**
 * @file
 * Listeners, which hear what happens in a pool. pkg-config: weir.
 */
#ifndef WEIR_EVENTS_H
#define WEIR_EVENTS_H

#include <weir/pool.h>

WEIR_BEGIN_DECLS

/** What happened: X(constant, name). */
#define WEIR_EVENTS(X)                                                                             \
	X(WEIR_EVENT_READY, "ready")                                                               \
	X(WEIR_EVENT_STOPPED, "stopped")                                                           \
	X(WEIR_EVENT_REQUESTED, "requested")                                                       \
	X(WEIR_EVENT_GRANTED, "granted")                                                           \
	X(WEIR_EVENT_CANCELLED, "cancelled")                                                       \
	X(WEIR_EVENT_TIMED_OUT, "timed_out")                                                       \
	X(WEIR_EVENT_REFUSED, "refused")                                                           \
	X(WEIR_EVENT_RELEASED, "released")                                                         \
	X(WEIR_EVENT_OVERDUE, "overdue")                                                           \
	X(WEIR_EVENT_REVOKED, "revoked")                                                           \
	X(WEIR_EVENT_CREATED, "created")                                                           \
	X(WEIR_EVENT_RETIRED, "retired")                                                           \
	X(WEIR_EVENT_CALLBACK_FAILED, "callback_failed")                                           \
	X(WEIR_EVENT_DROPPED, "dropped")

/**
 * What happened. READY comes once, when the pool first reaches its target, and
 * STOPPED once, when shutdown has deallocated the last object. Each REQUESTED
 * is followed by one of GRANTED, CANCELLED, TIMED_OUT and REFUSED, which is any
 * other failure. DROPPED counts the events lost to a full backlog.
 */
enum weir_event_kind {
#define WEIR_EVENT_CONSTANT(constant, name) constant,
	WEIR_EVENTS(WEIR_EVENT_CONSTANT)
#undef WEIR_EVENT_CONSTANT
};

/** The bit for one kind in weir_listener.kinds. */
#define WEIR_EVENT_BIT(kind) (UINT32_C(1) << (kind))

/**
 * An event, valid during the call. It is heard after the fact, so `object` and
 * `user` only identify what may be gone. Fields that do not apply are zero, and
 * `message` is then empty.
 */
struct weir_event {
	enum weir_event_kind kind; /**< what happened */
	const char *pool_name;	   /**< where */
	void *object;		   /**< the object concerned */
	void *user;		   /**< from the claim's options */
	enum weir_reason reason;   /**< RETIRED: why */
	bool burst;		   /**< CREATED: it is above the target */
	int code;		   /**< REFUSED, CALLBACK_FAILED: the error */
	const char *message;	   /**< CALLBACK_FAILED: why; OVERDUE, REVOKED: who holds it */
	uint64_t count;		   /**< DROPPED: how many */
};

/** A listener. They run one at a time, in the order of the events, on a strand of their own. */
struct weir_listener {
	void (*on_event)(void *context, const struct weir_event *event); /**< required */
	void *context; /**< first argument of on_event */
	/**
	 * WEIR_EVENT_BIT() of each kind to hear; zero for all. Claims keep their
	 * full speed unless someone hears REQUESTED, GRANTED or RELEASED.
	 */
	uint32_t kinds;
};

/** The kind in one lower-case word, or NULL if there is no such kind. */
WEIR_API const char *weir_event_name(enum weir_event_kind kind);

/**
 * Adds a copy of the listener, and returns its positive id. It hears of claims
 * begun after this returns. Those from the config have the ids 1, 2 and so on.
 */
WEIR_API int weir_pool_add_listener(struct weir_pool *pool, const struct weir_listener *listener);

/**
 * Removes a listener, which gets no new call, and waits for a call in progress
 * on another thread.
 *
 * @retval -ETIMEDOUT it is removed, but that call is still running
 * @retval -ENOENT there is no such listener
 */
WEIR_API int weir_pool_remove_listener(struct weir_pool *pool, int id, weir_duration timeout);

WEIR_END_DECLS

#endif

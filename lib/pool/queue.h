/* The claims that wait, in order of arrival. See queue.c. */
#ifndef WEIR_POOL_QUEUE_H
#define WEIR_POOL_QUEUE_H

#include "pool/fairness.h"

enum waiter_status {
	WAITER_GONE,
	WAITER_WAITING,
	WAITER_GRANTED,
	WAITER_ENDED
};

/* A waiter's state: its status, two marks, a payload, and its number in order of arrival. */
#define WAITER_STATUS UINT64_C(3)
#define WAITER_ASYNC UINT64_C(4)
#define WAITER_CHOOSY UINT64_C(8) /* it has passed an object over */
#define WAITER_PAYLOAD_SHIFT 4	  /* GRANTED: the slot's index. ENDED: the code, negated. */
#define WAITER_ARRIVAL_SHIFT 32

/* Belongs to the pool's header and is never freed, as a releaser may be reading it. */
struct waiter {
	_Atomic uint64_t state;
	_Atomic(struct waiter *) next;
	_Atomic int64_t since;
	_Atomic int64_t due_at;
	struct weir_parker parker;
	struct waiter *previous;
	int64_t all_due_by; /* no waiter from the first to this one is due later */
	uint64_t failures_seen;
	/* An async claim is woken by a run of `step`, which may be spurious. */
	struct weir_task step;
	_Atomic(struct request *) request;
};

/* A waiter as it was when seen. Acting on it fails if that claim has stopped waiting. */
struct place {
	struct waiter *waiter;
	uint64_t state;
};

static inline enum waiter_status waiter_status(uint64_t state)
{
	return (enum waiter_status)(state & WAITER_STATUS);
}

static inline uint32_t waiter_payload(uint64_t state)
{
	return (uint32_t)state >> WAITER_PAYLOAD_SHIFT;
}

static inline uint64_t waiter_state(const struct waiter *waiter)
{
	return atomic_load(&waiter->state); /* seq_cst: see queue.c */
}

/* These three take the queue's lock. They return -ESHUTDOWN, -EAGAIN or -ENOMEM with no message. */
int weir__queue_join(struct weir_pool *pool, uint64_t marks, int64_t now, struct due due,
		     struct place *place);
/* Waits again in the same place, after a grant that was no good. */
int weir__queue_rejoin(struct weir_pool *pool, struct waiter *waiter, uint64_t marks);
/* For a waiter that is no longer WAITING. Records how long it waited. */
void weir__queue_leave(struct weir_pool *pool, struct waiter *waiter, int64_t now);

/* Ends with `code` the claims that began before the pool's failures came to `failures`. */
void weir__queue_fail(struct weir_pool *pool, uint64_t failures, int code);

/* The rest is lock-free. */

/* The first claim still waiting that has none of the `unwanted` marks and came after `behind`. */
bool weir__queue_find(struct weir_pool *pool, uint64_t unwanted, const struct place *behind,
		      struct place *place);

/* Neither wakes the waiter. A grant passes the CLAIMED slot to it. */
bool weir__queue_grant(struct weir_pool *pool, const struct place *place, const struct slot *slot);
bool weir__queue_end(struct weir_pool *pool, const struct place *place, int code);

void weir__queue_wake(struct weir_pool *pool, const struct place *place);

/* async.c: what `step` runs. */
void weir__request_step(struct weir_task *task);

#endif

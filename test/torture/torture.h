/*
 * A round is one pool's life under a config drawn from the seed. It has phases,
 * each with fresh threads that act at random, and the pool falls quiet between.
 *
 * The oracle's atomics are relaxed unless a promise needs more: ordering of its
 * own would hide the library's races from ThreadSanitizer.
 */
#ifndef WEIR_TORTURE_H
#define WEIR_TORTURE_H

#include <weir/events.h>
#include <weir/lease.h>

#include "support/bias.h"
#include "support/test.h"

#define MOST_ACTORS 6
#define MOST_OBJECTS 12
#define MAILBOXES 4

#define expect(round, condition)                                                                   \
	(likely(condition) ? (void)0                                                               \
			   : test_fail_at(__FILE__, __LINE__, "round %u: %s (latest failure: %s)", \
					  (round)->number, #condition, weir_error_message()))

/* Kept until the round is over, so that a use after deallocation is seen in any build. */
struct object {
	atomic_int state;
	atomic_bool was_interrupted;
	/* Plain: only the pool orders one holder or callback before the next. */
	uint64_t serial;
	uint64_t uses;
	bool is_condemned;
	bool needs_reset;
	struct object *next;
};

/* What the pool's statistics have to agree with. */
struct tally {
	_Atomic uint64_t claims;
	_Atomic uint64_t timeouts;
	_Atomic uint64_t refusals;
	_Atomic uint64_t cancellations;
	_Atomic uint64_t unknown;  /* futures freed without a look at their outcome */
	atomic_size_t claims_read; /* the most that the statistics gave while an object was out */
};

struct round {
	unsigned number;
	struct weir_pool_config config;
	struct weir_pool *pool;
	size_t actors;
	size_t largest_target;
	unsigned trouble; /* a callback fails once in this many calls; zero for never */
	bool is_stable;	  /* an object for each actor, and nothing that takes one away */
	bool drops_futures;
	bool lacks_memory;
	bool has_delays;

	_Atomic(struct object *) objects;
	_Atomic uint64_t serials;
	atomic_size_t expired_serials;
	_Atomic uint64_t footprint; /* being made, or neither deallocated nor revoked */
	_Atomic uint64_t allocator_calls;
	_Atomic uint64_t pending_calls; /* callbacks of claims, and posted functions */
	_Atomic uint64_t contexts_freed;
	atomic_bool is_closing;
	atomic_bool is_closed;
	uint64_t strand_turns; /* plain, so that two at once are a race */
	uint64_t events[WEIR_EVENT_DROPPED + 1];
	struct tally tally;
	_Atomic(struct letter *) mailboxes[MAILBOXES];
};

/* What a run has to have met, or it has shown nothing. */
enum feat {
	FEAT_BIASED_LEASE,
	FEAT_BIASED_LEASE_ENDED_ELSEWHERE,
	FEAT_CANCEL_WON,
	FEAT_CANCEL_LOST,
	FEAT_REVOCATION,
	FEAT_ALLOCATOR_FAULT,
	FEAT_DELAY,
	FEATS
};

extern _Atomic uint64_t feats[FEATS];

/* Returns the count from before. */
static inline uint64_t count_up(_Atomic uint64_t *count)
{
	return atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

static inline uint64_t count_down(_Atomic uint64_t *count)
{
	return atomic_fetch_sub_explicit(count, 1, memory_order_relaxed);
}

/* chance.c. Any thread may draw; actors seed their own stream first. */
void chance_seed(uint64_t stream);
uint64_t draw(uint64_t limit);
bool one_in(uint64_t odds);
weir_duration draw_span(int64_t limit);
/* Now and then, yields or sleeps. */
void dawdle(void);
/* From now until it exits, signals hold this thread up at random instructions. */
void suffer_delays(void);

/* oracle.c */

/* What was true when a claim began. */
struct outset {
	int64_t time;
	uint64_t expired_serials;
	bool was_closed;
	bool must_succeed;
};

/* Every callback that a config can have, for a round to choose from. */
extern const struct weir_pool_config oracle_callbacks;
void oracle_hear(void *context, const struct weir_event *event);
struct object *oracle_new_object(struct round *round);

struct outset oracle_begin_claim(struct round *round, weir_duration timeout);
/* Judges and counts a result. `lease` is NULL if the object is left in its future. */
void oracle_end_claim(struct round *round, const struct outset *outset, int result,
		      const struct weir_lease *lease);
void oracle_end_lease(struct round *round, struct weir_lease *lease, bool discards);
void oracle_expire_all(struct round *round);
/* Each must have been deallocated by now, unless it is the caller's own. */
void oracle_free_objects(struct round *round);

/* ledger.c: the accounts of a quiet pool, and of one that has ended. */
struct weir_pool_stats ledger_read_stats(struct round *round);
void ledger_check_quiet(struct round *round);
void ledger_close(struct round *round);

/* actions.c */
void act(struct round *round, unsigned steps);
/* Takes as many of `count` objects as it can get, and returns how many. */
size_t claim_several(struct round *round, weir_duration timeout, struct weir_lease *leases,
		     size_t count);

#endif

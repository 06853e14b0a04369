/* One claim, in any of its forms: the search (claim.c), then the wait (wait.c). */
#ifndef WEIR_POOL_CLAIM_H
#define WEIR_POOL_CLAIM_H

#include "base/sized.h"
#include "pool/bias.h"
#include "pool/events.h"
#include "pool/queue.h"

/* A result that is neither success nor failure yet. */
#define CLAIM_PENDING 1

struct claim {
	struct weir_pool *pool;
	const struct weir_claim_options *options;
	const void *caller;
	weir_duration timeout;
	struct grip grip;
	int64_t checks_began; /* by the coarse clock */
	int thread;	      /* of an async claim, which another thread completes */
	bool is_heard;
	bool is_choosy;
	bool has_slowed; /* it holds a reference to the pool, and knows its deadline */

	/* Only once it has slowed. */
	int64_t deadline;
	int64_t look_again_at;
	int64_t patience;
	struct place place;
};

/* For fast.c: a NULL argument; no idle entry; and an entry grabbed whose word did not agree. */
int weir__claim_refuse(const struct weir_pool *pool, struct weir_lease *lease,
		       const char *function);
int weir__claim_unbiased(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			 const void *caller);
int weir__claim_grabbed(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			const void *caller, struct entry *entry);

/* For fast.c too: the first candidate has failed its checks. */
struct rejection {
	struct grip grip;
	enum weir_reason reason;
	int64_t checks_began;
};

int weir__claim_rejected(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease,
			 const void *caller, const struct rejection *rejection);

/* The public calls, for one that is made on behalf of `caller`. The second is in async.c. */
int weir__claim_with(struct weir_pool *pool, weir_duration timeout,
		     const struct weir_claim_options *options, size_t options_size,
		     struct weir_lease *lease, const void *caller);
int weir__claim_async(struct weir_pool *pool, weir_duration timeout,
		      const struct weir_claim_options *options, size_t options_size,
		      weir_claim_callback *callback, struct weir_future **future,
		      const void *caller);

WEIR_HIDDEN extern const struct weir_claim_options weir__no_options;

/* Points *options at a whole struct of this version, which may be `own_version`. */
WEIR_INLINE int claim_import_options(const struct weir_claim_options **options, size_t size,
				     struct weir_claim_options *own_version)
{
	const struct weir_claim_options *given = *options;

	if (!given)
		*options = &weir__no_options;
	if (!given || likely(size == sizeof(*given)))
		return 0;
	*options = own_version;
	return weir__sized_import(own_version, sizeof(*own_version), given, size,
				  "struct weir_claim_options");
}

WEIR_INLINE void claim_begin(struct claim *claim, struct weir_pool *pool, weir_duration timeout,
			     const struct weir_claim_options *options, const void *caller)
{
	claim->pool = pool;
	claim->options = options;
	claim->caller = caller;
	claim->timeout = timeout;
	claim->checks_began = 0;
	claim->thread = 0;
	claim->is_heard = pool_mode(pool) & MODE_HEARD;
	claim->is_choosy = false;
	claim->has_slowed = false;
	if (unlikely(claim->is_heard))
		events_report(pool, WEIR_EVENT_REQUESTED, NULL, options->user);
}

/* The next three calls in one. False, with nothing lent, if the claim has to wait. */
bool weir__claim_at_once(struct claim *claim, struct weir_lease *lease);

/* Looks everywhere, without waiting. True if claim->grip now has a candidate. */
bool weir__claim_take(struct claim *claim);

/* Checks that candidate, and others in its place. True if claim->grip has one that passed. */
bool weir__claim_examine(struct claim *claim);

/* Turns claim->grip into a lease. */
void weir__claim_lend(struct claim *claim, struct weir_lease *lease);

/* async.c: weir__claim_examine() in the queue. 0, CLAIM_PENDING, or -ECANCELED if cut short. */
int weir__request_examine(struct claim *claim);

/* wait.c */

/* Call before the claim gives up a slot or waits: the handle may be destroyed from then on. */
void weir__claim_slow_down(struct claim *claim);

/* After a search that found nothing. CLAIM_PENDING if it joined the queue, else the failure. */
int weir__claim_enqueue(struct claim *claim, uint64_t marks);

/* Call at first and after each wake-up, until the result is not CLAIM_PENDING. */
int weir__claim_advance(struct claim *claim);

/* In place of that: leaves the queue, running no check, and passes on any grant. */
void weir__claim_withdraw(const struct claim *claim);

/* Waits on this thread, after a search that found nothing. */
int weir__claim_wait(struct claim *claim);

/* Words, counts and announces a failure, and returns it. */
int weir__claim_fail(const struct claim *claim, int result);

/* Ends a claim that has slowed, whatever its result, and lets go of the pool. */
int weir__claim_conclude(struct claim *claim, int result);

#endif

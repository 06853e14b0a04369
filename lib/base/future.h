/*
 * The inside of a future, which an operation embeds.
 *
 * Whoever wins weir__future_decide() completes it, and nobody else: the
 * operation with a result, or a cancellation. The loser of that race cleans up
 * what it had prepared.
 */
#ifndef WEIR_BASE_FUTURE_H
#define WEIR_BASE_FUTURE_H

#include <weir/future.h>

#include "base/park.h"
#include "base/strand.h"

struct weir_future_kind {
	/* A cancellation has won and completed the future: stop the operation. */
	void (*on_cancel)(struct weir_future *future);
	/* Instead, the cancellation has only decided it: on_cancel sees to the completion. */
	bool completes_cancelled;
	/* Calls the user's callback, on the strand, with the thread's error set to match. */
	void (*deliver)(struct weir_future *future, int result);
	/* The last reference has gone: give back an untaken result, and free the memory. */
	void (*destroy)(struct weir_future *future);
};

struct weir_future {
	struct weir_ref ref;
	const struct weir_future_kind *kind;
	_Atomic uint32_t state;
	struct weir_bell bell;
	unsigned forks;
	bool has_one_holder; /* for good, so that letting go needs no count */
	int result;
	int cause;
	char *message;
	struct weir_strand *strand;
	struct weir_task delivery;
};

/*
 * It starts with one reference, the handle's; the operation takes its own.
 * `strand` is where `deliver` runs, or NULL if there is no callback. The future
 * keeps the strand's owner alive until it completes.
 */
WEIR_PRIVATE void weir__future_init(struct weir_future *future, const struct weir_future_kind *kind,
				    struct weir_strand *strand);

/*
 * In place of that, for an operation that succeeded before anyone could see its
 * future. It sets *handle, unless that is NULL, and then posts the callback. The
 * operation keeps no reference, and its result keeps the strand's owner alive.
 */
void weir__future_init_done(struct weir_future *future, const struct weir_future_kind *kind,
			    struct weir_strand *strand, struct weir_future **handle);

/* True for exactly one caller, who must then complete it. */
WEIR_PRIVATE bool weir__future_decide(struct weir_future *future);

/* Whether someone has won weir__future_decide(). seq_cst. */
WEIR_PRIVATE bool weir__future_is_decided(const struct weir_future *future);

/* A negative result takes this thread's message and cause with it. Hold a reference. */
WEIR_PRIVATE void weir__future_complete(struct weir_future *future, int result);

/* Destroys a future that nobody else has seen, without calling back. */
WEIR_PRIVATE void weir__future_scrap(struct weir_future *future);

#endif

/*
 * One outgoing call, of any style. It is a future, and ends for whoever decides
 * it first: a reply, a lost connection, its timeout or a cancellation.
 *
 * A call waits in one place at a time: the client's backlog, then a link's
 * table. That place has a reference, which passes to whoever takes the call out.
 */
#ifndef WEIR_RPC_CALL_H
#define WEIR_RPC_CALL_H

#include "base/future.h"
#include "rpc/channel.h"

struct weir_link;

TAILQ_HEAD(weir_call_list, weir_call);

struct weir_call {
	struct weir_future future;
	struct weir_rpc_client *client;
	/* Set once, with a reference, when the call enters a table for good. */
	_Atomic(struct weir_link *) link;
	uint32_t id;
	bool is_blocking;
	bool has_handle;
	bool was_delivered; /* inline */
	struct weir_rpc_call_options options;
	weir_duration timeout;
	int64_t deadline;
	struct weir_timer timer;
	struct weir_lease lease; /* in exclusive mode */
	struct weir_rpc_result result;
	TAILQ_ENTRY(weir_call) place; /* among a link's waiters */
	struct weir_call *next_harvested;
	struct weir_task delivery; /* of the harvest that it leads */

	/* Under the client's lock, while it is in the backlog. */
	struct weir_outgoing *queued;
	size_t queued_size;
	uint64_t claims_before;
	TAILQ_ENTRY(weir_call) in_backlog;

	char method[80]; /* for messages */
};

/*
 * Calls that have succeeded in one turn of reading, and whose owners have yet to
 * hear. Told one at a time, an owner that shares the reader's core would wake and
 * go back to sleep for each. All zero is empty.
 */
struct weir_harvest {
	struct weir_call *newest_future;
	struct weir_call *first_callback, *last_callback;
};

/* Tells them, and empties it. */
void weir__harvest_announce(struct weir_harvest *harvest);

/*
 * The three ways for whoever took a call out of its place to end it. Each does
 * nothing to a call that has ended, but drop the place's reference.
 */
void weir__call_answer(struct weir_call *call, const struct weir_message *response,
		       struct weir_harvest *harvest);
/* With this thread's message and cause. */
void weir__call_fail(struct weir_call *call, int error);
/* A notification ends once it is queued. */
void weir__call_succeed(struct weir_call *call);

/* Ends it with -ETIMEDOUT, unless it has ended. Hold a reference. */
void weir__call_time_out(struct weir_call *call);
/* For call->timer. */
void weir__call_on_timer(struct weir_timer *timer);

WEIR_HIDDEN extern const struct weir_future_kind weir__call_kind;

#endif

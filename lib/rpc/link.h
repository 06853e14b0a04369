/* A client's connection: a channel, the calls that await replies on it, and their callers. */
#ifndef WEIR_RPC_LINK_H
#define WEIR_RPC_LINK_H

#include "rpc/call.h"

#define WEIR_LINK_FIRST_SLOTS 16

struct weir_link {
	struct weir_channel channel;

	/* Under the channel's lock. A call lies at its id, masked; half the slots stay empty. */
	struct weir_call **slots;
	uint32_t mask;
	uint32_t last_id;
	size_t abandoned; /* calls that ended before their reply came */
	struct weir_call_list waiters;
	struct weir_call *first_slots[WEIR_LINK_FIRST_SLOTS];

	/* The peer has gone, though what it sent may be unread. Relaxed. */
	atomic_bool is_doomed;
	/* If the client batches, a notification before this time is part of a burst. Relaxed. */
	_Atomic int64_t burst_end;
	struct weir_spin spin;
	struct weir_harvest harvest; /* the reader's */

	/* Under the client's lock, while a multiplexed client has it in use. */
	struct weir_lease lease;
	TAILQ_ENTRY(weir_link) place;
	bool was_used;
};

static inline struct weir_link *weir__link_of(struct weir_channel *channel)
{
	return container_of(channel, struct weir_link, channel);
}

static inline bool weir__link_is_usable(const struct weir_link *link)
{
	return !weir__channel_is_closed(&link->channel) &&
	       !atomic_load_explicit(&link->is_doomed, memory_order_relaxed);
}

int weir__link_open(struct weir_link **link, struct weir_endpoint *client, struct weir_loop *loop,
		    struct weir_conn *conn);

/* Whether it is usable. It asks the kernel about an idle link, which nobody may be watching. */
bool weir__link_probe(struct weir_link *link);

/*
 * Sends a call, which takes its place in the table; or sends a notification.
 * After a failure, nothing was written and the call is as it was.
 */
int weir__link_send(struct weir_link *link, struct weir_call *call, struct weir_outgoing *message,
		    unsigned flags);

/* Queues a notification if it closely follows another, and there is room. */
bool weir__link_joins_burst(struct weir_link *link, struct weir_outgoing *notification);

/* True if the call was still in the table, whose reference is now the caller's. */
bool weir__link_withdraw(struct weir_link *link, struct weir_call *call);

/* Reads for every caller until this one's call has ended or is due. False if it cannot read now. */
bool weir__link_read(struct weir_link *link, struct weir_call *call, bool spins);

/* For struct weir_endpoint_kind. */
void weir__link_on_response(struct weir_channel *channel, const struct weir_message *response);
void weir__link_after_reading(struct weir_channel *channel);
void weir__link_on_vacancy(struct weir_channel *channel);
void weir__link_fail_calls(struct weir_channel *channel);
void weir__link_free(struct weir_channel *channel);

#endif

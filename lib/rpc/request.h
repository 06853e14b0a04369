/* A call or notification that has come in, from its arrival to its answer. */
#ifndef WEIR_RPC_REQUEST_H
#define WEIR_RPC_REQUEST_H

#include "rpc/channel.h"

struct weir_rpc_request {
	STAILQ_ENTRY(weir_rpc_request) link;
	struct weir_channel *channel;
	const struct weir_method *method;
	struct weir_buffer *buffer;
	struct weir_bytes params;
	size_t size;
	uint32_t id;
	bool wants_reply;
	bool is_answered;
	/* It may outlive its reader's turn: it has references, and counts against the limits. */
	bool is_held;
	bool is_deferred;
	/* The runner's own flag, as a deferred request may be gone when its handler returns. */
	bool *was_deferred;
};

/* As the reader: refuses it, runs it, or adds it to channel->arrivals. Fails only with -ENOMEM. */
int weir__request_receive(struct weir_channel *channel, const struct weir_message *message);

/* Runs the handler. Unless that defers, it answers the request and frees it. */
void weir__request_run(struct weir_rpc_request *request);

#endif

/*
 * The client. Its links are the objects of a pool, which makes, replaces and
 * retires them. An exclusive call claims one for itself. A multiplexed client
 * keeps the leases of those in use, and its calls share them.
 */
#ifndef WEIR_RPC_CLIENT_H
#define WEIR_RPC_CLIENT_H

#include "net/dialer.h"
#include "rpc/link.h"

struct weir_rpc_client {
	struct weir_endpoint endpoint;
	bool is_exclusive;
	bool batches_notifications;
	unsigned max_spinners;
	size_t max_connections;
	size_t max_pending;
	atomic_size_t pending;
	struct weir_pool *pool;
	struct weir_strand callbacks;
	struct weir_timer thinning;
	int64_t thinning_interval;

	/* Taken before a channel's. */
	pthread_mutex_t lock;
	TAILQ_HEAD(, weir_link) links;
	size_t link_count;
	/* Calls that wait for a link. One claim at a time is made for them. */
	struct weir_call_list backlog;
	size_t backlog_bytes;
	uint64_t claims;
	bool is_claiming;
	bool is_closed;

	struct weir_dialer dialer;
	struct weir_loop loop;
};

/* In routing.c. */

/* Puts the call on a link or in the backlog. After a failure it is in neither. */
int weir__route(struct weir_call *call, struct weir_outgoing *message);

/* True if it is a small notification that has joined a burst on a shared link, with no call. */
bool weir__route_quickly(struct weir_rpc_client *client, struct weir_outgoing *message);

/* Takes a call that has ended out of its place, if it is still there. */
void weir__route_withdraw(struct weir_call *call);

/* Stops using a link that has closed. */
void weir__route_forget(struct weir_rpc_client *client, struct weir_link *link);

/* Fails the backlog, and claims no more. */
void weir__route_close(struct weir_rpc_client *client);

void weir__route_init(struct weir_rpc_client *client, int64_t idle_timeout);

#endif

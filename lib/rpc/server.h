/* The server: an endpoint, its I/O threads, and the doors at which the first of those accepts. */
#ifndef WEIR_RPC_SERVER_H
#define WEIR_RPC_SERVER_H

#include "base/timer.h"
#include "net/ports.h"
#include "rpc/channel.h"

struct weir_door {
	struct weir_loop_watch watch;
	struct weir_rpc_server *server;
};

struct weir_io_thread {
	struct weir_loop loop;
	struct weir_rpc_server *server;
};

struct weir_rpc_server {
	struct weir_endpoint endpoint;
	size_t max_connections;
	unsigned loop_count;
	unsigned spare_cores; /* beyond the I/O threads' */
	struct weir_io_thread *loops;
	_Atomic uint64_t accepted;
	struct weir_task reopening, closing;
	struct weir_parker doors_closed;
	struct weir_timer pause;
	atomic_bool is_paused;

	/* The first loop's, once it watches them. */
	struct weir_ports ports;
	size_t door_count;
	struct weir_door doors[WEIR_MAX_ADDRESSES];
};

static inline struct weir_rpc_server *weir__server_of(struct weir_endpoint *endpoint)
{
	return container_of(endpoint, struct weir_rpc_server, endpoint);
}

/* In doors.c. */

void weir__doors_init(struct weir_rpc_server *server);

/* Starts accepting, once the ports are open and the loops run. Close them even if it fails. */
int weir__doors_open(struct weir_rpc_server *server);

/* Waits for the first loop to stop listening. */
void weir__doors_close(struct weir_rpc_server *server);

/* For struct weir_endpoint_kind: there may be room for another connection. */
void weir__doors_on_closed(struct weir_channel *channel);

#endif

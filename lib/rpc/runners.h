/*
 * Runners are the workers that are running an endpoint's requests. Connections take turns at
 * them, a request each, so that one client's flood does not queue ahead of another's call.
 */
#ifndef WEIR_RPC_RUNNERS_H
#define WEIR_RPC_RUNNERS_H

#include <pthread.h>
#include <sys/queue.h>

#include "base/task.h"

struct weir_channel;
struct weir_rpc_request;

STAILQ_HEAD(weir_request_list, weir_rpc_request);

/* Its lock is taken after a channel's, and never before. */
struct weir_runners {
	pthread_mutex_t lock;
	STAILQ_HEAD(, weir_channel) turns;
	atomic_uint count; /* with the one that is summoned; changed under the lock */
	unsigned most;
	bool one_is_summoned;
	struct weir_task summons;
};

/* One channel's requests, under the runners' lock. */
struct weir_request_queue {
	struct weir_request_list requests;
	STAILQ_ENTRY(weir_channel) turn;
	bool has_turn;
};

void weir__runners_init(struct weir_runners *runners, unsigned most);

/* Queues the requests, and empties the list. Follow it with weir__runners_call(). */
void weir__runners_queue(struct weir_channel *channel, struct weir_request_list *requests);

/* Sees to it that a runner comes for the channel's requests, even if they were set aside. */
void weir__runners_call(struct weir_channel *channel);

#endif

/*
 * Runs an endpoint's requests on workers. Connections take turns, a request
 * each, so that one client's flood does not queue ahead of another's call.
 */
#ifndef WEIR_RPC_CREW_H
#define WEIR_RPC_CREW_H

#include <pthread.h>
#include <sys/queue.h>

#include "base/task.h"

struct weir_channel;
struct weir_rpc_request;

STAILQ_HEAD(weir_request_list, weir_rpc_request);

/* Its lock is taken after a channel's, and never before. */
struct weir_crew {
	pthread_mutex_t lock;
	STAILQ_HEAD(, weir_channel) turns;
	atomic_uint runners; /* with the one that is summoned; changed under the lock */
	unsigned max_runners;
	bool one_is_summoned;
	struct weir_task summons;
};

/* One channel's requests, under the crew's lock. */
struct weir_crew_queue {
	struct weir_request_list requests;
	STAILQ_ENTRY(weir_channel) turn;
	bool has_turn;
};

void weir__crew_init(struct weir_crew *crew, unsigned max_runners);

/* Queues the requests, and empties the list. Follow it with weir__crew_call(). */
void weir__crew_queue(struct weir_channel *channel, struct weir_request_list *requests);

/* Sees to it that a runner comes for the channel's requests, even if they were set aside. */
void weir__crew_call(struct weir_channel *channel);

#endif

/*
 * What a client and a server have in common: limits, methods, workers, a set of
 * connections, and the way to stop.
 *
 * Two counts govern its life. `work` is whatever may still run the user's code
 * or take from the stock: the handle, calls and runners. When it ends, so does
 * the user's context. `ref` keeps only the memory, for futures, peers and
 * deferred requests, which the user may hold for any time.
 */
#ifndef WEIR_RPC_ENDPOINT_H
#define WEIR_RPC_ENDPOINT_H

#include <weir/rpc.h>

#include "base/count.h"
#include "base/fork.h"
#include "base/frame.h"
#include "base/park.h"
#include "base/ref.h"
#include "base/table.h"
#include "rpc/runners.h"

struct weir_endpoint;
struct weir_message;

/* Where the two ends differ. Each function but on_closed is optional. */
struct weir_endpoint_kind {
	/* A server always reads, and answers what it has even after the peer's end of stream. */
	bool is_server;
	/* On the reading thread. */
	void (*on_response)(struct weir_channel *channel, const struct weir_message *message);
	/* There too, after the last message of a turn. */
	void (*after_reading)(struct weir_channel *channel);
	/* Under the channel's lock: nobody is reading it, and a caller could. */
	void (*on_vacancy)(struct weir_channel *channel);
	/* On its loop, once nobody reads or writes it any more. */
	void (*on_closed)(struct weir_channel *channel);
	/* Frees what the channel's own record points to. */
	void (*free_channel)(struct weir_channel *channel);
	/* In a stop: whether calls of its own are under way, which may yet need any channel. */
	bool (*has_calls)(struct weir_endpoint *endpoint);
	/* In a stop, just before every channel is closed. */
	void (*before_closing)(struct weir_endpoint *endpoint);
	/* Runs when the work has ended, and must lead to weir__endpoint_finish(). */
	void (*wind_up)(struct weir_endpoint *endpoint);
};

/* Zero is the default for each. */
struct weir_limits {
	size_t max_message;
	size_t max_pending; /* requests from one peer */
	size_t max_unhandled;
	size_t max_unsent;
};

struct weir_endpoint_config {
	const struct weir_endpoint_kind *kind;
	struct weir_limits limits;
	const struct weir_rpc_method *methods;
	size_t method_count;
	unsigned workers;
	void *context;
};

struct weir_method {
	struct weir_table_entry entry; /* its key is the name */
	int (*handle)(void *context, struct weir_rpc_request *request, struct weir_bytes params);
	unsigned flags;
	char name[];
};

/* The first member of a client or a server, whose memory comes from calloc(). */
struct weir_endpoint {
	const struct weir_endpoint_kind *kind;
	struct weir_limits limits;
	struct weir_table methods;
	void *context;
	void (*free_context)(void *context); /* set once creation has succeeded */
	unsigned forks;
	atomic_bool stopping;
	atomic_bool abandoned; /* the stop timed out: start no more handlers */

	struct weir_ref ref;
	atomic_size_t work;
	struct weir_task ending;
	struct weir_bell changed; /* rings while stopping */
	struct weir_runners runners;
	_Atomic uint64_t rejected, refusals;

	/* Taken before a channel's lock. */
	pthread_mutex_t lock;
	LIST_HEAD(, weir_channel) channels;
	size_t channel_count;
	bool is_sealed;
};

/* What this thread is in the middle of. */
struct weir_rpc_thread {
	/* It is handing out this channel's messages, so it must not wait. */
	struct weir_channel *reading;
	/* It is a worker in a handler or callback. The owners are endpoints. */
	struct weir_frames callbacks;
};

WEIR_HIDDEN extern WEIR_THREAD_LOCAL struct weir_rpc_thread weir__rpc_thread;

/* Makes an endpoint at the start of `size` zeroed bytes. It has the handle's share of work. */
int weir__endpoint_create(struct weir_endpoint **endpoint, size_t size,
			  const struct weir_endpoint_config *config);

static inline const char *weir__endpoint_noun(const struct weir_endpoint *endpoint)
{
	return endpoint->kind->is_server ? "server" : "client";
}

/* WEIR_EFORKED in a forked child. */
static inline int weir__endpoint_check(const struct weir_endpoint *endpoint, const char *function)
{
	return weir__fork_check(endpoint->forks, function, weir__endpoint_noun(endpoint));
}

/* Takes a share of work, and a reference. Some other share must outlast this call. */
static inline void weir__endpoint_begin_work(struct weir_endpoint *endpoint)
{
	weir__ref_take(&endpoint->ref);
	/* seq_cst: precedes a look at `stopping`, and pairs with weir__endpoint_stop(). */
	atomic_fetch_add(&endpoint->work, 1);
}

/* Gives up both. Allowed on the timer thread. */
void weir__endpoint_end_work(struct weir_endpoint *endpoint);

static inline bool weir__endpoint_is_stopping(const struct weir_endpoint *endpoint)
{
	/* seq_cst: pairs with weir__endpoint_stop(). */
	return atomic_load(&endpoint->stopping);
}

/* Refuses new calls, waits for the work, and closes every channel. False if it cut any off. */
bool weir__endpoint_stop(struct weir_endpoint *endpoint, int64_t deadline);

/* A public destroy: calls `stop`, which returns as the above does, and gives up the handle. */
int weir__endpoint_destroy(struct weir_endpoint *endpoint, const char *function,
			   weir_duration timeout,
			   bool (*stop)(struct weir_endpoint *endpoint, int64_t deadline));

/* Frees the user's context, and lets go of the stock and of the endpoint. */
void weir__endpoint_finish(struct weir_endpoint *endpoint);

#endif

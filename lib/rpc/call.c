/* Starts calls of every style, and waits for the blocking ones. */
#include "rpc/call.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/sized.h"
#include "rpc/client.h"

_Static_assert(sizeof(struct weir_call) <= WEIR_RECORD_SIZE, "a call is one record");

/* Threads of this process that are in a blocking call. Only advice, so relaxed. */
static atomic_size_t blocked_callers;

static void forget_callers(void)
{
	atomic_init(&blocked_callers, 0);
}

WEIR_ON_FORK(forget_callers)

/* What the public functions have in common. */
struct order {
	const char *function;
	struct weir_rpc_client *client;
	struct weir_contents contents;
	weir_duration timeout;
	struct weir_rpc_call_options options;
	bool is_blocking;
	bool has_handle;
};

static int check_order(const struct order *order, struct weir_outgoing *message)
{
	const struct weir_endpoint *client;
	int error;

	if (!order->client || !order->contents.label)
		return weir__fail_null(order->function, order->client ? "method" : "client");
	client = &order->client->endpoint;
	error = weir__endpoint_check(client, order->function);
	if (!error)
		error = weir__outgoing_make(message, &order->contents, client->limits.max_message);
	if (!error && order->timeout.ns <= 0 && order->contents.kind == WEIR_REQUEST)
		return weir_fail(-ETIMEDOUT, "%s was not sent: its timeout leaves no time",
				 order->contents.label);
	return error;
}

/* On success the call has a share of work, and counts as pending. */
static int admit(struct weir_rpc_client *client)
{
	int error = 0;

	weir__endpoint_begin_work(&client->endpoint);
	/* seq_cst: pairs with has_calls(). */
	if (atomic_fetch_add(&client->pending, 1) >= client->max_pending)
		error = weir_fail(-EAGAIN, "%zu calls are pending already: retry later",
				  client->max_pending);
	if (weir__endpoint_is_stopping(&client->endpoint))
		error = weir_fail(-ESHUTDOWN, "the client is being destroyed");
	return error;
}

static struct weir_call *make_call(const struct order *order)
{
	struct weir_rpc_client *client = order->client;
	struct weir_call *call = weir__record_take();
	const size_t length = strnlen(order->contents.label, sizeof(call->method) - 1);

	if (!call)
		return NULL;
	weir__future_init(&call->future, &weir__call_kind,
			  order->options.callback ? &client->callbacks : NULL);
	weir__ref_take(&client->endpoint.ref);
	call->client = client;
	atomic_init(&call->link, NULL);
	call->is_blocking = order->is_blocking;
	call->has_handle = order->has_handle;
	call->was_delivered = false;
	call->options = order->options;
	call->timeout = order->timeout;
	call->deadline = weir__deadline(order->timeout);
	call->timer = (struct weir_timer){.fire = weir__call_on_timer};
	call->lease = (struct weir_lease){0};
	call->result = (struct weir_rpc_result){0};
	call->queued = NULL;
	*(char *)mempcpy(call->method, order->contents.label, length) = '\0';
	return call;
}

/* A call that is under way; or NULL and *error, which is zero if a notification needed none. */
static struct weir_call *start(const struct order *order, int *error)
{
	struct weir_outgoing message;
	struct weir_call *call = NULL;

	*error = check_order(order, &message);
	if (*error || weir__route_quickly(order->client, &message))
		return NULL;
	*error = admit(order->client);
	if (!*error) {
		call = make_call(order);
		*error = call ? weir__route(call, &message) : weir__fail_memory("a call");
	}
	if (!*error)
		return call;
	if (call)
		weir__future_scrap(&call->future);
	weir__count_subtract(&order->client->pending, 1);
	weir__endpoint_end_work(&order->client->endpoint);
	return NULL;
}

static bool tries_reading(struct weir_call *call)
{
	/* Acquire: pairs with send_call(). */
	struct weir_link *link = atomic_load_explicit(&call->link, memory_order_acquire);

	/* A caller that spins takes a core, which the other callers or the server may need. */
	return link && weir__link_read(link, call,
				       weir__count(&blocked_callers) <= call->client->max_spinners);
}

/* The bell rings when the call ends, gets a link, or is the one to do the reading. */
static void take_a_turn(struct weir_call *call)
{
	uint32_t heard;

	if (tries_reading(call))
		return;
	heard = weir__bell_listen(&call->future.bell);
	if (!weir_future_is_done(&call->future) && !tries_reading(call))
		weir__bell_wait(&call->future.bell, heard, call->deadline);
}

static int await_end(struct weir_call *call)
{
	struct weir_future *future = &call->future;

	while (!weir_future_is_done(future)) {
		take_a_turn(call);
		if (weir_future_is_done(future) || weir__clock_now() < call->deadline)
			continue;
		weir__call_time_out(call);
		break;
	}
	/* If another thread has decided it, that one is a few instructions from completing it. */
	return weir_future_wait(future, (weir_duration){INT64_MAX});
}

static int call_and_wait(const struct order *order, struct weir_rpc_result *result)
{
	struct weir_call *call;
	int error;

	if (result)
		*result = (struct weir_rpc_result){0};
	if (weir__rpc_thread.reading && order->contents.kind == WEIR_REQUEST)
		return weir_fail(-EDEADLK, "%s cannot wait in an inline handler or callback",
				 order->function);
	weir__count_add(&blocked_callers, 1);
	call = start(order, &error);
	if (call)
		error = await_end(call);
	weir__count_subtract(&blocked_callers, 1);
	if (!call)
		return error;
	weir_release(&call->lease);
	if (!error && result) {
		*result = call->result;
		call->result = (struct weir_rpc_result){0};
	}
	weir__ref_drop(&call->future.ref);
	weir__endpoint_end_work(&order->client->endpoint);
	return error;
}

int weir_rpc_call(struct weir_rpc_client *client, const char *method, struct weir_bytes params,
		  weir_duration timeout, struct weir_rpc_result *result)
{
	const struct order order = {
		__func__,
		client,
		{WEIR_REQUEST, method, params, false},
		timeout,
		.is_blocking = true,
	};

	return call_and_wait(&order, result);
}

int weir_rpc_call_bytes(struct weir_rpc_client *client, const char *method, struct weir_bytes input,
			weir_duration timeout, struct weir_rpc_result *output)
{
	const struct order order = {
		__func__,
		client,
		{WEIR_REQUEST, method, input, true},
		timeout,
		{.flags = WEIR_RPC_BYTES},
		.is_blocking = true,
	};

	return call_and_wait(&order, output);
}

int weir_rpc_notify(struct weir_rpc_client *client, const char *method, struct weir_bytes params,
		    weir_duration timeout)
{
	const struct order order = {
		__func__,
		client,
		{WEIR_NOTIFICATION, method, params, false},
		{weir__rpc_thread.reading ? 0 : timeout.ns},
		.is_blocking = true,
	};

	return call_and_wait(&order, NULL);
}

static int import_options(struct order *order, const struct weir_rpc_call_options *options,
			  size_t options_size)
{
	struct weir_rpc_call_options *ours = &order->options;

	if (options && weir__sized_import(ours, sizeof(*ours), options, options_size,
					  "struct weir_rpc_call_options"))
		return -EINVAL;
	if (ours->flags & ~(unsigned)(WEIR_RPC_BYTES | (ours->callback ? WEIR_RPC_INLINE : 0)))
		return weir_fail(-EINVAL, "%s: the flags are unknown, or need a callback",
				 order->function);
	if (!ours->callback && !order->has_handle)
		return weir_fail(-EINVAL, "%s needs a callback or a future", order->function);
	order->contents.is_plain = ours->flags & WEIR_RPC_BYTES;
	return 0;
}

int weir_rpc_call_async_sized(struct weir_rpc_client *client, const char *method,
			      struct weir_bytes params, weir_duration timeout,
			      const struct weir_rpc_call_options *options, size_t options_size,
			      struct weir_future **future)
{
	struct order order = {
		"weir_rpc_call_async",
		client,
		{WEIR_REQUEST, method, params, false},
		timeout,
		.has_handle = future != NULL,
	};
	struct weir_call *call;
	int error = import_options(&order, options, options_size);

	if (future)
		*future = NULL;
	call = error ? NULL : start(&order, &error);
	if (!call)
		return error;
	/* Only now, as a call that fails to start must not time out as well. */
	weir__timer_arm(&call->timer, call->deadline);
	if (future)
		*future = &call->future;
	else
		weir__ref_drop(&call->future.ref);
	return 0;
}

/* Starts calls, waits for them, and ends them: blocking, as futures and with callbacks. */
#include "rpc/call.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/sized.h"
#include "rpc/client.h"
#include "rpc/failure.h"

_Static_assert(sizeof(struct weir_call) <= WEIR_RECORD_SIZE, "a call is one record");

/* Threads of this process that are in a blocking call. Only advice, so relaxed. */
static atomic_size_t blocked_callers;

static void forget_callers(void)
{
	atomic_init(&blocked_callers, 0);
}

WEIR_ON_FORK(forget_callers)

static struct weir_call *call_of(struct weir_future *future)
{
	return container_of(future, struct weir_call, future);
}

/*
 * A call has a share of the client's work until its caller has heard: a blocking
 * call until it returns, a callback until it has run, a future until it completes.
 */
static bool is_bare_future(const struct weir_call *call)
{
	return !call->is_blocking && !call->options.callback;
}

static void stop_counting(struct weir_call *call)
{
	weir__count_subtract(&call->client->pending, 1);
}

/* For the winner of weir__future_decide(). */
static void complete(struct weir_call *call, int result)
{
	stop_counting(call);
	weir__future_complete(&call->future, result);
	if (is_bare_future(call))
		weir__endpoint_end_work(&call->client->endpoint);
}

/* A blocking caller keeps its connection until it has finished reading. */
static void leave_place(struct weir_call *call)
{
	if (!call->is_blocking && call->lease.object)
		weir_release(&call->lease);
}

static void end(struct weir_call *call, int result)
{
	leave_place(call);
	if (weir__future_decide(&call->future))
		complete(call, result);
	weir__ref_drop(&call->future.ref);
}

void weir__call_fail(struct weir_call *call, int error)
{
	end(call, error);
}

void weir__call_succeed(struct weir_call *call)
{
	end(call, 0);
}

static int interpret(const struct weir_call *call, const struct weir_message *response,
		     struct weir_bytes *value)
{
	if (unlikely(response->label.size)) {
		*value = response->label;
		return weir__failure_read(response->label, call->method);
	}
	*value = response->body;
	if (call->options.flags & WEIR_RPC_BYTES && !weir__bytes_unwrap(value, false))
		return weir_fail(-EBADMSG, "the result of %s is not binary", call->method);
	return 0;
}

static void keep_value(struct weir_call *call, const struct weir_message *response,
		       struct weir_bytes value)
{
	call->result = (struct weir_rpc_result){value, weir__buffer_hold(response->buffer)};
}

/* Nobody can look at its future, so that is spared completing, and a trip to its strand. */
static void bypass_future(struct weir_call *call)
{
	stop_counting(call);
	weir__ref_drop(call->future.strand->owner);
}

static void deliver_inline(struct weir_call *call, const struct weir_message *response, int result,
			   struct weir_bytes value)
{
	call->was_delivered = true;
	if (call->has_handle) {
		keep_value(call, response, value);
		complete(call, result);
	} else {
		bypass_future(call);
	}
	call->options.callback(call->options.user, result, value);
	weir__endpoint_end_work(&call->client->endpoint);
}

static void deliver(struct weir_future *future, int result)
{
	struct weir_call *call = call_of(future);

	if (call->was_delivered)
		return;
	weir__rpc_thread.serving = &call->client->endpoint;
	call->options.callback(call->options.user, result, call->result.value);
	weir__rpc_thread.serving = NULL;
	if (!call->has_handle)
		weir_rpc_result_free(&call->result);
	weir__endpoint_end_work(&call->client->endpoint);
}

static void deliver_harvest(struct weir_task *delivery)
{
	struct weir_call *next = container_of(delivery, struct weir_call, delivery);

	while (next) {
		struct weir_call *call = next;

		next = call->next_harvested;
		bypass_future(call);
		deliver(&call->future, 0);
		weir__ref_drop(&call->future.ref);
	}
}

void weir__harvest_announce(struct weir_harvest *harvest)
{
	struct weir_call *call = harvest->first_callback;

	if (call) {
		call->delivery = (struct weir_task){.run = deliver_harvest};
		weir__strand_post(call->future.strand, &call->delivery);
	}
	/* The oldest goes last, as it is most likely the one that is being waited for. */
	while ((call = harvest->newest_future)) {
		harvest->newest_future = call->next_harvested;
		complete(call, 0);
		weir__ref_drop(&call->future.ref);
	}
	*harvest = (struct weir_harvest){0};
}

/* False for a call whose owner is told at once. Otherwise the harvest takes the reference. */
static bool harvests(struct weir_harvest *harvest, struct weir_call *call)
{
	if (is_bare_future(call)) {
		call->next_harvested = harvest->newest_future;
		harvest->newest_future = call;
		return true;
	}
	if (call->is_blocking || call->has_handle)
		return false;
	call->next_harvested = NULL;
	*(harvest->last_callback ? &harvest->last_callback->next_harvested
				 : &harvest->first_callback) = call;
	harvest->last_callback = call;
	return true;
}

void weir__call_answer(struct weir_call *call, const struct weir_message *response,
		       struct weir_harvest *harvest)
{
	struct weir_bytes value;
	int result;

	leave_place(call);
	if (!weir__future_decide(&call->future)) {
		weir__ref_drop(&call->future.ref);
		return;
	}
	result = interpret(call, response, &value);
	if (call->options.flags & WEIR_RPC_INLINE) {
		deliver_inline(call, response, result, value);
	} else {
		keep_value(call, response, value);
		if (!result && harvests(harvest, call))
			return;
		complete(call, result);
	}
	weir__ref_drop(&call->future.ref);
}

static void on_cancel(struct weir_future *future)
{
	struct weir_call *call = call_of(future);

	stop_counting(call);
	weir__route_withdraw(call);
	if (is_bare_future(call))
		weir__endpoint_end_work(&call->client->endpoint);
}

static void destroy(struct weir_future *future)
{
	struct weir_call *call = call_of(future);
	struct weir_link *link = atomic_load_explicit(&call->link, memory_order_relaxed);
	struct weir_rpc_client *client = call->client;

	if (!call->is_blocking)
		weir__timer_cancel(&call->timer);
	weir_rpc_result_free(&call->result);
	weir__record_free(call);
	if (link)
		weir__ref_drop(&link->channel.ref);
	weir__ref_drop(&client->endpoint.ref);
}

static const struct weir_future_kind call_kind = {
	.on_cancel = on_cancel, .deliver = deliver, .destroy = destroy};

static void time_out(struct weir_call *call)
{
	const struct weir_link *link;

	if (!weir__future_decide(&call->future))
		return;
	weir__route_withdraw(call);
	link = atomic_load_explicit(&call->link, memory_order_relaxed);
	complete(call, weir_fail(-ETIMEDOUT, "%s timed out after %s: %s%s", call->method,
				 weir__span_text(call->timeout.ns).text,
				 link ? "no reply came from " : "no connection was to be had",
				 link ? link->channel.address : ""));
}

static void on_timer(struct weir_timer *timer)
{
	struct weir_call *call = container_of(timer, struct weir_call, timer);

	if (!weir__ref_try_take(&call->future.ref))
		return;
	time_out(call);
	weir__ref_drop(&call->future.ref);
}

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
	error = weir__endpoint_check(client);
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
	if (atomic_fetch_add_explicit(&client->pending, 1, memory_order_relaxed) >=
	    client->max_pending)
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
	weir__future_init(&call->future, &call_kind,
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
	call->timer = (struct weir_timer){.fire = on_timer};
	call->lease = (struct weir_lease){0};
	call->result = (struct weir_rpc_result){0};
	call->queued = NULL;
	*(char *)mempcpy(call->method, order->contents.label, length) = '\0';
	return call;
}

/* A call that is under way, or NULL and *error. */
static struct weir_call *start(const struct order *order, int *error)
{
	struct weir_outgoing message;
	struct weir_call *call = NULL;

	*error = check_order(order, &message);
	if (*error)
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
		time_out(call);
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
	/* Only now, as a call that failed to start must not time out too. destroy() cancels it. */
	weir__timer_arm(&call->timer, call->deadline);
	if (future)
		*future = &call->future;
	else
		weir__ref_drop(&call->future.ref);
	return 0;
}

int weir_future_get_value(struct weir_future *future, weir_duration timeout,
			  struct weir_bytes *value)
{
	int error;

	if (!future || !value)
		return weir__fail_null(__func__, future ? "value" : "future");
	*value = (struct weir_bytes){0};
	if (future->kind != &call_kind)
		return weir_fail(-EINVAL, "%s: the future is not an RPC call's", __func__);
	error = weir_future_wait(future, timeout);
	if (error != -ETIMEDOUT && error != WEIR_EFORKED)
		*value = call_of(future)->result.value;
	return error;
}

void weir_rpc_result_free(struct weir_rpc_result *result)
{
	if (!result)
		return;
	weir__buffer_drop(result->private_buffer);
	*result = (struct weir_rpc_result){0};
}

/* The ways in which a call ends, and in which its owner hears of it. */
#include <errno.h>

#include "base/clock.h"
#include "rpc/client.h"
#include "rpc/failure.h"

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
	struct weir_frame frame;

	if (call->was_delivered)
		return;
	weir__frame_enter(&weir__rpc_thread.callbacks, &frame, &call->client->endpoint);
	call->options.callback(call->options.user, result, call->result.value);
	weir__frame_leave(&weir__rpc_thread.callbacks, &frame);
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

const struct weir_future_kind weir__call_kind = {
	.on_cancel = on_cancel, .deliver = deliver, .destroy = destroy};

void weir__call_time_out(struct weir_call *call)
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

void weir__call_on_timer(struct weir_timer *timer)
{
	struct weir_call *call = container_of(timer, struct weir_call, timer);

	if (!weir__ref_try_take(&call->future.ref))
		return;
	weir__call_time_out(call);
	weir__ref_drop(&call->future.ref);
}

int weir_future_get_value(struct weir_future *future, weir_duration timeout,
			  struct weir_bytes *value)
{
	int error;

	if (!future || !value)
		return weir__fail_null(__func__, future ? "value" : "future");
	*value = (struct weir_bytes){0};
	if (future->kind != &weir__call_kind)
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

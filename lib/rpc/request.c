/* Runs handlers, and sends their answers. */
#include "rpc/request.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "rpc/failure.h"
#include "rpc/format.h"

_Static_assert(sizeof(struct weir_rpc_request) <= WEIR_RECORD_SIZE, "a request is one record");

static struct weir_bytes text_of(const char *string)
{
	return weir_bytes_of(string, strlen(string));
}

/* An answer that cannot be queued closes the connection, so that the caller is not left waiting. */
static int send_answer(struct weir_channel *channel, uint32_t id, struct weir_outgoing *message)
{
	/* With others on the way it is worth the trip to the I/O thread, to share a write. */
	const bool has_company =
		weir__count(&channel->unsettled) > weir__count(&channel->deferred) + 1;
	int error;

	weir__outgoing_set_id(message, id);
	error = weir__channel_send(channel, message, SEND_ALWAYS | (has_company ? SEND_LATER : 0));
	if (error == -ENOMEM)
		weir__channel_close(channel, error, NULL);
	return error;
}

static int send_failure(struct weir_channel *channel, uint32_t id, int code,
			struct weir_bytes detail)
{
	struct weir_failure_text failure;
	const struct weir_contents contents = {.kind = WEIR_RESPONSE, .label = failure.text};
	struct weir_outgoing message;
	int error;

	weir__failure_write(&failure, code, detail);
	error = weir__outgoing_make(&message, &contents, channel->endpoint->limits.max_message);
	return error ? error : send_answer(channel, id, &message);
}

static void hold(struct weir_rpc_request *request)
{
	struct weir_channel *channel = request->channel;

	request->is_held = true;
	weir__ref_take(&channel->ref);
	weir__buffer_hold(request->buffer);
	weir__count_add(&channel->pending, 1);
	weir__count_add(&channel->unhandled, request->size);
	weir__count_add(&channel->unsettled, request->wants_reply);
}

static void free_request(struct weir_rpc_request *request)
{
	struct weir_channel *channel = request->channel;

	if (request->is_held) {
		weir__buffer_drop(request->buffer);
		weir__channel_lock(channel);
		weir__count_subtract(&channel->unhandled, request->size);
		weir__count_subtract(&channel->unsettled, request->wants_reply);
		weir__count_subtract(&channel->deferred,
				     request->wants_reply && request->is_deferred);
		weir__channel_unlock(channel);
		weir__ref_drop(&channel->ref);
	}
	weir__record_free(request);
}

/* It stops counting before the caller can hear, so that the next call finds its place free. */
static void mark_answered(struct weir_rpc_request *request)
{
	request->is_answered = true;
	if (request->is_held)
		weir__count_subtract(&request->channel->pending, 1);
}

static int begin_answer(struct weir_rpc_request *request, const char *function)
{
	int error;

	if (!request)
		return weir__fail_null(function, "request");
	error = weir__endpoint_check(request->channel->endpoint, function);
	if (error)
		return error;
	if (request->is_answered)
		return weir_fail(-EALREADY, "%s: the request has been answered", function);
	mark_answered(request);
	return 0;
}

static int end_answer(struct weir_rpc_request *request, int error)
{
	if (request->is_deferred)
		free_request(request);
	return error;
}

static int answer_with_failure(const struct weir_rpc_request *request, const char *text)
{
	if (!request->wants_reply)
		return 0;
	return send_failure(request->channel, request->id, WEIR_EREMOTE, text_of(text));
}

/* Tells the caller of this thread's latest failure, which stays the latest. */
static int pass_on_failure(const struct weir_rpc_request *request, int error)
{
	const char *text = weir_error_message();
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	answer_with_failure(request, text);
	weir__error_scope_leave(&scope, 0);
	return error;
}

static int answer(const struct weir_rpc_request *request, struct weir_bytes result, bool is_plain)
{
	const struct weir_contents contents = {WEIR_RESPONSE, NULL, result, is_plain};
	struct weir_channel *channel = request->channel;
	struct weir_outgoing message;
	int error;

	if (!request->wants_reply)
		return 0;
	error = weir__outgoing_make(&message, &contents, channel->endpoint->limits.max_message);
	return error ? pass_on_failure(request, error)
		     : send_answer(channel, request->id, &message);
}

static bool takes_bytes(const struct weir_rpc_request *request)
{
	return request->method->flags & WEIR_RPC_BYTES;
}

int weir_rpc_reply(struct weir_rpc_request *request, struct weir_bytes result)
{
	const int error = begin_answer(request, __func__);

	return error ? error : end_answer(request, answer(request, result, takes_bytes(request)));
}

int weir_rpc_reply_pack(struct weir_rpc_request *request, const char *format, ...)
{
	struct weir_packer packer;
	va_list arguments;
	int error = begin_answer(request, __func__);

	if (error)
		return error;
	weir__packer_init(&packer);
	va_start(arguments, format);
	error = weir__pack_list(&packer, format, &arguments);
	va_end(arguments);
	error = error ? pass_on_failure(request, error) : answer(request, packer.bytes, false);
	weir_packer_clear(&packer);
	return end_answer(request, error);
}

int weir_rpc_reply_error(struct weir_rpc_request *request, const char *format, ...)
{
	char text[WEIR_MESSAGE_CAPACITY];
	va_list arguments;
	const int error = begin_answer(request, __func__);

	if (error)
		return error;
	va_start(arguments, format);
	if (!format || vsnprintf(text, sizeof(text), format, arguments) < 0)
		text[0] = '\0';
	va_end(arguments);
	return end_answer(request, answer_with_failure(request, text));
}

void weir_rpc_defer(struct weir_rpc_request *request)
{
	if (!request || request->is_deferred || request->is_answered)
		return;
	if (!request->is_held)
		hold(request);
	request->is_deferred = true;
	*request->was_deferred = true;
	weir__count_add(&request->channel->deferred, request->wants_reply);
}

static int call_handler(struct weir_rpc_request *request)
{
	struct weir_bytes params = request->params;

	if (takes_bytes(request) && !weir__bytes_unwrap(&params, true))
		return weir_fail(-EBADMSG, "%s takes one parameter, which is binary",
				 request->method->name);
	return request->method->handle(request->channel->endpoint->context, request, params);
}

static bool is_unwanted(const struct weir_rpc_request *request)
{
	const struct weir_channel *channel = request->channel;

	return (request->wants_reply && !weir__channel_can_send(channel)) ||
	       atomic_load_explicit(&channel->endpoint->abandoned, memory_order_relaxed);
}

void weir__request_run(struct weir_rpc_request *request)
{
	struct weir_error_scope scope;
	bool was_deferred = false;
	int result;

	if (unlikely(is_unwanted(request))) {
		mark_answered(request);
		free_request(request);
		return;
	}
	request->was_deferred = &was_deferred;
	weir__error_scope_enter(&scope);
	result = call_handler(request);
	weir__error_scope_leave(&scope, result);
	if (was_deferred)
		return;
	if (!request->is_answered) {
		mark_answered(request);
		if (result)
			answer_with_failure(request, scope.caught.message);
		else
			answer(request, weir_bytes_of(NULL, 0), takes_bytes(request));
	}
	free_request(request);
}

/* Why a call has to come again, or NULL. */
static const char *find_refusal(const struct weir_channel *channel)
{
	if (weir__endpoint_is_stopping(channel->endpoint))
		return "it is stopping";
	if (weir__channel_is_stalled_by(channel, STALL_PENDING))
		return "too many calls are pending on this connection";
	return NULL;
}

int weir__request_receive(struct weir_channel *channel, const struct weir_message *message)
{
	struct weir_endpoint *endpoint = channel->endpoint;
	struct weir_table_entry *entry =
		weir__table_find(&endpoint->methods, message->label.data, message->label.size);
	const bool wants_reply = message->kind == WEIR_REQUEST;
	const char *refusal = wants_reply ? find_refusal(channel) : NULL;
	struct weir_rpc_request *request;

	if (unlikely(!entry)) {
		if (wants_reply)
			send_failure(channel, message->id, WEIR_ENOMETHOD, message->label);
		return 0;
	}
	if (unlikely(refusal)) {
		count_one(&endpoint->refusals);
		send_failure(channel, message->id, -EAGAIN, text_of(refusal));
		return 0;
	}
	request = weir__record_take();
	if (!request)
		return weir__fail_memory("a request");
	*request = (struct weir_rpc_request){
		.channel = channel,
		.method = container_of(entry, struct weir_method, entry),
		.buffer = message->buffer,
		.params = message->body,
		.size = message->size,
		.id = message->id,
		.wants_reply = wants_reply,
	};
	if (request->method->flags & WEIR_RPC_INLINE) {
		weir__request_run(request);
	} else {
		hold(request);
		STAILQ_INSERT_TAIL(&channel->arrivals, request, link);
	}
	return 0;
}

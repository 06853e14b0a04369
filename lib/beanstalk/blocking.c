/* Batches, which the calling thread runs on one line after another. A call is a batch of one. */
#include "beanstalk/blocking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "beanstalk/caller.h"

/* How many of a batch's commands are on the wire's queues at once. */
#define CHUNK 1024

struct batch {
	const struct weir_beanstalk_command *commands;
	struct weir_beanstalk_reply *replies;
	size_t count;
	struct caller caller;
	struct blocking_request *requests;
	size_t first_failure; /* `count` if there is none */
	struct weir_error failure;
};

struct blocking_request {
	struct request request;
	struct batch *batch;
};

/* With the thread's error set, if the reply is a failure. */
static void record(struct batch *batch, size_t index, const struct weir_beanstalk_reply *reply)
{
	batch->replies[index] = *reply;
	if (reply->result && index < batch->first_failure) {
		batch->first_failure = index;
		batch->failure.cause = weir_error_cause();
		stpcpy(batch->failure.message, weir_error_message());
	}
}

static void record_failure(struct batch *batch, size_t index, int result)
{
	record(batch, index, &(struct weir_beanstalk_reply){.result = result});
}

static void finish(struct request *request, struct weir_beanstalk_reply *reply)
{
	struct batch *batch = container_of(request, struct blocking_request, request)->batch;

	weir__line_conclude(batch->caller.line, request->command, reply);
	record(batch, (size_t)(request->command - batch->commands), reply);
}

static const struct request_kind blocking_kind = {.finish = finish};

static void enqueue(struct batch *batch, size_t start, size_t end)
{
	struct line *line = batch->caller.line;

	pthread_mutex_lock(&line->lock);
	for (size_t i = start; i < end; i++) {
		const struct weir_beanstalk_command *command = &batch->commands[i];
		struct blocking_request *blocking = &batch->requests[i - start];
		const int error = weir__line_admit(line, command);

		if (error) {
			record_failure(batch, i, error);
			continue;
		}
		weir__request_init(&blocking->request, &blocking_kind, command);
		blocking->batch = batch;
		STAILQ_INSERT_TAIL(&line->wire.unsent, &blocking->request, link);
		line->waits += weir__command_waits(command);
	}
	pthread_mutex_unlock(&line->lock);
}

static void run_on_line(struct batch *batch, struct line *line, size_t start, size_t end)
{
	for (; start < end; start++) {
		const int error = weir__caller_start(&batch->caller, line, &batch->commands[start]);

		if (!error)
			break;
		record_failure(batch, start, error);
	}
	if (start == end)
		return;
	for (; start < end; start += CHUNK) {
		enqueue(batch, start, end - start < CHUNK ? end : start + CHUNK);
		if (!weir__wire_is_empty(&line->wire))
			weir__caller_drive(&batch->caller);
	}
	weir__caller_stop(&batch->caller);
}

static void run_on_new_line(struct batch *batch, struct client *client, size_t start, size_t end)
{
	enum weir_beanstalk_pool pool = WEIR_BEANSTALK_COMMANDS;
	struct line *line;
	int error;

	for (size_t i = start; i < end; i++)
		if (weir__command_has(&batch->commands[i], RESERVES))
			pool = WEIR_BEANSTALK_RESERVES;
	error = weir__line_create(&line, client, pool);
	if (error) {
		for (size_t i = start; i < end; i++)
			record_failure(batch, i, error);
		return;
	}
	run_on_line(batch, line, start, end);
	weir__ref_drop(&line->ref);
}

/* Neighbours that are bound to the same line, or to none, share a pipeline. */
static void run(struct batch *batch, struct weir_beanstalk *handle)
{
	for (size_t start = 0, end = 0; start < batch->count; start = end) {
		struct line *line = weir__line_bound(handle, &batch->commands[start]);

		while (++end < batch->count &&
		       weir__line_bound(handle, &batch->commands[end]) == line)
			;
		if (line)
			run_on_line(batch, line, start, end);
		else
			run_on_new_line(batch, handle->client, start, end);
	}
}

static void fail_all(struct weir_beanstalk_reply *replies, size_t count, int result)
{
	for (size_t i = 0; replies && i < count; i++)
		replies[i] = (struct weir_beanstalk_reply){.result = result};
}

static int check(const struct batch *batch, const struct weir_beanstalk *handle,
		 const char *function)
{
	int error = weir__client_check(handle, function);

	if (batch->count && !batch->replies)
		return weir__fail_null(function, "replies");
	if (!error && batch->count && !batch->commands)
		error = weir__fail_null(function, "command");
	if (!error)
		error = weir__check_timeout(batch->caller.timeout, function);
	if (error) {
		fail_all(batch->replies, batch->count, error);
		return error;
	}
	for (size_t i = 0; i < batch->count; i++) {
		error = weir__client_check_command(handle->client, &batch->commands[i]);
		if (error) {
			fail_all(batch->replies, batch->count, -ECANCELED);
			batch->replies[i].result = error;
			return error;
		}
	}
	return 0;
}

/* Leaves `failure` unset, as it is large and seldom needed. */
static void begin(struct batch *batch, const struct weir_beanstalk_command *commands, size_t count,
		  weir_duration timeout, struct weir_beanstalk_reply *replies)
{
	batch->commands = commands;
	batch->replies = replies;
	batch->count = count;
	batch->caller.timeout = timeout;
	batch->caller.deadline = weir__deadline(timeout);
	batch->first_failure = count;
}

static int execute(struct weir_beanstalk *handle, const struct weir_beanstalk_command *commands,
		   size_t count, weir_duration timeout, struct weir_beanstalk_reply *replies,
		   const char *function)
{
	struct blocking_request only;
	struct batch batch;
	int error;

	begin(&batch, commands, count, timeout, replies);
	error = check(&batch, handle, function);
	if (error)
		return error;
	batch.requests = count > 1 ? malloc((count < CHUNK ? count : CHUNK) * sizeof(only)) : &only;
	if (!batch.requests) {
		fail_all(replies, count, -ENOMEM);
		return weir__fail_memory("a batch");
	}
	run(&batch, handle);
	if (count > 1)
		free(batch.requests);
	if (batch.first_failure == count)
		return 0;
	return weir__fail_because(replies[batch.first_failure].result, batch.failure.cause, "%s",
				  batch.failure.message);
}

int weir_beanstalk_batch(struct weir_beanstalk *client,
			 const struct weir_beanstalk_command *commands, size_t count,
			 weir_duration timeout, struct weir_beanstalk_reply *replies)
{
	return execute(client, commands, count, timeout, replies, __func__);
}

int weir__call(struct weir_beanstalk *handle, const struct weir_beanstalk_command *command,
	       weir_duration timeout, struct weir_beanstalk_reply *reply, const char *function)
{
	struct weir_beanstalk_reply unwanted = {0};
	const int result =
		execute(handle, command, 1, timeout, reply ? reply : &unwanted, function);

	weir_beanstalk_reply_clear(&unwanted);
	return result;
}

int weir_beanstalk_call(struct weir_beanstalk *client, const struct weir_beanstalk_command *command,
			weir_duration timeout, struct weir_beanstalk_reply *reply)
{
	return weir__call(client, command, timeout, reply, __func__);
}

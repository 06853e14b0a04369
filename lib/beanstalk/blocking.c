/*
 * Calls, batches and holds, for which the calling thread drives a line. A call is a batch of
 * one.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "beanstalk/line.h"
#include "beanstalk/pump.h"
#include "net/conn.h"
#include "net/socket.h"

/* How many of a batch's commands are on the wire's queues at once. */
#define CHUNK 1024

struct batch {
	const struct weir_beanstalk_command *commands;
	struct weir_beanstalk_reply *replies;
	size_t count;
	weir_duration timeout;
	int64_t deadline;
	struct line *line; /* that it is driving */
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

	weir__line_conclude(batch->line, request->command, reply);
	record(batch, (size_t)(request->command - batch->commands), reply);
}

static const struct request_kind blocking_kind = {.finish = finish};

static int fail_late(const struct batch *batch)
{
	return weir_fail(-ETIMEDOUT, "timed out after %s", weir__span_text(batch->timeout.ns).text);
}

/* Waits for the line to have no driver, and becomes that. `first` is the command to come. */
static int take_wheel(struct batch *batch, struct line *line,
		      const struct weir_beanstalk_command *first)
{
	bool in_time = true;
	int error;

	pthread_mutex_lock(&line->lock);
	while (!(error = weir__line_admit(line, first)) && line->driver != DRIVER_NONE && in_time)
		in_time = weir__bell_wait_outside(&line->changed, &line->lock, batch->deadline);
	if (!error && line->driver != DRIVER_NONE)
		error = weir__fail_unsent(first, -ETIMEDOUT, "its connection stayed busy");
	if (!error)
		line->driver = DRIVER_CALLER;
	pthread_mutex_unlock(&line->lock);
	batch->line = line;
	return error;
}

static void leave_wheel(struct line *line)
{
	weir__wire_detach(&line->wire);
	pthread_mutex_lock(&line->lock);
	line->driver = DRIVER_NONE;
	if (STAILQ_EMPTY(&line->pump.incoming))
		weir__bell_ring(&line->changed);
	else
		weir__pump_start(line);
	weir__line_settle(line);
	pthread_mutex_unlock(&line->lock);
}

/* Returns the cause of a failure, which is the allocator's if that is to blame. */
static int connect_line(struct line *line, int64_t deadline)
{
	const weir_duration left = {deadline - weir__clock_now()};
	struct weir_lease lease;
	int error;

	if (line->lease.object)
		return weir__line_attach(line, SIZE_MAX);
	error = weir_claim(line->handle.client->pools[line->pool], left, &lease);
	if (error)
		return weir__claim_cause(error);
	pthread_mutex_lock(&line->lock);
	line->lease = lease;
	error = line->ended;
	pthread_mutex_unlock(&line->lock);
	return error ? weir__fail_ended(error) : weir__line_attach(line, SIZE_MAX);
}

/* Receives once the socket is ready for that, or for blocked output; or gives -ETIMEDOUT. */
static int await_socket(struct wire *wire, int64_t until, int64_t now)
{
	struct pollfd polled = {.fd = weir__conn_socket(wire->conn), .events = POLLIN | POLLOUT};
	int ready;

	if (!weir__wire_wants_to_write(wire))
		return weir__wire_receive(wire, (weir_duration){until > now ? until - now : 1});
	ready = weir__poll(&polled, 1, until);
	if (ready <= 0)
		return ready ? ready : -ETIMEDOUT;
	return weir__wire_receive(wire, (weir_duration){0});
}

/* It receives before it judges the time, as an answer that has come is better than none. */
static int advance(struct batch *batch, struct wire *wire)
{
	const bool is_waiting = weir__wire_is_waiting(wire);
	const int64_t patience = weir__wire_patience(wire);
	const int64_t until = is_waiting ? patience : weir__earlier(patience, batch->deadline);
	const int64_t start = weir__clock_now();
	const int error = await_socket(wire, until, start);

	/* The time that the server spends waiting for a job does not count. */
	if (is_waiting)
		batch->deadline = weir__after(batch->deadline, weir__clock_now() - start);
	if (error == -ETIMEDOUT)
		return until == patience ? weir__wire_fail_silent(wire) : fail_late(batch);
	if (error || weir__wire_is_empty(wire))
		return error;
	if (weir__wire_is_waiting(wire) || weir__clock_now() < batch->deadline)
		return weir__wire_send(wire);
	if (weir__wire_is_busy(wire))
		return fail_late(batch);
	weir__wire_abort(wire, fail_late(batch));
	return 0;
}

/* Ends every request on the wire. */
static void drive(struct batch *batch)
{
	struct wire *wire = &batch->line->wire;
	int error;

	if (weir__clock_now() >= batch->deadline) {
		weir__wire_abort(wire, fail_late(batch));
		return;
	}
	error = wire->conn ? 0 : connect_line(batch->line, batch->deadline);
	if (!error)
		error = weir__wire_send(wire);
	while (!error && !weir__wire_is_empty(wire))
		error = advance(batch, wire);
	if (error)
		weir__line_fail(batch->line, error);
}

static void enqueue(struct batch *batch, size_t start, size_t end)
{
	struct line *line = batch->line;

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
		const int error = take_wheel(batch, line, &batch->commands[start]);

		if (!error)
			break;
		record_failure(batch, start, error);
	}
	if (start == end)
		return;
	for (; start < end; start += CHUNK) {
		enqueue(batch, start, end - start < CHUNK ? end : start + CHUNK);
		if (!weir__wire_is_empty(&line->wire))
			drive(batch);
	}
	leave_wheel(line);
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
		error = weir__check_timeout(batch->timeout, function);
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
	batch->timeout = timeout;
	batch->deadline = weir__deadline(timeout);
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

int weir_beanstalk_call(struct weir_beanstalk *client, const struct weir_beanstalk_command *command,
			weir_duration timeout, struct weir_beanstalk_reply *reply)
{
	struct weir_beanstalk_reply unwanted = {0};
	const int result =
		execute(client, command, 1, timeout, reply ? reply : &unwanted, __func__);

	weir_beanstalk_reply_clear(&unwanted);
	return result;
}

int weir_beanstalk_put(struct weir_beanstalk *client, const char *tube, const void *body,
		       size_t size, weir_duration timeout, uint64_t *id)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_PUT, .tube = tube, .body = body, .size = size};
	struct weir_beanstalk_reply reply = {0};
	const int result = execute(client, &command, 1, timeout, &reply, __func__);

	if (id)
		*id = reply.id;
	return result;
}

int weir_beanstalk_reserve(struct weir_beanstalk *client, const char *tube, weir_duration wait,
			   weir_duration timeout, struct weir_beanstalk_job **job)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_RESERVE, .tube = tube, .wait = wait};
	struct weir_beanstalk_reply reply = {0};
	int result;

	if (!job)
		return weir__fail_null(__func__, "job");
	result = execute(client, &command, 1, timeout, &reply, __func__);
	*job = reply.job;
	return result;
}

/* Returns the cause of a failure. */
static int hold_line(struct line *line, int64_t deadline)
{
	int error = 0;

	pthread_mutex_lock(&line->lock);
	if (weir__line_is_closing(line))
		error = weir__fail_ended(-ESHUTDOWN);
	else
		line->driver = DRIVER_CALLER;
	pthread_mutex_unlock(&line->lock);
	if (error)
		return error;
	error = connect_line(line, deadline);
	pthread_mutex_lock(&line->lock);
	line->holders += !error;
	pthread_mutex_unlock(&line->lock);
	leave_wheel(line);
	return error;
}

int weir_beanstalk_hold(struct weir_beanstalk *client, weir_duration timeout,
			struct weir_beanstalk **held)
{
	struct line *line;
	int error;

	if (!held)
		return weir__fail_null(__func__, "held");
	*held = NULL;
	error = weir__client_check_own(client, __func__);
	if (!error)
		error = weir__line_create(&line, client->client, WEIR_BEANSTALK_RESERVES);
	if (error)
		return error;
	error = hold_line(line, weir__deadline(timeout));
	if (!error) {
		*held = &line->handle;
		return 0;
	}
	weir__ref_drop(&line->ref);
	return weir__fail_because(weir__unsent_code(error), error, "no connection to hold: %s",
				  weir_error_message());
}

void weir_beanstalk_let_go(struct weir_beanstalk *held)
{
	struct line *line = held ? held->held : NULL;

	if (!line || weir__client_is_inherited(held->client))
		return;
	pthread_mutex_lock(&line->lock);
	line->holders--;
	weir__line_settle(line);
	pthread_mutex_unlock(&line->lock);
	weir__ref_drop(&line->ref);
}

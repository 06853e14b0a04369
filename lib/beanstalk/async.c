/*
 * Commands that end in a callback or a future. The future is decided just before
 * the command is written, so a cancellation that wins means that it never went
 * out. The exception is a reserve on a line of its own, which closing undoes.
 */
#include "beanstalk/async.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/future.h"
#include "beanstalk/job.h"
#include "beanstalk/outcome.h"
#include "beanstalk/pump.h"

struct call {
	struct weir_future future;
	struct timed_request timed;
	struct line *line;
	weir_beanstalk_callback *callback;
	void *user;
	bool may_wait;
	bool has_own_line;
	/* The loop's own. */
	bool is_decided_here;
	bool is_complete;

	atomic_bool reply_was_taken;
	struct weir_beanstalk_reply reply;
	struct weir_beanstalk_command command;
	const char *memory[];
};

static struct call *call_of(struct request *request)
{
	return container_of(request, struct call, timed.request);
}

/* Under the lock. Waiters are woken for a quarter of the room at a time, and not for each place. */
static void make_room(struct line *line, size_t *count, size_t by, size_t limit)
{
	const size_t mark = limit - (limit - 1) / 4 - 1;
	const bool was_above = *count > mark;

	*count -= by;
	if (was_above && *count <= mark)
		weir__bell_ring(&line->changed);
}

static void join_backlog(struct backlog *backlog, const struct call *call)
{
	backlog->count++;
	backlog->bytes += call->command.size;
}

static void leave_backlog(struct backlog *backlog, const struct call *call)
{
	const struct weir_beanstalk_config *config = &call->line->handle.client->config;

	make_room(call->line, &backlog->count, 1, config->max_pending);
	make_room(call->line, &backlog->bytes, call->command.size, config->max_pending_bytes);
}

/* The loop's side. */

static bool decide(struct call *call)
{
	if (!call->is_decided_here)
		call->is_decided_here = weir__future_decide(&call->future);
	return call->is_decided_here;
}

static bool commit(struct request *request)
{
	struct call *call = call_of(request);

	/* From here on, only the server's silence limits it. */
	if (weir__command_waits(&call->command))
		call->timed.deadline = WEIR_NEVER;
	if (call->has_own_line && weir__command_is_undone_by_closing(&call->command))
		return !weir__future_is_decided(&call->future);
	return decide(call);
}

static void complete(struct call *call, struct weir_beanstalk_reply *reply)
{
	if (call->is_complete || !decide(call)) {
		weir_beanstalk_reply_clear(reply);
		return;
	}
	call->is_complete = true;
	call->reply = *reply;
	weir__future_complete(&call->future, reply->result);
}

static void give_up(struct timed_request *timed)
{
	struct call *call = call_of(&timed->request);
	struct weir_beanstalk_reply reply = {
		.result = weir__fail_unknown(&call->command, -ETIMEDOUT, "no answer came in time")};

	timed->deadline = WEIR_NEVER;
	complete(call, &reply);
}

static void finish(struct request *request, struct weir_beanstalk_reply *reply)
{
	struct call *call = call_of(request);
	struct line *line = call->line;

	weir__line_conclude(line, &call->command, reply);
	pthread_mutex_lock(&line->lock);
	leave_backlog(&line->unanswered, call);
	pthread_mutex_unlock(&line->lock);
	weir_beanstalk_job_free(call->command.job);
	complete(call, reply);
	weir__ref_drop(&call->future.ref);
}

static const struct request_kind async_request = {.commit = commit, .finish = finish};

/* The future's side. */

static bool take_reply(struct call *call, int result, struct weir_beanstalk_reply *reply)
{
	if (atomic_exchange_explicit(&call->reply_was_taken, true, memory_order_relaxed))
		return false;
	*reply = call->reply;
	reply->result = result;
	return true;
}

/* Ends a reserve that is waiting. Any other command is dropped when its turn comes. */
static void withdraw(struct weir_future *future)
{
	struct call *call = container_of(future, struct call, future);

	if (call->has_own_line)
		weir__line_end_waits(call->line);
}

static void call_back(struct weir_future *future, int result)
{
	struct call *call = container_of(future, struct call, future);
	struct line *line = call->line;
	struct weir_beanstalk_reply reply;
	struct weir_frame frame;

	take_reply(call, result, &reply);
	weir__frame_enter(&weir__client_callbacks, &frame, line->handle.client);
	call->callback(call->user, &reply);
	weir__frame_leave(&weir__client_callbacks, &frame);
	pthread_mutex_lock(&line->lock);
	leave_backlog(&line->undelivered, call);
	weir__line_settle(line);
	pthread_mutex_unlock(&line->lock);
}

static void destroy(struct weir_future *future)
{
	struct call *call = container_of(future, struct call, future);
	struct weir_beanstalk_reply reply;

	if (take_reply(call, 0, &reply))
		weir_beanstalk_reply_clear(&reply);
	weir__ref_drop(&call->line->ref);
	free(call);
}

static const struct weir_future_kind async_future = {
	.on_cancel = withdraw,
	.deliver = call_back,
	.destroy = destroy,
};

/* The caller's side. */

static bool is_at_limit(const struct backlog *backlog, const struct weir_beanstalk_config *config)
{
	return backlog->count >= config->max_pending || backlog->bytes >= config->max_pending_bytes;
}

static bool is_full(const struct line *line)
{
	const struct weir_beanstalk_config *config = &line->handle.client->config;

	/* A callback does not wait for callbacks, as they may be waiting behind it. */
	return is_at_limit(&line->unanswered, config) ||
	       (is_at_limit(&line->undelivered, config) && !weir__client_callbacks.innermost);
}

/* Under the lock. */
static int await_room(struct line *line, const struct call *call)
{
	bool in_time = true;
	int error;

	while (!(error = weir__line_admit(line, &call->command)) && is_full(line)) {
		if (line->handle.client->config.fail_when_full || !call->may_wait || !in_time)
			return weir_fail(
				in_time ? -EAGAIN : -ETIMEDOUT,
				"%s was not sent: %zu commands of %zu bytes are unanswered, "
				"and %zu callbacks have yet to run, for %zu bytes",
				weir__verb_of(&call->command)->name, line->unanswered.count,
				line->unanswered.bytes, line->undelivered.count,
				line->undelivered.bytes);
		in_time =
			weir__bell_wait_outside(&line->changed, &line->lock, call->timed.deadline);
	}
	return error;
}

static int submit(struct call *call, bool has_handle)
{
	struct line *line = call->line;
	int error;

	pthread_mutex_lock(&line->lock);
	error = await_room(line, call);
	if (!error)
		error = weir__client_need_loop(line->handle.client);
	if (!error) {
		/* The first reference is now the request's. */
		if (has_handle)
			weir__ref_take(&call->future.ref);
		if (call->command.job)
			weir__ref_take(&weir__job_of(call->command.job)->ref);
		line->waits += weir__command_waits(&call->command);
		join_backlog(&line->unanswered, call);
		if (call->callback)
			join_backlog(&line->undelivered, call);
		weir__pump_submit(line, &call->timed);
	}
	pthread_mutex_unlock(&line->lock);
	return error;
}

/* A thread keeps to one, which keeps its commands in order. */
static struct line *pipeline_of(const struct client *client)
{
	static atomic_uint threads;
	static WEIR_THREAD_LOCAL unsigned number;

	while (!number)
		number = atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed) + 1;
	return client->pipelines[number % client->config.pipelines];
}

/* Gives the call a reference to its line. */
static int choose_line(struct call *call, const struct weir_beanstalk *handle)
{
	call->line = weir__line_bound(handle, &call->command);
	call->has_own_line = !call->line && weir__command_has(&call->command, RESERVES);
	if (call->has_own_line)
		return weir__line_create(&call->line, handle->client, WEIR_BEANSTALK_RESERVES);
	if (!call->line)
		call->line = pipeline_of(handle->client);
	weir__ref_take(&call->line->ref);
	return 0;
}

static int check(const struct weir_beanstalk *handle, const struct weir_beanstalk_command *command,
		 weir_duration timeout, bool has_receiver)
{
	const char *function = "weir_beanstalk_call_async";
	int error = weir__client_check(handle, function);

	if (error)
		return error;
	if (!command)
		return weir__fail_null(function, "command");
	if (!has_receiver)
		return weir_fail(-EINVAL, "%s: callback and future are both NULL", function);
	error = weir__check_timeout(timeout, function);
	return error ? error : weir__client_check_command(handle->client, command);
}

static int start(struct weir_beanstalk *client, const struct weir_beanstalk_command *command,
		 weir_duration timeout, weir_beanstalk_callback *callback, void *user,
		 struct weir_future **future, bool may_wait)
{
	int error = check(client, command, timeout, callback || future);
	struct call *call;

	if (future)
		*future = NULL;
	if (error)
		return error;
	call = malloc(sizeof(*call) + weir__command_extent(command));
	if (!call)
		return weir__fail_memory("an async command");
	*call = (struct call){.timed = {.deadline = weir__deadline(timeout), .give_up = give_up},
			      .callback = callback,
			      .user = user,
			      .may_wait = may_wait};
	weir__command_copy(&call->command, command, call->memory);
	weir__request_init(&call->timed.request, &async_request, &call->command);
	error = choose_line(call, client);
	if (error) {
		free(call);
		return error;
	}
	weir__future_init(&call->future, &async_future, callback ? &call->line->callbacks : NULL);
	/* The callback may run at once, and may look for the handle or free it. */
	if (future)
		*future = &call->future;
	error = submit(call, future != NULL);
	if (error && future)
		*future = NULL;
	if (error)
		weir__future_scrap(&call->future);
	return error;
}

int weir_beanstalk_call_async(struct weir_beanstalk *client,
			      const struct weir_beanstalk_command *command, weir_duration timeout,
			      weir_beanstalk_callback *callback, void *user,
			      struct weir_future **future)
{
	return start(client, command, timeout, callback, user, future, true);
}

int weir__call_without_waiting(struct weir_beanstalk *handle,
			       const struct weir_beanstalk_command *command, weir_duration timeout,
			       struct weir_future **future)
{
	return start(handle, command, timeout, NULL, NULL, future, false);
}

int weir_beanstalk_take_reply(struct weir_future *future, weir_duration timeout,
			      struct weir_beanstalk_reply *reply)
{
	struct call *call;
	int result;

	if (!reply)
		return weir__fail_null(__func__, "reply");
	*reply = (struct weir_beanstalk_reply){0};
	if (!future)
		return reply->result = weir__fail_null(__func__, "future");
	call = container_of(future, struct call, future);
	if (future->kind != &async_future || call->callback)
		return reply->result = weir_fail(
			       -EINVAL, "%s: the future is not a command's, or that has a callback",
			       __func__);
	result = weir_future_wait(future, timeout);
	if (result == -ETIMEDOUT && !weir_future_is_done(future))
		return reply->result = weir_fail(-EINPROGRESS, "%s", weir_error_message());
	/* It may have completed just after the wait ran out. */
	if (result == -ETIMEDOUT)
		result = weir_future_wait(future, timeout);
	if (result == WEIR_EFORKED)
		return reply->result = result;
	if (!take_reply(call, result, reply))
		return reply->result =
			       weir_fail(-EALREADY, "%s: the reply was taken before", __func__);
	return result;
}

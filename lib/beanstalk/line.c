/* A line's life, and the rules that hold whoever drives it. */
#include "beanstalk/line.h"

#include <errno.h>
#include <stdlib.h>

#include "beanstalk/job.h"
#include "beanstalk/outcome.h"
#include "beanstalk/pump.h"
#include "net/conn.h"

static void destroy(struct weir_ref *ref)
{
	struct line *line = container_of(ref, struct line, ref);
	struct client *client = line->handle.client;

	pthread_mutex_lock(&client->lock);
	LIST_REMOVE(line, link);
	pthread_mutex_unlock(&client->lock);
	weir__pump_finish(line);
	pthread_mutex_destroy(&line->lock);
	free(line);
	weir__ref_drop(&client->ref);
}

int weir__line_create(struct line **line, struct client *client, enum weir_beanstalk_pool pool)
{
	struct line *made = malloc(sizeof(*made));

	*line = made;
	if (!made)
		return weir__fail_memory("a call to beanstalkd");
	*made = (struct line){
		.handle = {client, made}, .pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
	weir__ref_init(&made->ref, 1, destroy);
	weir__strand_init(&made->callbacks, &made->ref);
	weir__wire_init(&made->wire, &client->config);
	weir__pump_init(made);
	weir__ref_take(&client->ref);
	pthread_mutex_lock(&client->lock);
	LIST_INSERT_HEAD(&client->lines, made, link);
	pthread_mutex_unlock(&client->lock);
	return 0;
}

struct line *weir__line_bound(const struct weir_beanstalk *handle,
			      const struct weir_beanstalk_command *command)
{
	return command->job ? weir__job_of(command->job)->line : handle->held;
}

int weir__line_admit(struct line *line, const struct weir_beanstalk_command *command)
{
	int cause = line->ended;

	if (command->job && weir__job_of(command->job)->state != JOB_RESERVED)
		return weir__job_fail_finished(command);
	if ((!command->job && weir__line_is_closing(line)) ||
	    (line->refuses_waits && weir__command_waits(command)))
		cause = -ESHUTDOWN;
	if (!cause)
		return 0;
	weir__fail_ended(cause);
	return weir__fail_unsent(command, cause, weir_error_message());
}

void weir__line_release(struct line *line, bool is_reusable)
{
	if (is_reusable) {
		weir_release(&line->lease);
	} else if (line->lease.object) {
		/* The pool closes it later. Meanwhile, nothing more must reach the server. */
		weir__conn_interrupt(line->lease.object, WEIR_EBROKEN);
		weir_discard(&line->lease);
	}
}

void weir__line_settle(struct line *line)
{
	if (line->driver == DRIVER_NONE && (line->ended || !line->holders)) {
		weir__line_release(line, !line->ended && !line->has_orphan);
		if (!line->ended && !line->is_shared)
			line->ended = WEIR_ECLOSED;
	}
	if (weir__line_is_closing(line))
		weir__bell_ring(&line->handle.client->line_changed);
}

void weir__line_interrupt(struct line *line)
{
	if (!line->ended)
		line->ended = -ESHUTDOWN;
	if (line->lease.object)
		weir__conn_interrupt(line->lease.object, -ESHUTDOWN);
	weir__pump_wake(line);
	weir__line_settle(line);
}

void weir__line_end_waits(struct line *line)
{
	pthread_mutex_lock(&line->lock);
	line->refuses_waits = true;
	if (line->waits)
		weir__line_interrupt(line);
	weir__bell_ring(&line->changed);
	pthread_mutex_unlock(&line->lock);
}

void weir__line_fail(struct line *line, int cause)
{
	weir__wire_detach(&line->wire);
	pthread_mutex_lock(&line->lock);
	weir__line_release(line, false);
	if (line->ended == -ESHUTDOWN)
		cause = weir__fail_ended(line->ended);
	else if (!line->ended && !line->is_shared)
		line->ended = cause == -ETIMEDOUT || cause == -ENOMEM ? WEIR_ECLOSED : cause;
	pthread_mutex_unlock(&line->lock);
	weir__wire_abort(&line->wire, cause);
}

int weir__line_attach(struct line *line, size_t quota)
{
	struct weir_conn *conn = line->lease.object;

	/* A claim has made this check. Here it tells a lost reservation from an unknown outcome. */
	if (line->has_been_attached && !line->is_shared &&
	    weir_socket_check(weir__conn_socket(conn)) < 0)
		return weir_fail(WEIR_ECLOSED, "%s has closed the connection",
				 weir_conn_get_address(conn));
	line->has_been_attached = true;
	return weir__wire_attach(&line->wire, conn, quota);
}

static void conclude_job(struct line *line, const struct weir_beanstalk_command *command,
			 int result)
{
	struct job *job = weir__job_of(command->job);
	const bool is_finished = !result && weir__command_has(command, FINISHES_JOB);

	if (job->state != JOB_RESERVED || (!is_finished && result != WEIR_BEANSTALK_ELOST))
		return;
	job->state = is_finished ? JOB_FINISHED : JOB_LOST;
	line->holders--;
}

void weir__line_conclude(struct line *line, const struct weir_beanstalk_command *command,
			 struct weir_beanstalk_reply *reply)
{
	int ended = 0;

	if (!command->job && !weir__command_has(command, RESERVES))
		return;
	pthread_mutex_lock(&line->lock);
	line->waits -= weir__command_waits(command);
	if (command->job)
		conclude_job(line, command, reply->result);
	else if (reply->job && line->ended)
		ended = line->ended;
	else if (reply->job)
		weir__job_bind(reply->job, line);
	pthread_mutex_unlock(&line->lock);
	if (!ended)
		return;
	/* The connection was interrupted as the job arrived, so the server has taken it back. */
	weir_beanstalk_reply_clear(reply);
	weir__fail_ended(ended);
	*reply = (struct weir_beanstalk_reply){
		.result = weir__fail_unknown(command, ended, weir_error_message())};
}

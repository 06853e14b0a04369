/* Jobs as handles, and the blocking calls that finish them. */
#include "beanstalk/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "beanstalk/line.h"

static void leave_line(struct job *job, struct line *line)
{
	pthread_mutex_lock(&line->lock);
	if (job->state == JOB_RESERVED) {
		line->has_orphan = true;
		line->holders--;
		weir__line_settle(line);
	}
	pthread_mutex_unlock(&line->lock);
	weir__ref_drop(&line->ref);
}

static void destroy(struct weir_ref *ref)
{
	struct job *job = container_of(ref, struct job, ref);

	/* A forked child leaves the parent's connection alone. */
	if (job->line && !weir__client_is_inherited(job->line->handle.client))
		leave_line(job, job->line);
	free(job->body);
	free(job);
}

int weir__job_make(struct weir_beanstalk_job **made, struct answer *answer)
{
	struct job *job = malloc(sizeof(*job));

	if (!job)
		return weir__fail_memory("a job");
	*job = (struct job){
		.visible = {.id = answer->number, .body = answer->body, .size = answer->size},
		.body = answer->body,
	};
	answer->body = NULL;
	weir__ref_init(&job->ref, 1, destroy);
	*made = &job->visible;
	return 0;
}

void weir__job_bind(struct weir_beanstalk_job *visible, struct line *line)
{
	struct job *job = weir__job_of(visible);

	job->state = JOB_RESERVED;
	job->line = line;
	line->holders++;
	weir__ref_take(&line->ref);
}

void weir_beanstalk_job_free(struct weir_beanstalk_job *job)
{
	if (job)
		weir__ref_drop(&weir__job_of(job)->ref);
}

int weir__job_fail_lost(const struct weir_beanstalk_command *command, const char *reason)
{
	return weir_fail(WEIR_BEANSTALK_ELOST, "%s: the reservation of job %" PRIu64 " is lost: %s",
			 weir__verb_of(command)->name, command->job->id, reason);
}

int weir__job_fail_finished(const struct weir_beanstalk_command *command)
{
	if (weir__job_of(command->job)->state == JOB_LOST)
		return weir__job_fail_lost(command, "an earlier command found that");
	return weir_fail(-ESTALE, "%s: job %" PRIu64 " was finished before",
			 weir__verb_of(command)->name, command->job->id);
}

static int call(const struct weir_beanstalk_command *command, weir_duration timeout,
		const char *function)
{
	struct line *line;

	if (!command->job)
		return weir__fail_null(function, "job");
	line = weir__job_of(command->job)->line;
	if (!line)
		return weir_fail(-EINVAL, "%s: the job was peeked at, not reserved", function);
	return weir_beanstalk_call(&line->handle, command, timeout, NULL);
}

int weir_beanstalk_job_delete(struct weir_beanstalk_job *job, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_DELETE, .job = job};

	return call(&command, timeout, __func__);
}

int weir_beanstalk_job_release(struct weir_beanstalk_job *job, uint32_t priority,
			       weir_duration delay, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_RELEASE, .job = job, .priority = priority, .delay = delay};

	return call(&command, timeout, __func__);
}

int weir_beanstalk_job_bury(struct weir_beanstalk_job *job, uint32_t priority,
			    weir_duration timeout)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_BURY, .job = job, .priority = priority};

	return call(&command, timeout, __func__);
}

int weir_beanstalk_job_touch(struct weir_beanstalk_job *job, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_TOUCH, .job = job};

	return call(&command, timeout, __func__);
}

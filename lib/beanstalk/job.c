/* A job's life, and its hold on the line that reserved it. */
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
	if (job->line && !weir__is_inherited(job->line->handle.client->forks))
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

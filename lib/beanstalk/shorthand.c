/* The short forms of the commonest blocking calls. */
#include <errno.h>

#include "beanstalk/blocking.h"
#include "beanstalk/job.h"
#include "beanstalk/line.h"

int weir_beanstalk_put(struct weir_beanstalk *client, const char *tube, const void *body,
		       size_t size, weir_duration timeout, uint64_t *id)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_PUT, .tube = tube, .body = body, .size = size};
	struct weir_beanstalk_reply reply = {0};
	const int result = weir__call(client, &command, timeout, &reply, __func__);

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
	result = weir__call(client, &command, timeout, &reply, __func__);
	*job = reply.job;
	return result;
}

static int call_on_job(const struct weir_beanstalk_command *command, weir_duration timeout,
		       const char *function)
{
	struct line *line;

	if (!command->job)
		return weir__fail_null(function, "job");
	line = weir__job_of(command->job)->line;
	if (!line)
		return weir_fail(-EINVAL, "%s: the job was peeked at, not reserved", function);
	return weir__call(&line->handle, command, timeout, NULL, function);
}

int weir_beanstalk_job_delete(struct weir_beanstalk_job *job, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_DELETE, .job = job};

	return call_on_job(&command, timeout, __func__);
}

int weir_beanstalk_job_release(struct weir_beanstalk_job *job, uint32_t priority,
			       weir_duration delay, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_RELEASE, .job = job, .priority = priority, .delay = delay};

	return call_on_job(&command, timeout, __func__);
}

int weir_beanstalk_job_bury(struct weir_beanstalk_job *job, uint32_t priority,
			    weir_duration timeout)
{
	const struct weir_beanstalk_command command = {
		.verb = WEIR_BEANSTALK_BURY, .job = job, .priority = priority};

	return call_on_job(&command, timeout, __func__);
}

int weir_beanstalk_job_touch(struct weir_beanstalk_job *job, weir_duration timeout)
{
	const struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_TOUCH, .job = job};

	return call_on_job(&command, timeout, __func__);
}

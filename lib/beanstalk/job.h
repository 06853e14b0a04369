/* A job's insides. */
#ifndef WEIR_BEANSTALK_JOB_H
#define WEIR_BEANSTALK_JOB_H

#include "base/ref.h"
#include "beanstalk/parser.h"

struct line;

enum job_state {
	JOB_PEEKED,
	JOB_RESERVED,
	JOB_FINISHED,
	JOB_LOST,
};

struct job {
	struct weir_beanstalk_job visible;
	struct weir_ref ref; /* the handle's, and one for each async command on it */
	char *body;
	struct line *line;    /* NULL if it was only peeked at */
	enum job_state state; /* under the line's lock */
};

static inline struct job *weir__job_of(struct weir_beanstalk_job *visible)
{
	return container_of(visible, struct job, visible);
}

/* Makes a peeked job, which takes over the answer's body. */
int weir__job_make(struct weir_beanstalk_job **made, struct answer *answer);

/* Makes it a reserved one, which holds the line. Under the line's lock. */
void weir__job_bind(struct weir_beanstalk_job *visible, struct line *line);

/* Fails a command on a job with WEIR_BEANSTALK_ELOST. */
int weir__job_fail_lost(const struct weir_beanstalk_command *command, const char *reason);

/* Fails a command on a job that is no longer reserved. Under the line's lock. */
int weir__job_fail_finished(const struct weir_beanstalk_command *command);

#endif

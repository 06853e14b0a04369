/* What each verb needs, how it is written, and which answers it may get. No I/O, and no state. */
#ifndef WEIR_BEANSTALK_COMMAND_H
#define WEIR_BEANSTALK_COMMAND_H

#include "beanstalk/parser.h"

#define DEFAULT_TUBE "default"
/* The longest line, which is pause-tube's, and a NUL. */
#define COMMAND_LINE_CAPACITY (sizeof("pause-tube  4294967295\r\n") + WEIR_BEANSTALK_MAX_NAME)

enum verb_trait {
	/* The arguments on its line, in this order. */
	SENDS_ID = 1 << 0,
	SENDS_TUBE = 1 << 1,
	SENDS_PRIORITY = 1 << 2,
	SENDS_DELAY = 1 << 3,
	SENDS_BODY = 1 << 4, /* after a time to run and a size */
	SENDS_COUNT = 1 << 5,
	SENDS_WAIT = 1 << 6,

	USES_TUBE = 1 << 7,
	WATCHES_TUBES = 1 << 8,
	RESERVES = 1 << 9,
	TAKES_JOB = 1 << 10,
	NEEDS_JOB = 1 << 11,
	FINISHES_JOB = 1 << 12,
};

struct verb {
	const char *name;
	unsigned traits;
	enum answer_word success;
	unsigned other_words; /* a bit for each, beside those that any command may get */
};

/* Refuses what the server would, or would misread: -EINVAL or -EMSGSIZE. */
int weir__command_check(const struct weir_beanstalk_command *command, size_t max_job_size);

/* This and all that follows is for commands that have passed weir__command_check(). */
const struct verb *weir__verb_of(const struct weir_beanstalk_command *command);

static inline bool weir__command_has(const struct weir_beanstalk_command *command, unsigned traits)
{
	return weir__verb_of(command)->traits & traits;
}

static inline const char *weir__command_tube(const struct weir_beanstalk_command *command)
{
	return command->tube ? command->tube : DEFAULT_TUBE;
}

/* Whether the server may keep it waiting for a job. */
static inline bool weir__command_waits(const struct weir_beanstalk_command *command)
{
	return command->verb == WEIR_BEANSTALK_RESERVE && command->wait.ns > 0;
}

/* Not so reserve-job, which leaves a buried or delayed job ready. */
static inline bool weir__command_is_undone_by_closing(const struct weir_beanstalk_command *command)
{
	return command->verb == WEIR_BEANSTALK_RESERVE;
}

/* Rounds up. */
static inline int64_t weir__whole_seconds(weir_duration span)
{
	return span.ns > 0 ? (span.ns - 1) / WEIR_SECOND + 1 : 0;
}

/* How much memory weir__command_copy() needs for what the command points to, other than its job. */
size_t weir__command_extent(const struct weir_beanstalk_command *command);
void weir__command_copy(struct weir_beanstalk_command *copy,
			const struct weir_beanstalk_command *command, const char **memory);

/* Writes the command's line, with `wait` seconds in place of its own, and returns the length. */
size_t weir__command_write(const struct weir_beanstalk_command *command, int64_t wait,
			   char line[COMMAND_LINE_CAPACITY]);

#endif

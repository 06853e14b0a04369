/* The calling thread as a line's driver. */
#ifndef WEIR_BEANSTALK_CALLER_H
#define WEIR_BEANSTALK_CALLER_H

#include "beanstalk/line.h"

struct caller {
	weir_duration timeout;
	int64_t deadline;  /* put off by the time that the server spends waiting for a job */
	struct line *line; /* that it is driving */
};

/* Waits for the line to have no driver, and becomes that. `first` is the command to come. */
int weir__caller_start(struct caller *caller, struct line *line,
		       const struct weir_beanstalk_command *first);

/* Gets the line a connection. Returns the cause of a failure: the allocator's, if to blame. */
int weir__caller_connect(const struct caller *caller);

/* Connects if need be, and ends every request on the wire. */
void weir__caller_drive(struct caller *caller);

/* Leaves the line to the loop if async commands have come, or else to the next caller. */
void weir__caller_stop(const struct caller *caller);

#endif

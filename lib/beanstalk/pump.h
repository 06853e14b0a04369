/* The loop as a line's driver. */
#ifndef WEIR_BEANSTALK_PUMP_H
#define WEIR_BEANSTALK_PUMP_H

#include "beanstalk/line.h"

/* Every request that the loop drives is one of these. */
struct timed_request {
	struct request request;
	int64_t deadline;
	/* The deadline has passed, with the command sent. It stays on the wire, for its answer. */
	void (*give_up)(struct timed_request *timed);
};

/* With the line's first and last reference. */
void weir__pump_init(struct line *line);
void weir__pump_finish(struct line *line);

/* The rest need the line's lock. */

/* Queues a request that the line has admitted, for as soon as no caller is driving. */
void weir__pump_submit(struct line *line, struct timed_request *timed);
/* Makes the loop the driver of a line that has none. */
void weir__pump_start(struct line *line);
/* Has the loop look at the line again, if it is the driver or has requests waiting. */
void weir__pump_wake(struct line *line);

#endif

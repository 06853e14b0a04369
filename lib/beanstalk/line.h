/*
 * A line is a right of way to one connection. A blocking call has one for its
 * duration, a reserve passes its own to the job, a held connection is one, and a
 * few shared ones carry the async commands.
 *
 * At most one thread drives a line: a caller, for its own blocking commands, or
 * the loop, for async ones. The driver alone touches the wire, and it does so
 * without the lock. A line gives its connection back whenever it has neither a
 * driver nor a holder. A shared line then claims another when it needs one; any
 * other has ended, so that a job's command can never go out on a second connection.
 *
 * Drop no reference under the lock.
 */
#ifndef WEIR_BEANSTALK_LINE_H
#define WEIR_BEANSTALK_LINE_H

#include "base/error.h"
#include "base/strand.h"
#include "beanstalk/client.h"
#include "beanstalk/wire.h"

enum driver {
	DRIVER_NONE,
	DRIVER_CALLER,
	DRIVER_LOOP,
};

/* What the loop needs to drive a line. See pump.c. */
struct pump {
	/* Under the line's lock. */
	bool is_woken;
	struct weir_future *claim; /* until its callback runs */
	struct request_queue incoming;
	int64_t incoming_deadline; /* the earliest in `incoming` */
	struct weir_lease claimed;
	struct weir_error claim_failure; /* its cause is zero if there is none */

	/* The loop's own. */
	struct weir_task turn;
	struct weir_timer timer;
	struct weir_loop_watch watch;
	uint32_t interest; /* zero while the socket is not in the loop */
	int64_t deadline;  /* no request on the wire has an earlier one */
	bool has_used_timer;
};

/* Async commands, and the bytes in their bodies. */
struct backlog {
	size_t count;
	size_t bytes;
};

struct line {
	struct weir_beanstalk handle;
	struct weir_ref ref;
	enum weir_beanstalk_pool pool;
	bool is_shared;
	LIST_ENTRY(line) link;
	struct weir_strand callbacks;
	struct weir_bell changed; /* the driver has left, or there is room, or it is closing */

	pthread_mutex_t lock;
	enum driver driver;
	struct weir_lease lease;
	size_t holders; /* unfinished jobs, and a handle from weir_beanstalk_hold() */
	size_t waits;	/* unfinished reserves that may wait */
	bool refuses_waits;
	bool has_orphan; /* a job was freed while reserved, and closing gives it back */
	int ended;	 /* why it will have no connection again, or zero */
	struct backlog unanswered;
	struct backlog undelivered; /* those whose callback has yet to return */

	bool has_been_attached; /* the driver's */
	struct pump pump;
	struct wire wire;
};

/* It has one reference, and no connection yet. */
int weir__line_create(struct line **line, struct client *client, enum weir_beanstalk_pool pool);

/* The line that a command is bound to, by its job or by the handle; or NULL. */
struct line *weir__line_bound(const struct weir_beanstalk *handle,
			      const struct weir_beanstalk_command *command);

/* The driver gives up the connection because of `cause`, and ends every request on the wire. */
void weir__line_fail(struct line *line, int cause);

/* The driver puts the lease's connection on the wire, unless that has failed while idle. */
int weir__line_attach(struct line *line, size_t quota);

/* Books the end of a command. A reserved job becomes a holder, and a finished one ceases to be. */
void weir__line_conclude(struct line *line, const struct weir_beanstalk_command *command,
			 struct weir_beanstalk_reply *reply);

/* Ends any waiting reserve, by closing the connection, and refuses later ones. */
void weir__line_end_waits(struct line *line);

/* The rest need the lock. */

/* Whether the line can take the command now. If not, the thread's error says why. */
int weir__line_admit(struct line *line, const struct weir_beanstalk_command *command);
/* Ends the line, and wakes its driver. */
void weir__line_interrupt(struct line *line);
/* Gives back the connection, which is detached. */
void weir__line_release(struct line *line, bool is_reusable);
/* Call it after any change to the driver, the holders or the callbacks. */
void weir__line_settle(struct line *line);

static inline bool weir__line_is_closing(const struct line *line)
{
	return atomic_load_explicit(&line->handle.client->is_closing, memory_order_relaxed);
}

#endif

/* A client's insides. Its lines, jobs, futures and workers keep this memory alive. */
#ifndef WEIR_BEANSTALK_CLIENT_H
#define WEIR_BEANSTALK_CLIENT_H

#include <sched.h>
#include <sys/queue.h>
#include <weir/beanstalk.h>

#include "base/fork.h"
#include "base/frame.h"
#include "base/ref.h"
#include "net/loop.h"

struct line;

/* The public handle. */
struct weir_beanstalk {
	struct client *client;
	struct line *held; /* NULL in the client's own handle */
};

struct client {
	struct weir_beanstalk handle;
	struct weir_ref ref;
	struct weir_beanstalk_config config; /* with the defaults filled in, and no name */
	unsigned forks;
	bool uses_threads;
	/* Only for a line that has a driver, which a shutdown waits for. */
	struct weir_pool *pools[WEIR_BEANSTALK_RESERVES + 1];

	/* It starts with the first async command or worker: blocking calls need none. */
	struct weir_loop loop;
	cpu_set_t loop_cores; /* those of the thread that made the client */
	atomic_bool has_loop;
	pthread_mutex_t loop_lock; /* for starting it; no other lock is taken under it */

	/* Stored before a shutdown takes each line's lock, and read under that lock. */
	atomic_bool is_closing;
	struct weir_bell line_changed; /* rung only once it is closing */
	pthread_mutex_t lock;	       /* guards `lines`, and comes before any line's lock */
	LIST_HEAD(line_list, line) lines;
	struct line *pipelines[];
};

/* The clients whose callbacks this thread is in. */
WEIR_HIDDEN extern WEIR_THREAD_LOCAL struct weir_frames weir__client_callbacks;

/* Refuses NULL, and a handle from before fork(). */
int weir__client_check(const struct weir_beanstalk *handle, const char *function);
/* The same, and refuses a held connection. */
int weir__client_check_own(const struct weir_beanstalk *handle, const char *function);

/* The checks that every form of call makes on its timeout, and on each command. */
int weir__check_timeout(weir_duration timeout, const char *function);
int weir__client_check_command(const struct client *client,
			       const struct weir_beanstalk_command *command);

/*
 * Starts the loop, unless it runs already. Hold the lock of a line that has just
 * admitted a command, or the client's own handle: either keeps a destroy away.
 */
int weir__client_need_loop(struct client *client);

/* weir_beanstalk_shutdown(), for a handle that has been checked. In shutdown.c. */
int weir__client_shut_down(struct client *client, weir_duration timeout, int64_t deadline);

#endif

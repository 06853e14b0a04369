/*
 * The event loop: a thread that waits on epoll, and that other threads reach
 * through an eventfd. Each round handles a batch of events, then the tasks that
 * were posted, then `after_batch`. Nothing that runs on it may wait.
 *
 * It keeps no time: arm a weir_timer that posts a task.
 */
#ifndef WEIR_NET_LOOP_H
#define WEIR_NET_LOOP_H

#include <pthread.h>
#include <sys/epoll.h>

#include "base/park.h"
#include "base/task.h"

#define WEIR_LOOP_BATCH 128

/* One descriptor's place in a loop, embedded in its owner. Set `on_ready`. */
struct weir_loop_watch {
	/* `events` are epoll's. EPOLLERR and EPOLLHUP come whatever the interest. */
	void (*on_ready)(struct weir_loop_watch *watch, uint32_t events);
	int fd;
	/* Written before the kernel is told, and read after it has answered, to order the two. */
	atomic_bool published;
};

/* Embedded in its owner. The first two fields are settings, and the rest starts as zero. */
struct weir_loop {
	/* Ends each round, so that many replies can share a write. May be NULL. */
	void (*after_batch)(struct weir_loop *loop);
	/* How many times to poll before sleeping, for as long as that pays. */
	unsigned spin_tries;

	int epoll_fd;
	int wake_fd;
	pthread_t thread;
	struct weir_inbox inbox;
	/* The number of the sleep that nobody has ended yet, or zero. */
	_Atomic uint64_t sleep;
	struct weir_task stop;

	/* The loop thread's own. */
	uint64_t sleeps;
	bool stopping;
	struct weir_spin spin;
	int next_event;
	int event_count;
	struct epoll_event events[WEIR_LOOP_BATCH];
};

/* Starts the thread. `name` begins with "weir-", and has at most 15 bytes. */
WEIR_PRIVATE int weir__loop_start(struct weir_loop *loop, const char *name);

/*
 * Runs what was posted, and what that posts in turn, then joins the thread and
 * closes the loop's descriptors. Call it from another thread, once every other
 * thread's call on this loop has returned.
 */
WEIR_PRIVATE void weir__loop_stop(struct weir_loop *loop);

/* Closes a forked child's copies of the descriptors, and leaves the parent's loop as it is. */
WEIR_PRIVATE void weir__loop_abandon(struct weir_loop *loop);

/* Whether the caller is this loop's thread. */
WEIR_PRIVATE bool weir__loop_is_current(const struct weir_loop *loop);

/*
 * Runs `task` on the loop, after the current batch and after the tasks posted
 * before it. Lock-free, and makes no system call unless the loop sleeps. It
 * touches the loop after the task may have run.
 */
WEIR_PRIVATE void weir__loop_post(struct weir_loop *loop, struct weir_task *task);

/*
 * From any thread. `interest` is epoll's: EPOLLIN, EPOLLOUT, EPOLLET and so on.
 * on_ready may run before this returns, and sees what the caller stored before.
 */
WEIR_PRIVATE int weir__loop_add(struct weir_loop *loop, struct weir_loop_watch *watch, int fd,
				uint32_t interest);

/*
 * From any thread, while the watch is in the loop; it cannot fail. The current
 * batch may still hold an event of the old interest.
 */
WEIR_PRIVATE void weir__loop_change(struct weir_loop *loop, struct weir_loop_watch *watch,
				    uint32_t interest);

/*
 * On the loop's thread, before the descriptor is closed. on_ready does not run
 * again, even for an event in the current batch, so the watch may be freed.
 */
WEIR_PRIVATE void weir__loop_remove(struct weir_loop *loop, struct weir_loop_watch *watch);

#endif

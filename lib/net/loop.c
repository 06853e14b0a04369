/*
 * The event loop. Before it sleeps it publishes that sleep's number, and then
 * looks at its inbox; a poster pushes, and then looks for a number. So one of
 * them sees the other. A poster clears the number only after its write to the
 * eventfd, so one that is frozen half way holds up nobody.
 */
#include "net/loop.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/threads.h"
#include "net/socket.h"

static WEIR_THREAD_LOCAL const struct weir_loop *current_loop;

static bool has_tasks(struct weir_loop *loop)
{
	/* seq_cst: pairs with weir__inbox_push(). */
	return atomic_load(&loop->inbox.newest) != NULL;
}

static bool collect_events(struct weir_loop *loop, int timeout)
{
	const int count = epoll_wait(loop->epoll_fd, loop->events, WEIR_LOOP_BATCH, timeout);

	/* Only a debugger or SIGSTOP makes it fail, with EINTR. */
	loop->event_count = count > 0 ? count : 0;
	return count > 0;
}

/* Events come first, so that a stream of tasks cannot starve the sockets. */
static bool finds_work(void *loop)
{
	return collect_events(loop, 0) || has_tasks(loop);
}

static void await_work(struct weir_loop *loop)
{
	if (loop->spin_tries && weir__spin(&loop->spin, loop->spin_tries, finds_work, loop))
		return;
	/* seq_cst: pairs with weir__loop_post(), and precedes has_tasks(). */
	atomic_store(&loop->sleep, has_tasks(loop) ? 0 : ++loop->sleeps);
	collect_events(loop, has_tasks(loop) ? 0 : -1);
	atomic_store_explicit(&loop->sleep, 0, memory_order_relaxed);
}

static void handle_events(struct weir_loop *loop)
{
	for (loop->next_event = 0; loop->next_event < loop->event_count;) {
		const struct epoll_event event = loop->events[loop->next_event++];
		struct weir_loop_watch *watch = event.data.ptr;

		/* NULL is the eventfd, or a removed watch. Acquire: pairs with tell_kernel(). */
		if (watch && atomic_load_explicit(&watch->published, memory_order_acquire))
			watch->on_ready(watch, event.events);
	}
}

static void *serve(void *argument)
{
	struct weir_loop *loop = argument;

	current_loop = loop;
	while (!loop->stopping || has_tasks(loop)) {
		await_work(loop);
		handle_events(loop);
		if (has_tasks(loop))
			weir__tasks_run(weir__inbox_take(&loop->inbox, NULL));
		if (loop->after_batch)
			loop->after_batch(loop);
	}
	return NULL;
}

static void begin_stopping(struct weir_task *task)
{
	container_of(task, struct weir_loop, stop)->stopping = true;
}

static int open_descriptors(struct weir_loop *loop)
{
	/* Each write is an edge, so the eventfd is never read. */
	struct epoll_event wake = {.events = EPOLLIN | EPOLLET};

	loop->wake_fd = -1;
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll_fd >= 0)
		loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loop->wake_fd < 0 || epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, loop->wake_fd, &wake))
		return weir__fail_errno(errno, "cannot make an event loop");
	return 0;
}

int weir__loop_start(struct weir_loop *loop, const char *name)
{
	int error = open_descriptors(loop);

	loop->stop.run = begin_stopping;
	if (!error)
		error = weir__thread_start(&loop->thread, name, serve, loop);
	if (error)
		weir__loop_abandon(loop);
	return error;
}

void weir__loop_stop(struct weir_loop *loop)
{
	weir__loop_post(loop, &loop->stop);
	pthread_join(loop->thread, NULL);
	weir__loop_abandon(loop);
}

void weir__loop_abandon(struct weir_loop *loop)
{
	if (loop->wake_fd >= 0)
		close(loop->wake_fd);
	if (loop->epoll_fd >= 0)
		close(loop->epoll_fd);
	loop->wake_fd = -1;
	loop->epoll_fd = -1;
}

bool weir__loop_is_current(const struct weir_loop *loop)
{
	return current_loop == loop;
}

void weir__loop_post(struct weir_loop *loop, struct weir_task *task)
{
	uint64_t sleep;

	if (weir__task_reserve(task))
		weir__inbox_push(&loop->inbox, task);
	/* seq_cst: pairs with await_work(). */
	sleep = atomic_load(&loop->sleep);
	if (sleep && eventfd_write(loop->wake_fd, 1) == 0)
		atomic_compare_exchange_strong_explicit(&loop->sleep, &sleep, 0,
							memory_order_relaxed, memory_order_relaxed);
}

static int tell_kernel(struct weir_loop *loop, int operation, struct weir_loop_watch *watch,
		       uint32_t interest)
{
	struct epoll_event event = {.events = interest, .data = {.ptr = watch}};
	const int fd = watch->fd;

	/* Release: pairs with handle_events(). An exchange keeps earlier releases in force. */
	atomic_exchange_explicit(&watch->published, true, memory_order_release);
	return epoll_ctl(loop->epoll_fd, operation, fd, &event);
}

int weir__loop_add(struct weir_loop *loop, struct weir_loop_watch *watch, int fd, uint32_t interest)
{
	watch->fd = fd;
	if (tell_kernel(loop, EPOLL_CTL_ADD, watch, interest))
		return weir__fail_errno(errno, "cannot watch a socket");
	return 0;
}

void weir__loop_change(struct weir_loop *loop, struct weir_loop_watch *watch, uint32_t interest)
{
	tell_kernel(loop, EPOLL_CTL_MOD, watch, interest);
}

void weir__loop_remove(struct weir_loop *loop, struct weir_loop_watch *watch)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	for (int i = loop->next_event; i < loop->event_count; i++)
		if (loop->events[i].data.ptr == watch)
			loop->events[i].data.ptr = NULL;
}

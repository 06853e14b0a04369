/*
 * The workers. A poster only pushes its task and wakes the worker that became
 * idle last, or has the timer thread start one. Whoever takes a task and sees
 * more does the same, so threads are added one at a time, and only while the
 * others are busy. Waking the most recent lets the rest reach their idle limit.
 */
#include "base/worker.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/park.h"
#include "base/threads.h"
#include "base/timer.h"

#define IDLE_LIMIT (5 * WEIR_SECOND)
#define RETRY_PAUSE (10 * WEIR_MILLISECOND)

/* Reused and never freed, as a poster may still be waking a worker that has left. */
struct worker {
	struct weir_parker parker;
	pthread_t thread;
	bool dismissed;
	LIST_ENTRY(worker) link;
};

LIST_HEAD(worker_list, worker);

/* The timer thread manages the workers whenever it wakes, so firing is enough. */
static void manage_again(struct weir_timer *timer)
{
	(void)timer;
}

#define NO_WORKERS                                                                                 \
	{                                                                                          \
		.lock = PTHREAD_MUTEX_INITIALIZER, .retry = {.fire = manage_again},                \
	}

static struct workers {
	struct weir_inbox inbox;
	_Atomic(struct worker *) last_idle;
	pthread_mutex_t lock;
	struct weir_task *queue;
	struct worker_list idle, exited, spare;
	size_t unjoined;
	bool one_is_starting;
	bool dismissing;
	struct weir_timer retry;
} workers = NO_WORKERS;

static WEIR_THREAD_LOCAL bool on_worker;

static void forget_workers(void)
{
	workers = (struct workers)NO_WORKERS;
	on_worker = false;
}

WEIR_ON_FORK(forget_workers)

static void summon(void)
{
	/* seq_cst: pairs with publish_last_idle(). That worker sees our task, or we see it go. */
	struct worker *worker = atomic_load(&workers.last_idle);

	if (worker)
		weir__unpark(&worker->parker);
	else
		weir__timer_wake();
}

void weir__worker_post(struct weir_task *task)
{
	if (weir__task_reserve(task))
		weir__inbox_push(&workers.inbox, task);
	summon();
}

/* The functions from here to work() run under the lock. */

static void publish_last_idle(void)
{
	/* seq_cst: pairs with summon(), and precedes has_tasks(). */
	atomic_store(&workers.last_idle, LIST_FIRST(&workers.idle));
}

static bool has_tasks(void)
{
	if (!workers.queue)
		workers.queue = weir__inbox_take(&workers.inbox, NULL);
	return workers.queue != NULL;
}

static void run_next_task(void)
{
	struct weir_task *task = workers.queue;
	bool has_more;

	workers.queue = task->next;
	has_more = has_tasks();
	pthread_mutex_unlock(&workers.lock);
	if (has_more)
		summon();
	weir__task_run(task);
	pthread_mutex_lock(&workers.lock);
}

/* False if the worker should leave. */
static bool await_task(struct worker *worker)
{
	bool in_time = true;
	int64_t deadline;

	if (has_tasks())
		return true;
	deadline = weir__clock_now() + IDLE_LIMIT;
	LIST_INSERT_HEAD(&workers.idle, worker, link);
	publish_last_idle();
	if (workers.dismissing)
		weir__timer_wake();
	while (in_time && !worker->dismissed && !has_tasks()) {
		pthread_mutex_unlock(&workers.lock);
		in_time = weir__park(&worker->parker, deadline);
		pthread_mutex_lock(&workers.lock);
	}
	LIST_REMOVE(worker, link);
	publish_last_idle();
	worker->dismissed = false;
	return has_tasks();
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	on_worker = true;
	pthread_mutex_lock(&workers.lock);
	workers.one_is_starting = false;
	while (await_task(worker))
		run_next_task();
	LIST_INSERT_HEAD(&workers.exited, worker, link);
	pthread_mutex_unlock(&workers.lock);
	weir__timer_wake();
	return NULL;
}

/* The rest runs on the timer thread. */

static bool start_worker(void)
{
	struct worker *worker = LIST_FIRST(&workers.spare);

	if (worker)
		LIST_REMOVE(worker, link);
	else
		worker = calloc(1, sizeof(*worker));
	if (!worker)
		return false;
	if (weir__thread_start(&worker->thread, "weir-worker", work, worker) != 0) {
		LIST_INSERT_HEAD(&workers.spare, worker, link);
		return false;
	}
	workers.unjoined++;
	workers.one_is_starting = true;
	return true;
}

/* Spares the last destroy a whole RETRY_PAUSE for a thread that is all but gone. */
static int join_briefly(pthread_t thread)
{
	const int64_t end = weir__clock_read(CLOCK_REALTIME) + WEIR_MILLISECOND;

	return pthread_timedjoin_np(
		thread, NULL,
		&(struct timespec){.tv_sec = end / WEIR_SECOND, .tv_nsec = end % WEIR_SECOND});
}

/* A user's thread-local destructor may be slow, and must not hold up anyone's timers. */
static void join_exited(bool may_wait)
{
	struct worker *worker = LIST_FIRST(&workers.exited);

	while (worker) {
		struct worker *next = LIST_NEXT(worker, link);

		if ((may_wait ? join_briefly(worker->thread)
			      : pthread_tryjoin_np(worker->thread, NULL)) == 0) {
			LIST_REMOVE(worker, link);
			LIST_INSERT_HEAD(&workers.spare, worker, link);
			workers.unjoined--;
		}
		worker = next;
	}
}

static void dismiss_idle(void)
{
	for (struct worker *worker = LIST_FIRST(&workers.idle); worker;
	     worker = LIST_NEXT(worker, link)) {
		worker->dismissed = true;
		weir__unpark(&worker->parker);
	}
}

bool weir__workers_manage(bool dismiss)
{
	bool must_retry = false, all_gone;

	pthread_mutex_lock(&workers.lock);
	workers.dismissing = dismiss;
	if (has_tasks() && !LIST_EMPTY(&workers.idle))
		summon();
	else if (has_tasks() && !workers.one_is_starting)
		must_retry = !start_worker();
	else if (dismiss)
		dismiss_idle();
	join_exited(dismiss);
	if (dismiss && !LIST_EMPTY(&workers.exited))
		weir__timer_wake(); /* the brief joins are the pause */
	else
		must_retry |= !LIST_EMPTY(&workers.exited);
	all_gone = !workers.unjoined && !has_tasks();
	pthread_mutex_unlock(&workers.lock);
	if (must_retry)
		weir__timer_arm(&workers.retry, weir__clock_now() + RETRY_PAUSE);
	return all_gone;
}

bool weir__on_worker(void)
{
	return on_worker;
}

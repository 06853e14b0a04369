/* The timer thread's loop. It calls `fire` and tasks with no lock held. */
#include "base/timer.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/park.h"

static struct timers {
	pthread_mutex_t lock;
	struct weir_heap heap;
	const struct weir_timer *firing;
	int64_t sleeps_until;
	struct weir_bell fired;
	struct weir_inbox inbox;
	struct weir_parker parker;
} timers = {.lock = PTHREAD_MUTEX_INITIALIZER};

static WEIR_THREAD_LOCAL bool on_timer_thread;

static void forget_timers(void)
{
	timers = (struct timers){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_timers)

static void disarm(struct weir_timer *timer)
{
	if (timer->armed)
		weir__heap_remove(&timers.heap, &timer->node);
	timer->armed = false;
}

void weir__timer_arm(struct weir_timer *timer, int64_t when)
{
	bool wakes_thread = false;

	if (when == WEIR_NEVER)
		return;
	pthread_mutex_lock(&timers.lock);
	if (!timer->armed || when < timer->node.key) {
		disarm(timer);
		timer->node.key = when;
		timer->armed = true;
		weir__heap_insert(&timers.heap, &timer->node);
		wakes_thread = when < timers.sleeps_until;
		timers.sleeps_until = weir__earlier(when, timers.sleeps_until);
	}
	pthread_mutex_unlock(&timers.lock);
	if (wakes_thread)
		weir__unpark(&timers.parker);
}

void weir__timer_cancel(struct weir_timer *timer)
{
	pthread_mutex_lock(&timers.lock);
	while (timers.firing == timer && !on_timer_thread)
		weir__bell_wait_outside(&timers.fired, &timers.lock, WEIR_NEVER);
	disarm(timer);
	pthread_mutex_unlock(&timers.lock);
}

void weir__timer_post(struct weir_task *task)
{
	if (weir__task_reserve(task))
		weir__inbox_push(&timers.inbox, task);
	/* Even if another thread queued it: that one may be frozen before its own unpark. */
	weir__unpark(&timers.parker);
}

/* Returns when the next one is due. */
static int64_t fire_due_timers(void)
{
	const int64_t now = weir__clock_now();
	int64_t next;

	pthread_mutex_lock(&timers.lock);
	while (timers.heap.least && timers.heap.least->key <= now) {
		struct weir_timer *timer = container_of(timers.heap.least, struct weir_timer, node);

		disarm(timer);
		timers.firing = timer;
		pthread_mutex_unlock(&timers.lock);
		timer->fire(timer);
		pthread_mutex_lock(&timers.lock);
		timers.firing = NULL;
		weir__bell_ring(&timers.fired);
	}
	next = timers.heap.least ? timers.heap.least->key : WEIR_NEVER;
	timers.sleeps_until = next;
	pthread_mutex_unlock(&timers.lock);
	return next;
}

void weir__timer_serve(bool (*should_stop)(void))
{
	on_timer_thread = true;
	for (;;) {
		int64_t next;

		weir__tasks_run(weir__inbox_take(&timers.inbox, NULL));
		next = fire_due_timers();
		if (should_stop())
			return;
		weir__park(&timers.parker, next);
	}
}

void weir__timer_wake(void)
{
	weir__unpark(&timers.parker);
}

bool weir__on_timer_thread(void)
{
	return on_timer_thread;
}

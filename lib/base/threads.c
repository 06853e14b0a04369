/* Counts the users of Weir's threads. Starts and stops the timer thread, which joins the rest. */
#include "base/threads.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/park.h"
#include "base/timer.h"
#include "base/worker.h"

static struct threads {
	pthread_mutex_t lock;
	size_t users;
	bool running;
	pthread_t timer;
	/* Where the last user, if it waits to join the timer thread, hears of its end. */
	struct joiner *joiner;
	struct weir_bell changed;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct joiner {
	bool answered;
	bool must_join;
};

static void forget_threads(void)
{
	threads = (struct threads){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_threads)

int weir__thread_start(pthread_t *thread, const char *name, void *(*body)(void *argument),
		       void *argument)
{
	sigset_t all, callers;
	char reason[128];
	int error;

	/* The new thread inherits the mask, and so is never open to a signal. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	error = pthread_create(thread, NULL, body, argument);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
	if (error)
		return weir_fail(-error, "cannot start the thread %s: %s", name,
				 strerror_r(error, reason, sizeof(reason)));
	pthread_setname_np(*thread, name);
	return 0;
}

unsigned weir__usable_cores(void)
{
	cpu_set_t allowed;
	long online;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return (unsigned)CPU_COUNT(&allowed);
	/* The machine has more cores than the set can hold, or a sandbox forbids the call. */
	online = sysconf(_SC_NPROCESSORS_ONLN);
	return online > 0 ? (unsigned)online : 1;
}

static void answer_joiner(bool must_join)
{
	*threads.joiner = (struct joiner){.answered = true, .must_join = must_join};
	threads.joiner = NULL;
	weir__bell_ring(&threads.changed);
}

static size_t count_users(void)
{
	size_t users;

	pthread_mutex_lock(&threads.lock);
	users = threads.users;
	pthread_mutex_unlock(&threads.lock);
	return users;
}

static bool should_stop(void)
{
	const bool dismiss = count_users() == 0;
	bool stops;

	if (!weir__workers_manage(dismiss) || !dismiss)
		return false;
	pthread_mutex_lock(&threads.lock);
	stops = threads.users == 0;
	if (stops) {
		threads.running = false;
		if (threads.joiner)
			answer_joiner(true);
		else
			pthread_detach(threads.timer);
	}
	pthread_mutex_unlock(&threads.lock);
	return stops;
}

static void *keep_time(void *unused)
{
	weir__timer_serve(should_stop);
	return unused;
}

int weir__threads_acquire(void)
{
	int error = 0;

	pthread_mutex_lock(&threads.lock);
	if (!threads.running)
		error = weir__thread_start(&threads.timer, "weir-timer", keep_time, NULL);
	if (!error) {
		threads.running = true;
		threads.users++;
		if (threads.joiner)
			answer_joiner(false);
	}
	pthread_mutex_unlock(&threads.lock);
	return error;
}

/* Under the lock. False if a new user keeps the timer thread going, or it is slow to stop. */
static bool await_stop(int64_t deadline)
{
	struct joiner joiner = {0};

	threads.joiner = &joiner;
	for (bool in_time = true; in_time && !joiner.answered;)
		in_time = weir__bell_wait_outside(&threads.changed, &threads.lock, deadline);
	if (!joiner.answered)
		threads.joiner = NULL;
	return joiner.must_join;
}

void weir__threads_release(void)
{
	weir__threads_release_by(WEIR_NEVER);
}

void weir__threads_release_by(int64_t deadline)
{
	bool must_join = false;
	pthread_t timer;

	pthread_mutex_lock(&threads.lock);
	timer = threads.timer;
	if (--threads.users == 0) {
		weir__timer_wake();
		must_join = !weir__on_worker() && !weir__on_timer_thread() && await_stop(deadline);
	}
	pthread_mutex_unlock(&threads.lock);
	if (must_join)
		pthread_join(timer, NULL);
}

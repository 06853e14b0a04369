/* Random choices and random delays, on the test's threads and on Weir's workers. */
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "torture/torture.h"

#define LONGEST_RUN (300 * WEIR_MICROSECOND)
#define LONGEST_DELAY (150 * WEIR_MICROSECOND)

static _Thread_local struct random choices, delays;
static _Thread_local timer_t timer;
static _Thread_local atomic_bool has_timer;
static pthread_key_t key;

void chance_seed(uint64_t stream)
{
	choices = random_start(stream);
}

uint64_t draw(uint64_t limit)
{
	if (!choices.state)
		chance_seed((uint64_t)gettid());
	return random_below(&choices, limit);
}

bool one_in(uint64_t odds)
{
	return odds && draw(odds) == 0;
}

weir_duration draw_span(int64_t limit)
{
	return (weir_duration){1 + (int64_t)draw((uint64_t)limit)};
}

static struct timespec random_time(struct random *random, uint64_t limit)
{
	return (struct timespec){.tv_nsec = 1 + (long)random_below(random, limit)};
}

static void pause_briefly(struct random *random)
{
	const struct timespec pause = random_time(random, LONGEST_DELAY);

	if (random_below(random, 2))
		sched_yield();
	else
		nanosleep(&pause, NULL);
}

void dawdle(void)
{
	if (one_in(8))
		pause_briefly(&choices);
}

static void set_timer(void)
{
	timer_settime(timer, 0, &(struct itimerspec){.it_value = random_time(&delays, LONGEST_RUN)},
		      NULL);
}

static void delay(int signal_number)
{
	const int saved_errno = errno;

	(void)signal_number;
	count_up(&feats[FEAT_DELAY]);
	pause_briefly(&delays);
	if (has_timer)
		set_timer();
	errno = saved_errno;
}

static void mask_delays(int how)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(how, &signals, NULL);
}

static void end_delays(void *unused)
{
	(void)unused;
	mask_delays(SIG_BLOCK);
	has_timer = false;
	timer_delete(timer);
}

__attribute__((constructor)) static void prepare_delays(void)
{
	pthread_key_create(&key, end_delays);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = delay, .sa_flags = SA_RESTART}, NULL);
}

void suffer_delays(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};

	if (has_timer)
		return;
	event._sigev_un._tid = gettid(); /* glibc has no other name for it */
	delays = random_start(draw(UINT64_MAX));
	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	assert_ok(pthread_setspecific(key, &timer));
	has_timer = true;
	mask_delays(SIG_UNBLOCK);
	set_timer();
}

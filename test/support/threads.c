/* Threads and gates. Their waits are in real time, whatever the test clock does. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/kernel.h"
#include "support/test.h"

#define STACK_SIZE ((size_t)1 << 20)

void be_patient(struct patience *patience, const char *file, int line, const char *condition)
{
	const int64_t now = clock_real();
	struct timespec pause = {0};

	if (!patience->since)
		patience->since = now;
	if (now - patience->since > HANG_GUARD.ns)
		test_fail_at(file, line, "gave up waiting until %s", condition);
	pause.tv_nsec = (long)weir__earlier((now - patience->since) / 4 + 1, 2 * WEIR_MILLISECOND);
	nanosleep(&pause, NULL);
}

struct thread {
	pthread_t handle;
	void (*body)(void *argument);
	void *argument;
	atomic_bool done;
};

static void *run_thread(void *argument)
{
	struct thread *thread = argument;

	thread->body(thread->argument);
	thread->done = true;
	return NULL;
}

struct thread *thread_start(void (*body)(void *argument), void *argument)
{
	struct thread *thread = test_calloc(1, sizeof(*thread));
	pthread_attr_t attributes;

	thread->body = body;
	thread->argument = argument;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	faults_pause();
	assert_ok(pthread_create(&thread->handle, &attributes, run_thread, thread));
	faults_resume();
	pthread_attr_destroy(&attributes);
	return thread;
}

bool thread_is_done(const struct thread *thread)
{
	return thread->done;
}

void thread_signal(const struct thread *thread, int signal_number)
{
	assert_ok(pthread_kill(thread->handle, signal_number));
}

void thread_join(struct thread *thread)
{
	assert_ok(pthread_join(thread->handle, NULL));
	free(thread);
}

struct member {
	struct thread *thread;
	struct gate *start;
	void (*body)(void *argument, size_t index);
	void *argument;
	size_t index;
};

static void run_member(void *argument)
{
	const struct member *member = argument;

	gate_pass(member->start);
	member->body(member->argument, member->index);
}

void threads_run(size_t count, void (*body)(void *argument, size_t index), void *argument)
{
	struct member *members = test_calloc(count, sizeof(*members));
	struct gate start = {.closed = true};

	for (size_t i = 0; i < count; i++) {
		members[i] = (struct member){
			.start = &start, .body = body, .argument = argument, .index = i};
		members[i].thread = thread_start(run_member, &members[i]);
	}
	gate_open(&start);
	for (size_t i = 0; i < count; i++)
		thread_join(members[i].thread);
	free(members);
}

static void announce_change(struct gate *gate)
{
	gate->changes++;
	weir__futex_wake(&gate->changes, INT32_MAX);
}

void gate_close(struct gate *gate)
{
	gate->permits = 0;
	gate->closed = true;
}

void gate_open(struct gate *gate)
{
	gate->closed = false;
	announce_change(gate);
}

void gate_admit(struct gate *gate, size_t count)
{
	gate->permits += count;
	announce_change(gate);
}

static bool take_permit(struct gate *gate)
{
	size_t permits = gate->permits;

	while (permits && !atomic_compare_exchange_weak(&gate->permits, &permits, permits - 1))
		;
	return permits > 0;
}

void gate_pass(struct gate *gate)
{
	if (!gate->closed)
		return;
	gate->waiting++;
	for (uint32_t seen = gate->changes; gate->closed && !take_permit(gate);
	     seen = gate->changes)
		weir__futex_wait(&gate->changes, seen, WEIR_NEVER);
	gate->waiting--;
}

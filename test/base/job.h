/* What the tests of Weir's threads share: a task that counts its runs, and an owner for strands. */
#ifndef WEIR_TEST_JOB_H
#define WEIR_TEST_JOB_H

#include "base/ref.h"
#include "base/task.h"
#include "base/threads.h"
#include "support/test.h"

/* Freezes the clock, and returns its time. End with weir__threads_release(). */
static inline int64_t start_threads_frozen(void)
{
	clock_freeze();
	assert_ok(weir__threads_acquire());
	return clock_now();
}

struct job {
	struct weir_task task;
	struct gate gate;
	atomic_int runs; /* counted once it is through the gate */
};

static inline void run_job(struct weir_task *task)
{
	struct job *job = container_of(task, struct job, task);

	gate_pass(&job->gate);
	job->runs++;
}

#define OPEN_JOB                                                                                   \
	{                                                                                          \
		.task = {.run = run_job }                                                          \
	}
#define HELD_JOB                                                                                   \
	{                                                                                          \
		.task = {.run = run_job}, .gate = {.closed = true }                                \
	}

struct owner {
	struct weir_ref ref;
	atomic_bool is_gone;
};

static inline void mark_owner_gone(struct weir_ref *ref)
{
	container_of(ref, struct owner, ref)->is_gone = true;
}

#define LIVE_OWNER                                                                                 \
	{                                                                                          \
		.ref = {.count = 1, .on_last = mark_owner_gone }                                   \
	}

#endif

/* When Weir's threads exist, and how they behave as guests. */
#include <signal.h>

#include "base/threads.h"
#include "base/timer.h"
#include "base/worker.h"
#include "job.h"

TEST(there_is_one_thread_from_the_first_user_to_the_last)
{
	ck_assert_uint_eq(count_threads("weir-"), 0);
	assert_ok(weir__threads_acquire());
	assert_ok(weir__threads_acquire());
	weir__threads_release();
	settle();
	ck_assert_uint_eq(count_threads("weir-timer"), 1);
	weir__threads_release();
	wait_until(count_threads("weir-") == 0);
}

TEST(a_timer_thread_that_cannot_start_is_an_error_and_can_be_tried_again)
{
	faults_fail_nth(FAULT_THREAD, 1);
	assert_fails(weir__threads_acquire(), -EAGAIN, "weir-timer");
	assert_ok(weir__threads_acquire());
	weir__threads_release();
}

static bool is_blocked(int signal_number)
{
	sigset_t mask;

	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	return sigismember(&mask, signal_number) == 1;
}

static void check_signals(struct weir_task *task)
{
	ck_assert(is_blocked(SIGINT) && is_blocked(SIGPIPE) && is_blocked(SIGRTMAX));
	run_job(task);
}

TEST(weirs_threads_block_signals_and_the_callers_mask_is_untouched)
{
	struct job on_timer = {.task = {.run = check_signals}}, on_worker = on_timer;

	assert_ok(weir__threads_acquire());
	ck_assert(!is_blocked(SIGRTMAX));
	weir__timer_post(&on_timer.task);
	weir__worker_post(&on_worker.task);
	wait_until(on_timer.runs && on_worker.runs);
	weir__threads_release();
}

static void release_here(struct weir_task *task)
{
	weir__threads_release();
	run_job(task);
}

TEST_EACH(the_last_user_may_leave_on_one_of_weirs_own_threads, 2)
{
	static struct job job = {.task = {.run = release_here}};

	assert_ok(weir__threads_acquire());
	(variant ? weir__timer_post : weir__worker_post)(&job.task);
	wait_until(job.runs == 1 && count_threads("weir-") == 0);
}

static void release_threads(void *unused)
{
	(void)unused;
	weir__threads_release();
}

TEST(the_last_user_waits_for_the_workers_unless_a_new_user_comes)
{
	struct job job = HELD_JOB;
	struct thread *leaver;

	assert_ok(weir__threads_acquire());
	weir__worker_post(&job.task);
	leaver = thread_start(release_threads, NULL);
	settle();
	ck_assert(!thread_is_done(leaver));
	assert_ok(weir__threads_acquire());
	thread_join(leaver);
	gate_open(&job.gate);
	weir__threads_release();
	ck_assert_int_eq(job.runs, 1);
}

static void come_and_go(void *jobs, size_t index)
{
	struct job *job = (struct job *)jobs + index;

	for (int i = 1; i <= 100; i++) {
		assert_ok(weir__threads_acquire());
		weir__worker_post(&job->task);
		wait_until(job->runs == i);
		weir__threads_release();
	}
}

TEST(users_that_come_and_go_at_once_always_find_the_threads_running)
{
	static struct job jobs[] = {OPEN_JOB, OPEN_JOB, OPEN_JOB};

	threads_run(length_of(jobs), come_and_go, jobs);
}

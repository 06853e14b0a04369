/* Workers. */
#include "base/worker.h"
#include "base/threads.h"
#include "job.h"

static void run_and_settle(struct job *job)
{
	weir__worker_post(&job->task);
	settle();
}

TEST(a_worker_starts_on_demand_and_serves_later_tasks_too)
{
	struct job job = OPEN_JOB;

	start_threads_frozen();
	settle();
	ck_assert_uint_eq(count_threads("weir-worker"), 0);
	for (int i = 0; i < 10; i++)
		run_and_settle(&job);
	ck_assert_int_eq(job.runs, 10);
	ck_assert_uint_eq(count_threads("weir-worker"), 1);
	weir__threads_release();
}

TEST(a_worker_leaves_after_five_idle_seconds_and_another_comes_when_needed)
{
	struct job job = OPEN_JOB;

	start_threads_frozen();
	run_and_settle(&job);
	clock_run_for(weir_ms(4999));
	ck_assert_uint_eq(count_threads("weir-worker"), 1);
	clock_run_for(weir_ms(1));
	ck_assert_uint_eq(count_threads("weir-worker"), 0);
	run_and_settle(&job);
	ck_assert_int_eq(job.runs, 2);
	weir__threads_release();
}

static void occupy_workers(struct job *jobs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		jobs[i] = (struct job)HELD_JOB;
		weir__worker_post(&jobs[i].task);
	}
	for (size_t i = 0; i < count; i++)
		wait_until(jobs[i].gate.waiting == 1);
	for (size_t i = 0; i < count; i++)
		gate_open(&jobs[i].gate);
}

TEST(no_task_waits_behind_others_that_block)
{
	struct job jobs[100];

	start_threads_frozen();
	occupy_workers(jobs, length_of(jobs));
	weir__threads_release();
	ck_assert_int_eq(jobs[99].runs, 1);
}

TEST(light_steady_work_lets_all_workers_but_one_leave)
{
	struct job jobs[8], job = OPEN_JOB;

	start_threads_frozen();
	occupy_workers(jobs, length_of(jobs));
	for (int i = 0; i < 12; i++) {
		clock_run_for(weir_ms(500));
		run_and_settle(&job);
	}
	ck_assert_uint_eq(count_threads("weir-worker"), 1);
	weir__threads_release();
}

TEST_EACH(a_task_waits_until_a_worker_can_be_started, 2)
{
	struct job job = OPEN_JOB;

	start_threads_frozen();
	faults_fail_all(variant ? FAULT_THREAD : FAULT_MEMORY);
	weir__worker_post(&job.task);
	clock_run_for(weir_ms(100));
	ck_assert_int_eq(job.runs, 0);
	ck_assert_uint_le(faults_injected(), 50);
	faults_stop();
	clock_run_for(weir_ms(100));
	ck_assert_int_eq(job.runs, 1);
	weir__threads_release();
}

static void post_one_after_another(void *jobs, size_t index)
{
	struct job *job = (struct job *)jobs + index;

	for (int i = 1; i <= 500; i++) {
		weir__worker_post(&job->task);
		wait_until(job->runs == i);
	}
}

TEST(no_post_is_lost_while_workers_go_to_sleep)
{
	struct job jobs[] = {OPEN_JOB, OPEN_JOB, OPEN_JOB, OPEN_JOB};

	start_threads_frozen();
	threads_run(length_of(jobs), post_one_after_another, jobs);
	weir__threads_release();
}

/* The timer thread. */
#include "base/timer.h"
#include "base/clock.h"
#include "base/threads.h"
#include "job.h"

struct probe {
	struct weir_timer timer;
	struct gate gate;
	atomic_int firings;
	_Atomic int64_t fired_at;
};

static void note_firing(struct weir_timer *timer)
{
	struct probe *probe = container_of(timer, struct probe, timer);

	gate_pass(&probe->gate);
	probe->fired_at = clock_now();
	probe->firings++;
}

static struct probe probe = {.timer = {.fire = note_firing}};

TEST(each_timer_fires_once_at_its_time_unless_it_is_cancelled)
{
	static struct probe probes[100];
	struct random random = random_start(0);
	const int64_t now = start_threads_frozen();
	int64_t times[length_of(probes)];

	for (size_t i = 0; i < length_of(probes); i++) {
		times[i] = now + 1 + (int64_t)random_below(&random, WEIR_SECOND);
		probes[i].timer.fire = note_firing;
		weir__timer_arm(&probes[i].timer, times[i]);
	}
	for (size_t i = 0; i < length_of(probes); i += 3)
		weir__timer_cancel(&probes[i].timer);
	clock_run_for(weir_seconds(2));
	for (size_t i = 0; i < length_of(probes); i++) {
		ck_assert_int_eq(probes[i].firings, i % 3 != 0);
		ck_assert_int_eq(probes[i].fired_at, i % 3 ? times[i] : 0);
	}
	weir__threads_release();
}

TEST(arming_again_can_bring_a_timer_forward_but_not_put_it_back)
{
	const int64_t now = start_threads_frozen();

	weir__timer_arm(&probe.timer, now + 5 * WEIR_SECOND);
	settle();
	weir__timer_arm(&probe.timer, now + WEIR_SECOND);
	weir__timer_arm(&probe.timer, now + 3 * WEIR_SECOND);
	clock_run_for(weir_seconds(10));
	ck_assert_int_eq(probe.firings, 1);
	ck_assert_int_eq(probe.fired_at, now + WEIR_SECOND);
	weir__threads_release();
}

TEST(a_timer_set_for_the_past_fires_at_once_and_one_for_never_does_not)
{
	const int64_t now = start_threads_frozen();

	weir__timer_arm(&probe.timer, WEIR_NEVER);
	settle();
	ck_assert_int_eq(clock_next_deadline(), WEIR_NEVER);
	weir__timer_arm(&probe.timer, now - 1);
	wait_until(probe.firings == 1);
	weir__threads_release();
}

static void cancel_probe(void *unused)
{
	(void)unused;
	weir__timer_cancel(&probe.timer);
	ck_assert_int_eq(probe.firings, 1);
}

TEST(cancelling_waits_for_a_firing_in_progress)
{
	struct thread *canceller;

	gate_close(&probe.gate);
	weir__timer_arm(&probe.timer, start_threads_frozen());
	wait_until(probe.gate.waiting == 1);
	canceller = thread_start(cancel_probe, NULL);
	settle();
	gate_open(&probe.gate);
	thread_join(canceller);
	weir__threads_release();
}

static void repeat_three_times(struct weir_timer *timer)
{
	weir__timer_arm(timer, clock_now() + WEIR_SECOND);
	if (++probe.firings == 3)
		weir__timer_cancel(timer);
}

TEST(a_timer_may_arm_and_cancel_itself_while_it_fires)
{
	probe.timer.fire = repeat_three_times;
	weir__timer_arm(&probe.timer, start_threads_frozen());
	clock_run_for(weir_seconds(10));
	ck_assert_int_eq(probe.firings, 3);
	weir__threads_release();
}

TEST(a_task_posted_twice_before_it_begins_runs_once)
{
	struct job blocker = HELD_JOB, job = OPEN_JOB;

	start_threads_frozen();
	weir__timer_post(&blocker.task);
	wait_until(blocker.gate.waiting == 1);
	weir__timer_post(&job.task);
	weir__timer_post(&job.task);
	gate_open(&blocker.gate);
	settle();
	ck_assert_int_eq(job.runs, 1);
	ck_assert_uint_eq(count_threads("weir-"), 1);
	weir__threads_release();
}

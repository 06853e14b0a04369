/* liburcu's fork hooks. Without them the child hangs, and with them twice the parent does. */
#include <unistd.h>
#include <urcu/urcu-bp.h>
#include <weir/fork.h>

#include "base/rcu.h"
#include "base/threads.h"
#include "support/test.h"

static struct gate reading;
static atomic_bool has_run;

static void stay_in_a_read_section(void *unused)
{
	(void)unused;
	weir__rcu_read_lock();
	gate_pass(&reading);
	weir__rcu_read_unlock();
}

static void note_run(struct weir_task *task)
{
	(void)task;
	has_run = true;
}

static bool can_defer(void)
{
	struct weir_task task = {0};

	alarm(30);
	if (weir__threads_acquire() != 0)
		return false;
	weir__rcu_defer(&task, note_run);
	weir__threads_release();
	return has_run;
}

TEST_EACH(a_child_forked_during_a_read_section_can_defer_whoever_owns_the_hooks, 2)
{
	struct thread *reader;
	pid_t child;

	if (variant) {
		weir_fork_skip_rcu_hooks();
		assert_ok(pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent,
					 urcu_bp_after_fork_child));
	}
	gate_close(&reading);
	reader = thread_start(stay_in_a_read_section, NULL);
	wait_until(reading.waiting == 1);
	child = fork();
	if (child == 0)
		_exit(!can_defer());
	await_child(child);
	gate_open(&reading);
	thread_join(reader);
}

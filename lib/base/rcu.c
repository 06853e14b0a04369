/*
 * The one wrapper round liburcu. It uses the bp flavour, which lets any thread
 * read, and not call_rcu(), whose thread never stops and is lost in a fork.
 */
#include "base/rcu.h"

#include <pthread.h>
#include <time.h>
#include <urcu/urcu-bp.h>
#include <weir/fork.h>

#include "base/strand.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_TSAN
#endif
#endif

/* ThreadSanitizer cannot see that a grace period follows the read sections that it waited for. */
#if defined(__SANITIZE_THREAD__) || defined(UNDER_TSAN)
#include <sanitizer/tsan_interface.h>
static char grace_period;
#define note_section_ends() __tsan_release(&grace_period)
#define note_sections_ended() __tsan_acquire(&grace_period)
#else
#define note_section_ends() ((void)0)
#define note_sections_ended() ((void)0)
#endif

static void reclaim(struct weir_task *task);

#define NO_RCU                                                                                     \
	{                                                                                          \
		.joining = PTHREAD_MUTEX_INITIALIZER, .reclaim = {.run = reclaim},                 \
	}

static struct rcu {
	/*
	 * Held across fork(), as liburcu's hooks miss a lock that registering takes.
	 * A thread that exits takes it too, for an instant, and that is out of reach.
	 */
	pthread_mutex_t joining;
	struct weir_inbox deferred;
	struct weir_ref forever;
	struct weir_strand strand;
	struct weir_task reclaim;
} rcu = NO_RCU;

static bool was_used; /* under rcu.joining */
static atomic_bool program_has_hooks;
static WEIR_THREAD_LOCAL bool has_joined;
static WEIR_THREAD_LOCAL bool locked_for_fork;

static WEIR_NOINLINE void join(void)
{
	pthread_mutex_lock(&rcu.joining);
	was_used = true;
	urcu_bp_register_thread();
	pthread_mutex_unlock(&rcu.joining);
	has_joined = true;
}

void weir__rcu_read_lock(void)
{
	if (unlikely(!has_joined))
		join();
	urcu_bp_read_lock();
}

void weir__rcu_read_unlock(void)
{
	note_section_ends();
	urcu_bp_read_unlock();
}

static void reclaim(struct weir_task *task)
{
	static const struct timespec gathering = {.tv_nsec = WEIR_MILLISECOND};
	struct weir_task *batch = weir__inbox_take(&rcu.deferred, NULL);

	(void)task;
	if (!batch)
		return;
	if (!has_joined)
		join();
	urcu_bp_synchronize_rcu();
	note_sections_ended();
	weir__tasks_run(batch);
	/* A grace period interrupts every running thread, so let a steady stream gather. */
	if (atomic_load_explicit(&rcu.deferred.newest, memory_order_relaxed))
		nanosleep(&gathering, NULL);
}

void weir__rcu_defer(struct weir_task *task, void (*run)(struct weir_task *task))
{
	task->run = run;
	weir__inbox_push(&rcu.deferred, task);
	weir__strand_post(&rcu.strand, &rcu.reclaim);
}

void weir_fork_skip_rcu_hooks(void)
{
	atomic_store_explicit(&program_has_hooks, true, memory_order_relaxed);
}

static void before_fork(void)
{
	locked_for_fork = !atomic_load_explicit(&program_has_hooks, memory_order_relaxed);
	if (!locked_for_fork)
		return;
	pthread_mutex_lock(&rcu.joining);
	if (was_used)
		urcu_bp_before_fork();
}

static void after_fork_in_parent(void)
{
	if (!locked_for_fork)
		return;
	if (was_used)
		urcu_bp_after_fork_parent();
	pthread_mutex_unlock(&rcu.joining);
}

static void open_strand(void)
{
	weir__ref_init(&rcu.forever, 1, NULL);
	weir__strand_init(&rcu.strand, &rcu.forever);
}

/* What the parent deferred is the parent's to run. */
static void after_fork_in_child(void)
{
	if (locked_for_fork && was_used)
		urcu_bp_after_fork_child();
	if (locked_for_fork)
		pthread_mutex_unlock(&rcu.joining);
	rcu = (struct rcu)NO_RCU;
	open_strand();
}

/* The priority puts it before a statically linked program's own constructors. */
__attribute__((constructor(101))) static void set_up(void)
{
	open_strand();
	(void)pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

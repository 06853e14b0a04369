/* A piece of work, embedded in its owner so that posting it needs no memory. */
#ifndef WEIR_BASE_TASK_H
#define WEIR_BASE_TASK_H

#include <stdatomic.h>

#include "base/internal.h"

/*
 * Posting a task that is queued and has not begun does nothing, and that one
 * run sees what both posters stored. A running task may be posted again, and
 * may free itself.
 */
struct weir_task {
	void (*run)(struct weir_task *task);
	struct weir_task *next;
	atomic_bool queued;
};

/* True if the caller is the one to queue it. */
static inline bool weir__task_reserve(struct weir_task *task)
{
	/* Pairs with the exchange in weir__task_run(). */
	return !atomic_exchange_explicit(&task->queued, true, memory_order_acq_rel);
}

/* Runs a task taken from an inbox. Read task->next first. */
static inline void weir__task_run(struct weir_task *task)
{
	void (*run)(struct weir_task * task) = task->run;

	/* Pairs with weir__task_reserve(), which a task that is posted only once can do without. */
	if (atomic_load_explicit(&task->queued, memory_order_relaxed))
		atomic_exchange_explicit(&task->queued, false, memory_order_acq_rel);
	run(task);
}

static inline void weir__tasks_run(struct weir_task *chain)
{
	while (chain) {
		struct weir_task *task = chain;

		chain = task->next;
		weir__task_run(task);
	}
}

/* A stack of reserved tasks, to which any thread can push without a lock. */
struct weir_inbox {
	_Atomic(struct weir_task *) newest;
};

/* Returns the task that was newest before. */
static inline struct weir_task *weir__inbox_push(struct weir_inbox *inbox, struct weir_task *task)
{
	struct weir_task *newest = atomic_load_explicit(&inbox->newest, memory_order_relaxed);

	/* seq_cst: pairs with weir__inbox_take(), and precedes the poster's look for a sleeper. */
	do
		task->next = newest;
	while (!atomic_compare_exchange_weak(&inbox->newest, &newest, task));
	return newest;
}

/* Takes every task, oldest first, and leaves `floor`, which also ends the chain. */
static inline struct weir_task *weir__inbox_take(struct weir_inbox *inbox, struct weir_task *floor)
{
	/* seq_cst: pairs with weir__inbox_push(). */
	struct weir_task *task = atomic_exchange(&inbox->newest, floor);
	struct weir_task *oldest = NULL;

	while (task && task != floor) {
		struct weir_task *older = task->next;

		task->next = oldest;
		oldest = task;
		task = older;
	}
	return oldest;
}

#endif

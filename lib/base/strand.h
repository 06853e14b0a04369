/* A strand runs its tasks in order, one at a time, on the workers. */
#ifndef WEIR_BASE_STRAND_H
#define WEIR_BASE_STRAND_H

#include "base/ref.h"
#include "base/task.h"
#include "base/timer.h"

/* It holds a reference to its owner while it has tasks, and so needs no closing. */
struct weir_strand {
	struct weir_inbox inbox;
	struct weir_task turn;
	struct weir_ref *owner;
};

WEIR_PRIVATE void weir__strand_init(struct weir_strand *strand, struct weir_ref *owner);

/* Lock-free. The caller, or the task until it runs, holds a reference to the owner. */
WEIR_PRIVATE void weir__strand_post(struct weir_strand *strand, struct weir_task *task);

/* The same, at less cost, for a task that nobody posts again. */
void weir__strand_post_once(struct weir_strand *strand, struct weir_task *task);

/*
 * A timer that posts `task` to a strand, unless the strand's owner has gone.
 * Arm `timer` as any other, and cancel it before the owner's memory goes.
 */
struct weir_alarm {
	struct weir_timer timer;
	struct weir_task task;
	struct weir_strand *strand;
};

WEIR_PRIVATE void weir__alarm_init(struct weir_alarm *alarm, struct weir_strand *strand,
				   void (*run)(struct weir_task *task));

#endif

/* The one timer thread. What runs on it is brief, never waits, and is never a user's code. */
#ifndef WEIR_BASE_TIMER_H
#define WEIR_BASE_TIMER_H

#include "base/heap.h"
#include "base/task.h"

/* Set `fire`; the rest starts as zero. */
struct weir_timer {
	void (*fire)(struct weir_timer *timer);
	struct weir_heap_node node;
	bool armed;
};

/* Fires once at `when`, or at the time that it is already set for if that is earlier. */
WEIR_PRIVATE void weir__timer_arm(struct weir_timer *timer, int64_t when);

/* Afterwards it is neither armed nor firing, so hold no lock that `fire` takes. */
WEIR_PRIVATE void weir__timer_cancel(struct weir_timer *timer);

/* Runs a task on the timer thread. Lock-free. */
WEIR_PRIVATE void weir__timer_post(struct weir_task *task);

/* For threads.c: the thread's loop, which returns once `should_stop` says so. */
void weir__timer_serve(bool (*should_stop)(void));
/* Has `should_stop` asked again. */
void weir__timer_wake(void);
bool weir__on_timer_thread(void);

#endif

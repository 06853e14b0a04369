/* Workers start on demand, so no task waits behind another, and leave after 5 idle seconds. */
#ifndef WEIR_BASE_WORKER_H
#define WEIR_BASE_WORKER_H

#include "base/task.h"

/*
 * Runs a task on a worker, where it may block. Lock-free, and cannot fail: if
 * no thread will start, the task waits and the start is tried again. There is
 * no global cap, so each owner bounds how many it posts at once.
 */
WEIR_PRIVATE void weir__worker_post(struct weir_task *task);

/* For threads.c. */
bool weir__on_worker(void);
/*
 * On the timer thread, each time that it wakes: starts and joins workers, sends
 * the idle ones away if `dismiss` is set, and says whether all have gone.
 */
bool weir__workers_manage(bool dismiss);

#endif

/* Read-copy-update, for what is read often and changed seldom. Only rcu.c sees liburcu. */
#ifndef WEIR_BASE_RCU_H
#define WEIR_BASE_RCU_H

#include "base/task.h"

/*
 * A read section. Sections nest, and are wait-free after a thread's first. One
 * holds up every deferred task and every fork(), so keep it brief, and run no
 * user's code inside. Publish and follow pointers with release and acquire.
 */
WEIR_PRIVATE void weir__rcu_read_lock(void);
WEIR_PRIVATE void weir__rcu_read_unlock(void);

/*
 * Runs `run` on a worker, once every read section now in progress has ended.
 * Tasks run in order and one at a time, so they must not block. Lock-free, and
 * allowed in a read section. Call it on one of Weir's threads or while holding
 * a use of them (threads.h); the last release waits for what was deferred.
 */
WEIR_PRIVATE void weir__rcu_defer(struct weir_task *task, void (*run)(struct weir_task *task));

#endif

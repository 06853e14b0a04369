/**
 * @file
 * For programs that use liburcu-bp themselves, and fork. pkg-config: weir.
 */
#ifndef WEIR_FORK_H
#define WEIR_FORK_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

/**
 * Says that the program calls urcu_bp_before_fork() and its two partners round
 * every fork(), directly or through pthread_atfork(). Otherwise Weir calls them,
 * once it has used RCU, and calling them twice deadlocks. Call this before the
 * first fork(). Programs that use another flavour of liburcu, or none, need not.
 */
WEIR_API void weir_fork_skip_rcu_hooks(void);

WEIR_END_DECLS

#endif

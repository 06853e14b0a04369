/*
 * What fork() means to Weir. Nothing is locked across it: the child forgets all
 * shared state that another thread may have been changing, and starts afresh.
 */
#ifndef WEIR_BASE_FORK_H
#define WEIR_BASE_FORK_H

#include <pthread.h>

#include "base/internal.h"

/* For libweir's fast paths. It changes only in a child that has one thread. */
WEIR_HIDDEN extern unsigned weir__forks;

/* How many forks lie behind this process. What was made under another count is inherited. */
WEIR_PRIVATE unsigned weir__fork_count(void);

/* Has `forget` run in every forked child. Use it at file scope. */
#define WEIR_ON_FORK(forget)                                                                       \
	__attribute__((constructor)) static void install_##forget(void)                            \
	{                                                                                          \
		(void)pthread_atfork(NULL, NULL, forget);                                          \
	}

#endif

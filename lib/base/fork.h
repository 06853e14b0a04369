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

/* `forks` is the count from when a handle was made. */
static inline bool weir__is_inherited(unsigned forks)
{
	return unlikely(forks != weir__fork_count());
}

/* WEIR_EFORKED if it is inherited. `what` is the kind of handle, such as "client". */
static inline int weir__fork_check(unsigned forks, const char *function, const char *what)
{
	if (weir__is_inherited(forks))
		return weir_fail(WEIR_EFORKED, "%s: the %s was made before fork(); make another",
				 function, what);
	return 0;
}

/* Has `forget` run in every forked child. Use it at file scope. */
#define WEIR_ON_FORK(forget)                                                                       \
	__attribute__((constructor)) static void install_##forget(void)                            \
	{                                                                                          \
		(void)pthread_atfork(NULL, NULL, forget);                                          \
	}

#endif

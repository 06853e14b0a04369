/* The lifetime of Weir's own threads: none before the first user, and none after the last. */
#ifndef WEIR_BASE_THREADS_H
#define WEIR_BASE_THREADS_H

#include <pthread.h>

#include "base/internal.h"

/*
 * Timers, workers and strands run only between these two. The last release
 * joins every thread, unless it is made on one of them: then they leave by
 * themselves. So a destroy call that waits holds a use of its own until the
 * owner's tasks have ended. A forked child starts with no users.
 */
WEIR_PRIVATE int weir__threads_acquire(void);
WEIR_PRIVATE void weir__threads_release(void);

/* The same, for a call with a timeout: a user's thread-local destructor can hold a worker up. */
WEIR_PRIVATE void weir__threads_release_by(int64_t deadline);

/* Starts a joinable thread with every signal blocked. `name` has at most 15 bytes. */
WEIR_PRIVATE int weir__thread_start(pthread_t *thread, const char *name,
				    void *(*body)(void *argument), void *argument);

/* How many cores this thread may run on. */
WEIR_PRIVATE unsigned weir__usable_cores(void);

#endif

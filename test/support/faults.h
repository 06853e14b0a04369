/*
 * Fails calls to malloc, calloc, realloc, aligned_alloc, posix_memalign, strdup,
 * mmap and pthread_create, on any thread. Calls from inside shared libraries,
 * Check and these helpers are spared.
 */
#ifndef WEIR_TEST_FAULTS_H
#define WEIR_TEST_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum fault_kind {
	FAULT_MEMORY = 1,
	FAULT_THREAD = 2,
	FAULT_ANY = FAULT_MEMORY | FAULT_THREAD,
};

/* Fails just the `nth` call from now, counting from 1. */
void faults_fail_nth(enum fault_kind kinds, size_t nth);
/* Fails every call from now. */
void faults_fail_all(enum fault_kind kinds);
/* How many calls have failed since either of those. */
size_t faults_injected(void);
/* Fails no more, and says whether any did. */
bool faults_stop(void);

/* How many calls for memory this thread has made while not paused. */
size_t faults_memory_calls_here(void);

/* Spares this thread's calls in between. They nest. */
void faults_pause(void);
void faults_resume(void);

/* Zeroed memory that is spared, and never NULL. Give it to free(). */
void *test_calloc(size_t count, size_t size);

#endif

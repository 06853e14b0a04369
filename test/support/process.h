/* What the system says of this process and its children. */
#ifndef WEIR_TEST_PROCESS_H
#define WEIR_TEST_PROCESS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

size_t count_descriptors(void);
/* Of the threads whose name starts with `prefix`. */
size_t count_threads(const char *prefix);
uint64_t count_context_switches(const char *prefix);

/*
 * Waits until every other thread is asleep at once. With the clock frozen, all
 * that Weir will do by itself has then been done, so a test can assert that
 * something has not happened. It fails the test if some thread spins.
 */
void settle(void);

/* Takes what fork() gave the parent, and fails the test unless the child exits with 0. */
void await_child(pid_t child);
/* Runs `body` in a forked child, which then exits normally, and awaits it. */
void in_child(void (*body)(void));

#endif

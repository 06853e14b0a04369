/*
 * The clock that Weir sees: real time, until a test freezes it. Only one thread
 * at a time may freeze, advance or thaw it. Timeouts that Weir hands to poll()
 * or epoll_wait() stay real.
 */
#ifndef WEIR_TEST_CLOCK_H
#define WEIR_TEST_CLOCK_H

#include <weir/base.h>

/* Nanoseconds, as Weir sees them and as they really are. */
int64_t clock_now(void);
int64_t clock_real(void);

void clock_freeze(void);
/* Time runs on from where it stands. */
void clock_thaw(void);
/* The coarse clock stays behind for good, as it does between two ticks of the kernel. */
void clock_stop_ticks(void);

/* Freezes, jumps ahead, and wakes just the sleepers whose deadline has passed. */
void clock_advance(weir_duration span);

/* Advances from one deadline to the next, with settle() before and after each. */
void clock_run_for(weir_duration span);

/* The earliest deadline that any thread sleeps until, or INT64_MAX. */
int64_t clock_next_deadline(void);

/* Sleeps by Weir's clock: for a callback that has to take a known time. */
void clock_sleep(weir_duration span);

#endif

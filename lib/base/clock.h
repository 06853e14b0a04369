/* Monotonic time in nanoseconds. Tests replace its sources at link time. */
#ifndef WEIR_BASE_CLOCK_H
#define WEIR_BASE_CLOCK_H

#include <time.h>

#include "base/internal.h"

#define WEIR_NEVER INT64_MAX

/* The longest that a kernel tick lasts, and so the most that the coarse clock lags. */
#define WEIR_TICK (10 * WEIR_MILLISECOND)

/* For timeouts and fairness. */
WEIR_PRIVATE int64_t weir__clock_now(void);

WEIR_INLINE int64_t weir__clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

/* The same time as of the last tick. Inline, as one more call would add a third to its cost. */
WEIR_INLINE int64_t weir__clock_coarse(void)
{
	return weir__clock_read(CLOCK_MONOTONIC_COARSE);
}

/* `span` after `start`, saturating at WEIR_NEVER. A negative span counts as none. */
static inline int64_t weir__after(int64_t start, int64_t span)
{
	int64_t end;

	if (span <= 0)
		return start;
	return __builtin_add_overflow(start, span, &end) ? WEIR_NEVER : end;
}

static inline int64_t weir__deadline(weir_duration timeout)
{
	return weir__after(weir__clock_now(), timeout.ns);
}

static inline int64_t weir__earlier(int64_t one, int64_t other)
{
	return one < other ? one : other;
}

static inline int64_t weir__later(int64_t one, int64_t other)
{
	return one > other ? one : other;
}

/* A duration from a config: zero gives `fallback`, and weir_off() gives WEIR_NEVER. */
static inline int64_t weir__setting(weir_duration setting, int64_t fallback)
{
	if (setting.ns < 0)
		return WEIR_NEVER;
	return setting.ns ? setting.ns : fallback;
}

/* A span as people write it, such as "250 ms" or "1.5 s". */
struct weir_span_text {
	char text[24];
};

WEIR_PRIVATE struct weir_span_text weir__span_text(int64_t span);

#endif

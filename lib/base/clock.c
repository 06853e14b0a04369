/* The kernel's monotonic clocks. */
#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

int64_t weir__clock_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t weir__clock_coarse(void)
{
	return read_clock(CLOCK_MONOTONIC_COARSE);
}

struct weir_span_text weir__span_text(int64_t span)
{
	const bool in_seconds = span >= WEIR_SECOND;
	const int64_t unit = in_seconds ? WEIR_SECOND : WEIR_MILLISECOND;
	const long long whole = span > 0 ? span / unit : 0;
	const int tenths = span > 0 ? (int)(span % unit * 10 / unit) : 0;
	struct weir_span_text result;

	/* Integers only: the decimal point must not follow the locale. */
	if (tenths && whole < 10)
		snprintf(result.text, sizeof(result.text), "%d.%d %s", (int)whole, tenths,
			 in_seconds ? "s" : "ms");
	else
		snprintf(result.text, sizeof(result.text), "%lld %s", whole,
			 in_seconds ? "s" : "ms");
	return result;
}

/* The kernel's monotonic clocks. */
#include "base/clock.h"

#include <stdio.h>

int64_t weir__clock_now(void)
{
	return weir__clock_read(CLOCK_MONOTONIC);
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

/* What both demos need. */
#ifndef DEMO_H
#define DEMO_H

#include <err.h>
#include <stdlib.h>
#include <time.h>
#include <weir/base.h>

/* Ends the program if a call to Weir has failed. */
static inline void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", weir_error_message());
}

static inline double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#endif

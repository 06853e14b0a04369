/* These helpers also serve benchmarks, so a failure ends the program rather than go to Check. */
#ifndef WEIR_TEST_NET_REQUIRE_H
#define WEIR_TEST_NET_REQUIRE_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define require(condition) require_at(__FILE__, __LINE__, #condition, (condition))

static inline void require_at(const char *file, int line, const char *text, bool holds)
{
	if (!holds) {
		fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", file, line, text, errno);
		abort();
	}
}

#endif

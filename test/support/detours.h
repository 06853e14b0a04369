/* Counts this thread's calls that leave the fast path, which no result would show. */
#ifndef WEIR_TEST_DETOURS_H
#define WEIR_TEST_DETOURS_H

#include <stddef.h>

struct detours {
	size_t claims;
	size_t releases;
	size_t admissions; /* keyed claims that took the keyed pool's lock */
};

/* Those since the last call. */
struct detours detours_take(void);

#endif

/* Freezes a thread at a chosen instruction inside the library. */
#ifndef WEIR_FREEZER_H
#define WEIR_FREEZER_H

#include <weir/keyed.h>

#include "support/test.h"

/* The library as a module of its own, so that a program counter shows whether it is inside. */
#define LIBRARY_CALLS(X)                                                                           \
	X(claim)                                                                                   \
	X(discard)                                                                                 \
	X(keyed_claim)                                                                             \
	X(keyed_create_sized)                                                                      \
	X(keyed_destroy)                                                                           \
	X(keyed_drop)                                                                              \
	X(pool_await_ready)                                                                        \
	X(pool_create_sized)                                                                       \
	X(pool_destroy)                                                                            \
	X(pool_get_stats_sized)                                                                    \
	X(release)

extern struct library {
#define POINTER(name) __typeof__(weir_##name) *(name);
	LIBRARY_CALLS(POINTER)
#undef POINTER
} weir;

void freezer_load_library(void);

/* The victim waits here while it is frozen. */
extern struct gate freezer;

/*
 * Calls `move`, and passes through the gate before its `nth` instruction in the
 * library. Returns how many of those it counted, which is `nth` at most.
 */
size_t freezer_run(void (*move)(void), size_t nth);

#endif

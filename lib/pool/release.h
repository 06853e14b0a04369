/* The end of a lease, off the fast path. */
#ifndef WEIR_POOL_RELEASE_H
#define WEIR_POOL_RELEASE_H

#include "pool/bias.h"

int weir__release_slowly(struct weir_lease *lease);

/* Resets a CLAIMED slot whose lease has ended, and gives it back. */
void weir__release_finish(struct slot *slot);

/* -ESTALE, with its message. */
int weir__fail_stale(const char *function);

/* inherit.c: ends a lease from before a fork. */
void weir__release_inherited(struct slot *slot);

#endif

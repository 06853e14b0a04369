/* Decides which threads get a cache in a key's pool. See ration.c. */
#ifndef WEIR_POOL_RATION_H
#define WEIR_POOL_RATION_H

#include "pool/core.h"

/* It counts the claims that are made with no cache. Racing claims may lose a count. */
struct ration {
	_Atomic int64_t since;
	_Atomic uint32_t claims; /* since then */
	_Atomic uint32_t thread; /* the number of the last to claim */
	_Atomic uint32_t streak; /* its claims in a row */
};

enum allowance {
	ALLOW_NOTHING,
	ALLOW_CACHE,
	ALLOW_BIAS, /* a cache, and the credit for a bias */
};

/* Counts a claim by this thread, which has no cache in the pool. Lock-free. */
enum allowance weir__ration_ask(struct ration *ration, const struct weir_pool *pool);

#endif

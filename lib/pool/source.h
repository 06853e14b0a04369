/* Where objects come from: the user's allocator, plain blocks, or the caller's own objects. */
#ifndef WEIR_POOL_SOURCE_H
#define WEIR_POOL_SOURCE_H

#include "pool/core.h"

/*
 * Each runs the user's code, so hold no lock. Those that can fail return the
 * callback's own result, and fill *failure unless that is zero.
 */
int weir__source_make(struct slot *slot, struct weir_error *failure);
int weir__source_refresh(struct slot *slot, struct weir_error *failure);
int weir__source_reset(const struct weir_pool *pool, void *object, struct weir_error *failure);
void weir__source_unmake(struct slot *slot);

#endif

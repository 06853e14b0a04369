/* What quota.c and eviction.c share. The pool calls the latter through weir__quota_take(). */
#ifndef WEIR_POOL_EVICTION_H
#define WEIR_POOL_EVICTION_H

#include "pool/quota.h"

/* Ranks below this are the times at which claims began to wait. */
#define RANK_MISSED (INT64_C(1) << 62)
#define RANK_STANDING (RANK_MISSED + RANK_MISSED / 2)

/* Under the quota's lock, after every change. A candidate may have an object to give up. */
void weir__eviction_plan(struct weir_share *share, bool is_candidate);

/* The task of the quota's `reclaim`. */
void weir__eviction_reclaim(struct weir_task *task);

#endif

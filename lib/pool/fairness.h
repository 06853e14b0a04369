/* When a waiter's turn comes: from then on, nobody overtakes it. See fairness.c. */
#ifndef WEIR_POOL_FAIRNESS_H
#define WEIR_POOL_FAIRNESS_H

#include "pool/core.h"

/* For a claim that joins the queue `now`, and gives up at `deadline`. */
int64_t weir__fairness_due_at(const struct weir_pool *pool, int64_t now, int64_t deadline);

/* Lock-free. */
bool weir__fairness_is_due(int64_t due_at);

#endif

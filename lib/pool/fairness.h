/* When a waiter's turn comes: from then on, nobody overtakes it. See fairness.c. */
#ifndef WEIR_POOL_FAIRNESS_H
#define WEIR_POOL_FAIRNESS_H

#include "pool/core.h"

struct due {
	int64_t at;
	int64_t all_by; /* the claims ahead must be due by then too, or its turn could not come */
};

/* For a claim that joins the queue `now`, and gives up at `deadline`. */
struct due weir__fairness_due(const struct weir_pool *pool, int64_t now, int64_t deadline);

/* Lock-free. */
bool weir__fairness_is_due(int64_t due_at);

#endif

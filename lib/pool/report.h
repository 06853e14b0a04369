/* Words a pool's failures. Each sets the thread's message, and returns the code. */
#ifndef WEIR_POOL_REPORT_H
#define WEIR_POOL_REPORT_H

#include "pool/core.h"

/* For a claim or another wait. `outcome` begins a timeout's message, as in "no object". */
int weir__report_failure(struct weir_pool *pool, int code, const char *outcome,
			 weir_duration timeout);
/* The same for -ETIMEDOUT, which is the common one. */
int weir__report_timeout(struct weir_pool *pool, const char *outcome, weir_duration timeout);
int weir__report_shut_down(const struct weir_pool *pool);
int weir__report_shutdown_timeout(struct weir_pool *pool, weir_duration timeout);

#endif

/* Memory for the layers above the pool, which must never wait: pooled if idle, else malloc(). */
#ifndef WEIR_BASE_BLOCK_H
#define WEIR_BASE_BLOCK_H

#include <stdlib.h>
#include <weir/pool.h>

#include "base/error.h"

/* NULL if out of memory. `pool` may be NULL. Keep *lease, in the block or elsewhere, to free it. */
static inline void *block_take(struct weir_pool *pool, size_t size, struct weir_lease *lease)
{
	struct weir_error_scope scope;
	int error;

	*lease = (struct weir_lease){0};
	if (!pool)
		return malloc(size);
	/* Finding none is no failure of the user's call, and must not replace its latest. */
	weir__error_scope_enter(&scope);
	error = weir_claim(pool, (weir_duration){0}, lease);
	weir__error_scope_leave(&scope, 0);
	return unlikely(error) ? malloc(size) : lease->object;
}

static inline void block_free(void *block, struct weir_lease *lease)
{
	if (lease->object)
		weir_release(lease);
	else
		free(block);
}

#endif

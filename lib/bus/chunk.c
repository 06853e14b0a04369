/*
 * A pool that has no idle chunk starts to make one, and meanwhile the caller
 * uses malloc(). So the pools grow to what the traffic needs, and a subscriber
 * that sits on its chunks cannot make anyone else wait for one.
 * A pool itself is made only once its class has had some use, as ending one
 * costs more than a short-lived bus would gain by it.
 */
#include "bus/chunk.h"

#include <stdlib.h>

#include "base/block.h"
#include "base/clock.h"
#include "base/error.h"

#define SMALLEST_CLASS ((size_t)256)
/* So that a body whose size is a power of four still fits its class with a few headers. */
#define HEADROOM 256
#define MOST_IN_A_CLASS ((size_t)1 << 20)
#define IDLE_LIMIT (10 * WEIR_SECOND)

static int allocate(void *context, void **object)
{
	*object = malloc(sizeof(struct weir_chunk) + (uintptr_t)context);
	return *object ? 0 : weir__fail_memory("a bus's messages");
}

static void deallocate(void *context, void *object)
{
	(void)context;
	free(object);
}

static size_t capacity_of(size_t index)
{
	return (SMALLEST_CLASS << 2 * index) + HEADROOM;
}

static void make_pool(struct weir_chunk_class *class, size_t capacity)
{
	const struct weir_pool_config config = {
		.name = "bus-chunks",
		.context = (void *)capacity, /* by value, as a pool can outlive its bus */
		.allocate = allocate,
		.deallocate = deallocate,
		.burst = MOST_IN_A_CLASS,
		.burst_idle = {IDLE_LIMIT},
		.max_age = {WEIR_OFF},
	};
	struct weir_error_scope scope;
	struct weir_pool *pool;

	weir__error_scope_enter(&scope);
	if (weir_pool_create(&pool, &config) == 0) /* Release: pairs with pool_of(). */
		atomic_store_explicit(&class->pool, pool, memory_order_release);
	else
		atomic_store_explicit(&class->uses, 0, memory_order_relaxed);
	weir__error_scope_leave(&scope, 0);
}

/* NULL while it has none. */
static struct weir_pool *pool_of(struct weir_chunk_class *class, size_t capacity)
{
	/* Acquire: pairs with make_pool(). */
	struct weir_pool *pool = atomic_load_explicit(&class->pool, memory_order_acquire);

	if (unlikely(!pool) && atomic_fetch_add_explicit(&class->uses, 1, memory_order_relaxed) ==
				       WEIR_USES_BEFORE_POOLING)
		make_pool(class, capacity);
	return pool;
}

void weir__chunk_pools_close(struct weir_chunk_pools *pools, int64_t deadline)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	for (size_t i = 0; i < WEIR_CHUNK_CLASSES; i++) {
		struct weir_pool *pool =
			atomic_load_explicit(&pools->classes[i].pool, memory_order_relaxed);

		if (pool)
			weir_pool_destroy(pool, (weir_duration){deadline - weir__clock_now()});
	}
	weir__error_scope_leave(&scope, 0);
}

static void give_back(struct weir_ref *ref)
{
	struct weir_chunk *chunk = container_of(ref, struct weir_chunk, ref);

	block_free(chunk, &chunk->lease);
}

struct weir_chunk *weir__chunk_get(struct weir_chunk_pools *pools, size_t size)
{
	struct weir_pool *pool = NULL;
	struct weir_chunk *chunk;
	struct weir_lease lease;

	for (size_t i = 0; i < WEIR_CHUNK_CLASSES; i++) {
		if (size <= capacity_of(i)) {
			size = capacity_of(i);
			pool = pool_of(&pools->classes[i], size);
			break;
		}
	}
	chunk = block_take(pool, sizeof(*chunk) + size, &lease);
	if (!chunk)
		return NULL;
	*chunk = (struct weir_chunk){.lease = lease, .capacity = size};
	weir__ref_init(&chunk->ref, 1, give_back);
	return chunk;
}

/*
 * A pool that has no idle buffer starts to make one, and meanwhile the caller
 * uses malloc(). So the pools grow to what the traffic needs, and a subscriber
 * that sits on its buffers cannot make anyone else wait for one.
 */
#include "bus/buffer.h"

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
	*object = malloc(sizeof(struct weir_buffer) + (uintptr_t)context);
	return *object ? 0 : weir__fail_memory("a bus's buffer");
}

static void deallocate(void *context, void *object)
{
	(void)context;
	free(object);
}

int weir__buffer_pools_open(struct weir_buffer_pools *pools)
{
	int error = 0;

	for (size_t i = 0; i < WEIR_BUFFER_CLASSES && !error; i++) {
		const size_t capacity = (SMALLEST_CLASS << 2 * i) + HEADROOM;
		const struct weir_pool_config config = {
			.name = "bus-buffers",
			.context = (void *)capacity, /* by value, as a pool can outlive its bus */
			.allocate = allocate,
			.deallocate = deallocate,
			.burst = MOST_IN_A_CLASS,
			.burst_idle = {IDLE_LIMIT},
			.max_age = {WEIR_OFF},
		};

		pools->classes[i].capacity = capacity;
		error = weir_pool_create(&pools->classes[i].pool, &config);
	}
	return error;
}

void weir__buffer_pools_close(struct weir_buffer_pools *pools, int64_t deadline)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	for (size_t i = 0; i < WEIR_BUFFER_CLASSES; i++)
		if (pools->classes[i].pool)
			weir_pool_destroy(pools->classes[i].pool,
					  (weir_duration){deadline - weir__clock_now()});
	weir__error_scope_leave(&scope, 0);
}

static void give_back(struct weir_ref *ref)
{
	struct weir_buffer *buffer = container_of(ref, struct weir_buffer, ref);

	block_free(buffer, &buffer->lease);
}

struct weir_buffer *weir__buffer_get(struct weir_buffer_pools *pools, size_t size)
{
	struct weir_pool *pool = NULL;
	struct weir_buffer *buffer;
	struct weir_lease lease;

	for (size_t i = 0; i < WEIR_BUFFER_CLASSES; i++) {
		if (size <= pools->classes[i].capacity) {
			size = pools->classes[i].capacity;
			pool = pools->classes[i].pool;
			break;
		}
	}
	buffer = block_take(pool, sizeof(*buffer) + size, &lease);
	if (!buffer)
		return NULL;
	*buffer = (struct weir_buffer){.lease = lease, .capacity = size};
	weir__ref_init(&buffer->ref, 1, give_back);
	return buffer;
}

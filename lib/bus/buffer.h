/* Counted buffers, from one Weir pool for each class of size. */
#ifndef WEIR_BUS_BUFFER_H
#define WEIR_BUS_BUFFER_H

#include <stdalign.h>
#include <weir/pool.h>

#include "base/ref.h"

/* From 256 bytes to 1 MiB, each four times the last. */
#define WEIR_BUFFER_CLASSES 7

struct weir_buffer {
	struct weir_lease lease; /* empty if the memory is not a pool's */
	struct weir_ref ref;
	struct weir_buffer *next;
	size_t capacity;
	size_t used;
	alignas(max_align_t) char bytes[];
};

struct weir_buffer_pools {
	struct weir_buffer_class {
		struct weir_pool *pool;
		size_t capacity;
	} classes[WEIR_BUFFER_CLASSES];
};

/* `pools` starts as zero, and must be closed even if this fails. */
int weir__buffer_pools_open(struct weir_buffer_pools *pools);

/* Every buffer has been dropped. Past the deadline the pools finish by themselves, silently. */
void weir__buffer_pools_close(struct weir_buffer_pools *pools, int64_t deadline);

/* An empty buffer of at least `size` bytes, with one reference, or NULL. It never waits. */
struct weir_buffer *weir__buffer_get(struct weir_buffer_pools *pools, size_t size);

#endif

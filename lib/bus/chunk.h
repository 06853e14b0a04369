/* Counted chunks of memory for messages, from one Weir pool for each class of size. */
#ifndef WEIR_BUS_CHUNK_H
#define WEIR_BUS_CHUNK_H

#include <stdalign.h>
#include <weir/pool.h>

#include "base/ref.h"

/* From 256 bytes to 1 MiB, each four times the last. */
#define WEIR_CHUNK_CLASSES 7
#define WEIR_USES_BEFORE_POOLING 16

struct weir_chunk {
	struct weir_lease lease; /* empty if the memory is not a pool's */
	struct weir_ref ref;
	struct weir_chunk *next;
	size_t capacity;
	size_t used;
	alignas(max_align_t) char bytes[];
};

/* All zero to begin with. */
struct weir_chunk_pools {
	struct weir_chunk_class {
		_Atomic(struct weir_pool *) pool;
		atomic_size_t uses; /* until it has a pool */
	} classes[WEIR_CHUNK_CLASSES];
};

/* Every chunk has been dropped. Past the deadline the pools finish by themselves, silently. */
void weir__chunk_pools_close(struct weir_chunk_pools *pools, int64_t deadline);

/* An empty chunk of at least `size` bytes, with one reference, or NULL. It never waits. */
struct weir_chunk *weir__chunk_get(struct weir_chunk_pools *pools, size_t size);

#endif

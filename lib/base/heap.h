/* An intrusive pairing heap: arming a timer must not be able to fail for want of memory. */
#ifndef WEIR_BASE_HEAP_H
#define WEIR_BASE_HEAP_H

#include "base/internal.h"

struct weir_heap_node {
	int64_t key;
	struct weir_heap_node *child;
	struct weir_heap_node *sibling;
	struct weir_heap_node *before; /* the parent of a first child, else the elder sibling */
};

struct weir_heap {
	struct weir_heap_node *least;
};

WEIR_PRIVATE void weir__heap_insert(struct weir_heap *heap, struct weir_heap_node *node);
WEIR_PRIVATE void weir__heap_remove(struct weir_heap *heap, struct weir_heap_node *node);

#endif

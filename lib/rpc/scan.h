/* Finds where a run of tokens ends an object, and checks it on the way. */
#ifndef WEIR_RPC_SCAN_H
#define WEIR_RPC_SCAN_H

#include "rpc/token.h"

/* An object may arrive in pieces, and each token is still looked at once. */
struct weir_scan {
	size_t size;   /* so far; it may reach past the bytes at hand, into a payload */
	uint64_t owed; /* objects announced and not begun, each of which takes a byte or more */
	unsigned depth;
	/* For each open container, what `owed` comes down to when its last element begins. */
	uint32_t floors[WEIR_MAX_NESTING];
};

/* Sets out to scan `count` objects that start at `offset`, inside `depth` containers. */
static inline void weir__scan_begin(struct weir_scan *scan, size_t offset, unsigned count,
				    unsigned depth)
{
	scan->size = offset;
	scan->owed = count;
	scan->depth = depth;
	for (unsigned i = 0; i < depth; i++)
		scan->floors[i] = 0;
}

/* The fewest bytes that the objects can come to. */
static inline size_t weir__scan_least(const struct weir_scan *scan)
{
	return scan->size + (size_t)scan->owed;
}

/*
 * `bytes` starts as it did last time. Returns 1 once they hold the objects, and
 * 0 until then. Fails with -EBADMSG, or -EMSGSIZE as soon as the objects are
 * known to end past `limit`, which is at most UINT32_MAX.
 */
int weir__scan(struct weir_scan *scan, struct weir_bytes bytes, size_t limit);

/* The size of the object that starts the bytes, inside `depth` containers; or -EBADMSG. */
int weir__object_measure(struct weir_bytes bytes, unsigned depth, size_t *size);

/* Fails with -EINVAL, naming `what`, unless the bytes are exactly one object. */
int weir__object_check(struct weir_bytes bytes, unsigned depth, const char *what);

#endif

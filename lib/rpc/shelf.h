/*
 * A pool of blocks of one size, which can end while some are out. A user may keep
 * a result or a deferred request for good, and a pool that waited for those would
 * keep Weir's threads alive. So closing ends their leases, and leaves the memory
 * to their holders.
 */
#ifndef WEIR_RPC_SHELF_H
#define WEIR_RPC_SHELF_H

#include <sys/queue.h>
#include <weir/pool.h>

#include "base/ref.h"

struct weir_shelf;

/* The first member of each block. */
struct weir_block {
	struct weir_lease lease; /* empty if it came from malloc(), and then the rest is unused */
	atomic_bool is_lent;	 /* whoever clears this ends the lease */
	struct weir_ref ref;	 /* the pool's; and the holder's, if closing ended the lease */
	LIST_ENTRY(weir_block) link;
};

/* `size` includes the struct weir_block. */
int weir__shelf_open(struct weir_shelf **shelf, const char *name, size_t size, size_t most);

/* Starts the pool's end, so that several can end side by side. Nobody takes from it any more. */
void weir__shelf_close(struct weir_shelf *shelf);

/* Waits for the pool's end, after weir__shelf_close(). Both take NULL too. */
void weir__shelf_free(struct weir_shelf *shelf);

/* It never waits: malloc() stands in for an empty shelf, or for NULL. NULL if that fails. */
void *weir__block_take(struct weir_shelf *shelf, size_t size);

/* From any thread, at any time. */
void weir__block_free(struct weir_block *block);

#endif

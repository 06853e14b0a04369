/* What load.c shares with the mutex pool's side of its workloads. */
#ifndef BENCH_POOL_LOAD_H
#define BENCH_POOL_LOAD_H

#include <weir/lease.h>

#include "pool/common.h"

enum chore {
	CHORE_RESIZE,
	CHORE_EXPIRE,
	CHORE_STATS,
	CHORE_METRICS,
	CHORE_HOLDERS,
	CHORE_REFUSAL,
	CHORES
};

struct load_object {
	volatile uint64_t written;
	/* Only the mutex pool's owner needs these. */
	uint64_t epoch;
	_Atomic int64_t held_since; /* zero while idle */
	char body[BENCH_APART];	    /* keeps two threads' objects off one line */
};

/* A trial's `state`. */
struct load {
	void *pool; /* the contender's own */
	size_t size;
	size_t growth; /* what a resize adds, and the next takes away */
	bool has_grown;
	bool tracks_holders;
	enum chore chore;

	/* The leases that stay out from set-up to tear-down. */
	struct weir_lease *kept;
	size_t kept_count;
};

/* The calls of one kind of pool. Both kinds pay for going through these pointers. */
struct load_calls {
	void (*create)(struct load *load);
	void (*destroy)(struct load *load);
	void (*claim)(struct load *load, struct weir_lease *lease);
	void (*release)(struct load *load, struct weir_lease *lease);
	void (*chores[CHORES])(struct load *load);
};

extern const struct load_calls mutex_load_calls;

/* From malloc(), so that both kinds pay alike for making one. Give it to free(). */
struct load_object *load_object_make(void);
/* What both kinds do with each holder that they list. */
void load_count_holder(void *count, const struct weir_holder *holder);

#endif

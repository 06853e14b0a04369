/* One pool, the oracle for its objects, and the moves that scenarios share. Only the public API. */
#ifndef WEIR_MODEL_STAGE_H
#define WEIR_MODEL_STAGE_H

#include <errno.h>
#include <weir/events.h>
#include <weir/lease.h>

#include "model/model.h"

#define NO_WAIT ((weir_duration){0})
#define BRIEFLY ((weir_duration){2 * WEIR_MILLISECOND})
/* Longer than any race, so only a wake-up ends such a wait. */
#define FOR_EVER ((weir_duration){60 * WEIR_MINUTE})

/* Plain fields, so that the checker sees whether the pool orders each use before the next. */
struct object {
	unsigned serial;
	bool is_held;
	unsigned interruptions; /* through model_add() */
};

extern struct weir_pool *pool;
/* Through model_add(). */
extern unsigned claims, allocated, deallocated;
/* What the statistics last said in the race, which may include a claim that then failed. */
extern unsigned claims_read;
/* How many of the next allocations fail. Set it before the race. */
extern unsigned failures_to_come;

/* Fills in the allocator, and waits until the pool is full. */
void open_pool(struct weir_pool_config config);
void open_one(void);
void open_two(void);
/* Bare, or with `reset` or `has_expired`: each takes its own path through a bias. */
struct weir_pool_config any_config(size_t size);

/* Checks the counts, that no object is lost, and that destroying deallocates each once. */
void close_pool(void);
void destroy_pool(void);

/* Tells the oracle that a lease has begun. */
void hold(const struct weir_lease *lease);
int claim(weir_duration timeout, struct weir_lease *lease);
void release(struct weir_lease *lease);
void discard(struct weir_lease *lease);

/* Claim and release. The first may find nothing, and the second may not. */
void try_to_borrow(void);
void borrow(void);

/* Leaves the thread with a bias, one claim short of it, or far from it. */
void warm_up(void);
void earn_bias(void);

/* A lease from before the race, biased or not. */
extern struct weir_lease held;
void take_held(void);
void release_held(void);

/* That one and another. */
extern struct weir_lease second_held;
void take_both(void);
void release_both(void);

#endif

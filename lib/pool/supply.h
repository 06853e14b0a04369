/* Where an object goes when nobody holds it. All of this is lock-free. See supply.c. */
#ifndef WEIR_POOL_SUPPLY_H
#define WEIR_POOL_SUPPLY_H

#include "pool/list.h"
#include "pool/queue.h"

/* Each of these takes a CLAIMED slot from the caller, after which the pool may end. */

/* To a waiter whose turn has come, to the free list, or to upkeep if it is doomed or surplus. */
void weir__supply_offer(struct slot *slot);
/* The same, but straight to the first waiter however young: the object was made for it. */
void weir__supply_offer_new(struct slot *slot);
/* The same, for an object that the waiter at `place` has passed over. */
void weir__supply_pass_on(struct slot *slot, const struct place *place);

void weir__supply_retire(struct slot *slot, enum weir_reason reason);

/* Makes sure that someone is on the way to what is idle, if claims wait. */
void weir__supply_serve(struct weir_pool *pool);

/* Takes one off the count of live objects, unless that is at the target already. */
bool weir__supply_shed_one(struct weir_pool *pool);

/* For upkeep: marks the slot BAD, and takes it off the count of live objects if need be. */
void weir__supply_condemn(struct slot *slot, enum weir_reason reason);

#endif

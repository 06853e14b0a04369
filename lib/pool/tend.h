/* Walks over the slot table: aging, sweeping, shrinking and dooming. None holds up a claim. */
#ifndef WEIR_POOL_TEND_H
#define WEIR_POOL_TEND_H

#include "pool/core.h"

void weir__tend_prepare(struct weir_pool *pool);

/* Under upkeep's lock: draws a new object's age limit, and sets the alarms that it needs. */
void weir__tend_welcome(struct slot *slot, int64_t now);

/* Dooms every object, and retires those that are idle. */
void weir__tend_doom_all(struct weir_pool *pool, enum weir_reason reason);

#endif

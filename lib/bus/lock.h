/*
 * A lock for brief work; all zero is unlocked. It is not a pthread mutex because
 * a publish holds one for every subscriber that it matches, and ThreadSanitizer
 * stops a program that holds over 64 of those.
 */
#ifndef WEIR_BUS_LOCK_H
#define WEIR_BUS_LOCK_H

#include "base/park.h"

enum weir_lock_state {
	WEIR_LOCK_FREE,
	WEIR_LOCK_HELD,
	WEIR_LOCK_CONTENDED,
};

struct weir_lock {
	_Atomic uint32_t state;
	struct weir_bell freed;
	struct weir_spin spin;
};

void weir__lock_slowly(struct weir_lock *lock);

static inline bool weir__lock_try(struct weir_lock *lock)
{
	uint32_t state = WEIR_LOCK_FREE;

	/* Acquire: pairs with weir__unlock(). */
	return atomic_compare_exchange_strong_explicit(&lock->state, &state, WEIR_LOCK_HELD,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void weir__lock(struct weir_lock *lock)
{
	if (unlikely(!weir__lock_try(lock)))
		weir__lock_slowly(lock);
}

/* It touches the lock after another thread may have taken it, so keep that memory alive. */
static inline void weir__unlock(struct weir_lock *lock)
{
	/* Pairs with weir__lock_try() and weir__lock_slowly(). */
	if (unlikely(atomic_exchange(&lock->state, WEIR_LOCK_FREE) == WEIR_LOCK_CONTENDED))
		weir__bell_ring(&lock->freed);
}

#endif

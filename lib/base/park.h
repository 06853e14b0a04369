/* Every way in which a thread of Weir's waits for another. All zero is the initial state. */
#ifndef WEIR_BASE_PARK_H
#define WEIR_BASE_PARK_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/internal.h"

/* Remembers whether spinning has paid at one place. Threads may share it. */
struct weir_spin {
	_Atomic uint16_t misses;
	_Atomic uint16_t rest;
};

/*
 * Polls `is_ready` about `tries` times, and says whether it became true. After
 * misses it returns false at once, for more calls each time.
 */
WEIR_PRIVATE bool weir__spin(struct weir_spin *spin, unsigned tries,
			     bool (*is_ready)(void *subject), void *subject);

/* A few microseconds' worth of tries: less than a sleep and a wake-up cost. */
#ifndef WEIR_SPIN_TRIES
#define WEIR_SPIN_TRIES 200
#endif

/*
 * WAKING lasts until the waker's system call is over. Whoever meets it makes
 * the call again, so a waker that is frozen half way holds up nobody.
 */
enum weir_parker_state {
	PARKER_AWAKE,
	PARKER_ASLEEP,
	PARKER_WAKING,
	PARKER_WOKEN
};

/* One thread sleeps here; any may wake it. A wake-up that comes first is kept. */
struct weir_parker {
	_Atomic uint32_t state;
	struct weir_spin spin;
};

/*
 * Spins briefly, then sleeps. True if woken; false once the deadline has
 * passed. What a thread stored before weir__unpark() is visible afterwards.
 */
WEIR_PRIVATE bool weir__park(struct weir_parker *parker, int64_t deadline);

/* Lock-free. It touches the parker after the sleeper may have left, so keep that memory alive. */
WEIR_PRIVATE void weir__unpark(struct weir_parker *parker);

/* The next weir__park() goes straight to sleep. */
static inline void weir__parker_skip_spin(struct weir_parker *parker)
{
	atomic_store_explicit(&parker->spin.rest, 1, memory_order_relaxed);
}

/* If so, weir__unpark() adds nothing for a caller whose news was a seq_cst write. */
static inline bool weir__parker_is_woken(const struct weir_parker *parker)
{
	/* seq_cst: pairs with the exchange that ends weir__park(). */
	return atomic_load(&parker->state) == PARKER_WOKEN;
}

/*
 * Any number of threads wait here for a condition. Listen, test the condition,
 * then wait with what listening returned; whoever changes the condition rings.
 */
struct weir_bell {
	_Atomic uint32_t state;
};

WEIR_PRIVATE uint32_t weir__bell_listen(struct weir_bell *bell);

/* False once the deadline has passed without a ring. */
WEIR_PRIVATE bool weir__bell_wait(struct weir_bell *bell, uint32_t heard, int64_t deadline);

/* The same for a condition that the caller has just tested under `lock`, which it gets back. */
static inline bool weir__bell_wait_outside(struct weir_bell *bell, pthread_mutex_t *lock,
					   int64_t deadline)
{
	const uint32_t heard = weir__bell_listen(bell);
	bool in_time;

	pthread_mutex_unlock(lock);
	in_time = weir__bell_wait(bell, heard, deadline);
	pthread_mutex_lock(lock);
	return in_time;
}

/* All of that, for a condition that needs no lock. False if it does not hold by the deadline. */
WEIR_PRIVATE bool weir__bell_await(struct weir_bell *bell, bool (*holds)(const void *subject),
				   const void *subject, int64_t deadline);

/* Lock-free, and makes no system call unless someone has listened since the last ring. */
WEIR_PRIVATE void weir__bell_ring(struct weir_bell *bell);

#endif

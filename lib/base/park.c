/* Spinning and sleeping, on top of the futex. */
#include "base/park.h"

#include <limits.h>

#include "base/clock.h"
#include "base/kernel.h"

/* A place where spinning never pays still tries once in 2^MOST_MISSES calls. */
#define MOST_MISSES 8

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

/* The counts are only advice, so threads that share them may lose updates. */
bool weir__spin(struct weir_spin *spin, unsigned tries, bool (*is_ready)(void *subject),
		void *subject)
{
	const uint16_t rest = atomic_load_explicit(&spin->rest, memory_order_relaxed);
	uint16_t misses = atomic_load_explicit(&spin->misses, memory_order_relaxed);

	if (rest) {
		atomic_store_explicit(&spin->rest, (uint16_t)(rest - 1), memory_order_relaxed);
		return false;
	}
	for (unsigned i = 0; i < tries; i++) {
		if (is_ready(subject)) {
			/* What was ready at once needed no spin, and says nothing for it. */
			if (misses && i)
				atomic_store_explicit(&spin->misses, misses / 2,
						      memory_order_relaxed);
			return true;
		}
		relax();
	}
	atomic_store_explicit(&spin->rest, (uint16_t)((1U << misses) - 1), memory_order_relaxed);
	if (misses < MOST_MISSES)
		atomic_store_explicit(&spin->misses, ++misses, memory_order_relaxed);
	return false;
}

static bool is_woken(void *subject)
{
	struct weir_parker *parker = subject;

	return atomic_load_explicit(&parker->state, memory_order_relaxed) >= PARKER_WAKING;
}

bool weir__park(struct weir_parker *parker, int64_t deadline)
{
	uint32_t state = PARKER_AWAKE;

	if (!is_woken(parker) && !weir__spin(&parker->spin, WEIR_SPIN_TRIES, is_woken, parker) &&
	    atomic_compare_exchange_strong_explicit(&parker->state, &state, PARKER_ASLEEP,
						    memory_order_relaxed, memory_order_relaxed))
		while (!is_woken(parker) && weir__clock_now() < deadline)
			weir__futex_wait(&parker->state, PARKER_ASLEEP, deadline);
	/* Pairs with the first exchange in weir__unpark(). */
	return atomic_exchange(&parker->state, PARKER_AWAKE) >= PARKER_WAKING;
}

void weir__unpark(struct weir_parker *parker)
{
	uint32_t state = atomic_load_explicit(&parker->state, memory_order_relaxed);
	uint32_t next;

	/* Always a write, even over PARKER_WOKEN: pairs with the exchange in weir__park(). */
	do
		next = state == PARKER_ASLEEP || state == PARKER_WAKING ? PARKER_WAKING
									: PARKER_WOKEN;
	while (!atomic_compare_exchange_weak(&parker->state, &state, next));
	if (next == PARKER_WAKING) {
		weir__futex_wake(&parker->state, 1);
		atomic_compare_exchange_strong_explicit(&parker->state, &next, PARKER_WOKEN,
							memory_order_relaxed, memory_order_relaxed);
	}
}

/* A bell's state is twice the number of rings, plus LISTENED. */
#define LISTENED 1U

uint32_t weir__bell_listen(struct weir_bell *bell)
{
	/* Pairs with weir__bell_ring(): it sees this mark, or the caller sees its change. */
	return atomic_fetch_or(&bell->state, LISTENED) | LISTENED;
}

bool weir__bell_wait(struct weir_bell *bell, uint32_t heard, int64_t deadline)
{
	/* Acquire: pairs with weir__bell_ring(). */
	while (atomic_load_explicit(&bell->state, memory_order_acquire) == heard) {
		if (weir__clock_now() >= deadline)
			return false;
		weir__futex_wait(&bell->state, heard, deadline);
	}
	return true;
}

bool weir__bell_await(struct weir_bell *bell, bool (*holds)(const void *subject),
		      const void *subject, int64_t deadline)
{
	for (;;) {
		const uint32_t heard = weir__bell_listen(bell);

		if (holds(subject))
			return true;
		if (weir__clock_now() >= deadline)
			return false;
		weir__bell_wait(bell, heard, deadline);
	}
}

void weir__bell_ring(struct weir_bell *bell)
{
	uint32_t state = atomic_load_explicit(&bell->state, memory_order_relaxed);

	/* Pairs with weir__bell_listen() and weir__bell_wait(). */
	while (!atomic_compare_exchange_weak(&bell->state, &state, (state | LISTENED) + 1))
		;
	if (state & LISTENED)
		weir__futex_wake(&bell->state, INT_MAX);
}

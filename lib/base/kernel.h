/* futex(2) and membarrier(2). Tests replace these functions at link time. None changes errno. */
#ifndef WEIR_BASE_KERNEL_H
#define WEIR_BASE_KERNEL_H

#include <stdatomic.h>

#include "base/internal.h"

/* Sleeps while *word is `expected`, until the deadline at the latest. It may return early. */
void weir__futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
void weir__futex_wake(_Atomic uint32_t *word, int count);

/*
 * A pair of fences that orders a store before a load on both sides, as two
 * seq_cst fences would. With membarrier, the heavy side pays for both and the
 * light side only restrains the compiler.
 */
WEIR_HIDDEN extern atomic_bool weir__has_membarrier;

/* Call before either fence. WEIR_MEMBARRIER=0 in the environment makes both fences real. */
void weir__fences_prepare(void);
void weir__fence_heavy(void);

static inline bool weir__fence_is_free(void)
{
	return atomic_load_explicit(&weir__has_membarrier, memory_order_relaxed);
}

static inline void weir__fence_light(void)
{
	if (likely(weir__fence_is_free()))
		atomic_signal_fence(memory_order_seq_cst);
	else
		atomic_thread_fence(memory_order_seq_cst);
}

#endif

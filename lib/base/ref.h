/* A reference count. */
#ifndef WEIR_BASE_REF_H
#define WEIR_BASE_REF_H

#include <stdatomic.h>

#include "base/internal.h"

struct weir_ref {
	atomic_size_t count;
	/* Runs on whichever thread drops the last reference, the timer thread included. */
	void (*on_last)(struct weir_ref *ref);
};

static inline void weir__ref_init(struct weir_ref *ref, size_t count,
				  void (*on_last)(struct weir_ref *ref))
{
	ref->on_last = on_last;
	/* Release: pairs with weir__ref_try_take(), in memory that is reused. */
	atomic_store_explicit(&ref->count, count, memory_order_release);
}

/* The caller already has a reference, or knows of one that outlasts this call. */
static inline void weir__ref_take(struct weir_ref *ref)
{
	atomic_fetch_add_explicit(&ref->count, 1, memory_order_relaxed);
}

/* False if the last reference has gone. */
static inline bool weir__ref_try_take(struct weir_ref *ref)
{
	size_t count = atomic_load_explicit(&ref->count, memory_order_relaxed);

	/* Acquire: pairs with weir__ref_init(). */
	while (count &&
	       !atomic_compare_exchange_weak_explicit(&ref->count, &count, count + 1,
						      memory_order_acquire, memory_order_relaxed))
		;
	return count != 0;
}

static inline void weir__ref_drop(struct weir_ref *ref)
{
	/* Pairs with the other drops, so that on_last sees the work of every holder. */
	if (atomic_fetch_sub_explicit(&ref->count, 1, memory_order_acq_rel) == 1)
		ref->on_last(ref);
}

#endif

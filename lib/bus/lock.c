/* Waiting for a lock that is held. */
#include "bus/lock.h"

#include "base/clock.h"

static bool take_if_free(void *subject)
{
	struct weir_lock *lock = subject;

	return atomic_load_explicit(&lock->state, memory_order_relaxed) == WEIR_LOCK_FREE &&
	       weir__lock_try(lock);
}

void weir__lock_slowly(struct weir_lock *lock)
{
	if (weir__spin(&lock->spin, WEIR_SPIN_TRIES, take_if_free, lock))
		return;
	for (;;) {
		const uint32_t heard = weir__bell_listen(&lock->freed);

		/* Pairs with weir__unlock(), which rings if it sees this mark. */
		if (atomic_exchange(&lock->state, WEIR_LOCK_CONTENDED) == WEIR_LOCK_FREE)
			return;
		weir__bell_wait(&lock->freed, heard, WEIR_NEVER);
	}
}

/*
 * A pool in a forked child. Its threads are gone, perhaps from under its locks,
 * so at its first use it forgets all but its settings, its target and its
 * listeners. The old slots stay where they are, for the leases that point there.
 */
#include <errno.h>

#include "pool/events.h"
#include "pool/release.h"

static pthread_mutex_t restart_lock = PTHREAD_MUTEX_INITIALIZER;

static void forget_lock(void)
{
	pthread_mutex_init(&restart_lock, NULL);
}

WEIR_ON_FORK(forget_lock)

/* What is needed to let go of a parent's object. */
struct farewell {
	void (*abandon)(void *context, void *object);
	void *context;
};

static struct farewell farewell_of(const struct weir_pool *pool)
{
	return (struct farewell){pool->settings.config.abandon, pool->settings.config.context};
}

static void abandon(struct slot *slot, struct farewell farewell)
{
	/* The exchange keeps a second call, for a copy of the lease, from doing it again. */
	if (word_is_alive(atomic_exchange(&slot->word, SLOT_EMPTY)) && farewell.abandon)
		farewell.abandon(farewell.context, slot->object);
}

/* A claimed object may still be in use here, or was being changed by a thread that is gone. */
static void abandon_idle(const struct table *table, struct farewell farewell)
{
	for (uint32_t i = 0; farewell.abandon && i < table_count(table); i++)
		if (bias_survey(table_slot(table, i)).is_idle)
			abandon(table_slot(table, i), farewell);
}

/* *old gets the parent's table. */
static int restart(struct weir_pool *pool, bool closing, struct table *old)
{
	const bool was_closing = pool_is_closing(pool);
	int error;

	if (pool->settings.is_fixed)
		return weir_fail(WEIR_EFORKED, "pool \"%s\" of objects cannot be used after fork()",
				 pool->settings.name);
	*old = pool->table;
	weir__events_close(pool);
	weir__pool_wipe(pool);
	error = weir__pool_prepare(pool);
	atomic_store_explicit(&pool->life.closing, was_closing || (closing && !error),
			      memory_order_relaxed);
	if (!error)
		weir__pool_start(pool);
	return error;
}

int weir__pool_restart(struct weir_pool *pool, bool closing)
{
	struct table old = {0};
	int error = 0;

	pthread_mutex_lock(&restart_lock);
	if (pool_is_inherited(pool))
		error = restart(pool, closing, &old);
	pthread_mutex_unlock(&restart_lock);
	abandon_idle(&old, farewell_of(pool));
	return error;
}

void weir__release_inherited(struct slot *slot)
{
	const struct weir_pool *pool = slot->pool;
	/* The child may have destroyed that pool, and made another in its header. */
	const bool is_same_pool = pool->created_forks <= slot->forks;

	abandon(slot, is_same_pool ? farewell_of(pool) : (struct farewell){0});
}

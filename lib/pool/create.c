/* Makes a pool, in a spare header if there is one. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sized.h"
#include "base/threads.h"
#include "pool/events.h"
#include "pool/hold.h"
#include "pool/lasting.h"
#include "pool/tend.h"
#include "pool/upkeep.h"

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct weir_pool *spare;

static void forget_spares(void)
{
	pthread_mutex_init(&spare_lock, NULL);
	spare = NULL;
}

WEIR_ON_FORK(forget_spares)

void weir__pool_wipe(struct weir_pool *pool)
{
	/* Atomic, as a thread of a forked child may already be on the fast path. */
	atomic_store_explicit(&pool->caches, &weir__no_caches, memory_order_relaxed);
	memset(&pool->table, 0,
	       offsetof(struct weir_pool, target) - offsetof(struct weir_pool, table));
	pthread_mutex_init(&pool->queue.lock, NULL);
	pool->poke.run = weir__upkeep_answer_poke;
}

static struct weir_pool *take_header(void)
{
	struct weir_pool *pool;

	pthread_mutex_lock(&spare_lock);
	pool = spare;
	if (pool)
		spare = pool->next_spare;
	pthread_mutex_unlock(&spare_lock);
	if (pool)
		return pool;
	pool = weir__lasting_allocate(sizeof(*pool));
	if (pool)
		weir__pool_wipe(pool);
	return pool;
}

void weir__pool_recycle(struct weir_pool *pool)
{
	weir__listeners_free(pool);
	weir__settings_free(&pool->settings);
	pthread_mutex_lock(&spare_lock);
	pool->next_spare = spare;
	spare = pool;
	/* Release: pairs with has_ended() in shutdown.c. */
	atomic_fetch_add_explicit(&pool->lives, 1, memory_order_release);
	pthread_mutex_unlock(&spare_lock);
	weir__bell_ring(&pool->changed);
}

static unsigned mode_for(const struct settings *settings)
{
	const struct weir_pool_config *config = &settings->config;
	const bool tracks =
		settings->hold_limit != WEIR_NEVER || config->is_overdue || config->interrupt;

	return (config->has_expired || config->is_broken || config->accept ? MODE_CHECKS : 0U) |
	       (config->reset || config->max_claims ? MODE_RESETS : 0U) |
	       (tracks ? MODE_TRACKS : 0U);
}

int weir__pool_prepare(struct weir_pool *pool)
{
	struct maker *makers = calloc(pool->settings.config.max_allocating, sizeof(*makers));
	struct life *life = &pool->life;
	int error = makers ? weir__threads_acquire() : weir__fail_memory("a pool");

	if (error) {
		free(makers);
		return error;
	}
	weir__fences_prepare();
	memset(life, 0, sizeof(*life));
	for (struct cache *cache = cache_first(pool); cache; cache = cache->next)
		atomic_store_explicit(&cache->timeouts, 0, memory_order_relaxed);
	atomic_init(&life->watch_at, WEIR_NEVER);
	atomic_store_explicit(&pool->mode, mode_for(&pool->settings), memory_order_relaxed);
	weir__strand_init(&life->callbacks, &pool->ref);
	weir__strand_init(&life->grants, &pool->ref);
	weir__alarm_init(&life->watchdog, &life->callbacks, weir__watchdog_patrol);
	weir__tend_prepare(pool);
	weir__events_prepare(pool);
	weir__upkeep_prepare(pool, makers);
	error = weir__listeners_resume(pool);
	if (error)
		weir__pool_dismantle(pool);
	return error;
}

void weir__pool_dismantle(struct weir_pool *pool)
{
	struct life *life = &pool->life;

	weir__events_close(pool);
	weir__histogram_clear(&life->counters.wait);
	weir__histogram_clear(&life->counters.allocation);
	weir__histogram_clear(&life->counters.lifetime);
	free(life->upkeep.makers);
	life->upkeep.makers = NULL;
	weir__threads_release();
}

void weir__pool_start(struct weir_pool *pool)
{
	/* One reference for the handle, and one for the objects together. */
	weir__ref_init(&pool->ref, 2, weir__pool_end);
	upkeep_lock(pool);
	for (uint32_t i = 0; i < table_count(&pool->table); i++)
		weir__maker_adopt(table_slot(&pool->table, i));
	/* Release: pairs with pool_is_inherited(). */
	atomic_store_explicit(&pool->forks, weir__forks, memory_order_release);
	weir__upkeep_unlock(pool);
}

/* The caller's own objects are in place before creation returns. */
static int add_objects(struct weir_pool *pool, const struct weir_pool_config *config)
{
	for (size_t i = 0; config->objects && i < config->size; i++) {
		struct slot *slot = weir__table_add(&pool->table, pool);

		if (!slot) {
			weir__table_clear(&pool->table);
			return weir__fail_memory("the pool's slots");
		}
		slot->object = config->objects[i];
	}
	return 0;
}

static int add_listeners(struct weir_pool *pool, const struct weir_pool_config *config)
{
	for (size_t i = 0; i < config->listener_count; i++) {
		const int id = weir__listeners_add(pool, &config->listeners[i]);

		if (id < 0)
			return id;
	}
	return 0;
}

static int build(struct weir_pool *pool, const struct weir_pool_config *config)
{
	int error = weir__settings_make(&pool->settings, config);

	if (!error)
		error = weir__pool_prepare(pool);
	if (error)
		return error;
	error = add_listeners(pool, config);
	if (!error)
		error = add_objects(pool, config);
	if (error) {
		weir__pool_dismantle(pool);
		return error;
	}
	pool->created_forks = weir__forks;
	atomic_store_explicit(&pool->target, config->size, memory_order_relaxed);
	return 0;
}

int weir_pool_create_sized(struct weir_pool **pool, const struct weir_pool_config *config,
			   size_t config_size)
{
	struct weir_pool_config own_version;
	struct weir_pool *made;
	int error;

	if (!pool)
		return weir__fail_null("weir_pool_create", "pool");
	*pool = NULL;
	if (!config)
		return weir__fail_null("weir_pool_create", "config");
	error = weir__sized_import(&own_version, sizeof(own_version), config, config_size,
				   "struct weir_pool_config");
	if (error)
		return error;
	made = take_header();
	if (!made)
		return weir__fail_memory("a pool");
	error = build(made, &own_version);
	if (error) {
		weir__pool_recycle(made);
		return error;
	}
	/* The first callback may run before this returns, and may look for the handle. */
	*pool = made;
	weir__pool_start(made);
	return 0;
}

/*
 * A pool ends in three steps. It closes: claims fail, and every object is
 * doomed. It stops, once the last is deallocated. It ends when the last
 * reference goes: free_context runs, and the header is recycled.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/threads.h"
#include "base/worker.h"
#include "pool/hold.h"
#include "pool/list.h"
#include "pool/queue.h"
#include "pool/report.h"
#include "pool/tend.h"
#include "pool/upkeep.h"

static void interrupt_allocations(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.interruption);
	struct weir_frame frame;

	frame_enter(&frame, pool);
	pool->settings.config.interrupt_allocations(pool->settings.config.context);
	frame_leave(&frame);
	weir__ref_drop(&pool->ref);
}

static void revoke_leases(struct weir_pool *pool)
{
	atomic_store_explicit(&pool->life.forced, true, memory_order_relaxed);
	weir__fence_heavy(); /* pairs with watch_by(): a lease that this misses revokes itself */
	for (uint32_t i = 0; i < table_count(&pool->table); i++)
		weir__hold_force(table_slot(&pool->table, i));
}

/* Every caller does it all, so that none returns while another is half way. */
static void close_pool(struct weir_pool *pool, bool forces)
{
	if (weir__upkeep_close(pool) && pool->settings.config.interrupt_allocations) {
		pool->life.interruption.run = interrupt_allocations;
		weir__ref_take(&pool->ref);
		weir__worker_post(&pool->life.interruption);
	}
	weir__queue_fail(pool, UINT64_MAX, -ESHUTDOWN);
	weir__tend_doom_all(pool, WEIR_REASON_SHUTDOWN);
	if (forces)
		revoke_leases(pool);
}

static bool has_stopped(const void *subject)
{
	const struct weir_pool *pool = subject;

	/* Acquire: pairs with announce(). */
	return atomic_load_explicit(&pool->life.upkeep.stopped, memory_order_acquire);
}

/* One pool, in a header that may pass to another. */
struct tenancy {
	const struct weir_pool *pool;
	uint64_t lives;
};

static bool has_ended(const void *subject)
{
	const struct tenancy *tenancy = subject;

	/* Acquire: pairs with weir__pool_recycle(). */
	return atomic_load_explicit(&tenancy->pool->lives, memory_order_acquire) != tenancy->lives;
}

/* A child that only shuts an inherited pool down must not make objects for it first. */
static int enter(struct weir_pool *pool, const char *function)
{
	if (!pool)
		return weir__fail_null(function, "pool");
	return pool_is_inherited(pool) ? weir__pool_restart(pool, true) : 0;
}

static int stop(struct weir_pool *pool, weir_duration timeout, int64_t deadline, bool forces)
{
	close_pool(pool, forces);
	if (frame_is_inside(pool))
		return weir_fail(
			-EDEADLK,
			"pool \"%s\" is shutting down, but its own callback cannot wait for that",
			pool->settings.name);
	return weir__bell_await(&pool->changed, has_stopped, pool, deadline)
		       ? 0
		       : weir__report_shutdown_timeout(pool, timeout);
}

static int shut_down(struct weir_pool *pool, weir_duration timeout, bool forces,
		     const char *function)
{
	const int64_t deadline = weir__deadline(timeout);
	int error = enter(pool, function);

	if (error)
		return error;
	weir__ref_take(&pool->ref);
	error = stop(pool, timeout, deadline, forces);
	weir__ref_drop(&pool->ref);
	return error;
}

int weir_pool_shutdown(struct weir_pool *pool, weir_duration timeout)
{
	return shut_down(pool, timeout, false, __func__);
}

int weir_pool_force_shutdown(struct weir_pool *pool, weir_duration timeout)
{
	return shut_down(pool, timeout, true, __func__);
}

int weir_pool_destroy(struct weir_pool *pool, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	int error = enter(pool, __func__);
	uint64_t lives;

	if (error)
		return error;
	/* This cannot fail while the pool has its own use. It makes ours the last, which joins. */
	weir__threads_acquire();
	lives = read_count(&pool->lives);
	error = stop(pool, timeout, deadline, false);
	weir__ref_drop(&pool->ref);
	if (!error &&
	    !weir__bell_await(&pool->changed, has_ended, &(struct tenancy){pool, lives}, deadline))
		error = weir_fail(
			-ETIMEDOUT,
			"the pool is shut down, but its callbacks have not ended within %s",
			weir__span_text(timeout.ns).text);
	weir__threads_release_by(deadline);
	return error;
}

/* A release that made its slot idle may not have pushed it yet. It has a few instructions to go. */
static void clear_table(struct weir_pool *pool)
{
	struct weir_parker nap = {0};

	for (;;) {
		(void)list_take(pool); /* no slot is idle, so this only empties the list */
		if (weir__table_clear(&pool->table))
			return;
		weir__park(&nap, weir__clock_now() + WEIR_MILLISECOND);
	}
}

static void end_life(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.ending);
	const struct weir_pool_config *config = &pool->settings.config;
	struct life *life = &pool->life;

	weir__timer_cancel(&life->aging.timer);
	weir__timer_cancel(&life->thinning.timer);
	weir__timer_cancel(&life->sweep.timer);
	weir__timer_cancel(&life->watchdog.timer);
	weir__timer_cancel(&life->upkeep.pace);
	clear_table(pool);
	if (config->free_context)
		config->free_context(config->context);
	weir__pool_dismantle(pool);
	weir__pool_recycle(pool);
}

void weir__pool_end(struct weir_ref *ref)
{
	struct weir_pool *pool = container_of(ref, struct weir_pool, ref);

	pool->life.ending.run = end_life;
	weir__worker_post(&pool->life.ending);
}

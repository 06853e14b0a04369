/* The calls that steer and await a running pool's objects. */
#include <errno.h>

#include "base/clock.h"
#include "pool/report.h"
#include "pool/tend.h"
#include "pool/upkeep.h"

int weir_pool_set_target_size(struct weir_pool *pool, size_t size)
{
	int error = pool_enter(pool, __func__);

	if (!error)
		error = weir__check_size(size, pool->settings.config.burst);
	if (error)
		return error;
	if (pool_is_closing(pool))
		return weir__report_shut_down(pool);
	if (pool->settings.is_fixed && size != pool_target(pool))
		return weir_fail(-EINVAL, "the size of a pool of objects cannot be changed");
	upkeep_lock(pool);
	if (size < pool_target(pool)) {
		atomic_store_explicit(&pool->target, size, memory_order_relaxed);
		/* seq_cst: a release sees this, or the shrinking sees that release's slot. */
		atomic_fetch_or(&pool->attention, ATTENTION_SHRINK);
		pool->life.upkeep.shrinks_asked++;
		weir__strand_post(&pool->life.chores, &pool->life.shrinking);
	} else {
		atomic_store_explicit(&pool->target, size, memory_order_relaxed);
	}
	weir__upkeep_unlock(pool);
	return 0;
}

size_t weir_pool_get_target_size(const struct weir_pool *pool)
{
	return pool ? pool_target(pool) : 0;
}

int weir_pool_expire_all(struct weir_pool *pool)
{
	const int error = pool_enter(pool, __func__);

	if (error)
		return error;
	if (pool->settings.is_fixed)
		return weir_fail(-EINVAL, "a pool of objects cannot expire them");
	/* The epoch catches the objects being made, and the walk all others. */
	upkeep_lock(pool);
	pool->life.upkeep.epoch++;
	weir__upkeep_unlock(pool);
	weir__tend_doom_all(pool, WEIR_REASON_EXPIRE_ALL);
	return 0;
}

/* Under the lock. -ETIMEDOUT means not yet. */
static int readiness(const struct weir_pool *pool, uint64_t failures_seen)
{
	const struct upkeep *upkeep = &pool->life.upkeep;

	if (pool_is_closing(pool))
		return -ESHUTDOWN;
	if (upkeep_is_ready(pool))
		return 0;
	return read_count(&upkeep->pacing.failures) != failures_seen ? WEIR_EALLOCATE : -ETIMEDOUT;
}

static int await_ready(struct weir_pool *pool, int64_t deadline)
{
	struct upkeep *upkeep = &pool->life.upkeep;
	const uint64_t failures_seen = read_count(&upkeep->pacing.failures);
	bool in_time = true;
	int result;

	upkeep_lock(pool);
	upkeep->ready_waiters++;
	while ((result = readiness(pool, failures_seen)) == -ETIMEDOUT && in_time) {
		const uint32_t heard = weir__bell_listen(&pool->changed);

		weir__upkeep_unlock(pool);
		in_time = weir__bell_wait(&pool->changed, heard, deadline) &&
			  weir__clock_now() < deadline;
		upkeep_lock(pool);
	}
	upkeep->ready_waiters--;
	weir__upkeep_unlock(pool);
	return result;
}

int weir_pool_await_ready(struct weir_pool *pool, weir_duration timeout)
{
	int result = pool_enter(pool, __func__);

	if (result)
		return result;
	weir__ref_take(&pool->ref);
	result = await_ready(pool, weir__deadline(timeout));
	if (result)
		weir__report_failure(pool, result, "not ready", timeout);
	weir__ref_drop(&pool->ref);
	return result;
}

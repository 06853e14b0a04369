/*
 * Decides what to make and what to deallocate. Every change is made under one
 * lock and followed by plan(), which works from the counts alone. So there is
 * no request to lose, and the last target set wins. No user code runs under the
 * lock, and no claim of an idle object or release takes it.
 */
#include "pool/upkeep.h"

#include "base/clock.h"
#include "base/worker.h"
#include "pool/events.h"
#include "pool/hold.h"
#include "pool/queue.h"
#include "pool/quota.h"

static bool is_attempt(enum job job)
{
	return job == JOB_ALLOCATE || job == JOB_REALLOCATE;
}

struct activity weir__upkeep_survey(struct weir_pool *pool, int64_t now)
{
	struct upkeep *upkeep = &pool->life.upkeep;
	struct activity activity = {.now = now, .next_stuck_at = WEIR_NEVER};
	int64_t allocating_since = WEIR_NEVER, deallocating_since = WEIR_NEVER;

	for (unsigned i = 0; i < pool->settings.config.max_allocating; i++) {
		struct maker *maker = &upkeep->makers[i];
		const int64_t stuck_at = maker->since + STUCK_AFTER;

		if (maker->job == JOB_NONE)
			activity.unused = maker;
		activity.one_is_starting |= maker->job == JOB_STARTING;
		if (maker->job == JOB_DEALLOCATE)
			deallocating_since = weir__earlier(deallocating_since, maker->since);
		if (!is_attempt(maker->job))
			continue;
		allocating_since = weir__earlier(allocating_since, maker->since);
		activity.attempts++;
		if (activity.now < stuck_at) {
			activity.fresh_attempts++;
			activity.fresh_allocations += maker->job == JOB_ALLOCATE;
			activity.next_stuck_at = weir__earlier(activity.next_stuck_at, stuck_at);
		} else {
			activity.last_stuck_at = weir__later(activity.last_stuck_at, stuck_at);
		}
	}
	atomic_store_explicit(&upkeep->allocating_since, allocating_since, memory_order_relaxed);
	atomic_store_explicit(&upkeep->deallocating_since, deallocating_since,
			      memory_order_relaxed);
	return activity;
}

static bool has_room(const struct weir_pool *pool)
{
	return upkeep_total(pool) < pool_target(pool) + pool->settings.config.burst;
}

/* How many claims want an object. */
static size_t demand(const struct weir_pool *pool)
{
	const size_t waiting = pool_waiting(pool);

	/* seq_cst: pairs with weir__upkeep_demand(). */
	return waiting ? waiting : atomic_load(&pool->life.upkeep.missed);
}

/* `total` is what the pool would hold without the object in question. */
static bool wants_object(const struct weir_pool *pool, size_t total,
			 const struct activity *activity)
{
	if (pool_is_closing(pool))
		return false;
	return total < pool_target(pool) ||
	       (total < pool_target(pool) + pool->settings.config.burst &&
		demand(pool) > activity->fresh_attempts);
}

static int64_t next_attempt_at(const struct weir_pool *pool, const struct activity *activity)
{
	const struct upkeep *upkeep = &pool->life.upkeep;

	if (!weir__pacing_is_slow(&upkeep->pacing))
		return activity->now;
	if (activity->fresh_attempts)
		return activity->next_stuck_at;
	return weir__pacing_next_attempt(&upkeep->pacing, demand(pool) || upkeep->ready_waiters);
}

static bool may_refresh(const struct weir_pool *pool, const struct slot *slot,
			const struct activity *activity)
{
	const enum weir_reason reason = word_doom(slot_word(slot));
	const bool makes_way = reason == WEIR_REASON_SURPLUS && pool_share(pool);

	return pool->settings.config.reallocate && reason != WEIR_REASON_REVOKED && !makes_way &&
	       wants_object(pool, upkeep_total(pool) - 1, activity);
}

/* Under a quota, what is retired goes first: its permit may be all that the pool needs. */
static enum need find_need(const struct weir_pool *pool, const struct activity *activity)
{
	if (pool->life.upkeep.retired || !(activity->unused || activity->one_is_starting) ||
	    next_attempt_at(pool, activity) > activity->now ||
	    !wants_object(pool, upkeep_total(pool), activity))
		return NEED_NONE;
	return demand(pool) > activity->fresh_attempts ? NEED_CLAIMED : NEED_STANDING;
}

/* Brings the pool's quota up to date, if it has one. False if that forbids an allocation now. */
static bool settle_quota(struct weir_pool *pool, const struct activity *activity)
{
	return !pool_share(pool) || weir__quota_settle(pool, find_need(pool, activity), activity);
}

enum job weir__upkeep_choose_job(struct weir_pool *pool, const struct activity *activity)
{
	const struct slot *retired = pool->life.upkeep.retired;
	const bool may_attempt = next_attempt_at(pool, activity) <= activity->now;
	const bool has_permit = settle_quota(pool, activity);

	if (may_attempt && retired && may_refresh(pool, retired, activity))
		return JOB_REALLOCATE;
	if (may_attempt && has_permit && wants_object(pool, upkeep_total(pool), activity))
		return JOB_ALLOCATE;
	return retired ? JOB_DEALLOCATE : JOB_NONE;
}

/* One at a time: a maker that finds a job plans again, and so starts the next if need be. */
static void start_maker(struct weir_pool *pool, const struct activity *activity)
{
	struct maker *maker = activity->unused;

	if (!maker || activity->one_is_starting ||
	    weir__upkeep_choose_job(pool, activity) == JOB_NONE)
		return;
	*maker = (struct maker){
		.task = {.run = weir__maker_work}, .pool = pool, .job = JOB_STARTING};
	weir__ref_take(&pool->ref);
	weir__worker_post(&maker->task);
}

static void fail_hopeless_claims(struct weir_pool *pool, const struct activity *activity)
{
	const struct pacing *pacing = &pool->life.upkeep.pacing;

	if (atomic_load_explicit(&pacing->is_failing, memory_order_relaxed) && !pool_alive(pool) &&
	    !activity->fresh_attempts && !pool->settings.config.wait_through_failures)
		weir__queue_fail(pool, read_count(&pacing->failures), WEIR_EALLOCATE);
}

/* Time alone changes the plan when a pause ends, and when an attempt turns out to be stuck. */
static void set_pace(struct weir_pool *pool, const struct activity *activity)
{
	struct upkeep *upkeep = &pool->life.upkeep;
	const int64_t attempt_at = next_attempt_at(pool, activity);

	if (attempt_at > activity->now && wants_object(pool, upkeep_total(pool), activity))
		weir__timer_arm(&upkeep->pace, attempt_at);
	if (demand(pool) || pool_share(pool))
		weir__timer_arm(&upkeep->pace, activity->next_stuck_at);
}

static void announce(struct weir_pool *pool)
{
	struct upkeep *upkeep = &pool->life.upkeep;

	if (!upkeep->was_ready && !pool_is_closing(pool) && pool_alive(pool) >= pool_target(pool)) {
		upkeep->was_ready = true;
		events_report(pool, WEIR_EVENT_READY, NULL, NULL);
	}
	if (upkeep->ready_waiters && upkeep_is_ready(pool))
		weir__bell_ring(&pool->changed);
	if (pool_is_closing(pool) && !upkeep_total(pool) && !upkeep_revoked(pool) &&
	    !atomic_load_explicit(&upkeep->stopped, memory_order_relaxed)) {
		events_report(pool, WEIR_EVENT_STOPPED, NULL, NULL);
		/* Release: pairs with has_stopped() in shutdown.c. */
		atomic_store_explicit(&upkeep->stopped, true, memory_order_release);
		weir__bell_ring(&pool->changed);
		weir__ref_drop(&pool->ref); /* the objects'; the caller has another */
	}
}

static void plan(struct weir_pool *pool, int64_t now)
{
	struct upkeep *upkeep = &pool->life.upkeep;
	const struct activity activity = weir__upkeep_survey(pool, now);
	const bool room = has_room(pool);

	/* seq_cst: pairs with weir__upkeep_demand(), and precedes every look at the demand. */
	if (room != atomic_load_explicit(&upkeep->has_room, memory_order_relaxed))
		atomic_store(&upkeep->has_room, room);
	if (!room)
		atomic_store_explicit(&upkeep->missed, false, memory_order_relaxed);
	if (pool_attention(pool) & ATTENTION_SHRINK &&
	    pool_alive(pool) + activity.attempts <= pool_target(pool))
		/* seq_cst: pairs with pool_attention(). */
		atomic_fetch_and(&pool->attention, ~ATTENTION_SHRINK);
	fail_hopeless_claims(pool, &activity);
	settle_quota(pool, &activity);
	start_maker(pool, &activity);
	set_pace(pool, &activity);
	announce(pool);
}

void weir__upkeep_unlock_at(struct weir_pool *pool, int64_t now)
{
	plan(pool, now);
	pthread_mutex_unlock(&pool->life.upkeep.lock);
}

void weir__upkeep_unlock(struct weir_pool *pool)
{
	weir__upkeep_unlock_at(pool, weir__clock_now());
}

void weir__upkeep_demand(struct weir_pool *pool, bool missed)
{
	struct upkeep *upkeep = &pool->life.upkeep;

	/* seq_cst: plan() sees the caller's demand, or the caller sees the room. */
	if (!atomic_load(&upkeep->has_room))
		return;
	if (missed)
		atomic_store(&upkeep->missed, true);
	weir__timer_post(&pool->poke);
}

/* A poke can outlast the pool that it was meant for. */
void weir__upkeep_answer_poke(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, poke);

	if (!weir__ref_try_take(&pool->ref))
		return;
	upkeep_lock(pool);
	weir__upkeep_unlock(pool);
	weir__watchdog_arm(pool);
	weir__ref_drop(&pool->ref);
}

static void keep_pace(struct weir_timer *timer)
{
	weir__upkeep_answer_poke(&container_of(timer, struct weir_pool, life.upkeep.pace)->poke);
}

void weir__upkeep_prepare(struct weir_pool *pool, struct maker *makers)
{
	struct upkeep *upkeep = &pool->life.upkeep;

	pthread_mutex_init(&upkeep->lock, NULL);
	pthread_mutex_init(&upkeep->pacing.latest_lock, NULL);
	upkeep->makers = makers;
	upkeep->pace.fire = keep_pace;
	upkeep->aging_at = WEIR_NEVER;
	pool->life.intake.run = weir__upkeep_take_in;
	upkeep->random = ((uint64_t)weir__clock_now() ^ (uintptr_t)pool << 16) | 1;
}

bool weir__upkeep_close(struct weir_pool *pool)
{
	bool is_first;

	upkeep_lock(pool);
	/* Release: pairs with pool_is_closing(). */
	is_first = !atomic_exchange_explicit(&pool->life.closing, true, memory_order_release);
	weir__bell_ring(&pool->changed);
	weir__upkeep_unlock(pool);
	return is_first;
}

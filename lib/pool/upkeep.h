/*
 * Keeps the pool at its size: takes in what is retired (intake.c), decides
 * (upkeep.c), paces (pacing.c) and does the work (maker.c).
 */
#ifndef WEIR_POOL_UPKEEP_H
#define WEIR_POOL_UPKEEP_H

#include "pool/core.h"

enum job {
	JOB_NONE,
	JOB_STARTING,
	JOB_ALLOCATE,
	JOB_REALLOCATE,
	JOB_DEALLOCATE
};

/* One of the pool's max_allocating turns on a worker. */
struct maker {
	struct weir_task task;
	struct weir_pool *pool;
	enum job job;
	int64_t since; /* when it last took the lock, and so began its job */
};

/* What the makers are doing, at one moment. */
struct activity {
	int64_t now;
	struct maker *unused;
	bool one_is_starting;
	size_t attempts;
	size_t fresh_attempts;	  /* not yet stuck */
	size_t fresh_allocations; /* those of them that are not reallocations */
	int64_t next_stuck_at;
	int64_t last_stuck_at; /* among those that are stuck, or zero */
};

static inline size_t upkeep_total(const struct weir_pool *pool)
{
	return atomic_load_explicit(&pool->life.upkeep.total, memory_order_relaxed);
}

static inline size_t upkeep_revoked(const struct weir_pool *pool)
{
	return atomic_load_explicit(&pool->life.upkeep.revoked, memory_order_relaxed);
}

static inline void upkeep_lock(struct weir_pool *pool)
{
	pthread_mutex_lock(&pool->life.upkeep.lock);
}

/* Acts on whatever has changed, then unlocks. */
void weir__upkeep_unlock(struct weir_pool *pool);
/* The same, for a caller that has read the clock under the lock. */
void weir__upkeep_unlock_at(struct weir_pool *pool, int64_t now);

/* Lock-free. A claim waits, or has `missed`: it found nothing and left. */
void weir__upkeep_demand(struct weir_pool *pool, bool missed);

/* The task of pool->poke, on the timer thread. */
void weir__upkeep_answer_poke(struct weir_task *task);

void weir__upkeep_prepare(struct weir_pool *pool, struct maker *makers);
/* No object is made or lent from now on. True for the first caller. */
bool weir__upkeep_close(struct weir_pool *pool);

/* intake.c: the tasks of a slot's retirement and of life.intake, on the timer thread. */
void weir__upkeep_receive(struct weir_task *task);
void weir__upkeep_take_in(struct weir_task *task);

/* Takes over a chain of condemned slots, from a thread that may lock. */
void weir__upkeep_receive_chain(struct weir_pool *pool, struct slot **chain);

/* Dooms a pinned slot as revoked, and stops counting it, so that it is replaced at once. */
void weir__upkeep_write_off(struct slot *slot);

/* The rest is called under the lock. */

/* At its target, with no idle object left that a lower target made surplus. */
static inline bool upkeep_is_ready(const struct weir_pool *pool)
{
	const struct upkeep *upkeep = &pool->life.upkeep;

	return pool_alive(pool) >= pool_target(pool) &&
	       upkeep->shrinks_done == upkeep->shrinks_asked;
}

struct activity weir__upkeep_survey(struct weir_pool *pool, int64_t now);
enum job weir__upkeep_choose_job(struct weir_pool *pool, const struct activity *activity);

/* intake.c: accounts for an object that is leaving the pool. */
void weir__upkeep_count_retirement(struct slot *slot, int64_t now);

/* maker.c */
void weir__maker_work(struct weir_task *task);
/* Lends out a new slot that has been given one of the caller's own objects. */
void weir__maker_adopt(struct slot *slot);

/* pacing.c */
#define STUCK_AFTER WEIR_SECOND

bool weir__pacing_is_slow(const struct pacing *pacing);
/* When the next attempt may start, if it is slow. `is_urgent` if someone is waiting for it. */
int64_t weir__pacing_next_attempt(const struct pacing *pacing, bool is_urgent);
/* `failure` is NULL if the allocator succeeded; `is_sound` if the object then passed its checks. */
void weir__pacing_record(struct upkeep *upkeep, int64_t now, const struct weir_error *failure,
			 bool is_sound);
/* Takes a lock of its own, not upkeep's. */
void weir__pacing_latest_failure(struct pacing *pacing, struct weir_error *failure);

/* xorshift64: it only spreads timings out. */
static inline uint64_t upkeep_random(struct upkeep *upkeep, uint64_t below)
{
	upkeep->random ^= upkeep->random << 13;
	upkeep->random ^= upkeep->random >> 7;
	upkeep->random ^= upkeep->random << 17;
	return upkeep->random % below;
}

#endif

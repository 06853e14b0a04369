/*
 * The pool's header, which is recycled and never freed.
 *
 * A release gives its slot up before it has finished, so the pool may end, and
 * the header pass to another, under it. What it touches from then on is in the
 * lasting part, which is always valid. The rest belongs to one life, and may be
 * touched only with the handle, a reference or a slot in hand.
 */
#ifndef WEIR_POOL_CORE_H
#define WEIR_POOL_CORE_H

#include <pthread.h>
#include <weir/events.h>

#include "base/count.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/histogram.h"
#include "base/park.h"
#include "base/strand.h"
#include "pool/config.h"
#include "pool/table.h"

/* The work that keeps a pool's claims and releases off the bare fast path, as any of these does. */
enum pool_mode {
	MODE_CHECKS = 1,
	MODE_RESETS = 2,
	MODE_TRACKS = 4,
	MODE_HEARD = 8,
};

/* The attention word is not zero when a release has more to do than list its slot. */
#define ATTENTION_SHRINK 1U
#define ATTENTION_YIELD 2U  /* another pool of its quota needs a place (quota.c) */
#define ATTENTION_WAITER 4U /* once for each waiting claim */

struct queue {
	_Atomic(struct waiter *) first;
	_Atomic uint64_t version;
	_Atomic int64_t last_due_at; /* of the latest to join */
	pthread_mutex_t lock;
	struct waiter *last;
	struct waiter *spare;
	uint32_t arrivals;
};

/* How the allocator is faring (pacing.c). Under the upkeep lock, but for the atomics. */
struct pacing {
	atomic_bool is_failing;
	atomic_bool on_probation; /* new objects have been failing their first check */
	_Atomic uint64_t failures;
	int64_t last_attempt_ended;
	int64_t backoff;
	int64_t pause;
	pthread_mutex_t latest_lock;
	struct weir_error latest;
};

/* Under `lock`, but for the atomics, which others may read at any time. */
struct upkeep {
	pthread_mutex_t lock;
	atomic_size_t total;   /* alive, being made or being deallocated; not those revoked */
	atomic_size_t revoked; /* revoked, and not yet deallocated */
	uint64_t epoch;	       /* how many times expire_all was called */
	uint64_t random;
	struct slot *empty;
	struct slot *emptied; /* since `empty` was last filled from here */
	struct slot *retired;
	struct maker *makers;
	unsigned ready_waiters;
	bool was_ready;
	uint64_t shrinks_asked;
	uint64_t shrinks_done;
	atomic_bool stopped;
	atomic_bool has_room; /* a claim that finds nothing may cause an allocation */
	atomic_bool missed;   /* one found nothing, and did not stay */
	_Atomic int64_t allocating_since;
	_Atomic int64_t deallocating_since;
	int64_t aging_at; /* that alarm is set for this time or sooner, or its walk is yet to begin
			   */
	struct weir_timer pace;
	struct pacing pacing;
};

struct events {
	_Atomic uint32_t kinds;
	struct backlog *backlog; /* made for the first listener */
	_Atomic uint64_t dropped;
	struct weir_strand strand;
	struct weir_task delivery;
	pthread_mutex_t lock; /* for adding and removing listeners */
};

struct counters {
	_Atomic uint64_t claims_reported;
	_Atomic uint64_t timeouts; /* but for those that the caches count */
	_Atomic uint64_t refusals;
	_Atomic uint64_t cancellations;
	_Atomic uint64_t overdue;
	_Atomic uint64_t retirements[WEIR_REASON_LIMIT];
	struct weir_histogram wait;	  /* recorded under the queue's lock */
	struct weir_histogram allocation; /* and these under upkeep's */
	struct weir_histogram lifetime;
};

/* What searches for the oldest lease have found (holders.c). Each field holds by itself. */
struct oldest_lease {
	_Atomic uint32_t index; /* of the slot to look at first */
	_Atomic int64_t since;	/* no lease began earlier */
	_Atomic int64_t next_walk_at;
};

/* Starts from zero at creation, and again in a forked child. */
struct life {
	_Atomic int64_t watch_at; /* when the watchdog will next look at the leases */
	_Atomic int64_t rests_until;
	int64_t policy_at; /* when is_overdue is next asked */
	struct oldest_lease oldest;
	atomic_bool closing;
	atomic_bool forced;
	atomic_bool has_tracked;      /* some lease has been */
	struct weir_strand callbacks; /* "the pool's strand" */
	struct weir_strand grants;    /* async claims, which a slow callback must not hold up */
	struct weir_strand chores;    /* runs no user code */
	struct weir_strand sweeps;
	struct weir_alarm aging;
	struct weir_alarm thinning;
	struct weir_alarm sweep;
	struct weir_alarm watchdog;
	struct slot *arrivals; /* retired, on their way to upkeep: the timer thread's own */
	struct weir_task intake;
	struct weir_task shrinking;
	struct weir_task interruption;
	struct weir_task ending;
	struct upkeep upkeep;
	struct events events;
	struct counters counters;
};

struct weir_pool {
	/* The lasting part, with what is written often on lines of its own. */
	_Atomic(struct cache_table *) caches;
	atomic_uint mode;
	atomic_uint forks;
	_Atomic uint64_t lives; /* how many pools have ended in this header */
	struct table table;
	alignas(WEIR_CACHE_LINE) _Atomic uint64_t free_list;
	alignas(WEIR_CACHE_LINE) atomic_uint attention;
	struct queue queue;
	alignas(WEIR_CACHE_LINE) atomic_size_t alive;
	atomic_uint biases;
	atomic_uint cache_count;
	_Atomic(struct cache *) all_caches;
	struct weir_task poke;
	struct weir_bell changed; /* ready, failed, stopped or ended */
	atomic_size_t target;	  /* the first field that a forked child keeps */
	struct weir_pool *next_spare;
	/* The handle, the objects together, and each busy strand, maker and waiting claim. */
	alignas(WEIR_CACHE_LINE) struct weir_ref ref;

	/* From creation to the end, through forks. */
	alignas(WEIR_CACHE_LINE) struct settings settings;
	unsigned created_forks;
	_Atomic(struct listener *) listeners;
	int last_listener_id;

	struct life life;
};

static inline unsigned pool_mode(const struct weir_pool *pool)
{
	/* seq_cst: a new bias is followed by this load, and a new mode by a revocation. */
	return atomic_load(&pool->mode);
}

static inline unsigned pool_attention(const struct weir_pool *pool)
{
	/* seq_cst: see list.h and bias.c. */
	return atomic_load(&pool->attention);
}

static inline size_t pool_waiting(const struct weir_pool *pool)
{
	return pool_attention(pool) / ATTENTION_WAITER;
}

static inline size_t pool_alive(const struct weir_pool *pool)
{
	return atomic_load_explicit(&pool->alive, memory_order_relaxed);
}

static inline size_t pool_target(const struct weir_pool *pool)
{
	return atomic_load_explicit(&pool->target, memory_order_relaxed);
}

static inline bool pool_has_surplus(const struct weir_pool *pool)
{
	return pool_alive(pool) > pool_target(pool);
}

static inline bool pool_is_closing(const struct weir_pool *pool)
{
	/* Acquire: pairs with weir__upkeep_close(). */
	return atomic_load_explicit(&pool->life.closing, memory_order_acquire);
}

static inline bool pool_is_inherited(const struct weir_pool *pool)
{
	/* Acquire: pairs with weir__pool_start(), in a child with several threads. */
	return atomic_load_explicit(&pool->forks, memory_order_acquire) != weir__forks;
}

/* create.c: begins a life, in a new pool or an inherited one. The settings are in place. */
int weir__pool_prepare(struct weir_pool *pool);
void weir__pool_start(struct weir_pool *pool);
/* Undoes weir__pool_prepare(). */
void weir__pool_dismantle(struct weir_pool *pool);
/* Sets up the lasting part of a header that nobody else is using. */
void weir__pool_wipe(struct weir_pool *pool);
/* Frees what was made at creation, and keeps the header for another pool. */
void weir__pool_recycle(struct weir_pool *pool);

/* shutdown.c: what the last reference sets off. */
void weir__pool_end(struct weir_ref *ref);

/* inherit.c */
int weir__pool_restart(struct weir_pool *pool, bool closing);

/* What every public call does first: refuses NULL, and starts an inherited pool afresh. */
static inline int pool_enter(struct weir_pool *pool, const char *function)
{
	if (unlikely(!pool))
		return weir__fail_null(function, "pool");
	return unlikely(pool_is_inherited(pool)) ? weir__pool_restart(pool, false) : 0;
}

#endif

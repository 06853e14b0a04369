/* Limits on the objects and the allocations of many pools together. See quota.c. */
#ifndef WEIR_POOL_QUOTA_H
#define WEIR_POOL_QUOTA_H

#include <sys/queue.h>

#include "pool/ration.h"

/* Why a pool would allocate now, from the least pressing to the most. */
enum need {
	NEED_NONE,
	NEED_STANDING, /* to reach its target */
	NEED_CLAIMED,
};

/* A claim sets all of these, and each party clears its own to learn of the next. */
enum recent_use {
	RECENT_FOR_OBJECTS = 1,
	RECENT_FOR_KEY_LIMIT = 2,
	RECENT_FOR_KEY_IDLE = 4,
	RECENT_FOR_ALL = 7,
};

struct activity;

TAILQ_HEAD(share_list, weir_share);

/* One pool's part in a quota. Under the quota's lock, down to `quota`. */
struct weir_share {
	struct weir_pool *pool; /* from its start until it stops */
	size_t in_use;
	size_t attempts; /* allocations in progress, and not yet stuck */
	struct weir_share *heir;
	struct weir_heap_node request;
	struct share_list *list; /* the one that it is on, if any */
	TAILQ_ENTRY(weir_share) link;
	bool has_permit; /* for an allocation that has not begun */
	bool is_asking;
	atomic_bool is_held_back; /* until its forebear has stopped; read without the lock too */

	struct quota *quota;
	/* The owner's, the pool's until it ends, and a forebear's. on_last may take no lock. */
	struct weir_ref ref;
	atomic_bool is_attached;
	atomic_bool kept_new_object; /* when it was last asked to make way */
	/* When it was last asked, with only choosy claims waiting. */
	_Atomic int64_t passed_over_at;
	atomic_uchar *recent; /* it lies with what a claim reads anyway */
	struct ration ration;
};

/* Atomics are written under the lock, but for `promised` and `evictions`. */
struct quota {
	pthread_mutex_t lock;
	size_t max_total;
	size_t max_allocating;
	atomic_size_t used;	  /* objects and permits */
	atomic_size_t allocating; /* attempts and permits */
	atomic_size_t running;	  /* pools that have started and not stopped */
	struct weir_bell changed;

	struct weir_heap requests;
	int64_t serial;
	_Atomic(struct weir_pool *) neediest; /* whose request is first */
	_Atomic int64_t neediest_rank;
	size_t urgent;		 /* requests on behalf of claims */
	atomic_size_t shortfall; /* how many of those max_total has no room for */
	atomic_size_t promised;	 /* objects evicted, and not yet deallocated */
	int64_t promises_due_at;
	_Atomic uint64_t evictions;

	struct share_list candidates; /* those that may have an idle object */
	struct share_list excused;    /* candidates that only a waiting claim asks again at once */
	int64_t excuses_end_at;
	struct weir_strand strand;
	struct weir_alarm reclaim;
};

static inline struct weir_share *pool_share(const struct weir_pool *pool)
{
	return pool->settings.config.private_share;
}

/* Whether a claim has come since this party last asked. */
static inline bool share_was_used(const struct weir_share *share, enum recent_use party)
{
	return atomic_load_explicit(share->recent, memory_order_relaxed) & party &&
	       atomic_fetch_and_explicit(share->recent, (unsigned char)~party,
					 memory_order_relaxed);
}

/* `owner` is kept while the quota has work, and every attached share must keep it too. */
void weir__quota_init(struct quota *quota, size_t max_total, size_t max_allocating,
		      struct weir_ref *owner);
/* After the owner's last reference. */
void weir__quota_destroy(struct quota *quota);

/* For a pool that is being created, and one that has ended. */
int weir__share_attach(struct weir_share *share);
void weir__share_detach(struct weir_share *share);

/* `heir` gets no permit until the pool of `share` has stopped, so that the two never overlap. */
void weir__share_bequeath(struct weir_share *share, struct weir_share *heir);

static inline bool weir__share_is_held_back(const struct weir_share *share)
{
	return atomic_load(&share->is_held_back);
}

/*
 * Under the pool's upkeep lock, after every change: gives back what the pool no
 * longer uses, and files its need. True if it may begin one allocation. If not,
 * the pool is poked when it may. The caller settles again when one of its fresh
 * attempts turns out to be stuck.
 */
bool weir__quota_settle(struct weir_pool *pool, enum need need, const struct activity *activity);

/* Lock-free, for a CLAIMED slot under ATTENTION_YIELD. True if it was retired to make way. */
bool weir__quota_take(struct slot *slot);

/* Which limit keeps the pool from allocating. */
enum quota_limit {
	QUOTA_NEITHER,
	QUOTA_MAX_TOTAL,
	QUOTA_MAX_ALLOCATING,
};

enum quota_limit weir__quota_obstacle(const struct weir_pool *pool);

#endif

/*
 * The inside of a keyed pool. A key goes from MAKING to LIVE to DROPPED, or
 * from MAKING to DROPPED, and has three counts, each of which keeps the next:
 *
 * - `gate`: one while it is LIVE, and one for each claim under way. A drop
 *   takes it from one to zero, which shuts claims out, and only then looks for
 *   leases. If it finds one it opens the gate again, all under the lock.
 * - `handle`: the gate's, and one for each walk that is at the key. The last
 *   destroys the pool.
 * - `share.ref`: the last takes the key out of the table, where a dropped key
 *   stays until then so that its successor can wait for its objects to go.
 *
 * The lock comes before any pool's, and no user's code runs under it.
 */
#ifndef WEIR_POOL_KEYED_H
#define WEIR_POOL_KEYED_H

#include <weir/keyed.h>

#include "base/table.h"
#include "pool/quota.h"
#include "pool/trail.h"

enum key_state {
	KEY_MAKING,
	KEY_LIVE,
	KEY_DROPPED,
};

struct key {
	struct weir_keyed *keyed;
	struct weir_ref handle;
	struct weir_task burial;
	int64_t idle_since; /* for the keyed pool's chores alone */

	/* Under the lock. */
	enum key_state state;
	int maker; /* the thread */
	bool is_in_table;
	bool must_expire;  /* its pool may have begun an object while it was MAKING */
	bool is_inherited; /* DROPPED, and kept for the parent's leases until the handle goes */
	TAILQ_ENTRY(key) link;

	struct weir_share share;

	/* A claim reads these two lines, and one that passes the gate writes the first. */
	alignas(WEIR_CACHE_LINE) struct weir_ref gate;
	_Atomic(struct weir_pool *) pool; /* NULL while MAKING */
	struct trail trail;
	atomic_uchar recent; /* enum recent_use */
	bool is_lasting;     /* see keyed_memory.c */
	alignas(WEIR_CACHE_LINE) struct weir_table_entry entry;
	char bytes[];
};

/* Starts from zero at creation, and again in a forked child. */
struct keyed_life {
	struct weir_table table;
	alignas(WEIR_CACHE_LINE) pthread_mutex_t lock;
	TAILQ_HEAD(, key) keys;	  /* those that have a pool, until its handle is given up */
	TAILQ_HEAD(, key) unmade; /* those that are MAKING */
	struct key *hand;	  /* where the search for an unused key goes on */
	size_t count;		  /* MAKING or LIVE */
	atomic_size_t making;
	struct weir_bell made;
	uint64_t created;
	uint64_t dropped;
	struct weir_pool_stats departed; /* the counters of dropped keys */

	/* The handle, each key, each busy strand, and each call that may outlast the handle. */
	struct weir_ref ref;
	struct weir_ref memory; /* the end of the life, and a destroy that awaits it */
	atomic_bool has_ended;
	struct weir_strand chores;
	struct weir_alarm round;
	struct weir_strand burials;
	_Atomic uint64_t buried;
	struct weir_bell burial_ended;
	struct weir_task interruption;
	atomic_int interrupter; /* the thread that is in interrupt_allocations, or zero */
	struct weir_task ending;
	struct quota quota;
};

enum closure {
	CLOSURE_SHUT_DOWN = 1,
	CLOSURE_FORCED = 2,
	CLOSURE_DESTROYED = 4,
};

struct weir_keyed {
	atomic_uint forks;
	atomic_uint closure;
	struct keyed_life life;

	struct weir_keyed_config config;
	struct weir_pool_config each; /* its name and listeners are the two below */
	char *name;
	struct weir_listener *listeners;
	int64_t key_idle;
};

static inline unsigned keyed_closure(const struct weir_keyed *keyed)
{
	/* It is first set under the lock, which orders it with the making of keys. */
	return atomic_load_explicit(&keyed->closure, memory_order_relaxed);
}

static inline bool keyed_is_inherited(const struct weir_keyed *keyed)
{
	/* Acquire: pairs with begin_life(), in a child with several threads. */
	return atomic_load_explicit(&keyed->forks, memory_order_acquire) != weir__forks;
}

static inline void keyed_lock(struct weir_keyed *keyed)
{
	pthread_mutex_lock(&keyed->life.lock);
}

static inline void keyed_unlock(struct weir_keyed *keyed)
{
	pthread_mutex_unlock(&keyed->life.lock);
}

/* In a read section, or under the lock. */
WEIR_INLINE struct key *keyed_find(const struct weir_keyed *keyed, const void *bytes, size_t length)
{
	struct weir_table_entry *entry = weir__table_find(&keyed->life.table, bytes, length);

	return likely(entry) ? container_of(entry, struct key, entry) : NULL;
}

WEIR_INLINE struct weir_pool *key_pool(const struct key *key)
{
	/* Acquire: pairs with open_key(). */
	return atomic_load_explicit(&key->pool, memory_order_acquire);
}

static inline struct key *pool_key(const struct weir_pool *pool)
{
	return container_of(pool_share(pool), struct key, share);
}

static inline struct weir_key key_view(const struct key *key)
{
	return (struct weir_key){.bytes = key->bytes, .length = key->entry.length};
}

/* keyed.c */

/* What every public call does first: refuses NULL, and starts an inherited keyed pool afresh. */
int weir__keyed_enter(struct weir_keyed *keyed, const char *function);
/* The same, and refuses a bad key. */
int weir__keyed_enter_with(struct weir_keyed *keyed, const void *bytes, size_t length,
			   const char *function);
/* Runs the user's create_pool, or stands in for it. */
int weir__keyed_create_pool(struct key *key, struct weir_pool **pool);
void weir__keyed_free(struct weir_keyed *keyed);

/* keyed_memory.c */

/* Zeroed, but for a copy of the bytes and an entry for them. `others` keys exist. Or NULL. */
struct key *weir__key_allocate(const void *bytes, size_t length, size_t others);
/* Frees it once no look-up can be at it. */
void weir__key_free_later(struct key *key);

/* keyed_keys.c */

/* Finds or makes the key, and passes its gate. It takes what time that took off *timeout. */
int weir__key_admit(struct weir_keyed *keyed, const void *bytes, size_t length,
		    weir_duration *timeout, struct key **key);
/* Sets the counts up, as for a key that is being made. */
void weir__key_prepare(struct key *key, struct weir_keyed *keyed);
/* Whether it has a lease out or a claim under way. Only a hint, while the gate is open. */
bool weir__key_is_in_use(const struct key *key);
/* Drops a LIVE key unless it is in use. Hold its handle, and not the lock. */
bool weir__key_try_drop(struct key *key);
/* Shuts its pool down, without waiting and without touching the thread's error. */
void weir__key_close(const struct key *key, bool forces);
/* Walks the keys: takes the handle of the one after `key`, or of the first, and drops `key`'s. */
struct key *weir__key_next(struct weir_keyed *keyed, struct key *key);

/* keyed_round.c */

/* The task of `round`: drops the keys that are due, which after a shutdown is all of them. */
void weir__keyed_go_round(struct weir_task *task);
void weir__keyed_plan_round(struct weir_keyed *keyed);

/* keyed_shutdown.c */

/* What the last reference sets off. */
void weir__keyed_end(struct weir_ref *ref);
int weir__keyed_report_shut_down(const struct weir_keyed *keyed);

/* keyed_stats.c: under the lock, for a key whose pool is shut down. */
void weir__keyed_keep_counters(const struct key *key);

#endif

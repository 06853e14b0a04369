/* Makes keys and drops them. keyed.h has their states and counts. */
#include <errno.h>

#include "base/clock.h"
#include "pool/bias.h"
#include "pool/keyed.h"

/* At max_keys, how many keys in a row may be spared for having been claimed from lately. */
#define MOST_SPARED 64

/* Under the lock. */
static void leave_table(struct key *key)
{
	if (key->is_in_table)
		weir__table_remove(&key->keyed->life.table, &key->entry);
	key->is_in_table = false;
}

static void bury(struct weir_task *task)
{
	struct key *key = container_of(task, struct key, burial);
	struct weir_keyed *keyed = key->keyed;

	keyed_lock(keyed);
	leave_table(key);
	keyed_unlock(keyed);
	weir__key_free_later(key);
	count_one(&keyed->life.buried);
	weir__bell_ring(&keyed->life.burial_ended);
	weir__ref_drop(&keyed->life.ref);
}

static void on_last_share(struct weir_ref *ref)
{
	struct key *key = container_of(ref, struct key, share.ref);
	struct keyed_life *life = &key->keyed->life;

	key->burial.run = bury;
	weir__strand_post(&life->burials, &key->burial);
}

static void on_last_handle(struct weir_ref *ref)
{
	struct key *key = container_of(ref, struct key, handle);
	struct weir_keyed *keyed = key->keyed;
	struct weir_error_scope scope;

	keyed_lock(keyed);
	if (keyed->life.hand == key)
		keyed->life.hand = TAILQ_NEXT(key, link);
	TAILQ_REMOVE(&keyed->life.keys, key, link);
	keyed_unlock(keyed);
	weir__error_scope_enter(&scope);
	weir_pool_destroy(key_pool(key), weir_ns(0));
	weir__error_scope_leave(&scope, 0);
}

static void on_last_claim(struct weir_ref *ref)
{
	weir__ref_drop(&container_of(ref, struct key, gate)->handle);
}

void weir__key_prepare(struct key *key, struct weir_keyed *keyed)
{
	memset(key, 0, offsetof(struct key, gate));
	key->keyed = keyed;
	key->maker = weir__self_id();
	key->share.quota = &keyed->life.quota;
	key->share.recent = &key->recent;
	atomic_init(&key->recent, RECENT_FOR_ALL);
	trail_init(&key->trail);
	weir__ref_init(&key->gate, 0, on_last_claim);
	weir__ref_init(&key->handle, 1, on_last_handle);
	weir__ref_init(&key->share.ref, 1, on_last_share);
	weir__ref_take(&keyed->life.ref);
}

void weir__key_close(const struct key *key, bool forces)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	(forces ? weir_pool_force_shutdown : weir_pool_shutdown)(key_pool(key), weir_ns(0));
	weir__error_scope_leave(&scope, 0);
}

struct key *weir__key_next(struct weir_keyed *keyed, struct key *key)
{
	struct key *next;

	keyed_lock(keyed);
	next = key ? TAILQ_NEXT(key, link) : TAILQ_FIRST(&keyed->life.keys);
	while (next && !weir__ref_try_take(&next->handle))
		next = TAILQ_NEXT(next, link);
	keyed_unlock(keyed);
	if (key)
		weir__ref_drop(&key->handle);
	return next;
}

/*
 * The queue comes first, as an async claim leaves it only with its slot in hand.
 * A bias is as good as a lease to a look that is to be final.
 */
static bool shows_use(const struct weir_pool *pool, bool is_final)
{
	if (atomic_load(&pool->queue.first))
		return true;
	for (uint32_t i = 0; i < table_count(&pool->table); i++) {
		const struct slot_survey survey = bias_survey(table_slot(&pool->table, i));

		if (word_is_alive(survey.word) &&
		    (!survey.is_idle || (is_final && word_is_biased(survey.word))))
			return true;
	}
	return false;
}

/* A maker that is publishing a new object looks like a holder, until it gives up upkeep's lock. */
static bool pool_is_in_use(struct weir_pool *pool, bool is_final)
{
	bool is_in_use;

	if (pool_is_inherited(pool) || !shows_use(pool, is_final))
		return false;
	pthread_mutex_lock(&pool->life.upkeep.lock);
	is_in_use = shows_use(pool, is_final);
	pthread_mutex_unlock(&pool->life.upkeep.lock);
	return is_in_use;
}

bool weir__key_is_in_use(const struct key *key)
{
	return atomic_load_explicit(&key->gate.count, memory_order_relaxed) > 1 ||
	       pool_is_in_use(key_pool(key), false);
}

/*
 * Under the lock. If it drops the key, the caller has the gate's handle to let go.
 * With the gate shut only a bias can start a lease, and only a lease can start a
 * bias. So a slot that is seen with neither stays unclaimed.
 */
static bool drop(struct key *key)
{
	struct keyed_life *life = &key->keyed->life;
	size_t open = 1;

	/* seq_cst: pairs with weir__ref_drop() by each claim, so that its lease is seen. */
	if (key->state != KEY_LIVE || weir__key_is_in_use(key) ||
	    !atomic_compare_exchange_strong(&key->gate.count, &open, 0))
		return false;
	weir__bias_revoke_all(key_pool(key));
	if (pool_is_in_use(key_pool(key), true)) {
		/* Release: pairs with weir__ref_try_take(). */
		atomic_store_explicit(&key->gate.count, 1, memory_order_release);
		return false;
	}
	key->state = KEY_DROPPED;
	life->count--;
	life->dropped++;
	weir__key_close(key, false);
	weir__keyed_keep_counters(key);
	return true;
}

bool weir__key_try_drop(struct key *key)
{
	bool was_dropped;

	keyed_lock(key->keyed);
	was_dropped = drop(key);
	keyed_unlock(key->keyed);
	if (was_dropped)
		weir__ref_drop(&key->handle);
	return was_dropped;
}

int weir_keyed_drop(struct weir_keyed *keyed, const void *key, size_t length)
{
	int error = weir__keyed_enter_with(keyed, key, length, __func__);
	struct key *found;

	if (error)
		return error;
	keyed_lock(keyed);
	found = keyed_find(keyed, key, length);
	if (!found || found->state == KEY_DROPPED)
		error = weir_fail(-ENOENT, "keyed pool \"%s\" has no such key", keyed->name);
	else if (!drop(found))
		error = weir_fail(-EBUSY, "keyed pool \"%s\": the key is in use", keyed->name);
	keyed_unlock(keyed);
	if (!error)
		weir__ref_drop(&found->handle);
	return error;
}

static struct key *advance_hand(struct keyed_life *life)
{
	struct key *key = life->hand ? life->hand : TAILQ_FIRST(&life->keys);

	life->hand = key ? TAILQ_NEXT(key, link) : NULL;
	return key;
}

/* Under the lock. Goes round the keys, and drops one that is unused, as drop() does. */
static struct key *make_room(struct keyed_life *life)
{
	struct key *first, *key;
	unsigned spared = 0;

	do
		first = advance_hand(life);
	while (first && spared++ < MOST_SPARED &&
	       share_was_used(&first->share, RECENT_FOR_KEY_LIMIT));
	for (key = first; key && !drop(key);) {
		key = advance_hand(life);
		if (key == first)
			return NULL;
	}
	return key;
}

/* Under the lock. `forebear` is a dropped key with the same bytes, or NULL. */
static struct key *add_key(struct weir_keyed *keyed, const void *bytes, size_t length,
			   struct key *forebear)
{
	struct keyed_life *life = &keyed->life;
	struct key *key = weir__key_allocate(bytes, length, life->count);

	if (!key)
		return NULL;
	weir__key_prepare(key, keyed);
	if (weir__table_insert(&life->table, &key->entry) != 0) {
		weir__ref_drop(&key->share.ref);
		return NULL;
	}
	if (forebear) {
		leave_table(forebear);
		weir__share_bequeath(&forebear->share, &key->share);
	}
	key->is_in_table = true;
	life->count++;
	TAILQ_INSERT_TAIL(&life->unmade, key, link);
	/* seq_cst: pairs with has_stopped(). */
	atomic_fetch_add(&life->making, 1);
	return key;
}

/* Under the lock. The gate opens with the maker's own claim through it. */
static void open_key(struct key *key, struct weir_pool *pool)
{
	struct keyed_life *life = &key->keyed->life;

	if (key->must_expire)
		weir_pool_expire_all(pool);
	key->state = KEY_LIVE;
	life->created++;
	TAILQ_INSERT_TAIL(&life->keys, key, link);
	/* Release: these pair with key_pool() and weir__ref_try_take(). */
	atomic_store_explicit(&key->pool, pool, memory_order_release);
	atomic_store_explicit(&key->gate.count, 2, memory_order_release);
}

static int create_pool(struct key *key)
{
	struct weir_keyed *keyed = key->keyed;
	struct keyed_life *life = &keyed->life;
	struct weir_pool *pool;
	const int error = weir__keyed_create_pool(key, &pool);
	unsigned closure;

	keyed_lock(keyed);
	TAILQ_REMOVE(&life->unmade, key, link);
	if (error) {
		key->state = KEY_DROPPED;
		life->count--;
	} else {
		open_key(key, pool);
	}
	closure = keyed_closure(keyed);
	keyed_unlock(keyed);
	/* A shutdown that began meanwhile may have passed this key by. */
	if (!error && closure)
		weir__key_close(key, false);
	weir__keyed_plan_round(keyed);
	weir__ref_drop(&key->share.ref);
	/* seq_cst: pairs with has_stopped(), and follows the pool's start. */
	atomic_fetch_sub(&life->making, 1);
	weir__bell_ring(&life->made);
	weir__bell_ring(&life->quota.changed);
	return error;
}

/* Called under the lock, which it gives up. */
static int make_key(struct weir_keyed *keyed, const void *bytes, size_t length, struct key **key)
{
	const bool is_full = keyed->life.count >= keyed->config.max_keys;
	struct key *displaced = is_full ? make_room(&keyed->life) : NULL;

	if (is_full && !displaced) {
		keyed_unlock(keyed);
		return weir_fail(-ENOSPC, "keyed pool \"%s\": all max_keys (%zu) keys are in use",
				 keyed->name, keyed->config.max_keys);
	}
	*key = add_key(keyed, bytes, length, *key);
	keyed_unlock(keyed);
	if (displaced)
		weir__ref_drop(&displaced->handle);
	return *key ? create_pool(*key) : weir__fail_memory("a key");
}

/* Under the lock, which it gives up while it waits. *key is then NULL or no longer MAKING. */
static int await_maker(struct weir_keyed *keyed, const void *bytes, size_t length, int64_t deadline,
		       struct key **key)
{
	while (!keyed_closure(keyed)) {
		*key = keyed_find(keyed, bytes, length);
		if (!*key || (*key)->state != KEY_MAKING)
			return 0;
		if ((*key)->maker == weir__self_id())
			return weir_fail(-EDEADLK,
					 "keyed pool \"%s\": create_pool claims its own key",
					 keyed->name);
		if (weir__clock_now() >= deadline)
			return weir_fail(-ETIMEDOUT,
					 "keyed pool \"%s\": the key's pool is still being created",
					 keyed->name);
		weir__bell_wait_outside(&keyed->life.made, &keyed->life.lock, deadline);
	}
	return weir__keyed_report_shut_down(keyed);
}

int weir__key_admit(struct weir_keyed *keyed, const void *bytes, size_t length,
		    weir_duration *timeout, struct key **key)
{
	const int64_t began = weir__clock_now();
	int64_t took;
	int error;

	weir__ref_take(&keyed->life.ref);
	keyed_lock(keyed);
	error = await_maker(keyed, bytes, length, weir__after(began, timeout->ns), key);
	if (!error && (!*key || (*key)->state == KEY_DROPPED)) {
		error = make_key(keyed, bytes, length, key);
	} else {
		if (!error)
			weir__ref_take(&(*key)->gate);
		keyed_unlock(keyed);
	}
	weir__ref_drop(&keyed->life.ref);
	/* Less than this is left on, so that a message gives the timeout as the caller wrote it. */
	took = weir__clock_now() - began;
	if (took > WEIR_MILLISECOND && timeout->ns > 0)
		timeout->ns = timeout->ns > took ? timeout->ns - took : 0;
	return error;
}

/*
 * Lets keys go: those that are unused, and all of them after a shutdown. One
 * round on one strand does it, however many keys there are.
 */
#include "base/clock.h"
#include "pool/keyed.h"

#define ROUNDS_PER_KEY_IDLE 4
/*
 * Each pool that ends asks for a worker, so a round pauses after this many until
 * they have gone. The pause is bounded, as their deallocations may hang.
 */
#define BATCH 16
#define LONGEST_PAUSE (25 * WEIR_MILLISECOND)

void weir__keyed_plan_round(struct weir_keyed *keyed)
{
	struct keyed_life *life = &keyed->life;
	const int64_t span = keyed->key_idle / ROUNDS_PER_KEY_IDLE + WEIR_MILLISECOND;

	if (keyed_closure(keyed))
		weir__strand_post(&life->chores, &life->round.task);
	else if (keyed->key_idle != WEIR_NEVER)
		weir__timer_arm(&life->round.timer, weir__after(weir__clock_now(), span));
}

/* Claims keep no time, so a key counts as used until the first round that finds no sign of it. */
static bool drop_if_idle(struct key *key, int64_t now)
{
	const bool was_used = share_was_used(&key->share, RECENT_FOR_KEY_IDLE);

	if (weir__key_is_in_use(key))
		atomic_fetch_or_explicit(&key->recent, RECENT_FOR_KEY_IDLE, memory_order_relaxed);
	else if (was_used)
		key->idle_since = weir__clock_now();
	else if (now - key->idle_since >= key->keyed->key_idle)
		return weir__key_try_drop(key);
	return false;
}

/* Whatever is still out: the pool ends by itself when that comes back. */
static bool give_up(struct key *key)
{
	bool was_live, was_inherited;

	keyed_lock(key->keyed);
	was_live = key->state == KEY_LIVE;
	was_inherited = key->is_inherited;
	key->state = KEY_DROPPED;
	key->is_inherited = false;
	keyed_unlock(key->keyed);
	if (was_live || was_inherited)
		weir__ref_drop(was_live ? &key->gate : &key->handle);
	return was_live || was_inherited;
}

/* True if the key's pool is now on its way to its end. */
static bool tend(struct key *key, int64_t now)
{
	const unsigned closure = keyed_closure(key->keyed);

	if (!closure)
		return drop_if_idle(key, now);
	if (weir__key_try_drop(key))
		return true;
	weir__key_close(key, closure & CLOSURE_FORCED);
	return closure & CLOSURE_DESTROYED && give_up(key);
}

static void await_burials(struct keyed_life *life, uint64_t count)
{
	const int64_t deadline = weir__clock_now() + LONGEST_PAUSE;
	uint32_t heard;

	do
		heard = weir__bell_listen(&life->burial_ended);
	while (read_count(&life->buried) < count &&
	       weir__bell_wait(&life->burial_ended, heard, deadline));
}

void weir__keyed_go_round(struct weir_task *task)
{
	struct weir_keyed *keyed = container_of(task, struct weir_keyed, life.round.task);
	struct keyed_life *life = &keyed->life;
	uint64_t buried = read_count(&life->buried);
	const int64_t now = weir__clock_now();
	unsigned ending = 0;
	bool has_keys;

	for (struct key *key = NULL; (key = weir__key_next(keyed, key));) {
		if (ending == BATCH) {
			await_burials(life, buried + BATCH);
			buried = read_count(&life->buried);
			ending = 0;
		}
		ending += tend(key, now);
	}
	keyed_lock(keyed);
	has_keys = life->count != 0;
	keyed_unlock(keyed);
	if (has_keys && !keyed_closure(keyed))
		weir__keyed_plan_round(keyed);
}

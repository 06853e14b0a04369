/*
 * The list of listeners, in order of id. It is changed under the events' lock,
 * and walked with none, on the listeners' strand. So a listener that is removed
 * is freed on that strand. Each change is one seq_cst store of a link, which
 * pairs with the walk, and lets a forked child find the list whole.
 *
 *   A call:    store `caller`; light fence; look at `is_removed`.
 *   Removal:   store `is_removed`; heavy fence; look at `caller`.
 *
 * So the call sees that it must not begin, or the removal waits for it.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "pool/bias.h"
#include "pool/events.h"

#define CLAIM_KINDS                                                                                \
	(WEIR_EVENT_BIT(WEIR_EVENT_REQUESTED) | WEIR_EVENT_BIT(WEIR_EVENT_GRANTED) |               \
	 WEIR_EVENT_BIT(WEIR_EVENT_RELEASED))

struct listener {
	struct weir_listener user;
	int id;
	_Atomic(struct listener *) next;
	atomic_bool is_removed;
	atomic_int caller; /* the id of the thread that is calling it, or zero */
	struct weir_bell call_ended;
	struct weir_task disposal;
};

/* The link to the first listener whose id is at least `id`. */
static _Atomic(struct listener *) *find_link(struct weir_pool *pool, int id)
{
	_Atomic(struct listener *) *link = &pool->listeners;

	while (*link && (*link)->id < id)
		link = &(*link)->next;
	return link;
}

/* True if claims have to change path, and so every bias must go. */
static bool publish_kinds(struct weir_pool *pool)
{
	uint32_t kinds = 0;

	for (const struct listener *listener = pool->listeners; listener; listener = listener->next)
		kinds |= listener->user.kinds;
	/* Release: pairs with events_are_heard(). */
	atomic_store_explicit(&pool->life.events.kinds, kinds, memory_order_release);
	/* seq_cst: see pool_mode(). */
	if (kinds & CLAIM_KINDS) {
		atomic_fetch_or(&pool->mode, MODE_HEARD);
		return true;
	}
	return atomic_fetch_and(&pool->mode, ~(unsigned)MODE_HEARD) & MODE_HEARD;
}

int weir__listeners_add(struct weir_pool *pool, const struct weir_listener *listener)
{
	struct listener *added;
	int error;

	if (!listener->on_event)
		return weir_fail(-EINVAL, "listeners: on_event is NULL");
	if (pool->last_listener_id == INT_MAX - 1)
		return weir_fail(-EOVERFLOW, "listeners: the pool has used up its ids");
	error = weir__events_open(pool);
	if (error)
		return error;
	added = calloc(1, sizeof(*added));
	if (!added)
		return weir__fail_memory("a listener");
	added->user = *listener;
	added->user.kinds = listener->kinds ? listener->kinds : UINT32_MAX;
	added->id = ++pool->last_listener_id;
	*find_link(pool, INT_MAX) = added;
	publish_kinds(pool);
	return added->id;
}

int weir__listeners_resume(struct weir_pool *pool)
{
	const int error = pool->listeners ? weir__events_open(pool) : 0;

	/* A call that was under way at a fork never ends in the child. */
	for (struct listener *listener = pool->listeners; listener; listener = listener->next)
		atomic_store_explicit(&listener->caller, 0, memory_order_relaxed);
	if (!error)
		publish_kinds(pool);
	return error;
}

int weir_pool_add_listener(struct weir_pool *pool, const struct weir_listener *listener)
{
	int result = pool_enter(pool, __func__);

	if (result)
		return result;
	if (!listener)
		return weir__fail_null(__func__, "listener");
	pthread_mutex_lock(&pool->life.events.lock);
	result = weir__listeners_add(pool, listener);
	pthread_mutex_unlock(&pool->life.events.lock);
	if (pool_mode(pool) & MODE_HEARD)
		weir__bias_revoke_all(pool);
	return result;
}

static bool is_not_called_elsewhere(const void *subject)
{
	const struct listener *listener = subject;
	/* Acquire: pairs with call(). */
	const int caller = atomic_load_explicit(&listener->caller, memory_order_acquire);

	return !caller || caller == weir__self_id();
}

static void dispose(struct weir_task *task)
{
	free(container_of(task, struct listener, disposal));
}

/* For a listener that is off the list. False if its call is still running at the deadline. */
static bool see_off(struct weir_pool *pool, struct listener *listener, int64_t deadline)
{
	bool in_time;

	weir__ref_take(&pool->ref); /* the call may destroy the pool */
	atomic_store_explicit(&listener->is_removed, true, memory_order_relaxed);
	weir__fence_heavy(); /* pairs with the light fences in call() */
	in_time = weir__bell_await(&listener->call_ended, is_not_called_elsewhere, listener,
				   deadline);
	listener->disposal.run = dispose;
	weir__strand_post_once(&pool->life.events.strand, &listener->disposal);
	weir__ref_drop(&pool->ref);
	return in_time;
}

/* NULL if there is no such listener. */
static struct listener *unlink_listener(struct weir_pool *pool, int id)
{
	_Atomic(struct listener *) *link;
	struct listener *listener;
	bool changes_path = false;

	pthread_mutex_lock(&pool->life.events.lock);
	link = find_link(pool, id);
	listener = *link && (*link)->id == id ? *link : NULL;
	if (listener) {
		*link = listener->next;
		changes_path = publish_kinds(pool);
	}
	pthread_mutex_unlock(&pool->life.events.lock);
	if (changes_path)
		weir__bias_revoke_all(pool);
	return listener;
}

int weir_pool_remove_listener(struct weir_pool *pool, int id, weir_duration timeout)
{
	const int error = pool_enter(pool, __func__);
	struct listener *listener;

	if (error)
		return error;
	listener = unlink_listener(pool, id);
	if (!listener)
		return weir_fail(-ENOENT, "pool \"%s\" has no listener %d", pool->settings.name,
				 id);
	if (!see_off(pool, listener, weir__deadline(timeout)))
		return weir_fail(-ETIMEDOUT,
				 "listener %d is removed, but its call is still running", id);
	return 0;
}

static bool is_removed(const struct listener *listener)
{
	weir__fence_light(); /* pairs with the heavy fence in see_off() */
	return unlikely(atomic_load_explicit(&listener->is_removed, memory_order_relaxed));
}

static void call(struct listener *listener, const struct weir_event *event)
{
	/* Release, both times: pairs with is_not_called_elsewhere(). */
	atomic_store_explicit(&listener->caller, weir__self_id(), memory_order_release);
	if (!is_removed(listener))
		listener->user.on_event(listener->user.context, event);
	atomic_store_explicit(&listener->caller, 0, memory_order_release);
	if (is_removed(listener))
		weir__bell_ring(&listener->call_ended);
}

void weir__listeners_call(struct weir_pool *pool, const struct weir_event *event)
{
	for (struct listener *listener = pool->listeners; listener; listener = listener->next)
		if (listener->user.kinds & WEIR_EVENT_BIT(event->kind))
			call(listener, event);
}

void weir__listeners_free(struct weir_pool *pool)
{
	while (pool->listeners) {
		struct listener *listener = pool->listeners;

		pool->listeners = listener->next;
		free(listener);
	}
	pool->last_listener_id = 0;
}

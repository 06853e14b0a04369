/*
 * The list of listeners, in order of id, under the events' lock. Each change is
 * one store of a link, so that a forked child finds the list whole.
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
	added = malloc(sizeof(*added));
	if (!added)
		return weir__fail_memory("a listener");
	added->user = *listener;
	added->user.kinds = listener->kinds ? listener->kinds : UINT32_MAX;
	added->id = ++pool->last_listener_id;
	atomic_init(&added->next, NULL);
	*find_link(pool, INT_MAX) = added;
	publish_kinds(pool);
	return added->id;
}

int weir__listeners_resume(struct weir_pool *pool)
{
	const int error = pool->listeners ? weir__events_open(pool) : 0;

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

/* Under the lock. False if the call is still running at the deadline. */
static bool await_call(struct events *events, int id, int64_t deadline)
{
	bool in_time = true;

	while (events->calling == id && !pthread_equal(events->caller, pthread_self())) {
		if (!in_time)
			return false;
		events->is_awaited = true;
		in_time = weir__bell_wait_outside(&events->call_ended, &events->lock, deadline);
	}
	return true;
}

int weir_pool_remove_listener(struct weir_pool *pool, int id, weir_duration timeout)
{
	int error = pool_enter(pool, __func__);
	_Atomic(struct listener *) *link;
	struct listener *removed;
	bool changes_path = false;

	if (error)
		return error;
	pthread_mutex_lock(&pool->life.events.lock);
	link = find_link(pool, id);
	removed = *link;
	if (removed && removed->id == id) {
		*link = removed->next;
		free(removed);
		changes_path = publish_kinds(pool);
		if (!await_call(&pool->life.events, id, weir__deadline(timeout)))
			error = weir_fail(-ETIMEDOUT,
					  "listener %d is removed, but its call is still running",
					  id);
	} else {
		error = weir_fail(-ENOENT, "pool \"%s\" has no listener %d", pool->settings.name,
				  id);
	}
	pthread_mutex_unlock(&pool->life.events.lock);
	if (changes_path)
		weir__bias_revoke_all(pool);
	return error;
}

/* The list may change during a call, so the walk goes on from the id and not from the node. */
void weir__listeners_call(struct weir_pool *pool, const struct weir_event *event)
{
	struct events *events = &pool->life.events;
	const struct listener *listener;
	struct weir_frame frame;

	frame_enter(&frame, pool);
	pthread_mutex_lock(&events->lock);
	events->caller = pthread_self();
	for (int id = 0; (listener = *find_link(pool, id + 1));) {
		const struct weir_listener user = listener->user;

		id = listener->id;
		if (!(user.kinds & WEIR_EVENT_BIT(event->kind)))
			continue;
		events->calling = id;
		pthread_mutex_unlock(&events->lock);
		user.on_event(user.context, event);
		pthread_mutex_lock(&events->lock);
		events->calling = 0;
		if (events->is_awaited)
			weir__bell_ring(&events->call_ended);
		events->is_awaited = false;
	}
	pthread_mutex_unlock(&events->lock);
	frame_leave(&frame);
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

/* Tells the listeners. Sending is lock-free; it takes memory only for a message. */
#ifndef WEIR_POOL_EVENTS_H
#define WEIR_POOL_EVENTS_H

#include "pool/core.h"

static inline bool events_are_heard(const struct weir_pool *pool, enum weir_event_kind kind)
{
	/* Acquire: pairs with publish_kinds(), which follows the making of the backlog. */
	return atomic_load_explicit(&pool->life.events.kinds, memory_order_acquire) &
	       WEIR_EVENT_BIT(kind);
}

/* The caller keeps the pool alive. The message is copied. */
void weir__events_queue(struct weir_pool *pool, const struct weir_event *event);
/* The same, at less cost, for an event with no other fields. */
void weir__events_queue_plain(struct weir_pool *pool, enum weir_event_kind kind, void *object,
			      void *user);

static inline void events_send(struct weir_pool *pool, const struct weir_event *event)
{
	if (events_are_heard(pool, event->kind))
		weir__events_queue(pool, event);
}

static inline void events_report(struct weir_pool *pool, enum weir_event_kind kind, void *object,
				 void *user)
{
	if (events_are_heard(pool, kind))
		weir__events_queue_plain(pool, kind, object, user);
}

void weir__events_report_failure(struct weir_pool *pool, const char *callback, void *object,
				 const struct weir_error *failure);

void weir__events_prepare(struct weir_pool *pool);
/* Makes the backlog, unless there is one. Under the events' lock, or before the pool is shared. */
int weir__events_open(struct weir_pool *pool);
void weir__events_close(struct weir_pool *pool);

/* listeners.c */
int weir__listeners_add(struct weir_pool *pool, const struct weir_listener *listener);
/* Starts a life with the listeners that the pool already has. */
int weir__listeners_resume(struct weir_pool *pool);
/* On the listeners' strand, inside a frame. */
void weir__listeners_call(struct weir_pool *pool, const struct weir_event *event);
void weir__listeners_free(struct weir_pool *pool);

#endif

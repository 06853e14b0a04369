/* Puts events in the backlog. */
#include "pool/events.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/kernel.h"
#include "pool/backlog.h"

/* READY and STOPPED come once each, and are never dropped. */
#define RESERVED_CELLS 2U
/* How far ahead a writer fetches cells, which were last with the listeners' core. */
#define PREFETCH_CELLS 32

static void post_delivery(struct weir_pool *pool)
{
	weir__strand_post(&pool->life.events.strand, &pool->life.events.delivery);
}

/* Returns the cell, or NULL if the event is dropped. *is_first if the backlog was empty. */
WEIR_INLINE struct event_cell *reserve(struct weir_pool *pool, uint32_t spare_cells, bool *is_first)
{
	struct backlog *backlog = pool->life.events.backlog;
	uint64_t span = backlog_span(backlog);
	struct event_cell *cell;

	/* Acquire: pairs with free_cells() in delivery.c, so that the cell has been read. */
	do {
		if (unlikely(span_length(span) >= backlog->capacity - spare_cells)) {
			count_one(&pool->life.events.dropped);
			post_delivery(pool);
			return NULL;
		}
	} while (!atomic_compare_exchange_weak_explicit(
		&backlog->span, &span, span + 1, memory_order_acquire, memory_order_relaxed));
	*is_first = !span_length(span);
	cell = &backlog->cells[backlog_index(backlog, span, span_length(span))];
	prefetch_to_write(cell + PREFETCH_CELLS);
	return cell;
}

WEIR_INLINE void publish(struct weir_pool *pool, struct event_cell *cell, bool is_first)
{
	/* Release: pairs with is_written() in delivery.c. */
	atomic_store_explicit(&cell->is_written, true, memory_order_release);
	weir__fence_light(); /* pairs with the heavy fence in await_writer() */
	if (unlikely(is_first || atomic_load_explicit(&pool->life.events.backlog->is_stalled,
						      memory_order_relaxed)))
		post_delivery(pool);
}

static char *copy_message(const char *message)
{
	/* Volatile, or clang drops it: that compiler takes strdup() to leave errno alone. */
	const volatile int saved_errno = errno;
	char *copy = strdup(message);

	errno = saved_errno;
	return copy;
}

WEIR_INLINE void queue(struct weir_pool *pool, const struct weir_event *event)
{
	const bool is_unique = event->kind == WEIR_EVENT_READY || event->kind == WEIR_EVENT_STOPPED;
	bool is_first;
	struct event_cell *cell = reserve(pool, is_unique ? 0 : RESERVED_CELLS, &is_first);

	if (!cell)
		return;
	cell->burst = event->burst;
	cell->kind = (uint8_t)event->kind;
	cell->reason = (uint8_t)event->reason;
	cell->code = event->code;
	cell->object = event->object;
	cell->user = event->user;
	cell->message = event->message ? copy_message(event->message) : NULL;
	publish(pool, cell, is_first);
}

void weir__events_queue(struct weir_pool *pool, const struct weir_event *event)
{
	queue(pool, event);
}

void weir__events_queue_plain(struct weir_pool *pool, enum weir_event_kind kind, void *object,
			      void *user)
{
	queue(pool, &(struct weir_event){.kind = kind, .object = object, .user = user});
}

void weir__events_report_failure(struct weir_pool *pool, const char *callback, void *object,
				 const struct weir_error *failure)
{
	char text[WEIR_MESSAGE_CAPACITY + 32];

	if (!events_are_heard(pool, WEIR_EVENT_CALLBACK_FAILED))
		return;
	snprintf(text, sizeof(text), "%s failed: %s", callback, failure->message);
	weir__events_queue(pool, &(struct weir_event){.kind = WEIR_EVENT_CALLBACK_FAILED,
						      .object = object,
						      .code = failure->cause,
						      .message = text});
}

void weir__events_prepare(struct weir_pool *pool)
{
	struct events *events = &pool->life.events;

	pthread_mutex_init(&events->lock, NULL);
	weir__strand_init(&events->strand, &pool->ref);
	events->delivery.run = weir__backlog_deliver;
}

static size_t backlog_size(uint32_t capacity)
{
	return sizeof(struct backlog) + (capacity + PREFETCH_CELLS) * sizeof(struct event_cell);
}

int weir__events_open(struct weir_pool *pool)
{
	const uint32_t capacity =
		(uint32_t)pool->settings.config.max_pending_events + RESERVED_CELLS;
	struct backlog *backlog;

	if (pool->life.events.backlog)
		return 0;
	backlog = mmap(NULL, backlog_size(capacity), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (backlog == MAP_FAILED)
		return weir__fail_memory("the backlog of events");
	backlog->capacity = capacity;
	pool->life.events.backlog = backlog;
	return 0;
}

void weir__events_close(struct weir_pool *pool)
{
	struct backlog *backlog = pool->life.events.backlog;

	/* First, as a child that is forked meanwhile closes whatever it finds here. */
	pool->life.events.backlog = NULL;
	if (backlog)
		munmap(backlog, backlog_size(backlog->capacity));
}

const char *weir_event_name(enum weir_event_kind kind)
{
#define NAME(constant, name) [constant] = (name),
	static const char *const names[] = {WEIR_EVENTS(NAME)};
#undef NAME

	return (size_t)kind < length_of(names) ? names[kind] : NULL;
}

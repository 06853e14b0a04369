/*
 * The backlog of events: a ring that any thread fills and the listeners' strand
 * drains. One word holds its start and its length. It starts again at the first
 * cell whenever it runs dry, so only as many pages as the longest backlog are
 * ever resident.
 */
#include "pool/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Cells freed by one CAS. */
#define BATCH 256U
/* READY and STOPPED come once each, and are never dropped. */
#define RESERVED_CELLS 2U

struct event_cell {
	atomic_bool is_written;
	bool burst;
	uint8_t kind;
	uint8_t reason;
	int code;
	void *object;
	void *user;
	char *message;
};

static uint32_t start_of(uint64_t backlog)
{
	return (uint32_t)(backlog >> 32);
}

static uint32_t length_in(uint64_t backlog)
{
	return (uint32_t)backlog;
}

static uint32_t capacity_of(const struct weir_pool *pool)
{
	return (uint32_t)pool->settings.config.max_pending_events + RESERVED_CELLS;
}

static uint32_t wrap(const struct weir_pool *pool, uint32_t position)
{
	return position < capacity_of(pool) ? position : position - capacity_of(pool);
}

static struct event_cell *reserve(struct weir_pool *pool, enum weir_event_kind kind)
{
	struct events *events = &pool->life.events;
	const bool is_unique = kind == WEIR_EVENT_READY || kind == WEIR_EVENT_STOPPED;
	const uint32_t limit = capacity_of(pool) - (is_unique ? 0 : RESERVED_CELLS);
	uint64_t backlog = atomic_load_explicit(&events->backlog, memory_order_relaxed);

	/* Acquire: pairs with free_cells(), so that the cell has been read. */
	do {
		if (length_in(backlog) >= limit)
			return NULL;
	} while (!atomic_compare_exchange_weak_explicit(&events->backlog, &backlog, backlog + 1,
							memory_order_acquire,
							memory_order_relaxed));
	return &events->ring[wrap(pool, start_of(backlog) + length_in(backlog))];
}

static char *copy_message(const char *message)
{
	const int saved_errno = errno;
	char *copy = strdup(message);

	errno = saved_errno;
	return copy;
}

void weir__events_queue(struct weir_pool *pool, const struct weir_event *event)
{
	struct events *events = &pool->life.events;
	struct event_cell *cell = reserve(pool, event->kind);

	if (cell) {
		cell->burst = event->burst;
		cell->kind = (uint8_t)event->kind;
		cell->reason = (uint8_t)event->reason;
		cell->code = event->code;
		cell->object = event->object;
		cell->user = event->user;
		cell->message = event->message ? copy_message(event->message) : NULL;
		/* Release: pairs with deliver_cell(). */
		atomic_store_explicit(&cell->is_written, true, memory_order_release);
	} else {
		count_one(&events->dropped);
	}
	weir__strand_post(&events->strand, &events->delivery);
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

/* False if its writer has not finished. That writer posts the delivery again. */
static bool deliver_cell(struct weir_pool *pool, struct event_cell *cell)
{
	/* Acquire: pairs with weir__events_queue(). */
	if (!atomic_load_explicit(&cell->is_written, memory_order_acquire))
		return false;
	weir__listeners_call(pool, &(struct weir_event){
					   .kind = (enum weir_event_kind)cell->kind,
					   .pool_name = pool->settings.name,
					   .object = cell->object,
					   .user = cell->user,
					   .reason = (enum weir_reason)cell->reason,
					   .burst = cell->burst,
					   .code = cell->code,
					   .message = cell->message ? cell->message : "",
				   });
	free(cell->message);
	atomic_store_explicit(&cell->is_written, false, memory_order_relaxed);
	return true;
}

static void free_cells(struct weir_pool *pool, uint32_t count)
{
	_Atomic uint64_t *word = &pool->life.events.backlog;
	uint64_t backlog = atomic_load_explicit(word, memory_order_relaxed), next;

	/* Release: pairs with reserve(). */
	do {
		const uint32_t left = length_in(backlog) - count;

		next = left ? (uint64_t)wrap(pool, start_of(backlog) + count) << 32 | left : 0;
	} while (!atomic_compare_exchange_weak_explicit(word, &backlog, next, memory_order_release,
							memory_order_relaxed));
}

static void report_drops(struct weir_pool *pool)
{
	struct events *events = &pool->life.events;
	const uint64_t unreported = read_count(&events->dropped) - events->dropped_reported;

	events->dropped_reported += unreported;
	if (unreported)
		weir__listeners_call(pool, &(struct weir_event){.kind = WEIR_EVENT_DROPPED,
								.pool_name = pool->settings.name,
								.message = "",
								.count = unreported});
}

static void deliver(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.events.delivery);
	struct events *events = &pool->life.events;
	uint32_t count;

	do {
		const uint32_t start = start_of(read_count(&events->backlog));

		report_drops(pool);
		for (count = 0; count < BATCH && count < capacity_of(pool) &&
				deliver_cell(pool, &events->ring[wrap(pool, start + count)]);)
			count++;
		if (count)
			free_cells(pool, count);
	} while (count);
}

void weir__events_prepare(struct weir_pool *pool)
{
	struct events *events = &pool->life.events;

	pthread_mutex_init(&events->lock, NULL);
	weir__strand_init(&events->strand, &pool->ref);
	events->delivery.run = deliver;
}

int weir__events_open(struct weir_pool *pool)
{
	void *ring;

	if (pool->life.events.ring)
		return 0;
	ring = mmap(NULL, capacity_of(pool) * sizeof(struct event_cell), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (ring == MAP_FAILED)
		return weir__fail_memory("the backlog of events");
	pool->life.events.ring = ring;
	return 0;
}

void weir__events_close(struct weir_pool *pool)
{
	if (pool->life.events.ring)
		munmap(pool->life.events.ring, capacity_of(pool) * sizeof(struct event_cell));
	pool->life.events.ring = NULL;
}

const char *weir_event_name(enum weir_event_kind kind)
{
#define NAME(constant, name) [constant] = (name),
	static const char *const names[] = {WEIR_EVENTS(NAME)};
#undef NAME

	return (size_t)kind < length_of(names) ? names[kind] : NULL;
}

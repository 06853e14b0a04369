/* Drains the backlog of events into the listeners, on their strand, a batch in each run. */
#include <stdlib.h>

#include "base/kernel.h"
#include "pool/backlog.h"
#include "pool/events.h"
#include "pool/self.h"

#define LONGEST_BATCH 1024U

/* A batch's cells are freed together, and until then take up room. */
static uint32_t batch_length(const struct backlog *backlog)
{
	const uint32_t eighth = backlog->capacity / 8 + 1;

	return eighth < LONGEST_BATCH ? eighth : LONGEST_BATCH;
}

struct gathering {
	const struct backlog *backlog;
	uint32_t length;
	unsigned tries_left;
};

/* Each look takes the line from the writers, so there is only one, at the end. */
static bool has_grown(void *subject)
{
	struct gathering *gathering = subject;

	return --gathering->tries_left == 0 &&
	       span_length(backlog_span(gathering->backlog)) > gathering->length;
}

/* Following on the writers' heels would cost them a cache miss for each event. */
static uint64_t gather(struct backlog *backlog)
{
	struct gathering gathering = {backlog, span_length(backlog_span(backlog)), WEIR_SPIN_TRIES};

	if (gathering.length && gathering.length < batch_length(backlog))
		weir__spin(&backlog->gathering, WEIR_SPIN_TRIES, has_grown, &gathering);
	return backlog_span(backlog);
}

static void report_drops(struct weir_pool *pool)
{
	struct backlog *backlog = pool->life.events.backlog;
	const uint64_t unreported =
		read_count(&pool->life.events.dropped) - backlog->dropped_reported;

	backlog->dropped_reported += unreported;
	if (unreported)
		weir__listeners_call(pool, &(struct weir_event){.kind = WEIR_EVENT_DROPPED,
								.pool_name = pool->settings.name,
								.message = "",
								.count = unreported});
}

static bool is_written(void *cell)
{
	/* Acquire: pairs with publish() in events.c. */
	return atomic_load_explicit(&((struct event_cell *)cell)->is_written, memory_order_acquire);
}

static void deliver_cell(struct weir_pool *pool, struct event_cell *cell)
{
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
	if (cell->message)
		free(cell->message);
	atomic_store_explicit(&cell->is_written, false, memory_order_relaxed);
}

/* Returns how many it delivered, which stops at the first cell that is not yet written. */
static uint32_t deliver_batch(struct weir_pool *pool, uint64_t span)
{
	struct backlog *backlog = pool->life.events.backlog;
	const uint32_t most = span_length(span) < batch_length(backlog) ? span_length(span)
									: batch_length(backlog);
	uint32_t count = 0;

	for (; count < most; count++) {
		struct event_cell *cell = &backlog->cells[backlog_index(backlog, span, count)];

		if (!is_written(cell))
			break;
		deliver_cell(pool, cell);
	}
	return count;
}

/* True if there are more. */
static bool free_cells(struct backlog *backlog, uint32_t count)
{
	uint64_t span = backlog_span(backlog), next;

	if (atomic_load_explicit(&backlog->is_stalled, memory_order_relaxed))
		atomic_store_explicit(&backlog->is_stalled, false, memory_order_relaxed);
	/* Release: pairs with reserve() in events.c. */
	do {
		const uint32_t left = span_length(span) - count;

		next = left ? (uint64_t)backlog_index(backlog, span, count) << 32 | left : 0;
	} while (!atomic_compare_exchange_weak_explicit(
		&backlog->span, &span, next, memory_order_release, memory_order_relaxed));
	return next != 0;
}

/* False if the cell's writer is held up. It then posts the delivery when it has finished. */
static bool await_writer(struct backlog *backlog, struct event_cell *cell)
{
	if (atomic_load_explicit(&backlog->is_stalled, memory_order_relaxed))
		return false;
	if (weir__spin(&backlog->stalling, WEIR_SPIN_TRIES, is_written, cell))
		return true;
	atomic_store_explicit(&backlog->is_stalled, true, memory_order_relaxed);
	weir__fence_heavy(); /* pairs with the light fence in publish() */
	return is_written(cell);
}

void weir__backlog_deliver(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.events.delivery);
	struct backlog *backlog = pool->life.events.backlog;
	const uint64_t span = gather(backlog);
	struct weir_frame frame;
	uint32_t count;

	frame_enter(&frame, pool);
	report_drops(pool);
	count = deliver_batch(pool, span);
	frame_leave(&frame);
	if (count ? free_cells(backlog, count)
		  : span_length(span) && await_writer(backlog, &backlog->cells[span_start(span)]))
		weir__strand_post(&pool->life.events.strand, task);
}

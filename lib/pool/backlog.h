/*
 * The events that await the listeners: a ring that any thread fills (events.c)
 * and the listeners' strand drains (delivery.c).
 *
 * One word holds its start and its length. Whoever raises the length from zero
 * posts the delivery, which goes on until it has brought the length back there.
 * The ring then starts again at its first cell, so only as many pages as the
 * longest run of events are ever resident.
 */
#ifndef WEIR_POOL_BACKLOG_H
#define WEIR_POOL_BACKLOG_H

#include "pool/core.h"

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

struct backlog {
	uint32_t capacity;
	/* The delivery has stopped at a cell that is reserved and not yet written. */
	atomic_bool is_stalled;

	alignas(WEIR_CACHE_LINE) _Atomic uint64_t span;

	/* The delivery's own. */
	alignas(WEIR_CACHE_LINE) uint64_t dropped_reported;
	struct weir_spin gathering;
	struct weir_spin stalling;

	alignas(WEIR_CACHE_LINE) struct event_cell cells[];
};

static inline uint32_t span_start(uint64_t span)
{
	return (uint32_t)(span >> 32);
}

static inline uint32_t span_length(uint64_t span)
{
	return (uint32_t)span;
}

static inline uint64_t backlog_span(const struct backlog *backlog)
{
	return atomic_load_explicit(&backlog->span, memory_order_relaxed);
}

/* The index that lies `offset` cells after the span's start, going round once at most. */
static inline uint32_t backlog_index(const struct backlog *backlog, uint64_t span, uint32_t offset)
{
	const uint32_t index = span_start(span) + offset;

	return index < backlog->capacity ? index : index - backlog->capacity;
}

/* delivery.c: the task of events.delivery. */
void weir__backlog_deliver(struct weir_task *task);

#endif

/*
 * One subscriber's mailbox.
 *
 * Publishers append to `arrivals` under the lock. A worker takes that whole
 * queue as its `batch`, and calls the handler with no lock held, so the two
 * sides share a cache line once a batch and not once a message. A message counts
 * against the capacity until its call starts: the depth is `stored` - `taken`.
 * A mailbox that drops its oldest is read one record at a time, under the lock,
 * so that any message that has not started can still be dropped.
 *
 * `scheduled` is true from the store that finds it false until a turn ends with
 * nothing waiting. For that long the mailbox is in the crew's queue, on its way
 * there, or with exactly one worker; hence one call at a time, in order.
 *
 * Once `ended` is set nothing is stored and no turn begins. Whoever sees both
 * `ended` and the end of `running` come true, under the lock, finishes it.
 */
#ifndef WEIR_BUS_MAILBOX_H
#define WEIR_BUS_MAILBOX_H

#include "base/count.h"
#include "bus/line.h"
#include "bus/lock.h"
#include "bus/record.h"

struct weir_mailbox {
	/* Under the lock. */
	alignas(WEIR_CACHE_LINE) struct weir_lock lock;
	bool scheduled;
	bool running;
	bool awaited; /* a close is waiting for `scheduled` to clear */
	struct weir_queue arrivals;
	_Atomic uint64_t stored; /* less those pushed out; the worker also peeks without the lock */
	uint64_t stored_bytes;
	uint64_t publishes; /* counted at their first mailbox, to spare a shared counter */
	struct weir_mailbox *next_locked;
	const char *matched_tag;
	uint64_t known_taken; /* `taken` and `taken_bytes`, when publishers last looked */
	uint64_t known_taken_bytes;
	size_t peak;
	size_t chunk_size; /* of the next chunk for `arrivals` */
	uint64_t dropped;
	struct weir_line line;
	size_t low_water; /* half the depth at which a publisher last had to wait */

	/* Seldom or never written. */
	alignas(WEIR_CACHE_LINE) void (*handler)(void *context,
						 const struct weir_bus_delivery *delivery);
	void *context;
	size_t capacity;
	size_t capacity_bytes;
	enum weir_bus_overflow overflow;
	atomic_bool ended;	  /* set under the lock */
	_Atomic uint64_t ring_at; /* publishers want `room` rung when `taken` gets here */
	struct weir_bell room;

	/* The worker's. */
	alignas(WEIR_CACHE_LINE) struct weir_queue batch;
	_Atomic uint64_t taken;
	_Atomic uint64_t taken_bytes;
	uint64_t gathers_from; /* `stored`, when the last turn ended */
	int64_t gathers_until; /* zero unless the last turn ended with a few more waiting */
	struct weir_spin gathering;
	struct weir_mailbox *next_scheduled;
};

void weir__mailbox_init(struct weir_mailbox *mailbox,
			const struct weir_bus_subscription *subscription);

/* From here to weir__mailbox_await_taken(), the caller holds the lock. */

static inline bool weir__mailbox_has_ended(const struct weir_mailbox *mailbox)
{
	return atomic_load_explicit(&mailbox->ended, memory_order_relaxed);
}

/* The depth, or more: it is from when publishers last looked at the worker's counts. */
static inline size_t weir__mailbox_known_depth(const struct weir_mailbox *mailbox)
{
	return (size_t)(read_count(&mailbox->stored) - mailbox->known_taken);
}

/* Looks afresh. */
size_t weir__mailbox_depth(struct weir_mailbox *mailbox);

/* Counts the messages of those ahead in the line. `place` is NULL for a newcomer. */
bool weir__mailbox_is_full_for(struct weir_mailbox *mailbox, const struct weir_place *place);

/* Only a store that may set a new peak needs a fresh look, as the peak never passes capacity. */
static inline bool weir__mailbox_is_full(struct weir_mailbox *mailbox,
					 const struct weir_place *place)
{
	return unlikely(mailbox->line.length ||
			weir__mailbox_known_depth(mailbox) >= mailbox->peak ||
			mailbox->stored_bytes - mailbox->known_taken_bytes >=
				mailbox->capacity_bytes) &&
	       weir__mailbox_is_full_for(mailbox, place);
}

/* Adds a chunk to `arrivals`. False if there is no memory. */
bool weir__mailbox_extend(struct weir_mailbox *mailbox, struct weir_chunk_pools *pools);

/* Drops the oldest messages until it is not full. */
void weir__mailbox_push_out(struct weir_mailbox *mailbox);

/* weir__mailbox_is_full() has said no, and the record fits. True if the caller must schedule it. */
static inline bool weir__mailbox_store(struct weir_mailbox *mailbox,
				       const struct weir_parcel *parcel)
{
	const uint64_t stored = read_count(&mailbox->stored) + 1;
	const bool was_idle = !mailbox->scheduled;

	mailbox->stored_bytes += weir__record_weight(
		weir__queue_push(&mailbox->arrivals, parcel, mailbox->matched_tag));
	atomic_store_explicit(&mailbox->stored, stored, memory_order_relaxed);
	if (stored - mailbox->known_taken > mailbox->peak)
		mailbox->peak++;
	mailbox->scheduled = true;
	return was_idle;
}

/*
 * Lets go of the lock until `room` rings, or `count` more messages have been taken
 * than at the last look. It rings too when the mailbox falls idle. False at the deadline.
 */
bool weir__mailbox_await_taken(struct weir_mailbox *mailbox, size_t count, int64_t deadline);

/* Unlocks, and wakes every publisher that waits for it: it has ended, or its bus has closed. */
void weir__mailbox_unlock_and_wake(struct weir_mailbox *mailbox);

enum weir_turn_outcome {
	WEIR_TURN_IDLE,	     /* nothing is waiting, or it had ended before the turn */
	WEIR_TURN_MORE,	     /* it is still scheduled, and needs another turn */
	WEIR_TURN_DRAINED,   /* as IDLE, and it was awaited */
	WEIR_TURN_CUT_SHORT, /* it ended during the turn: finish it, then give it one more */
};

/* Calls the handler for a batch, or for about a clock tick. */
enum weir_turn_outcome weir__mailbox_take_turn(struct weir_mailbox *mailbox);

/* True if the caller must finish it; otherwise a worker will, after the call in progress. */
bool weir__mailbox_end(struct weir_mailbox *mailbox);

/* A step in finishing: lets go of the messages. The counts stay as they were. */
void weir__mailbox_discard(struct weir_mailbox *mailbox);

#endif

/* Room in a mailbox, and a worker's turn at it. mailbox.h has the rules. */
#include "bus/mailbox.h"

#include "base/clock.h"

#define DEFAULT_CAPACITY 4096
#define DEFAULT_CAPACITY_BYTES ((size_t)16 << 20)
#define NOBODY_WAITS UINT64_MAX

/* A mailbox's chunks grow while messages keep coming, and an idle one keeps none. */
#define FIRST_CHUNK_SIZE weir__record_size(WEIR_LARGEST_SMALL_PAYLOAD)
#define LARGEST_CHUNK_SIZE 16384

/*
 * Each turn costs the publisher several cache misses. So a worker that is back at
 * a mailbox this soon, for less than a worthwhile batch, first spins once for
 * more to gather. That counts as paying if a few come.
 */
#define GATHERING_TIME (25 * WEIR_MICROSECOND)
#define A_FEW 4
#define WORTHWHILE_BATCH 256

#define MOST_CALLS_PER_CLOCK_READ 8

void weir__mailbox_init(struct weir_mailbox *mailbox,
			const struct weir_bus_subscription *subscription)
{
	*mailbox = (struct weir_mailbox){
		.chunk_size = FIRST_CHUNK_SIZE,
		.handler = subscription->handler,
		.context = subscription->context,
		.capacity = subscription->capacity ? subscription->capacity : DEFAULT_CAPACITY,
		.capacity_bytes = subscription->capacity_bytes ? subscription->capacity_bytes
							       : DEFAULT_CAPACITY_BYTES,
		.overflow = subscription->overflow,
		.ring_at = NOBODY_WAITS,
	};
	TAILQ_INIT(&mailbox->line.places);
}

size_t weir__mailbox_depth(struct weir_mailbox *mailbox)
{
	/* Acquire: pairs with count_as_taken(), so that the bytes are no older than the count. */
	mailbox->known_taken = atomic_load_explicit(&mailbox->taken, memory_order_acquire);
	mailbox->known_taken_bytes = read_count(&mailbox->taken_bytes);
	return weir__mailbox_known_depth(mailbox);
}

/* By the counts from when publishers last looked. */
static bool has_room(struct weir_mailbox *mailbox, const struct weir_place *place)
{
	const struct weir_load load = {weir__mailbox_known_depth(mailbox),
				       mailbox->stored_bytes - mailbox->known_taken_bytes};

	return weir__line_has_room(&mailbox->line, place, load,
				   (struct weir_load){mailbox->capacity, mailbox->capacity_bytes});
}

bool weir__mailbox_is_full_for(struct weir_mailbox *mailbox, const struct weir_place *place)
{
	if (weir__mailbox_known_depth(mailbox) < mailbox->peak && has_room(mailbox, place))
		return false;
	weir__mailbox_depth(mailbox);
	return !has_room(mailbox, place);
}

bool weir__mailbox_extend(struct weir_mailbox *mailbox, struct weir_chunk_pools *pools)
{
	struct weir_chunk *chunk;

	if (mailbox->arrivals.last)
		mailbox->chunk_size = mailbox->arrivals.last->capacity < LARGEST_CHUNK_SIZE
					      ? mailbox->arrivals.last->capacity + 1
					      : LARGEST_CHUNK_SIZE;
	chunk = weir__chunk_get(pools, mailbox->chunk_size);
	if (chunk)
		weir__queue_extend(&mailbox->arrivals, chunk);
	return chunk != NULL;
}

void weir__mailbox_push_out(struct weir_mailbox *mailbox)
{
	while (weir__mailbox_is_full(mailbox, NULL)) {
		const struct weir_record *oldest = weir__queue_pop(&mailbox->arrivals);

		atomic_store_explicit(&mailbox->stored, read_count(&mailbox->stored) - 1,
				      memory_order_relaxed);
		mailbox->stored_bytes -= weir__record_weight(oldest);
		mailbox->dropped++;
		weir__record_release(oldest);
	}
}

bool weir__mailbox_await_taken(struct weir_mailbox *mailbox, size_t count, int64_t deadline)
{
	const uint32_t heard = weir__bell_listen(&mailbox->room);
	const uint64_t goal = count == SIZE_MAX ? NOBODY_WAITS : mailbox->known_taken + count;
	uint64_t ring_at = read_count(&mailbox->ring_at);
	bool in_time;

	weir__unlock(&mailbox->lock);
	/* seq_cst, and always a write: count_as_taken() sees this goal, or we see its count. */
	while (!atomic_compare_exchange_weak(&mailbox->ring_at, &ring_at,
					     goal < ring_at ? goal : ring_at))
		;
	in_time = atomic_load(&mailbox->taken) >= goal ||
		  weir__bell_wait(&mailbox->room, heard, deadline);
	weir__lock(&mailbox->lock);
	return in_time;
}

void weir__mailbox_unlock_and_wake(struct weir_mailbox *mailbox)
{
	weir__line_ring_all(&mailbox->line);
	weir__unlock(&mailbox->lock);
	weir__bell_ring(&mailbox->room);
}

WEIR_INLINE void count_as_taken(struct weir_mailbox *mailbox, const struct weir_record *record)
{
	const uint64_t taken = read_count(&mailbox->taken) + 1;

	atomic_store_explicit(&mailbox->taken_bytes,
			      read_count(&mailbox->taken_bytes) + weir__record_weight(record),
			      memory_order_relaxed);
	/* seq_cst, all three: pairs with weir__mailbox_await_taken(). An erased goal was rung for.
	 */
	atomic_store(&mailbox->taken, taken);
	if (unlikely(taken >= atomic_load(&mailbox->ring_at))) {
		atomic_store(&mailbox->ring_at, NOBODY_WAITS);
		weir__bell_ring(&mailbox->room);
	}
}

WEIR_INLINE void call_handler(const struct weir_mailbox *mailbox, const struct weir_record *record)
{
	const struct weir_bus_delivery delivery = weir__record_read(record);

	mailbox->handler(mailbox->context, &delivery);
	weir__record_release(record);
}

WEIR_INLINE bool deliver_from_batch(struct weir_mailbox *mailbox)
{
	const struct weir_record *record;

	if (weir__mailbox_has_ended(mailbox) || !(record = weir__queue_pop(&mailbox->batch)))
		return false;
	count_as_taken(mailbox, record);
	call_handler(mailbox, record);
	return true;
}

static bool deliver_from_arrivals(struct weir_mailbox *mailbox)
{
	const struct weir_record *record;
	struct weir_chunk *chunk;

	weir__lock(&mailbox->lock);
	record = weir__mailbox_has_ended(mailbox) ? NULL : weir__queue_pop(&mailbox->arrivals);
	if (!record) {
		weir__unlock(&mailbox->lock);
		return false;
	}
	chunk = mailbox->arrivals.first;
	weir__ref_take(&chunk->ref);
	count_as_taken(mailbox, record);
	weir__unlock(&mailbox->lock);
	call_handler(mailbox, record);
	weir__ref_drop(&chunk->ref);
	return true;
}

/* The time limit keeps a slow handler with a long backlog from starving other mailboxes. */
static void deliver_for_a_tick(struct weir_mailbox *mailbox)
{
	const bool is_batched = mailbox->overflow != WEIR_BUS_DROP_OLDEST;
	const int64_t start = weir__clock_coarse();
	int calls = 1;

	do {
		for (int i = 0; i < calls; i++)
			if (is_batched ? !deliver_from_batch(mailbox)
				       : !deliver_from_arrivals(mailbox))
				return;
		if (calls < MOST_CALLS_PER_CLOCK_READ)
			calls *= 2;
	} while (weir__clock_coarse() == start);
}

struct gathering {
	const struct weir_mailbox *mailbox;
	unsigned tries;
};

/* It looks only at the last try, as each look takes the cache line from the publisher. */
static bool has_gathered(void *subject)
{
	struct gathering *gathering = subject;

	return ++gathering->tries == WEIR_SPIN_TRIES &&
	       read_count(&gathering->mailbox->stored) - gathering->mailbox->gathers_from >= A_FEW;
}

static bool begin_turn(struct weir_mailbox *mailbox)
{
	bool begins;

	if (mailbox->gathers_until && weir__clock_now() < mailbox->gathers_until)
		weir__spin(&mailbox->gathering, WEIR_SPIN_TRIES, has_gathered,
			   &(struct gathering){.mailbox = mailbox});
	weir__lock(&mailbox->lock);
	begins = !weir__mailbox_has_ended(mailbox);
	mailbox->running = begins;
	if (begins && !mailbox->batch.first && mailbox->overflow != WEIR_BUS_DROP_OLDEST) {
		mailbox->batch = mailbox->arrivals;
		mailbox->arrivals = (struct weir_queue){0};
	}
	weir__unlock(&mailbox->lock);
	return begins;
}

/* Under the lock. */
static enum weir_turn_outcome end_turn(struct weir_mailbox *mailbox)
{
	const size_t depth = weir__mailbox_depth(mailbox);
	const bool was_running = mailbox->running, was_awaited = mailbox->awaited;
	const bool has_ended = weir__mailbox_has_ended(mailbox);

	mailbox->running = false;
	mailbox->gathers_from = read_count(&mailbox->stored);
	mailbox->gathers_until = 0;
	if (!has_ended && depth && depth < WORTHWHILE_BATCH && depth < mailbox->capacity / 2)
		mailbox->gathers_until = weir__clock_now() + GATHERING_TIME;
	if (has_ended && was_running)
		return WEIR_TURN_CUT_SHORT;
	if (!has_ended && depth)
		return WEIR_TURN_MORE;
	if (!has_ended)
		weir__mailbox_discard(mailbox); /* only chunks with nothing left to read */
	mailbox->chunk_size = FIRST_CHUNK_SIZE;
	mailbox->scheduled = false;
	mailbox->awaited = false;
	return was_awaited ? WEIR_TURN_DRAINED : WEIR_TURN_IDLE;
}

enum weir_turn_outcome weir__mailbox_take_turn(struct weir_mailbox *mailbox)
{
	enum weir_turn_outcome outcome;
	bool is_wanted;

	if (begin_turn(mailbox))
		deliver_for_a_tick(mailbox);
	weir__lock(&mailbox->lock);
	outcome = end_turn(mailbox);
	is_wanted = !mailbox->scheduled && mailbox->line.present;
	weir__unlock(&mailbox->lock);
	if (is_wanted)
		weir__bell_ring(&mailbox->room);
	return outcome;
}

bool weir__mailbox_end(struct weir_mailbox *mailbox)
{
	bool is_running;

	weir__lock(&mailbox->lock);
	atomic_store_explicit(&mailbox->ended, true, memory_order_relaxed);
	is_running = mailbox->running;
	weir__mailbox_unlock_and_wake(mailbox);
	return !is_running;
}

void weir__mailbox_discard(struct weir_mailbox *mailbox)
{
	weir__queue_clear(&mailbox->batch);
	weir__queue_clear(&mailbox->arrivals);
}

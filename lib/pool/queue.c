/*
 * Waiters join and leave under a lock. Releasers take none: they walk the list,
 * start again if its version has changed, and grant by a CAS on the waiter's
 * state. That CAS gives each wait one outcome, whoever else is timing it out or
 * cancelling it, and whoever wins it lowers the attention word.
 *
 * States, links and the version are all seq_cst. A waiter is linked and WAITING
 * before it looks at the free list, and a releaser lists its slot before it
 * walks the queue, so one of them finds the other.
 */
#include "pool/queue.h"

#include <errno.h>
#include <stdlib.h>

static uint32_t arrival_of(uint64_t state)
{
	return (uint32_t)(state >> WAITER_ARRIVAL_SHIFT);
}

static uint64_t make_state(uint32_t arrival, uint64_t marks)
{
	return (uint64_t)arrival << WAITER_ARRIVAL_SHIFT | marks | WAITER_WAITING;
}

static struct waiter *take_spare(struct queue *queue)
{
	struct waiter *waiter = queue->spare;

	if (waiter) {
		queue->spare = waiter->previous;
		return waiter;
	}
	waiter = calloc(1, sizeof(*waiter));
	if (waiter)
		waiter->step.run = weir__request_step;
	return waiter;
}

static _Atomic(struct waiter *) *link_after(struct queue *queue, struct waiter *previous)
{
	return previous ? &previous->next : &queue->first;
}

/* A release looks only at the first waiter. While timeouts are alike, this finds nothing to do. */
static void hurry_all(const struct queue *queue, int64_t due_by)
{
	for (struct waiter *waiter = queue->last; waiter && waiter->all_due_by > due_by;
	     waiter = waiter->previous) {
		waiter->all_due_by = due_by;
		if (atomic_load_explicit(&waiter->due_at, memory_order_relaxed) > due_by)
			atomic_store_explicit(&waiter->due_at, due_by, memory_order_relaxed);
	}
}

static int append(struct weir_pool *pool, uint64_t marks, int64_t now, struct due due,
		  struct place *place)
{
	const size_t limit = pool->settings.config.max_waiting;
	struct queue *queue = &pool->queue;
	struct waiter *waiter;

	if (pool_is_closing(pool))
		return -ESHUTDOWN;
	if (limit && pool_waiting(pool) >= limit)
		return -EAGAIN;
	waiter = take_spare(queue);
	if (!waiter)
		return -ENOMEM;
	*place = (struct place){.waiter = waiter, .state = make_state(++queue->arrivals, marks)};
	waiter->failures_seen = read_count(&pool->life.upkeep.pacing.failures);
	hurry_all(queue, due.all_by);
	waiter->all_due_by = due.all_by;
	waiter->previous = queue->last;
	atomic_store_explicit(&waiter->since, now, memory_order_relaxed);
	atomic_store_explicit(&waiter->due_at, due.at, memory_order_relaxed);
	atomic_store_explicit(&queue->last_due_at, due.at, memory_order_relaxed);
	/* Release: a walker that reads this also sees the version raised when it last left. */
	atomic_store_explicit(&waiter->next, NULL, memory_order_release);
	/* seq_cst: these pair with pool_attention() and weir__queue_find(). */
	atomic_fetch_add(&pool->attention, ATTENTION_WAITER);
	atomic_store(&waiter->state, place->state);
	atomic_store(link_after(queue, queue->last), waiter);
	queue->last = waiter;
	return 0;
}

int weir__queue_join(struct weir_pool *pool, uint64_t marks, int64_t now, struct due due,
		     struct place *place)
{
	int error;

	pthread_mutex_lock(&pool->queue.lock);
	error = append(pool, marks, now, due, place);
	pthread_mutex_unlock(&pool->queue.lock);
	return error;
}

int weir__queue_rejoin(struct weir_pool *pool, struct waiter *waiter, uint64_t marks)
{
	bool is_open;

	pthread_mutex_lock(&pool->queue.lock);
	is_open = !pool_is_closing(pool);
	if (is_open) {
		/* seq_cst: as in append(). */
		atomic_fetch_add(&pool->attention, ATTENTION_WAITER);
		atomic_store(&waiter->state, make_state(arrival_of(waiter_state(waiter)), marks));
	}
	pthread_mutex_unlock(&pool->queue.lock);
	return is_open ? 0 : -ESHUTDOWN;
}

void weir__queue_leave(struct weir_pool *pool, struct waiter *waiter, int64_t now)
{
	struct queue *queue = &pool->queue;
	struct waiter *next;

	pthread_mutex_lock(&queue->lock);
	atomic_store_explicit(&waiter->state, WAITER_GONE, memory_order_relaxed);
	next = atomic_load_explicit(&waiter->next, memory_order_relaxed);
	/* seq_cst: the link and the version pair with weir__queue_find(). */
	atomic_store(link_after(queue, waiter->previous), next);
	*(next ? &next->previous : &queue->last) = waiter->previous;
	atomic_fetch_add(&queue->version, 1);
	waiter->previous = queue->spare;
	queue->spare = waiter;
	weir__histogram_record(&pool->life.counters.wait,
			       now - atomic_load_explicit(&waiter->since, memory_order_relaxed));
	pthread_mutex_unlock(&queue->lock);
}

void weir__queue_fail(struct weir_pool *pool, uint64_t failures, int code)
{
	pthread_mutex_lock(&pool->queue.lock);
	for (struct waiter *waiter = atomic_load_explicit(&pool->queue.first, memory_order_relaxed);
	     waiter && waiter->failures_seen < failures;
	     waiter = atomic_load_explicit(&waiter->next, memory_order_relaxed)) {
		const struct place place = {.waiter = waiter, .state = waiter_state(waiter)};

		if (weir__queue_end(pool, &place, code))
			weir__queue_wake(pool, &place);
	}
	pthread_mutex_unlock(&pool->queue.lock);
}

static bool is_wanted(uint64_t state, uint64_t unwanted, const struct place *behind)
{
	return waiter_status(state) == WAITER_WAITING && !(state & unwanted) &&
	       (!behind || (int32_t)(arrival_of(state) - arrival_of(behind->state)) > 0);
}

bool weir__queue_find(struct weir_pool *pool, uint64_t unwanted, const struct place *behind,
		      struct place *place)
{
	struct queue *queue = &pool->queue;
	/* seq_cst, every load here: they pair with append() and weir__queue_leave(). */
	uint64_t version = atomic_load(&queue->version);
	struct waiter *waiter = atomic_load(&queue->first);

	while (waiter) {
		const uint64_t state = waiter_state(waiter);
		struct waiter *next = atomic_load(&waiter->next);

		*place = (struct place){.waiter = waiter, .state = state};
		if (version != atomic_load(&queue->version)) {
			version = atomic_load(&queue->version);
			next = atomic_load(&queue->first);
		} else if (is_wanted(state, unwanted, behind)) {
			return true;
		} else if (waiter_status(state) == WAITER_GRANTED && !(state & WAITER_ASYNC)) {
			weir__queue_wake(pool, place); /* its granter may be frozen */
		}
		waiter = next;
	}
	return false;
}

static bool settle(struct weir_pool *pool, const struct place *place, enum waiter_status status,
		   uint32_t payload)
{
	uint64_t state = waiter_state(place->waiter);

	while (waiter_status(state) == WAITER_WAITING &&
	       arrival_of(state) == arrival_of(place->state)) {
		/* seq_cst: pairs with waiter_state(), and passes on a granted object. */
		if (atomic_compare_exchange_weak(&place->waiter->state, &state,
						 (state & ~WAITER_STATUS) | status |
							 payload << WAITER_PAYLOAD_SHIFT)) {
			atomic_fetch_sub(&pool->attention, ATTENTION_WAITER);
			return true;
		}
	}
	return false;
}

bool weir__queue_grant(struct weir_pool *pool, const struct place *place, const struct slot *slot)
{
	return settle(pool, place, WAITER_GRANTED, slot->index);
}

bool weir__queue_end(struct weir_pool *pool, const struct place *place, int code)
{
	return settle(pool, place, WAITER_ENDED, (uint32_t)-code);
}

void weir__queue_wake(struct weir_pool *pool, const struct place *place)
{
	if (!(place->state & WAITER_ASYNC)) {
		/* One wake-up in flight is enough, and a write would cost every releaser a miss. */
		if (!weir__parker_is_woken(&place->waiter->parker))
			weir__unpark(&place->waiter->parker);
	} else if (weir__ref_try_take(&pool->ref)) {
		weir__strand_post(&pool->life.grants, &place->waiter->step);
		weir__ref_drop(&pool->ref);
	}
}

/* Follows each object through the pool's callbacks and its holders, and judges every step. */
#include <stdlib.h>

#include "torture/torture.h"

/* A claim that slept through its wake-up still finds the object when its timeout ends. */
#define OVERSLEPT (HANG_GUARD.ns / 2)

enum object_state {
	OBJECT_FREE,
	OBJECT_IN_CALLBACK,
	OBJECT_HELD,
	OBJECT_DEALLOCATED
};

_Atomic uint64_t feats[FEATS];

static void move(const struct round *round, struct object *object, int from, int to)
{
	const int found = atomic_exchange_explicit(&object->state, to, memory_order_relaxed);
	static const char *const names[] = {"free", "in a callback", "held", "deallocated"};

	if (found != from)
		test_fail_at(__FILE__, __LINE__, "round %u: an object became %s while it was %s",
			     round->number, names[to], names[found]);
}

static bool was_interrupted(const struct object *object)
{
	return atomic_load_explicit(&object->was_interrupted, memory_order_relaxed);
}

/* The caller's own objects are never replaced. */
static bool condemn_if(const struct round *round, struct object *object, bool verdict)
{
	object->is_condemned |= verdict && !round->config.objects;
	return verdict;
}

static void enter_allocator(struct round *round)
{
	expect(round, count_up(&round->allocator_calls) < round->config.max_allocating);
	expect(round, !atomic_load_explicit(&round->contexts_freed, memory_order_relaxed));
	if (round->has_delays)
		suffer_delays();
	dawdle();
}

static int leave_allocator(struct round *round, bool fails)
{
	count_down(&round->allocator_calls);
	if (fails)
		count_up(&feats[FEAT_ALLOCATOR_FAULT]);
	return fails ? weir_fail(-EIO, "a fault by design") : 0;
}

struct object *oracle_new_object(struct round *round)
{
	struct object *object = test_calloc(1, sizeof(*object));

	object->serial = ++round->serials;
	object->next = atomic_exchange_explicit(&round->objects, object, memory_order_relaxed);
	return object;
}

static int allocate(void *context, void **made)
{
	struct round *round = context;
	/* The replacement of a revoked object can begin just before `interrupt` tells of it. */
	const size_t limit =
		round->largest_target + round->config.burst + (round->config.should_revoke != NULL);
	const bool fails = one_in(round->trouble);

	expect(round, count_up(&round->footprint) < limit);
	if (!fails)
		*made = oracle_new_object(round);
	enter_allocator(round);
	if (fails)
		count_down(&round->footprint);
	return leave_allocator(round, fails);
}

static int reallocate(void *context, void **refreshed)
{
	struct round *round = context;
	struct object *object = *refreshed;
	const bool fails = one_in(4);

	expect(round, !was_interrupted(object));
	move(round, object, OBJECT_FREE, fails ? OBJECT_FREE : OBJECT_DEALLOCATED);
	object->is_condemned = true;
	if (!fails)
		*refreshed = oracle_new_object(round);
	enter_allocator(round);
	return leave_allocator(round, fails);
}

static void deallocate(void *context, void *subject)
{
	struct round *round = context;
	struct object *object = subject;

	move(round, object, OBJECT_FREE, OBJECT_DEALLOCATED);
	object->is_condemned = true;
	enter_allocator(round);
	if (!was_interrupted(object))
		count_down(&round->footprint);
	leave_allocator(round, false);
}

static void free_context(void *context)
{
	struct round *round = context;

	expect(round, round->contexts_freed++ == 0);
}

/* Stands for a callback's work on an object, and says whether that goes wrong. */
static bool examine(const struct round *round, struct object *object, uint64_t odds)
{
	bool fails;

	move(round, object, OBJECT_FREE, OBJECT_IN_CALLBACK);
	expect(round, !object->is_condemned);
	if (one_in(64))
		dawdle();
	fails = condemn_if(round, object, one_in(odds));
	move(round, object, OBJECT_IN_CALLBACK, OBJECT_FREE);
	return fails;
}

static bool is_broken(void *context, void *object)
{
	const struct round *round = context;

	return examine(round, object, 64 * round->trouble);
}

static struct object *object_in(const struct round *round, const struct weir_slot_info *slot)
{
	struct object *object = weir_slot_object(slot);

	/* One of the caller's own objects starts counting again after a failed reset. */
	if (round->config.objects)
		return object;
	expect(round, weir_slot_claims(slot) >= object->uses);
	expect(round, weir_slot_claims(slot) == object->uses || round->drops_futures);
	return object;
}

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	return examine(context, object_in(context, slot), weir_slot_claims(slot) ? 1000 : 0);
}

static bool accept_object(void *context, const struct weir_slot_info *slot)
{
	examine(context, object_in(context, slot), 0);
	return !one_in(weir_slot_user(slot) ? 3 : 500);
}

static int reset(void *context, void *subject)
{
	static const int faults[] = {-EIO, WEIR_EBROKEN, WEIR_EUNFINISHED};
	const struct round *round = context;
	struct object *object = subject;

	expect(round, !was_interrupted(object) || round->config.objects);
	object->needs_reset = examine(round, object, 64 * round->trouble);
	return object->needs_reset ? faults[draw(length_of(faults))] : 0;
}

static bool judge_holder(void *context, const struct weir_holder *holder)
{
	struct round *round = context;
	const struct object *object = holder->object;

	round->strand_turns++;
	dawdle();
	expect(round,
	       atomic_load_explicit(&object->state, memory_order_relaxed) != OBJECT_DEALLOCATED);
	return one_in(2);
}

static void interrupt(void *context, void *subject)
{
	struct round *round = context;
	struct object *object = subject;
	int state;

	expect(round,
	       !atomic_exchange_explicit(&object->was_interrupted, true, memory_order_release));
	count_down(&round->footprint);
	count_up(&feats[FEAT_REVOCATION]);
	dawdle();
	state = atomic_load_explicit(&object->state, memory_order_relaxed);
	expect(round, state == OBJECT_FREE || state == OBJECT_HELD);
}

const struct weir_pool_config oracle_callbacks = {
	.free_context = free_context,
	.allocate = allocate,
	.deallocate = deallocate,
	.reallocate = reallocate,
	.has_expired = has_expired,
	.is_broken = is_broken,
	.accept = accept_object,
	.reset = reset,
	.is_overdue = judge_holder,
	.should_revoke = judge_holder,
	.interrupt = interrupt,
};

void oracle_hear(void *context, const struct weir_event *event)
{
	struct round *round = context;

	round->events[event->kind]++;
}

struct outset oracle_begin_claim(struct round *round, weir_duration timeout)
{
	return (struct outset){
		.time = timeout.ns == HANG_GUARD.ns ? clock_real() : 0,
		/* Acquire: pairs with oracle_expire_all(), and with the actor that shuts down. */
		.expired_serials =
			atomic_load_explicit(&round->expired_serials, memory_order_acquire),
		.was_closed = atomic_load_explicit(&round->is_closed, memory_order_acquire),
		.must_succeed = round->is_stable || timeout.ns == HANG_GUARD.ns,
	};
}

static void begin_lease(struct round *round, const struct outset *outset,
			const struct weir_lease *lease)
{
	struct object *object = lease->object;

	move(round, object, OBJECT_FREE, OBJECT_HELD);
	expect(round, !object->is_condemned);
	expect(round, !object->needs_reset);
	expect(round, object->serial > outset->expired_serials);
	expect(round, !round->config.max_claims || object->uses < round->config.max_claims);
	/* Acquire: pairs with interrupt(). It may be this very lease that was revoked. */
	expect(round, !atomic_load_explicit(&object->was_interrupted, memory_order_acquire) ||
			      weir_lease_is_revoked(lease));
	object->uses++;
	object->needs_reset = round->config.reset != NULL;
	if (lease_is_biased(lease) &&
	    !atomic_load_explicit(&feats[FEAT_BIASED_LEASE], memory_order_relaxed))
		count_up(&feats[FEAT_BIASED_LEASE]);
}

static void judge_failure(struct round *round, const struct outset *outset, int result)
{
	switch (result) {
	case -ETIMEDOUT:
		expect(round, !outset->must_succeed && !outset->was_closed);
		count_up(&round->tally.timeouts);
		break;
	case -EAGAIN:
		expect(round, round->config.max_waiting);
		count_up(&round->tally.refusals);
		break;
	case -ECANCELED:
		count_up(&round->tally.cancellations);
		break;
	case WEIR_EALLOCATE:
		expect(round, round->trouble || round->lacks_memory);
		expect(round, !round->config.wait_through_failures);
		break;
	case -ESHUTDOWN:
		expect(round, round->is_closing);
		break;
	default:
		expect(round, result == -ENOMEM && round->lacks_memory);
	}
}

void oracle_end_claim(struct round *round, const struct outset *outset, int result,
		      const struct weir_lease *lease)
{
	expect(round, !outset->time || clock_real() - outset->time < OVERSLEPT);
	if (result) {
		expect(round, !lease || !lease->object);
		judge_failure(round, outset, result);
		return;
	}
	expect(round, !outset->was_closed);
	count_up(&round->tally.claims);
	if (lease)
		begin_lease(round, outset, lease);
}

void oracle_end_lease(struct round *round, struct weir_lease *lease, bool discards)
{
	struct object *object = lease->object;

	condemn_if(round, object, discards);
	move(round, object, OBJECT_HELD, OBJECT_FREE);
	expect(round, (discards ? weir_discard(lease) : weir_release(lease)) == 0);
	expect(round, !lease->object);
}

void oracle_expire_all(struct round *round)
{
	const size_t begun = round->serials;

	expect(round, weir_pool_expire_all(round->pool) == 0);
	record_most(&round->expired_serials, begun);
}

void oracle_free_objects(struct round *round)
{
	while (round->objects) {
		struct object *object = round->objects;

		expect(round,
		       object->state == (round->config.objects ? OBJECT_FREE : OBJECT_DEALLOCATED));
		round->objects = object->next;
		free(object);
	}
}

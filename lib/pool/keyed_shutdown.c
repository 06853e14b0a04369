/* Ends a keyed pool, in the three steps of shutdown.c: it closes, stops and ends. */
#include <errno.h>

#include "base/clock.h"
#include "base/threads.h"
#include "base/worker.h"
#include "pool/keyed.h"
#include "pool/self.h"

int weir__keyed_report_shut_down(const struct weir_keyed *keyed)
{
	return weir_fail(-ESHUTDOWN, "keyed pool \"%s\" is shut down", keyed->name);
}

static void interrupt_allocations(struct weir_task *task)
{
	struct weir_keyed *keyed = container_of(task, struct weir_keyed, life.interruption);

	atomic_store_explicit(&keyed->life.interrupter, weir__self_id(), memory_order_relaxed);
	keyed->each.interrupt_allocations(keyed->each.context);
	atomic_store_explicit(&keyed->life.interrupter, 0, memory_order_relaxed);
	weir__ref_drop(&keyed->life.ref);
}

/* The keys in use are closed before this returns, and the round sees to the others. */
static void close_keys(struct weir_keyed *keyed, unsigned closure)
{
	struct keyed_life *life = &keyed->life;
	bool is_first;

	keyed_lock(keyed);
	is_first = !atomic_fetch_or_explicit(&keyed->closure, closure, memory_order_relaxed);
	keyed_unlock(keyed);
	weir__bell_ring(&life->made);
	for (struct key *key = NULL; (key = weir__key_next(keyed, key));)
		if (weir__key_is_in_use(key))
			weir__key_close(key, closure & CLOSURE_FORCED);
	weir__keyed_plan_round(keyed);
	if (is_first && keyed->each.interrupt_allocations) {
		life->interruption.run = interrupt_allocations;
		weir__ref_take(&life->ref);
		weir__worker_post(&life->interruption);
	}
}

static bool is_in_callback(struct weir_keyed *keyed)
{
	bool is_making = false;

	if (atomic_load_explicit(&keyed->life.interrupter, memory_order_relaxed) == weir__self_id())
		return true;
	for (const struct weir_frame *frame = weir__self.frames.innermost; frame;
	     frame = frame->outer) {
		const struct weir_share *share = pool_share(frame->owner);

		if (share && share->quota == &keyed->life.quota)
			return true;
	}
	keyed_lock(keyed);
	for (struct key *key = TAILQ_FIRST(&keyed->life.unmade); key; key = TAILQ_NEXT(key, link))
		is_making |= key->maker == weir__self_id();
	keyed_unlock(keyed);
	return is_making;
}

static bool has_stopped(const void *subject)
{
	const struct keyed_life *life = subject;

	/* seq_cst: pairs with create_pool(). In this order, since its pool is running first. */
	return !atomic_load(&life->making) && !atomic_load(&life->quota.running);
}

static bool has_ended(const void *subject)
{
	const struct keyed_life *life = subject;

	/* seq_cst: pairs with end_life(). */
	return atomic_load(&life->has_ended);
}

static int stop(struct weir_keyed *keyed, weir_duration timeout, int64_t deadline, unsigned closure)
{
	const struct quota *quota = &keyed->life.quota;

	close_keys(keyed, closure | CLOSURE_SHUT_DOWN);
	if (is_in_callback(keyed))
		return weir_fail(-EDEADLK,
				 "keyed pool \"%s\" is shutting down, but its own callback cannot "
				 "wait for that",
				 keyed->name);
	if (weir__bell_await(&keyed->life.quota.changed, has_stopped, &keyed->life, deadline))
		return 0;
	return weir_fail(-ETIMEDOUT,
			 "keyed pool \"%s\": not shut down within %s: still out or being "
			 "deallocated: objects %zu, keys %zu",
			 keyed->name, weir__span_text(timeout.ns).text, atomic_load(&quota->used),
			 atomic_load(&quota->running));
}

static int shut_down(struct weir_keyed *keyed, weir_duration timeout, unsigned closure,
		     const char *function)
{
	const int64_t deadline = weir__deadline(timeout);
	int error = weir__keyed_enter(keyed, function);

	if (error)
		return error;
	weir__ref_take(&keyed->life.ref);
	error = stop(keyed, timeout, deadline, closure);
	weir__ref_drop(&keyed->life.ref);
	return error;
}

int weir_keyed_shutdown(struct weir_keyed *keyed, weir_duration timeout)
{
	return shut_down(keyed, timeout, 0, __func__);
}

int weir_keyed_force_shutdown(struct weir_keyed *keyed, weir_duration timeout)
{
	return shut_down(keyed, timeout, CLOSURE_FORCED, __func__);
}

static void free_memory(struct weir_ref *ref)
{
	weir__keyed_free(container_of(ref, struct weir_keyed, life.memory));
}

int weir_keyed_destroy(struct weir_keyed *keyed, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	int error = weir__keyed_enter(keyed, __func__);

	if (error)
		return error;
	/* As in weir_pool_destroy(): it cannot fail, and makes ours the last use, which joins. */
	weir__threads_acquire();
	weir__ref_init(&keyed->life.memory, 2, free_memory);
	error = stop(keyed, timeout, deadline, CLOSURE_DESTROYED);
	weir__ref_drop(&keyed->life.ref);
	if (!error &&
	    !weir__bell_await(&keyed->life.quota.changed, has_ended, &keyed->life, deadline))
		error = weir_fail(-ETIMEDOUT,
				  "keyed pool \"%s\" is shut down, but its callbacks have not "
				  "ended within %s",
				  keyed->name, weir__span_text(timeout.ns).text);
	weir__ref_drop(&keyed->life.memory);
	weir__threads_release_by(deadline);
	return error;
}

static void end_life(struct weir_task *task)
{
	struct weir_keyed *keyed = container_of(task, struct weir_keyed, life.ending);
	struct keyed_life *life = &keyed->life;

	weir__timer_cancel(&life->round.timer);
	weir__quota_destroy(&life->quota);
	weir__table_destroy(&life->table);
	if (keyed->each.free_context)
		keyed->each.free_context(keyed->each.context);
	weir__threads_release();
	/* seq_cst: pairs with has_ended(). */
	atomic_store(&life->has_ended, true);
	weir__bell_ring(&life->quota.changed);
	weir__ref_drop(&life->memory);
}

void weir__keyed_end(struct weir_ref *ref)
{
	struct keyed_life *life = container_of(ref, struct keyed_life, ref);

	life->ending.run = end_life;
	weir__worker_post(&life->ending);
}

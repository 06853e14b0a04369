/*
 * Claims that end in a future or a callback. They wait in the same queue as the
 * others, and take the same steps, on the pool's `grants` strand instead of a
 * thread of their own.
 *
 * A cancellation or a timeout can cut a claim short from outside, even after a
 * grant: the next step then gives the object back. The pool's checks get the
 * claim's user pointer, so the future does not complete while one is running,
 * and none starts afterwards. `phase` settles that; its operations are seq_cst,
 * and pair with each other.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/future.h"
#include "pool/claim.h"
#include "pool/supply.h"

enum phase {
	PHASE_RESTING,
	PHASE_CHECKING,
	PHASE_CUT_SHORT
};

struct request {
	struct weir_future future;
	struct claim claim;
	struct weir_claim_options options;
	weir_claim_callback *callback;
	struct weir_timer timer;
	atomic_uint phase;
	int failure;	     /* why it was cut short */
	bool step_completes; /* as that happened during its checks */
	struct weir_lease lease;
	atomic_bool lease_was_taken; /* from a future; a callback always takes it */
};

static struct request *request_of(struct weir_future *future)
{
	return container_of(future, struct request, future);
}

/* For whoever has decided the future. It drops the reference that enqueue() took for this. */
static void complete_queued(struct request *request, int result)
{
	if (result)
		weir__claim_fail(&request->claim, result);
	weir__future_complete(&request->future, result);
	weir__ref_drop(&request->claim.pool->ref);
}

/* For whoever has decided the future. The queue is in the header's lasting part. */
static void cut_short(struct request *request, int failure)
{
	const struct claim *claim = &request->claim;

	request->failure = failure;
	weir__queue_end(claim->pool, &claim->place, failure);
	/* seq_cst: pairs with change_phase(), so one side completes the future. */
	if (atomic_exchange(&request->phase, PHASE_CUT_SHORT) != PHASE_CHECKING)
		complete_queued(request, failure);
	weir__queue_wake(claim->pool, &claim->place);
}

static void cancel(struct weir_future *future)
{
	cut_short(request_of(future), -ECANCELED);
}

static void call_back(struct weir_future *future, int result)
{
	struct request *request = request_of(future);
	struct weir_frame frame;

	frame_enter(&frame, request->claim.pool);
	request->callback(request->options.user, result, &request->lease);
	frame_leave(&frame);
}

static void destroy(struct weir_future *future)
{
	struct request *request = request_of(future);

	if (!request->callback &&
	    !atomic_load_explicit(&request->lease_was_taken, memory_order_relaxed))
		weir_release(&request->lease);
	free(request);
}

static const struct weir_future_kind claim_kind = {
	.on_cancel = cancel,
	.completes_cancelled = true,
	.deliver = call_back,
	.destroy = destroy,
};

static void look_again(struct weir_timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);
	const struct claim *claim = &request->claim;
	const bool is_early = weir__clock_now() < claim->deadline;

	if (is_early)
		weir__timer_arm(timer, claim->deadline);
	/* The strand may be in another claim's slow check, which must not move this deadline. */
	if (!is_early && pool_mode(claim->pool) & MODE_CHECKS &&
	    atomic_load(&request->phase) == PHASE_RESTING && weir__future_decide(&request->future))
		cut_short(request, -ETIMEDOUT);
	else
		weir__queue_wake(claim->pool, &claim->place);
}

static bool change_phase(struct request *request, unsigned from, enum phase to)
{
	/* seq_cst: pairs with cut_short() and look_again(). */
	return atomic_compare_exchange_strong(&request->phase, &from, to);
}

/* Gives back whatever the step that returned `result` has left the claim with. */
static void clean_up(struct claim *claim, int result)
{
	if (result == CLAIM_PENDING) {
		weir__claim_withdraw(claim);
	} else if (!result) {
		if (claim->grip.entry)
			weir__bias_give_up(&claim->grip, false);
		weir__supply_offer(claim->grip.slot);
	}
}

int weir__request_examine(struct claim *claim)
{
	struct request *request = container_of(claim, struct request, claim);
	bool found;

	if (!change_phase(request, PHASE_RESTING, PHASE_CHECKING)) {
		clean_up(claim, 0);
		return -ECANCELED;
	}
	found = weir__claim_examine(claim);
	request->step_completes = !change_phase(request, PHASE_CHECKING, PHASE_RESTING);
	if (found)
		return 0;
	return request->step_completes ? -ECANCELED : CLAIM_PENDING;
}

/* True if the claim is over. */
static bool take_step(struct request *request)
{
	struct claim *claim = &request->claim;
	const int result = weir__claim_advance(claim);

	if (result != CLAIM_PENDING && weir__future_decide(&request->future)) {
		if (!result)
			weir__claim_lend(claim, &request->lease);
		complete_queued(request, result);
		return true;
	}
	/* It may have been cut short between a useless grant and its return to the queue. */
	if (result == CLAIM_PENDING && !weir__future_is_decided(&request->future)) {
		weir__timer_arm(&request->timer, claim->look_again_at);
		return false;
	}
	clean_up(claim, result);
	if (request->step_completes)
		complete_queued(request, request->failure);
	return true;
}

void weir__request_step(struct weir_task *task)
{
	struct waiter *waiter = container_of(task, struct waiter, step);
	/* Acquire: pairs with enqueue(). */
	struct request *request = atomic_load_explicit(&waiter->request, memory_order_acquire);

	if (!request || !take_step(request))
		return;
	weir__timer_cancel(&request->timer);
	weir__ref_drop(&request->claim.pool->ref);
	weir__ref_drop(&request->future.ref);
}

static int enqueue(struct request *request)
{
	struct claim *claim = &request->claim;
	int result;

	weir__claim_slow_down(claim);
	result = weir__claim_enqueue(claim, WAITER_ASYNC);
	if (result != CLAIM_PENDING)
		return result;
	weir__ref_take(&request->future.ref); /* for the steps */
	weir__ref_take(&claim->pool->ref);    /* for whoever completes the future */
	weir__timer_arm(&request->timer, claim->deadline);
	/* Release: pairs with weir__request_step(), which has the claim to itself from here on. */
	atomic_store_explicit(&claim->place.waiter->request, request, memory_order_release);
	weir__queue_wake(claim->pool, &claim->place);
	return CLAIM_PENDING;
}

/* Nobody else has had the future yet, so there is no race to decide. */
static void time_out_at_once(struct request *request)
{
	struct weir_error_scope scope;

	/* The call succeeds, so the failure is the future's and not this thread's. */
	weir__error_scope_enter(&scope);
	weir__future_complete(&request->future, weir__claim_conclude(&request->claim, -ETIMEDOUT));
	weir__error_scope_leave(&scope, 0);
}

static struct weir_strand *strand_for(const struct request *request)
{
	return request->callback ? &request->claim.pool->life.callbacks : NULL;
}

/* For a claim whose search found nothing. */
static WEIR_NOINLINE int defer(struct request *request, struct weir_future **handle)
{
	int result;

	request->claim.thread = weir__self_id();
	request->timer = (struct weir_timer){.fire = look_again};
	request->lease = (struct weir_lease){0};
	atomic_init(&request->phase, PHASE_RESTING);
	request->step_completes = false;
	weir__future_init(&request->future, &claim_kind, strand_for(request));
	/* The callback may run at once, and may look for the handle or free it. */
	if (handle) {
		*handle = &request->future;
		weir__ref_take(&request->future.ref);
	}
	result = enqueue(request);
	if (result == -ETIMEDOUT)
		time_out_at_once(request);
	if (result == CLAIM_PENDING || result == -ETIMEDOUT) {
		weir__ref_drop(&request->future.ref);
		return 0;
	}
	if (handle)
		*handle = NULL;
	weir__claim_conclude(&request->claim, result);
	weir__future_scrap(&request->future);
	return result;
}

static int start(struct request *request, struct weir_future **handle)
{
	struct claim *claim = &request->claim;

	if (unlikely(!weir__claim_at_once(claim, &request->lease)))
		return defer(request, handle);
	if (unlikely(claim->has_slowed))
		weir__claim_conclude(claim, 0);
	weir__future_init_done(&request->future, &claim_kind, strand_for(request), handle);
	return 0;
}

int weir__claim_async(struct weir_pool *pool, weir_duration timeout,
		      const struct weir_claim_options *options, size_t options_size,
		      weir_claim_callback *callback, struct weir_future **future,
		      const void *caller)
{
	struct weir_claim_options own_version;
	struct request *request;
	int error;

	if (future)
		*future = NULL;
	error = pool_enter(pool, "weir_claim_async");
	if (!error && !callback && !future)
		error = weir_fail(-EINVAL, "weir_claim_async: callback and future are both NULL");
	if (!error)
		error = claim_import_options(&options, options_size, &own_version);
	if (error)
		return error;
	request = malloc(sizeof(*request));
	if (!request)
		return weir__fail_memory("an async claim");
	request->options = *options;
	request->callback = callback;
	atomic_init(&request->lease_was_taken, false);
	claim_begin(&request->claim, pool, timeout, &request->options, caller);
	return start(request, future);
}

int weir_claim_async_sized(struct weir_pool *pool, weir_duration timeout,
			   const struct weir_claim_options *options, size_t options_size,
			   weir_claim_callback *callback, struct weir_future **future)
{
	return weir__claim_async(pool, timeout, options, options_size, callback, future,
				 __builtin_return_address(0));
}

int weir_future_take_lease(struct weir_future *future, weir_duration timeout,
			   struct weir_lease *lease)
{
	int error;

	if (!lease)
		return weir__fail_null(__func__, "lease");
	*lease = (struct weir_lease){0};
	if (!future)
		return weir__fail_null(__func__, "future");
	if (future->kind != &claim_kind || request_of(future)->callback)
		return weir_fail(-EINVAL, "%s: the future is not from weir_claim_future()",
				 __func__);
	error = weir_future_wait(future, timeout);
	if (error)
		return error;
	if (atomic_exchange_explicit(&request_of(future)->lease_was_taken, true,
				     memory_order_relaxed))
		return weir_fail(-EALREADY, "%s: the lease was taken before", __func__);
	*lease = request_of(future)->lease;
	return 0;
}

/* Completion, waiting and cancellation, for every kind of future. */
#include "base/future.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"

enum future_state {
	PENDING,
	DECIDED,
	DONE
};

static void destroy(struct weir_ref *ref)
{
	struct weir_future *future = container_of(ref, struct weir_future, ref);

	if (future->message)
		free(future->message);
	future->kind->destroy(future);
}

static void let_go(struct weir_future *future)
{
	if (future->has_one_holder)
		destroy(&future->ref);
	else
		weir__ref_drop(&future->ref);
}

/* Makes a completed future's result this thread's. */
static int adopt_result(const struct weir_future *future)
{
	if (future->result >= 0)
		return future->result;
	return weir__fail_because(future->result, future->cause, "%s",
				  future->message ? future->message
						  : "out of memory for the error message");
}

static void deliver(struct weir_task *task)
{
	struct weir_future *future = container_of(task, struct weir_future, delivery);

	future->kind->deliver(future, adopt_result(future));
	let_go(future);
}

static void set_up(struct weir_future *future, const struct weir_future_kind *kind,
		   struct weir_strand *strand, size_t holders)
{
	*future = (struct weir_future){
		.kind = kind, .forks = weir__forks, .strand = strand, .delivery = {.run = deliver}};
	weir__ref_init(&future->ref, holders, destroy);
}

void weir__future_init(struct weir_future *future, const struct weir_future_kind *kind,
		       struct weir_strand *strand)
{
	set_up(future, kind, strand, 1);
	if (strand)
		weir__ref_take(strand->owner);
}

void weir__future_init_done(struct weir_future *future, const struct weir_future_kind *kind,
			    struct weir_strand *strand, struct weir_future **handle)
{
	const bool has_one_holder = !strand || !handle;

	set_up(future, kind, strand, has_one_holder ? 1 : 2);
	future->has_one_holder = has_one_holder;
	atomic_store_explicit(&future->state, DONE, memory_order_relaxed);
	if (handle)
		*handle = future;
	if (strand)
		weir__strand_post_once(strand, &future->delivery);
}

void weir__future_scrap(struct weir_future *future)
{
	if (future->strand)
		weir__ref_drop(future->strand->owner);
	destroy(&future->ref);
}

bool weir__future_decide(struct weir_future *future)
{
	uint32_t state = PENDING;

	/* seq_cst: pairs with weir__future_is_decided(). */
	return atomic_compare_exchange_strong(&future->state, &state, DECIDED);
}

bool weir__future_is_decided(const struct weir_future *future)
{
	/* seq_cst: pairs with weir__future_decide(). */
	return atomic_load(&future->state) != PENDING;
}

void weir__future_complete(struct weir_future *future, int result)
{
	future->result = result;
	if (result < 0) {
		future->cause = weir_error_cause();
		future->message = strdup(weir_error_message());
	}
	/* Release: pairs with weir_future_is_done(). */
	atomic_store_explicit(&future->state, DONE, memory_order_release);
	weir__bell_ring(&future->bell);
	if (future->strand) {
		weir__ref_take(&future->ref);
		weir__strand_post_once(future->strand, &future->delivery);
		weir__ref_drop(future->strand->owner);
	}
}

bool weir_future_is_done(const struct weir_future *future)
{
	/* Acquire: pairs with weir__future_complete(). */
	return future && atomic_load_explicit(&future->state, memory_order_acquire) == DONE;
}

static int check_usable(const struct weir_future *future, const char *function)
{
	if (!future)
		return weir__fail_null(function, "future");
	if (future->forks != weir__forks)
		return weir_fail(WEIR_EFORKED, "%s: the future was made before fork()", function);
	return 0;
}

static bool has_completed(void *future)
{
	return weir_future_is_done(future);
}

static bool await_completion(struct weir_future *future, weir_duration timeout)
{
	static WEIR_THREAD_LOCAL struct weir_spin spin;
	const int64_t deadline = weir__deadline(timeout);
	uint32_t heard;

	if (weir__spin(&spin, WEIR_SPIN_TRIES, has_completed, future))
		return true;
	heard = weir__bell_listen(&future->bell);
	if (!weir_future_is_done(future))
		weir__bell_wait(&future->bell, heard, deadline);
	return weir_future_is_done(future);
}

int weir_future_wait(struct weir_future *future, weir_duration timeout)
{
	const int error = check_usable(future, __func__);

	if (error)
		return error;
	if (weir_future_is_done(future) || (timeout.ns > 0 && await_completion(future, timeout)))
		return adopt_result(future);
	return weir_fail(-ETIMEDOUT, "the future is still pending after %s",
			 weir__span_text(timeout.ns).text);
}

static bool try_cancel(struct weir_future *future)
{
	struct weir_error_scope scope;

	if (weir__future_is_decided(future) || !weir__future_decide(future))
		return false;
	/* The cancellation succeeds, so the failure is the future's and not this thread's. */
	weir__error_scope_enter(&scope);
	if (!future->kind->completes_cancelled)
		weir__future_complete(future, weir_fail(-ECANCELED, "the operation was cancelled"));
	future->kind->on_cancel(future);
	weir__error_scope_leave(&scope, 0);
	return true;
}

int weir_future_cancel(struct weir_future *future)
{
	const int error = check_usable(future, __func__);
	bool won;

	if (error)
		return error;
	/* The callback that this sets off may free the handle. */
	weir__ref_take(&future->ref);
	won = try_cancel(future);
	weir__ref_drop(&future->ref);
	if (!won)
		return weir_fail(-EALREADY, "too late to cancel: the future has a result already, "
					    "or was cancelled before");
	return 0;
}

void weir_future_free(struct weir_future *future)
{
	if (!future || future->forks != weir__forks)
		return;
	if (!future->strand)
		try_cancel(future);
	let_go(future);
}

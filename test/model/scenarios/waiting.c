/* Claims that wait, in each form: wake-ups, grants, timeouts, vetoes and cancellation. */
#include "model/scenarios/stage.h"

static void release_and_barge(void)
{
	release_held();
	if (model_choose(2))
		try_to_borrow();
}

SCENARIO(a_release_wakes_a_lone_waiter, .set_up = open_one,
	 .parts = {{take_held, release_and_barge}, {.run = borrow}}, .check = close_pool,
	 .executions = 15000)

SCENARIO(one_object_reaches_every_waiter, .set_up = open_one,
	 .parts = {{take_held, release_and_barge}, {.run = borrow}, {.run = borrow}},
	 .check = close_pool, .executions = 10000)

static struct weir_lease kept[2];
static unsigned keepers;

/* No later release makes up for a wake-up that was lost. */
static void claim_and_keep(void)
{
	model_assert(claim(FOR_EVER, &kept[model_add(&keepers, 1) - 1]) == 0);
}

static void release_kept_and_close(void)
{
	release(&kept[0]);
	release(&kept[1]);
	close_pool();
}

SCENARIO(two_releases_wake_two_waiters, .set_up = open_two,
	 .parts = {{take_both, release_both}, {.run = claim_and_keep}, {.run = claim_and_keep}},
	 .check = release_kept_and_close, .executions = 10000)

static void wait_briefly(void)
{
	struct weir_lease lease;
	const int result = claim(BRIEFLY, &lease);

	model_assert(result == 0 || result == -ETIMEDOUT);
	release(&lease);
}

/* Often at the very time when a brief wait ends. */
static void release_sooner_or_later(void)
{
	model_sleep(model_choose(3) * WEIR_MILLISECOND);
	release_held();
}

SCENARIO(a_timeout_that_races_with_a_grant_loses_no_object, .set_up = open_one,
	 .parts = {{take_held, release_sooner_or_later}, {.run = wait_briefly}, {.run = borrow}},
	 .check = close_pool, .executions = 10000)

static bool accept_unless_choosy(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	return !weir_slot_user(slot);
}

static void open_with_veto(void)
{
	open_pool((struct weir_pool_config){.size = 1, .accept = accept_unless_choosy});
}

static void refuse_everything(void)
{
	const struct weir_claim_options options = {.user = &pool};
	struct weir_lease lease;

	model_assert(weir_claim_with(pool, BRIEFLY, &options, &lease) == -ETIMEDOUT);
}

SCENARIO(an_object_that_one_waiter_vetoes_reaches_the_next, .set_up = open_with_veto,
	 .parts = {{take_held, release_sooner_or_later},
		   {.run = refuse_everything},
		   {.run = borrow}},
	 .check = close_pool, .executions = 7500)

static unsigned callbacks;
static int heard;

static void hear_claim(void *user, int result, struct weir_lease *lease)
{
	(void)user;
	heard = result;
	if (!result)
		hold(lease);
	release(lease);
	model_add(&callbacks, 1);
}

static void claim_by_callback(void)
{
	model_assert(weir_claim_async(pool, FOR_EVER, NULL, hear_claim, NULL) == 0);
}

static void claim_by_future(void)
{
	const bool waits = model_choose(2);
	struct weir_future *future;
	struct weir_lease lease;
	int result;

	model_assert(weir_claim_future(pool, waits ? FOR_EVER : BRIEFLY, NULL, &future) == 0);
	result = weir_future_take_lease(future, FOR_EVER, &lease);
	model_assert(result == 0 || (result == -ETIMEDOUT && !waits));
	weir_future_free(future);
	if (!result)
		hold(&lease);
	release(&lease);
}

static bool cancel_won;

static void check_callback_and_close(void)
{
	model_assert(callbacks == 1);
	model_assert(heard == (cancel_won ? -ECANCELED : 0));
	close_pool();
}

SCENARIO(a_callback_and_a_future_are_each_granted_once, .set_up = open_one,
	 .parts = {{take_held, release_sooner_or_later},
		   {.run = claim_by_callback},
		   {.run = claim_by_future}},
	 .check = check_callback_and_close, .executions = 7500)

static void claim_and_cancel(void)
{
	struct weir_future *future;

	model_assert(weir_claim_async(pool, FOR_EVER, NULL, hear_claim, &future) == 0);
	model_sleep(model_choose(3) * WEIR_MILLISECOND);
	cancel_won = weir_future_cancel(future) == 0;
	weir_future_free(future);
}

/* A waiter may be granted an object that is no good, and return to the queue. */
static void release_or_spoil(void)
{
	model_sleep(model_choose(3) * WEIR_MILLISECOND);
	release_held();
	if (!model_choose(3))
		model_assert(weir_pool_expire_all(pool) == 0);
}

SCENARIO(a_cancellation_that_races_with_a_grant_loses_no_object, .set_up = open_one,
	 .parts = {{take_held, release_or_spoil}, {.run = claim_and_cancel}, {.run = borrow}},
	 .check = check_callback_and_close, .executions = 10000)

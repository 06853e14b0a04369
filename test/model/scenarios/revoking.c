/* Tracked leases: the watchdog's pin against release and renewal, and forced shutdown. */
#include "model/scenarios/stage.h"

static unsigned examinations;

static bool should_revoke(void *context, const struct weir_holder *holder)
{
	const struct object *object = holder->object;

	model_add(&examinations, 1);
	model_assert(object->serial); /* a use after free, if the pin did not hold */
	return context || model_choose(4);
}

static void interrupt(void *context, void *subject)
{
	struct object *object = subject;

	(void)context;
	model_assert(object->serial);
	model_assert(model_add(&object->interruptions, 1) == 1);
}

/* With a context, every overdue lease is revoked. */
static void open_tracked(size_t size, weir_duration hold_limit, void *context)
{
	struct weir_pool_config config = any_config(size);

	config.context = context;
	config.hold_limit = hold_limit;
	config.should_revoke = should_revoke;
	config.interrupt = interrupt;
	open_pool(config);
}

static void open_lenient(void)
{
	open_tracked(1, BRIEFLY, NULL);
}

static void release_while_examined(void)
{
	struct weir_lease copy = held;

	if (model_choose(4))
		model_await(&examinations);
	if (model_choose(2)) {
		const int result = weir_lease_renew(&held, FOR_EVER);

		model_assert(result == 0 || result == WEIR_EREVOKED);
		model_assert(weir_lease_is_revoked(&held) == (result != 0));
	}
	(model_choose(4) ? release : discard)(&held);
	model_assert(weir_release(&copy) == -ESTALE);
}

static void borrow_a_sound_object(void)
{
	const struct weir_claim_options options = {.hold_limit = {WEIR_OFF}};
	struct weir_lease lease;

	model_assert(weir_claim_with(pool, FOR_EVER, &options, &lease) == 0);
	hold(&lease);
	model_assert(!model_add(&((struct object *)lease.object)->interruptions, 0));
	release(&lease);
}

SCENARIO(a_revoked_object_outlives_its_holder_and_is_never_lent_again, .set_up = open_lenient,
	 .parts = {{take_held, release_while_examined}, {.run = borrow_a_sound_object}},
	 .check = close_pool, .executions = 7500)

static void open_strict(void)
{
	open_tracked(2, BRIEFLY, &pool);
}

static void hold_until_interrupted(void)
{
	struct weir_lease lease;
	const int result = claim(FOR_EVER, &lease);

	model_assert(result == 0 || result == -ESHUTDOWN);
	if (!result)
		model_await(&((struct object *)lease.object)->interruptions);
	release(&lease);
}

/* The lease from warming up has set a patrol for about then. */
static void overstay_from_the_time_of_a_patrol(void)
{
	model_sleep(BRIEFLY.ns + 10 * WEIR_MILLISECOND);
	hold_until_interrupted();
}

SCENARIO(a_lease_that_begins_during_a_patrol_is_still_watched, .set_up = open_strict,
	 .parts = {{warm_up, overstay_from_the_time_of_a_patrol}}, .check = close_pool,
	 .executions = 5000)

static void open_without_limit(void)
{
	open_tracked(2, weir_off(), NULL);
}

static void force_shutdown(void)
{
	model_assert(weir_pool_force_shutdown(pool, FOR_EVER) == 0);
}

SCENARIO(a_forced_shutdown_interrupts_every_lease, .set_up = open_without_limit,
	 .parts = {{take_held, release_held},
		   {warm_up, hold_until_interrupted},
		   {.run = force_shutdown}},
	 .check = destroy_pool, .executions = 7500)

/* Objects and pools that come and go under claims: expiry, resizing and shutdown. */
#include "model/scenarios/stage.h"

static void release_and_borrow(void)
{
	release_held();
	borrow();
}

static void expire_and_claim(void)
{
	const unsigned old = model_add(&allocated, 0);
	struct weir_lease lease;

	model_assert(weir_pool_expire_all(pool) == 0);
	model_assert(claim(FOR_EVER, &lease) == 0);
	model_assert(((struct object *)lease.object)->serial > old);
	release(&lease);
}

static void end_held_and_borrow(void)
{
	(model_choose(3) ? release : discard)(&held);
	borrow();
}

SCENARIO(no_claim_after_expire_all_gets_an_older_object, .set_up = open_one,
	 .parts = {{take_held, end_held_and_borrow}, {.run = expire_and_claim}},
	 .check = close_pool, .executions = 10000)

static void open_with_burst(void)
{
	open_pool((struct weir_pool_config){.size = 2, .burst = 2});
}

static void borrow_until_biased(void)
{
	borrow();
	earn_bias();
}

static void release_two_and_close(void)
{
	model_assert(allocated <= 4);
	release_both();
	close_pool();
}

SCENARIO(claims_that_find_nothing_get_burst_objects, .set_up = open_with_burst,
	 .parts = {{take_both, borrow_until_biased}, {.run = borrow}, {.run = try_to_borrow}},
	 .check = release_two_and_close, .executions = 5000)

#define BURST_IDLE (4 * WEIR_MILLISECOND)

static void open_with_surplus(void)
{
	open_pool((struct weir_pool_config){.size = 1, .burst = 1, .burst_idle = {BURST_IDLE}});
	model_assert(claim(FOR_EVER, &held) == 0 && claim(FOR_EVER, &second_held) == 0);
	release_both();
}

static void borrow_as_the_surplus_goes(void)
{
	model_sleep(BURST_IDLE);
	borrow();
	borrow();
}

SCENARIO(an_idle_surplus_object_goes_to_a_claim_or_is_retired_but_not_both,
	 .set_up = open_with_surplus,
	 .parts = {{.run = borrow_as_the_surplus_goes}, {.run = borrow_as_the_surplus_goes}},
	 .check = close_pool, .executions = 3000)

static void open_and_fail(void)
{
	open_one();
	failures_to_come = 1 + model_choose(2);
}

static void borrow_unless_allocation_fails(void)
{
	struct weir_lease lease;
	const int result = claim(FOR_EVER, &lease);

	model_assert(result == 0 || (result == WEIR_EALLOCATE && weir_error_cause() == -EIO));
	release(&lease);
}

static void discard_held(void)
{
	discard(&held);
	borrow_unless_allocation_fails();
}

SCENARIO(waiters_hear_of_a_failed_replacement_and_the_pool_heals, .set_up = open_and_fail,
	 .parts = {{take_held, discard_held}, {.run = borrow_unless_allocation_fails}},
	 .check = close_pool, .executions = 4000)

static void shrink(void)
{
	model_assert(weir_pool_set_target_size(pool, 1) == 0);
}

static void check_shrunk_and_close(void)
{
	model_assert(allocated == 2 && deallocated == 1);
	close_pool();
}

SCENARIO(a_pool_in_use_shrinks_to_its_target_and_no_further, .set_up = open_two,
	 .parts = {{take_held, release_and_borrow}, {warm_up, borrow}, {.run = shrink}},
	 .check = check_shrunk_and_close, .executions = 5000)

static void borrow_unless_shut_down(void)
{
	struct weir_lease lease;
	const int result = claim(FOR_EVER, &lease);

	model_assert(result == 0 || result == -ESHUTDOWN);
	release(&lease);
}

static void release_and_borrow_unless_shut_down(void)
{
	release_held();
	borrow_unless_shut_down();
}

static void shut_down(void)
{
	struct weir_lease lease;

	model_assert(weir_pool_shutdown(pool, FOR_EVER) == 0);
	model_assert(model_add(&allocated, 0) == model_add(&deallocated, 0));
	model_assert(claim(FOR_EVER, &lease) == -ESHUTDOWN);
}

SCENARIO(shutdown_ends_every_wait_and_deallocates_every_object, .set_up = open_one,
	 .parts = {{take_held, release_and_borrow_unless_shut_down},
		   {.run = borrow_unless_shut_down},
		   {.run = shut_down}},
	 .check = destroy_pool, .executions = 10000)

/* A second pool keeps Weir's threads going, as the model has only so many. */
static void open_beside_another(void)
{
	static int object;
	static void *const objects[] = {&object};
	struct weir_pool *other;

	model_assert(weir_pool_create(&other, &(struct weir_pool_config){.objects = objects,
									 .size = 1}) == 0);
	open_one();
}

static void destroy_and_open_again(void)
{
	destroy_pool();
	claims = 0;
	open_one();
	borrow();
}

SCENARIO(the_end_of_a_release_does_not_disturb_the_next_pool_in_the_header,
	 .set_up = open_beside_another,
	 .parts = {{take_held, release_held}, {.run = destroy_and_open_again}}, .check = close_pool,
	 .executions = 7500)

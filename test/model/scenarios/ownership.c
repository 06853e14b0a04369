/* Claims that do not wait: the free list, biases, their revocation, and releases elsewhere. */
#include "model/scenarios/stage.h"

static void try_twice(void)
{
	try_to_borrow();
	try_to_borrow();
}

static void try_nested(void)
{
	struct weir_lease outer;

	(void)claim(NO_WAIT, &outer);
	try_to_borrow();
	release(&outer);
	try_to_borrow();
}

SCENARIO(three_threads_never_share_either_of_two_objects, .set_up = open_two,
	 .parts = {{warm_up, try_twice}, {warm_up, try_nested}, {.run = try_nested}},
	 .check = close_pool, .executions = 10000)

SCENARIO(an_owner_and_two_revokers_never_share_a_biased_object, .set_up = open_one,
	 .parts = {{warm_up, try_to_borrow}, {.run = try_to_borrow}, {earn_bias, try_twice}},
	 .check = close_pool, .executions = 15000)

static void open_three(void)
{
	open_pool(any_config(3));
}

static void borrow_twice_unhindered(void)
{
	struct weir_lease lease;

	for (int i = 0; i < 2; i++) {
		model_assert(claim(NO_WAIT, &lease) == 0);
		release(&lease);
	}
}

/* Leaves up to three objects biased to this thread. */
static void hoard(void)
{
	struct weir_lease leases[3];
	const unsigned count = 1 + model_choose(length_of(leases));

	earn_bias();
	for (unsigned i = 0; i < count; i++)
		model_assert(claim(NO_WAIT, &leases[i]) == 0);
	for (unsigned i = 0; i < count; i++)
		release(&leases[i]);
}

SCENARIO(with_an_object_for_each_thread_no_claim_fails, .set_up = open_three,
	 .parts = {{warm_up, borrow_twice_unhindered},
		   {warm_up, borrow_twice_unhindered},
		   {hoard, borrow_twice_unhindered}},
	 .check = close_pool, .executions = 15000)

static void release_held_and_a_copy(void)
{
	struct weir_lease copy = held;

	release_held();
	model_assert(weir_release(&copy) == -ESTALE);
}

SCENARIO(a_lease_can_end_on_another_thread_and_its_copy_is_refused, .set_up = open_one,
	 .parts = {{take_held, borrow}, {.run = release_held_and_a_copy}, {.run = try_twice}},
	 .check = close_pool, .executions = 10000)

static void read_stats_twice(void)
{
	struct weir_pool_stats first, second;

	model_assert(weir_pool_get_stats(pool, &first) == 0);
	model_assert(weir_pool_get_stats(pool, &second) == 0);
	model_assert(first.live == 1 && second.live == 1);
	model_assert(second.claims >= first.claims);
	/* Each of the other two parts may have a claim that it has yet to count. */
	model_assert(second.claims <= model_add(&claims, 0) + 2);
	model_add(&claims_read, (unsigned)second.claims);
}

SCENARIO(statistics_count_no_claim_twice_as_a_bias_ends, .set_up = open_one,
	 .parts = {{earn_bias, try_twice}, {.run = try_to_borrow}, {.run = read_stats_twice}},
	 .check = close_pool, .executions = 5000)

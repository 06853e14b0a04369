/* Claims that pass objects over, under the total limit. */
#include "fixture.h"

/* A claim with a user pointer takes no object whose serial is below this. */
static atomic_size_t least_serial;
static atomic_uint questions;

static bool accept_late_objects(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	if (++questions > 1000)
		test_fail_at(__FILE__, __LINE__, "accept is being asked in a loop");
	return !weir_slot_user(slot) ||
	       ((struct test_object *)weir_slot_object(slot))->serial >= least_serial;
}

static void start_with_one_object(size_t burst, size_t serial)
{
	clock_freeze();
	least_serial = serial;
	each.accept = accept_late_objects;
	config.max_total = 1;
	start(0, burst);
	use("a");
}

static struct weir_future *claim_choosily(const char *key)
{
	const struct weir_claim_options options = {.user = &least_serial};
	struct weir_future *future;

	assert_ok(weir_keyed_claim_future(keyed, key, 1, weir_minutes(600), &options, &future));
	clock_run_for(weir_ms(20));
	return future;
}

/* With a burst of two, its own key is the first to ask for a place. */
TEST_EACH(a_choosy_claim_makes_way_and_gets_a_new_object_in_its_turn, 2)
{
	struct weir_future *choosy, *other;
	struct weir_lease lease;

	start_with_one_object(1 + (size_t)variant, 2);
	choosy = claim_choosily("a");
	other = claim_later("b");
	clock_run_for(weir_ms(200));
	lease = take(other);
	other = claim_later("c");
	settle();
	assert_ok(weir_release(&lease));
	lease = take(choosy);
	ck_assert_uint_eq(allocator_of("a")->attempts, 2);
	assert_ok(weir_release(&lease));
	lease = take(other);
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(claims_that_accept_nothing_neither_churn_nor_starve_another_key, 2)
{
	struct weir_future *choosy[3], *other;
	struct weir_lease lease;

	start_with_one_object(1 + (size_t)variant, SIZE_MAX);
	choosy[0] = claim_choosily("a");
	choosy[1] = claim_choosily("a");
	choosy[2] = claim_choosily("b");
	other = claim_later("c");
	clock_run_for(weir_seconds(1));
	lease = take(other);
	assert_ok(weir_release(&lease));
	clock_run_for(weir_seconds(1));
	ck_assert_uint_le(stats().evictions, 10);
	for (size_t i = 0; i < length_of(choosy); i++)
		weir_future_free(choosy[i]);
	finish();
}

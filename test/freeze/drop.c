/* A key is dropped while a claim on it is frozen. Exactly one of the two gets the key's object. */
#include "freeze/freezer.h"
#include "freeze/seam.h"
#include "support/bias.h"

#define CLAIMS_FOR_A_BIAS 1000
#define SHORTEST_PATH 50

static struct weir_keyed *keyed;
static struct weir_lease lease;
static struct gate start;
static size_t counted;
static _Thread_local bool thaws_in_mid_drop;

/* The key's gate is shut by now. The claim ends, or comes to wait for the dropper's lock. */
void before_revoking_biases(void)
{
	if (!thaws_in_mid_drop)
		return;
	gate_open(&freezer);
	settle();
}

static void claim(void)
{
	assert_ok(weir.keyed_claim(keyed, "a", 1, HANG_GUARD, &lease));
}

static void be_victim(void *nth)
{
	for (int i = 0; i < CLAIMS_FOR_A_BIAS; i++) {
		claim();
		assert_that(i < CLAIMS_FOR_A_BIAS - 1 || lease_is_biased(&lease));
		assert_ok(weir.release(&lease));
	}
	gate_pass(&start);
	counted = freezer_run(claim, *(size_t *)nth);
}

static void drop_with_claim_frozen_at(size_t nth, struct weir_pool_config each, bool overlaps)
{
	const struct weir_keyed_config config = {0};
	struct thread *victim;
	int result;

	assert_ok(weir.keyed_create_sized(&keyed, &config, sizeof(config), &each, sizeof(each)));
	gate_close(&start);
	gate_close(&freezer);
	victim = thread_start(be_victim, &nth);
	wait_until(start.waiting);
	gate_open(&start);
	wait_until(freezer.waiting || thread_is_done(victim));
	thaws_in_mid_drop = overlaps;
	result = weir.keyed_drop(keyed, "a", 1);
	thaws_in_mid_drop = false;
	gate_open(&freezer);
	thread_join(victim);
	ck_assert_int_eq(result, ((struct test_object *)lease.object)->serial == 1 ? -EBUSY : 0);
	assert_ok(weir.release(&lease));
	assert_ok(weir.keyed_drop(keyed, "a", 1));
	assert_ok(weir.keyed_destroy(keyed, HANG_GUARD));
}

/* With and without checks; thawed after the drop, and in the midst of it. */
TEST_EACH(a_drop_and_a_claim_frozen_anywhere_agree_on_who_was_first, 4)
{
	size_t nth = 0;

	freezer_load_library();
	do {
		struct test_allocator allocator = {0};
		struct weir_pool_config each = test_allocator_config(&allocator, 1);

		each.has_expired = variant & 1 ? expire_none : NULL;
		drop_with_claim_frozen_at(++nth, each, variant & 2);
		ck_assert(allocator.largest_footprint == 1 && allocator.footprint == 0);
	} while (counted == nth);
	ck_assert_uint_ge(nth, SHORTEST_PATH);
}

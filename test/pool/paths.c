/* Which claims and releases stay on the fast path. */
#include "base/kernel.h"
#include "fixture.h"
#include "support/detours.h"

/* Without membarrier, each needs a fence that the fast path lacks. */
static void assert_pair_is_fast(bool expected)
{
	const size_t slow = !(expected && weir__fence_is_free());
	struct detours detours;

	detours_take();
	use_once();
	detours = detours_take();
	ck_assert_uint_eq(detours.claims, slow);
	ck_assert_uint_eq(detours.releases, slow);
}

TEST_EACH(a_warm_thread_stays_on_the_fast_path_with_or_without_checks, 2)
{
	config.has_expired = variant ? expire_none : NULL;
	open_pool(1);
	assert_pair_is_fast(false);
	warm_up_if(true);
	assert_pair_is_fast(true);
	close_pool();
}

TEST(the_fast_path_returns_once_the_listener_to_claims_has_gone)
{
	int id;

	open_pool(1);
	id = weir_pool_add_listener(pool, &(struct weir_listener){.on_event = ignore_event});
	warm_up_if(true);
	assert_pair_is_fast(false);
	assert_ok(weir_pool_remove_listener(pool, id, HANG_GUARD));
	warm_up_if(true);
	assert_pair_is_fast(true);
	close_pool();
}

static void use_lightly(void)
{
	for (int i = 0; i < WARM_UP_CLAIMS; i++) {
		clock_advance((weir_duration){10 * WEIR_MICROSECOND});
		use_once();
	}
}

TEST(a_light_user_earns_the_fast_path_in_a_pool_that_is_not_above_its_target)
{
	config.burst = 2;
	open_pool(2);
	use_lightly();
	assert_pair_is_fast(true);
	close_pool();
}

TEST(above_the_target_only_a_busy_thread_earns_the_fast_path)
{
	struct weir_lease leases[3];

	config.burst = 2;
	open_pool(1);
	claim_many(leases, length_of(leases));
	release_many(leases, length_of(leases));
	use_lightly();
	assert_pair_is_fast(false);
	warm_up_if(true);
	assert_pair_is_fast(true);
	close_pool();
}

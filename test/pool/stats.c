/* Statistics. Retirements by reason are checked where each reason is. */
#include "fixture.h"

TEST_COLD_AND_WARM(the_figures_of_a_quiet_pool_are_exact)
{
	struct claimer waiter = {0};
	struct weir_pool_stats figures;
	struct weir_lease leases[3];
	size_t claims;

	open_pool(3);
	claims = warm_up_if(variant);
	figures = stats();
	ck_assert(figures.live == 3 && figures.idle == 3 && figures.claims == claims);
	leases[0] = claim();
	figures = stats();
	ck_assert(figures.idle == 2 && figures.claimed == 1 && figures.claims == claims + 1);
	claim_many(&leases[1], 2);
	assert_nothing_is_idle();
	claimer_start(&waiter, FOR_EVER);
	figures = stats();
	ck_assert(figures.live == 3 && figures.idle == 0 && figures.claimed == 3);
	ck_assert(figures.waiting == 1 && figures.timeouts == 1 && figures.target == 3);
	assert_ok(weir_discard(&leases[0]));
	claimer_finish_and_release(&waiter);
	release_many(leases, 3);
	settle();
	figures = stats();
	ck_assert(figures.idle == 3 && figures.waiting == 0 && figures.claims == claims + 4);
	ck_assert(figures.allocations == 4 && figures.allocation_failures == 0);
	ck_assert_uint_eq(figures.retirements[WEIR_REASON_DISCARDED], 1);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	ck_assert_uint_eq(stats().claims, claims + 4);
	close_pool();
}

static void assert_near(weir_duration found, weir_duration expected)
{
	ck_assert_int_ge(found.ns, expected.ns - expected.ns / 8);
	ck_assert_int_le(found.ns, expected.ns + expected.ns / 8);
}

TEST(wait_times_cover_just_the_claims_that_queued)
{
	struct weir_timings wait;

	open_pool(1);
	for (int tenths = 1; tenths <= 10; tenths++) {
		struct weir_lease lease = claim();
		struct claimer waiter = {0};

		claimer_start(&waiter, FOR_EVER);
		clock_run_for(weir_ms(100 * tenths));
		release(&lease);
		claimer_finish_and_release(&waiter);
	}
	wait = stats().wait;
	ck_assert_uint_eq(wait.count, 10);
	ck_assert_int_eq(wait.total.ns, weir_ms(5500).ns);
	ck_assert_int_eq(wait.max.ns, WEIR_SECOND);
	assert_near(wait.p50, weir_ms(500));
	assert_near(wait.p90, weir_ms(900));
	assert_near(wait.p99, weir_ms(1000));
	close_pool();
}

TEST(allocation_times_cover_the_successes_and_lifetimes_the_retired)
{
	struct weir_pool_stats figures;

	allocator.delay = 200 * WEIR_MILLISECOND;
	allocator.fail_with = -EIO;
	start_pool(1);
	clock_run_for(weir_ms(200));
	allocator.fail_with = 0;
	clock_run_for(weir_seconds(100));
	figures = stats();
	ck_assert(figures.allocation.count == 1 && figures.allocation_failures == 1);
	assert_near(figures.allocation.p50, weir_ms(200));
	ck_assert_uint_eq(figures.lifetime.count, 0);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	figures = stats();
	ck_assert_uint_eq(figures.lifetime.count, 1);
	assert_near(figures.lifetime.p50, weir_seconds(100));
	close_pool();
}

TEST(an_older_struct_is_not_overrun_and_a_newer_one_is_padded_with_zeroes)
{
	struct {
		struct weir_pool_stats known;
		uint64_t novel;
	} figures = {.known = {.target = 99}, .novel = 99};

	open_pool(2);
	assert_ok(weir_pool_get_stats_sized(pool, &figures.known,
					    offsetof(struct weir_pool_stats, target)));
	ck_assert(figures.known.live == 2 && figures.known.target == 99);
	assert_ok(weir_pool_get_stats_sized(pool, &figures.known, sizeof(figures)));
	ck_assert(figures.known.target == 2 && figures.novel == 0);
	close_pool();
}

static void claim_or_read(void *unused, size_t index)
{
	(void)unused;
	for (int i = 0; i < 10; i++) {
		if (index)
			warm_up_if(true);
		else
			ck_assert_uint_le(stats().live, 2);
	}
}

static uint64_t claims_read;

static bool read_and_veto(void *context, const struct weir_slot_info *slot)
{
	(void)context;
	if (weir_slot_user(slot))
		claims_read = stats().claims;
	return !weir_slot_user(slot);
}

TEST_COLD_AND_WARM(the_count_of_claims_does_not_fall_when_one_that_was_under_way_fails)
{
	const struct weir_claim_options choosy = {.user = &claims_read};
	struct weir_lease lease;
	size_t claims;

	config.accept = read_and_veto;
	open_pool(1);
	claims = warm_up_if(variant);
	assert_fails(weir_claim_with(pool, NO_WAIT, &choosy, &lease), -ETIMEDOUT, "");
	ck_assert_uint_eq(stats().claims, claims_read);
	use_once();
	ck_assert_uint_eq(stats().claims, claims + 1);
	close_pool();
}

TEST(the_count_of_claims_survives_stolen_biases_and_threads_that_exit)
{
	open_pool(2);
	clock_thaw();
	threads_run(5, claim_or_read, NULL);
	threads_run(5, claim_or_read, NULL);
	ck_assert_uint_eq(stats().claims, 2 * 4 * 10 * WARM_UP_CLAIMS);
	close_pool();
}

static void claim_in_vain_twice(void *unused)
{
	(void)unused;
	assert_nothing_is_idle();
	assert_nothing_is_idle();
}

TEST(timeouts_of_all_threads_add_up_and_the_next_pool_starts_from_none)
{
	for (int life = 0; life < 2; life++) {
		struct weir_lease lease;

		open_pool(1);
		lease = claim();
		claim_in_vain_twice(NULL);
		thread_join(thread_start(claim_in_vain_twice, NULL));
		ck_assert_uint_eq(stats().timeouts, 4);
		release(&lease);
		assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	}
}

/* Hold limits and revocation. */
#include <unistd.h>

#include "fixture.h"

/* The calls of one callback, and the holder that it saw last. */
struct sighting {
	atomic_int calls;
	struct weir_holder holder;
};

static struct sighting overdue, judged, nominated;
static atomic_bool revokes, nominates;
static atomic_int interrupts;
static struct gate interrupting;

static void note(void *user, const struct weir_holder *holder)
{
	struct sighting *sighting = user;

	sighting->holder = *holder;
	sighting->calls++;
}

static bool judge(void *context, const struct weir_holder *holder)
{
	ck_assert_ptr_eq(context, &allocator);
	note(&judged, holder);
	return revokes;
}

static bool nominate(void *context, const struct weir_holder *holder)
{
	ck_assert_ptr_eq(context, &allocator);
	note(&nominated, holder);
	return nominates;
}

static void interrupt(void *context, void *object)
{
	gate_pass(&interrupting);
	ck_assert_ptr_eq(((struct test_object *)object)->allocator, context);
	interrupts++;
}

static struct weir_lease claim_for(weir_duration hold_limit, const char *site)
{
	const struct weir_claim_options options = {
		.user = &overdue, .site = site, .hold_limit = hold_limit, .on_overdue = note};
	struct weir_lease lease;

	assert_ok(weir_claim_with(pool, HANG_GUARD, &options, &lease));
	return lease;
}

static struct weir_lease claim_watched(void)
{
	return claim_for((weir_duration){0}, NULL);
}

/* The next report comes `seconds` from now, to within a tick. */
static void assert_overdue_in(int64_t seconds)
{
	const int before = overdue.calls;

	clock_run_for((weir_duration){seconds * WEIR_SECOND - TICK - 1});
	ck_assert_int_eq(overdue.calls, before);
	clock_run_for((weir_duration){3 * TICK});
	ck_assert_int_eq(overdue.calls, before + 1);
}

TEST_COLD_AND_WARM(an_overdue_lease_is_reported_once_to_its_holder_and_by_default_not_revoked)
{
	struct weir_lease lease;

	config.hold_limit = weir_seconds(5);
	open_pool(1);
	warm_up_if(variant);
	clock_run_for(weir_seconds(3));
	lease = claim_for((weir_duration){0}, "here");
	assert_overdue_in(5);
	ck_assert_ptr_eq(overdue.holder.object, lease.object);
	ck_assert_ptr_eq(overdue.holder.user, &overdue);
	ck_assert_str_eq(overdue.holder.site, "here");
	ck_assert_int_eq(overdue.holder.thread, gettid());
	ck_assert_int_ge(overdue.holder.age.ns, 5 * WEIR_SECOND - TICK);
	ck_assert_int_eq(overdue.holder.limit.ns, 5 * WEIR_SECOND);
	clock_run_for(weir_seconds(60));
	ck_assert(overdue.calls == 1 && stats().overdue == 1);
	ck_assert(!weir_lease_is_revoked(&lease));
	release(&lease);
	ck_assert_uint_eq(use_once(), 1);
	close_pool();
}

TEST_COLD_AND_WARM(a_plain_claim_is_bound_by_the_pools_limit)
{
	struct weir_lease lease;

	config.hold_limit = weir_seconds(5);
	open_pool(1);
	warm_up_if(variant);
	clock_run_for(weir_seconds(60));
	lease = claim();
	clock_run_for(weir_seconds(5.1));
	ck_assert_uint_eq(stats().overdue, 1);
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(leases_that_end_in_time_are_never_overdue)
{
	config.hold_limit = weir_seconds(2);
	open_pool(1);
	warm_up_if(variant);
	for (int i = 0; i < 10; i++) {
		struct weir_lease lease = claim_watched();

		clock_run_for(weir_seconds(1.9));
		release(&lease);
	}
	clock_run_for(weir_seconds(10));
	ck_assert(overdue.calls == 0 && stats().overdue == 0);
	close_pool();
}

TEST_COLD_AND_WARM(a_claims_own_limit_shortens_lengthens_or_lifts_the_pools)
{
	struct weir_lease leases[3];

	config.hold_limit = weir_seconds(5);
	open_pool(3);
	warm_up_if(variant);
	leases[0] = claim_for(weir_off(), NULL);
	leases[1] = claim_for(weir_seconds(20), NULL);
	leases[2] = claim_for(weir_seconds(1), NULL);
	assert_overdue_in(1);
	clock_run_for(weir_seconds(18));
	ck_assert_int_eq(overdue.calls, 1);
	clock_run_for(weir_seconds(100));
	ck_assert_int_eq(overdue.calls, 2);
	release_many(leases, 3);
	close_pool();
}

TEST_COLD_AND_WARM(a_claim_may_set_a_limit_in_a_pool_with_none_and_it_ends_with_the_lease)
{
	struct weir_lease lease;

	open_pool(1);
	warm_up_if(variant);
	lease = claim_for(weir_seconds(2), NULL);
	assert_overdue_in(2);
	release(&lease);
	lease = claim_for(weir_seconds(2), NULL);
	release(&lease);
	lease = claim();
	clock_run_for(weir_seconds(10));
	ck_assert_uint_eq(stats().overdue, 1);
	assert_fails(weir_lease_renew(&lease, weir_seconds(1)), -EINVAL, "limit");
	release(&lease);
	close_pool();
}

TEST(the_limit_of_a_claim_that_waited_counts_from_the_grant)
{
	const struct weir_claim_options options = {
		.user = &overdue, .hold_limit = weir_seconds(2), .on_overdue = note};
	struct weir_future *future;
	struct weir_lease lease;

	open_pool(1);
	lease = claim();
	assert_ok(weir_claim_future(pool, FOR_EVER, &options, &future));
	clock_run_for(weir_seconds(10));
	release(&lease);
	assert_overdue_in(2);
	ck_assert_int_eq(overdue.holder.thread, gettid());
	weir_future_free(future);
	close_pool();
}

TEST_COLD_AND_WARM(renewing_moves_the_limit_either_way_and_works_after_a_report_too)
{
	struct weir_lease lease;

	config.hold_limit = weir_seconds(5);
	open_pool(1);
	warm_up_if(variant);
	lease = claim_watched();
	clock_run_for(weir_seconds(4));
	assert_ok(weir_lease_renew(&lease, weir_seconds(10)));
	assert_overdue_in(10);
	assert_ok(weir_lease_renew(&lease, (weir_duration){0}));
	assert_overdue_in(5);
	assert_ok(weir_lease_renew(&lease, FOR_EVER));
	assert_ok(weir_lease_renew(&lease, weir_seconds(1)));
	assert_overdue_in(1);
	assert_ok(weir_lease_renew(&lease, weir_seconds(1)));
	assert_ok(weir_lease_renew(&lease, weir_off()));
	clock_run_for(weir_seconds(100));
	ck_assert_int_eq(overdue.calls, 3);
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(renewing_an_ended_lease_is_an_error_and_does_not_help_the_next_holder)
{
	struct weir_lease lease, copy;

	config.hold_limit = weir_seconds(5);
	open_pool(1);
	warm_up_if(variant);
	lease = copy = claim();
	release(&lease);
	assert_fails(weir_lease_renew(&lease, weir_seconds(1)), -ESTALE, "lease");
	assert_fails(weir_lease_renew(&copy, weir_seconds(1)), -ESTALE, "lease");
	ck_assert(!weir_lease_is_revoked(&lease) && !weir_lease_is_revoked(&copy));
	lease = claim_watched();
	assert_fails(weir_lease_renew(&copy, weir_seconds(100)), -ESTALE, "lease");
	assert_overdue_in(5);
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(a_policy_sees_each_lease_every_second_and_can_nominate_it)
{
	struct weir_lease lease;

	config.is_overdue = nominate;
	config.should_revoke = judge;
	open_pool(2);
	warm_up_if(variant);
	clock_run_for(weir_seconds(5));
	ck_assert_int_eq(nominated.calls, 0);
	lease = claim_watched();
	clock_run_for(weir_seconds(10));
	ck_assert(nominated.calls >= 9 && nominated.calls <= 11);
	ck_assert_int_lt(nominated.holder.limit.ns, 0);
	ck_assert_int_eq(overdue.calls, 0);
	nominates = true;
	clock_run_for(weir_seconds(5));
	ck_assert(overdue.calls == 1 && judged.calls == 1);
	ck_assert_ptr_eq(judged.holder.object, lease.object);
	ck_assert(!weir_lease_is_revoked(&lease));
	release(&lease);
	close_pool();
}

TEST(hold_check_interval_sets_how_often_the_policy_looks)
{
	struct weir_lease lease;

	config.is_overdue = nominate;
	config.hold_check_interval = weir_ms(100);
	open_pool(1);
	lease = claim();
	clock_run_for(weir_seconds(2));
	ck_assert(nominated.calls >= 19 && nominated.calls <= 21);
	release(&lease);
	close_pool();
}

static int never_reset(void *context, void *object)
{
	(void)context, (void)object;
	ck_assert_msg(!interrupts || ((struct test_object *)object)->serial != 1,
		      "a revoked object was reset");
	return 0;
}

static void open_revoking_pool(void)
{
	revokes = true;
	config.hold_limit = weir_seconds(1);
	config.should_revoke = judge;
	config.interrupt = interrupt;
	config.reset = never_reset;
	open_pool(1);
}

/* Cold and warm, ended by a release and by a discard. */
TEST_EACH(a_revoked_object_is_interrupted_replaced_at_once_and_kept_until_its_holder_lets_go, 4)
{
	struct claimer waiter = {0};
	struct weir_lease lease, copy;

	open_revoking_pool();
	warm_up_if(variant % 2);
	lease = copy = claim();
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(claimer_finish_and_release(&waiter), 2);
	clock_run_for(weir_seconds(10));
	ck_assert(interrupts == 1 && allocator.deallocated == 0);
	ck_assert(weir_lease_is_revoked(&lease));
	assert_fails(weir_lease_renew(&lease, weir_seconds(1)), WEIR_EREVOKED, "revoked");
	ck_assert(stats().revoked == 1 && stats().live == 1 && stats().claimed == 0);
	assert_pool_holds(1);
	assert_contains(weir_error_message(), ": 1 alive");
	use_object(lease.object);

	assert_ok(variant < 2 ? weir_release(&lease) : weir_discard(&lease));
	assert_fails(weir_release(&copy), -ESTALE, "");
	assert_pool_holds(1);
	assert_ok(weir_pool_await_ready(pool, NO_WAIT));
	ck_assert(allocator.deallocated == 1 && allocator.attempts == 2);
	ck_assert(stats().revoked == 0 && stats().retirements[WEIR_REASON_REVOKED] == 1);
	close_pool();
}

TEST(revoked_objects_do_not_count_against_the_size_however_many_there_are)
{
	struct weir_lease leases[70];

	open_revoking_pool();
	for (size_t i = 0; i < length_of(leases); i++) {
		leases[i] = claim();
		clock_run_for(weir_seconds(1.1));
	}
	ck_assert_uint_eq(stats().revoked, length_of(leases));
	release_many(leases, length_of(leases));
	assert_pool_holds(1);
	close_pool();
}

TEST(an_object_is_not_deallocated_while_it_is_being_interrupted)
{
	struct weir_lease lease;

	open_revoking_pool();
	gate_close(&interrupting);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(interrupting.waiting, 1);
	((struct test_object *)lease.object)->serial = 0;
	release(&lease);
	settle();
	ck_assert_uint_eq(allocator.deallocated, 0);
	gate_open(&interrupting);
	wait_until(allocator.deallocated == 1);
	close_pool();
}

static struct weir_lease watched;

static void renew_once(void *user, const struct weir_holder *holder)
{
	note(user, holder);
	if (overdue.calls == 1)
		assert_ok(weir_lease_renew(&watched, weir_seconds(5)));
}

static void release_watched(void *user, const struct weir_holder *holder)
{
	note(user, holder);
	release(&watched);
}

/* Cold and warm, renewed and released. */
TEST_EACH(a_holder_that_renews_or_releases_in_its_own_callback_is_spared, 4)
{
	const struct weir_claim_options options = {
		.user = &overdue, .on_overdue = variant < 2 ? renew_once : release_watched};

	open_revoking_pool();
	warm_up_if(variant % 2);
	assert_ok(weir_claim_with(pool, NO_WAIT, &options, &watched));
	clock_run_for(weir_seconds(4));
	ck_assert(overdue.calls == 1 && judged.calls == 0);
	clock_run_for(weir_seconds(4));
	ck_assert_int_eq(interrupts, variant < 2);
	release(&watched);
	assert_pool_holds(1);
	close_pool();
}

static void hold_and_renew(void *unused, size_t index)
{
	struct random random = random_start(index);

	(void)unused;
	while (interrupts < 20) {
		struct weir_lease lease = claim();
		int renewed;

		use_object(lease.object);
		if (random_below(&random, 50) == 0)
			clock_sleep(weir_us(100));
		renewed = weir_lease_renew(&lease, weir_seconds(100));
		if (renewed && (renewed != WEIR_EREVOKED || !weir_lease_is_revoked(&lease)))
			ck_abort_msg("renewing gave %d", renewed);
		release(&lease);
	}
}

TEST(revocations_that_race_renewals_and_releases_lose_no_object)
{
	nominates = revokes = true;
	config.is_overdue = nominate;
	config.hold_check_interval = weir_ms(1);
	config.should_revoke = judge;
	config.interrupt = interrupt;
	open_pool(3);
	clock_thaw();
	threads_run(4, hold_and_renew, NULL);
	clock_freeze();
	assert_pool_holds(3);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_REVOKED], (unsigned)interrupts);
	close_pool();
}

static int never_refresh(void *context, void **object)
{
	(void)context, (void)object;
	ck_abort_msg("a revoked object was refreshed");
}

TEST(a_revoked_object_is_not_refreshed_even_when_the_pool_lacks_one)
{
	struct weir_lease lease;

	config.reallocate = never_refresh;
	open_revoking_pool();
	lease = claim();
	allocator.fail_with = -EIO;
	clock_run_for(weir_seconds(1.1));
	gate_close(&allocator.allocating);
	clock_run_for(weir_seconds(1));
	allocator.fail_with = 0;
	release(&lease);
	settle();
	gate_open(&allocator.allocating);
	assert_pool_holds(1);
	ck_assert_uint_eq(allocator.deallocated, 1);
	close_pool();
}

TEST(a_limit_that_falls_between_two_looks_of_the_policy_is_kept_without_asking_it)
{
	struct weir_lease leases[2];

	config.is_overdue = nominate;
	config.hold_check_interval = weir_seconds(10);
	open_pool(2);
	leases[0] = claim();
	clock_run_for(weir_seconds(11));
	leases[1] = claim_for(weir_seconds(2), NULL);
	nominated.calls = 0;
	assert_overdue_in(2);
	ck_assert_int_eq(nominated.calls, 0);
	release_many(leases, 2);
	close_pool();
}

TEST(limits_that_keep_the_watchdog_busy_do_not_put_off_the_policy)
{
	struct weir_lease leases[2];

	config.is_overdue = nominate;
	open_pool(2);
	leases[0] = claim();
	for (int i = 0; i < 25; i++) {
		leases[1] = claim_for(weir_ms(100), NULL);
		clock_run_for(weir_ms(200));
		release(&leases[1]);
	}
	ck_assert_int_ge(nominated.calls, 4);
	release(&leases[0]);
	close_pool();
}

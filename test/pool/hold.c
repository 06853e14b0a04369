/* Hold limits, revocation, and the list of holders. */
#include <stdio.h>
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
	use_object(lease.object);

	assert_ok(variant < 2 ? weir_release(&lease) : weir_discard(&lease));
	assert_fails(weir_release(&copy), -ESTALE, "");
	assert_pool_holds(1);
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

static struct gate deliberating = {.closed = true};

static bool revoke_slowly(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	gate_pass(&deliberating);
	return true;
}

TEST_COLD_AND_WARM(a_verdict_that_comes_after_the_release_does_not_revoke_the_next_lease)
{
	struct claimer next = {0};
	struct weir_lease lease;

	config.hold_limit = weir_seconds(1);
	config.should_revoke = revoke_slowly;
	config.interrupt = interrupt;
	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(deliberating.waiting, 1);
	release(&lease);
	claimer_start(&next, FOR_EVER);
	gate_open(&deliberating);
	settle();
	ck_assert(!claimer_waits(&next));
	ck_assert(!weir_lease_is_revoked(&next.lease) && interrupts == 0);
	ck_assert_uint_eq(claimer_finish_and_release(&next), 1);
	close_pool();
}

TEST(an_object_is_not_deallocated_while_a_policy_looks_at_it)
{
	struct weir_lease lease;

	config.is_overdue = revoke_slowly;
	open_pool(1);
	lease = claim();
	clock_run_for(weir_seconds(1.1));
	ck_assert_uint_eq(deliberating.waiting, 1);
	assert_ok(weir_discard(&lease));
	settle();
	ck_assert_uint_eq(allocator.deallocated, 0);
	gate_open(&deliberating);
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

/* Cold and warm, in a pool without limits and in one with them. */
TEST_EACH(a_forced_shutdown_revokes_every_lease_and_still_waits_for_the_holders, 4)
{
	struct weir_lease leases[2];

	config.interrupt = interrupt;
	config.hold_limit = weir_minutes(variant / 2 ? 1 : 0);
	open_pool(3);
	warm_up_if(variant % 2);
	claim_many(leases, 2);
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	assert_fails(weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert(interrupts == 2 && allocator.deallocated == 1);
	ck_assert(weir_lease_is_revoked(&leases[0]) && weir_lease_is_revoked(&leases[1]));
	ck_assert_uint_eq(stats().revoked, 2);
	release_many(leases, 2);
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	ck_assert_uint_eq(allocator.attempts, 3);
	close_pool();
}

static void hold_until_interrupted(void *unused)
{
	struct weir_lease lease = claim();

	(void)unused;
	wait_until(interrupts == 1);
	release(&lease);
}

TEST(a_forced_shutdown_completes_once_the_interrupted_holder_lets_go)
{
	struct thread *holder;

	config.interrupt = interrupt;
	open_pool(1);
	holder = thread_start(hold_until_interrupted, NULL);
	wait_until(stats().claimed == 1);
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	thread_join(holder);
	close_pool();
}

static struct weir_holder listed[4];

static void list_holder(void *count, const struct weir_holder *holder)
{
	ck_assert_uint_lt(*(size_t *)count, length_of(listed));
	listed[(*(size_t *)count)++] = *holder;
	/* No lock is held, so the pool may be used. */
	ck_assert_uint_gt(stats().live, 0);
}

static size_t list_holders(void)
{
	size_t count = 0;
	const int result = weir_pool_list_holders(pool, list_holder, &count);

	ck_assert_int_eq(result, (int)count);
	return count;
}

TEST_COLD_AND_WARM(holders_are_listed_oldest_first_with_thread_site_and_age)
{
	struct claimer other = {.options = {.site = WEIR_HERE}};
	struct weir_lease leases[2];

	config.hold_limit = weir_minutes(1);
	open_pool(4);
	warm_up_if(variant);
	ck_assert_uint_eq(list_holders(), 0);
	claim_many(leases, 2);
	release(&leases[0]);
	clock_run_for(weir_seconds(1));
	claimer_start(&other, NO_WAIT);
	clock_run_for(weir_seconds(2));
	leases[0] = claim_for(weir_off(), "youngest");
	ck_assert_uint_eq(list_holders(), 3);
	ck_assert(listed[0].object == leases[1].object && listed[0].thread == gettid());
	ck_assert(!listed[0].site && listed[0].caller && !listed[0].revoked);
	ck_assert_int_eq((listed[0].age.ns + TICK) / WEIR_SECOND, 3);
	assert_contains(listed[1].site, "hold.c:");
	ck_assert_int_ne(listed[1].thread, gettid());
	ck_assert(listed[2].user == &overdue && listed[2].limit.ns < 0);
	release_many(leases, 2);
	claimer_finish_and_release(&other);
	ck_assert_uint_eq(list_holders(), 0);
	close_pool();
}

TEST(a_revoked_lease_is_listed_as_such_and_an_untracked_one_is_not_listed)
{
	struct weir_lease leases[2];

	revokes = true;
	config.should_revoke = judge;
	open_pool(2);
	leases[0] = claim();
	ck_assert_uint_eq(list_holders(), 0);
	leases[1] = claim_for(weir_seconds(1), NULL);
	clock_run_for(weir_seconds(2));
	ck_assert_uint_eq(list_holders(), 1);
	ck_assert(listed[0].revoked && listed[0].object == leases[1].object);
	release_many(leases, 2);
	close_pool();
}

TEST(the_timeouts_of_a_claim_and_of_shutdown_name_the_oldest_holder)
{
	struct weir_lease leases[2];
	char thread[16];

	snprintf(thread, sizeof(thread), "%d", gettid());
	config.hold_limit = weir_minutes(5);
	open_pool(2);
	leases[0] = claim_for((weir_duration){0}, "leak.c:12");
	clock_run_for(weir_seconds(41));
	leases[1] = claim_for((weir_duration){0}, "innocent.c:3");
	assert_fails(claim_in_vain(weir_seconds(1.1)), -ETIMEDOUT, "leak.c:12");
	assert_contains(weir_error_message(), "42 s");
	assert_contains(weir_error_message(), thread);
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "leak.c:12");
	release_many(leases, 2);
	close_pool();
}

TEST(a_holder_is_described_as_snprintf_would)
{
	struct weir_holder holder = {.site = "a.c:1", .thread = 77, .age = weir_seconds(3)};
	char text[200], little[6];
	const int length = weir_holder_describe(&holder, text, sizeof(text));

	ck_assert_int_eq(length, (int)strlen(text));
	assert_contains(text, "a.c:1");
	assert_contains(text, "77");
	assert_contains(text, "3 s");
	ck_assert_int_eq(weir_holder_describe(&holder, NULL, 0), length);
	ck_assert_int_eq(weir_holder_describe(&holder, little, sizeof(little)), length);
	ck_assert_uint_eq(strlen(little), 5);
	holder.site = NULL;
	holder.caller = (const void *)0x1234;
	ck_assert_int_gt(weir_holder_describe(&holder, text, sizeof(text)), 0);
	assert_contains(text, "0x1234");
}

/* Thread caches: who gets a bias, and that it hides no object. */
#include "support/bias.h"
/* Second, as the library's parameters would shadow its `pool`. */
#include "fixture.h"

static struct gate resting = {.closed = true};

static void use_then_rest(void *warm)
{
	warm_up_if(*(int *)warm);
	use_once();
	gate_pass(&resting);
	use_once();
}

TEST_COLD_AND_WARM(an_object_cached_by_a_sleeping_thread_can_be_claimed_without_waiting)
{
	struct thread *sleeper;

	open_pool(1);
	sleeper = thread_start(use_then_rest, &variant);
	wait_until(resting.waiting == 1);
	assert_pool_holds(1);
	gate_open(&resting);
	thread_join(sleeper);
	close_pool();
}

TEST_COLD_AND_WARM(an_object_cached_by_a_thread_that_has_gone_can_be_claimed_without_waiting)
{
	open_pool(1);
	gate_open(&resting);
	for (int i = 0; i < 3; i++) {
		thread_join(thread_start(use_then_rest, &variant));
		assert_pool_holds(1);
	}
	close_pool();
}

TEST(objects_cached_by_many_threads_can_all_be_claimed_without_waiting)
{
	struct thread *sleepers[70];
	int warm = true;

	open_pool(length_of(sleepers));
	for (size_t i = 0; i < length_of(sleepers); i++) {
		sleepers[i] = thread_start(use_then_rest, &warm);
		wait_until(resting.waiting == i + 1);
	}
	assert_pool_holds(length_of(sleepers));
	gate_open(&resting);
	for (size_t i = 0; i < length_of(sleepers); i++)
		thread_join(sleepers[i]);
	close_pool();
}

static bool claims_through_a_bias(void)
{
	struct weir_lease lease = claim();
	const bool is_biased = lease_is_biased(&lease);

	release(&lease);
	return is_biased;
}

/* How many claims it takes this thread to earn a bias. */
static size_t earn_bias(void)
{
	size_t claims = 0;

	while (!claims_through_a_bias())
		if (++claims > 100000)
			ck_abort_msg("the thread never earns a bias");
	return claims;
}

static void take_every_object(void *count)
{
	assert_pool_holds(*(size_t *)count);
}

TEST(a_thread_keeps_eight_objects_and_earns_them_back_after_losing_them)
{
	struct weir_lease leases[8];
	size_t count = length_of(leases);

	open_pool(count);
	for (int round = 0; round < 2; round++) {
		earn_bias();
		claim_many(leases, count);
		release_many(leases, count);
		claim_many(leases, count);
		for (size_t i = 0; i < count; i++)
			ck_assert(lease_is_biased(&leases[i]));
		release_many(leases, count);
		thread_join(thread_start(take_every_object, &count));
	}
	close_pool();
}

TEST(a_bias_is_harder_to_earn_after_one_that_was_cut_short_and_easier_after_one_that_paid)
{
	size_t count = 1, cost[5];

	open_pool(count);
	for (size_t round = 0; round < length_of(cost); round++) {
		cost[round] = earn_bias();
		for (int i = 0; round == 3 && i < 5; i++)
			warm_up_if(true);
		thread_join(thread_start(take_every_object, &count));
	}
	for (size_t round = 1; round <= 3; round++)
		ck_assert_uint_ge(cost[round], 2 * cost[round - 1]);
	ck_assert_uint_lt(cost[4], cost[3]);
	close_pool();
}

static void end_elsewhere(void *lease)
{
	thread_join(thread_start(release_lease, lease));
}

static void end_after_revocation(void *lease)
{
	thread_join(thread_start(find_nothing_idle, NULL));
	release(lease);
}

TEST_EACH(no_lease_of_a_bias_that_has_ended_matches_one_of_the_next, 3)
{
	void (*const endings[])(void *) = {discard_lease, end_elsewhere, end_after_revocation};
	struct weir_lease copies[3], lease;

	open_pool(1);
	earn_bias();
	for (size_t i = 0; i < length_of(copies); i++) {
		lease = copies[i] = claim();
		(i + 1 < length_of(copies) ? release_lease : endings[variant])(&lease);
	}
	for (size_t biased = 0; biased < length_of(copies);) {
		lease = claim();
		biased += lease_is_biased(&lease);
		for (size_t i = 0; i < length_of(copies); i++)
			release_stale(&copies[i]);
		release(&lease);
	}
	close_pool();
}

TEST(a_pool_gives_biases_again_once_it_has_shrunk)
{
	open_pool(2);
	resize(1);
	earn_bias();
	close_pool();
}

static void earn_bias_and_exit(void *unused)
{
	(void)unused;
	earn_bias();
}

static void adopt_a_bias_and_rest(void *unused)
{
	(void)unused;
	ck_assert(claims_through_a_bias());
	gate_pass(&resting);
}

static void find_no_bias(void *unused)
{
	(void)unused;
	ck_assert(!claims_through_a_bias());
}

TEST(the_cache_of_a_thread_that_has_exited_passes_to_just_one_new_thread)
{
	struct thread *heir;

	open_pool(2);
	thread_join(thread_start(earn_bias_and_exit, NULL));
	heir = thread_start(adopt_a_bias_and_rest, NULL);
	wait_until(resting.waiting == 1);
	thread_join(thread_start(find_no_bias, NULL));
	gate_open(&resting);
	thread_join(heir);
	close_pool();
}

static struct gate exiting = {.closed = true};

static void claim_late(void *unused)
{
	gate_pass(&exiting);
	find_no_bias(unused);
}

/* Destructors run in the order that their keys were made, so this one follows Weir's. */
static void earn_bias_and_exit_slowly(void *key)
{
	earn_bias();
	assert_ok(pthread_key_create(key, claim_late));
	pthread_setspecific(*(pthread_key_t *)key, key);
}

TEST(a_thread_that_claims_as_it_exits_does_not_share_the_cache_that_it_has_passed_on)
{
	struct thread *leaver, *heir;
	pthread_key_t key;

	open_pool(2);
	leaver = thread_start(earn_bias_and_exit_slowly, &key);
	wait_until(exiting.waiting == 1);
	heir = thread_start(adopt_a_bias_and_rest, NULL);
	wait_until(resting.waiting == 1);
	gate_open(&exiting);
	thread_join(leaver);
	gate_open(&resting);
	thread_join(heir);
	close_pool();
}

/* Claiming and releasing: who owns an object, and when. */
#include "fixture.h"

static void increment_often(void *unused, size_t index)
{
	(void)unused;
	for (int i = 0; i < 1000; i++) {
		struct weir_lease lease = claim();

		use_object(lease.object);
		if ((index + (size_t)i) % 100 == 0)
			sched_yield();
		release(&lease);
	}
}

TEST(unsynchronised_increments_by_100_threads_through_8_objects_lose_nothing)
{
	struct weir_lease leases[8];
	long total = 0;

	open_pool(8);
	clock_thaw();
	threads_run(100, increment_often, NULL);
	claim_many(leases, 8);
	for (size_t i = 0; i < 8; i++)
		total += ((struct test_object *)leases[i].object)->value;
	release_many(leases, 8);
	ck_assert_int_eq(total, 100000);
	ck_assert_uint_eq(stats().claims, 100008);
	close_pool();
}

TEST_COLD_AND_WARM(a_copy_of_an_ended_lease_is_stale_and_disturbs_nobody)
{
	struct claimer second = {0}, third = {0};
	struct weir_lease lease, copy, another_copy;

	open_pool(1);
	warm_up_if(variant);
	lease = copy = another_copy = claim();
	release(&lease);
	claimer_start(&second, NO_WAIT);
	assert_ok(claimer_finish(&second));
	claimer_start(&third, FOR_EVER);
	assert_fails(weir_release(&copy), -ESTALE, "lease");
	assert_fails(weir_discard(&another_copy), -ESTALE, "lease");
	ck_assert_ptr_null(copy.object);
	ck_assert(claimer_waits(&third));
	release(&second.lease);
	ck_assert_uint_eq(claimer_finish_and_release(&third), 1);
	close_pool();
}

TEST_COLD_AND_WARM(a_stale_copy_does_not_end_the_same_threads_next_lease)
{
	struct weir_lease lease, copy;

	open_pool(1);
	warm_up_if(variant);
	lease = copy = claim();
	release(&lease);
	release_stale(&copy);
	lease = claim();
	release_stale(&copy);
	thread_join(thread_start(release_stale, &copy));
	assert_nothing_is_idle();
	release(&lease);
	assert_pool_holds(1);
	close_pool();
}

TEST_COLD_AND_WARM(a_copy_of_a_discarded_lease_does_not_touch_the_replacement)
{
	struct weir_lease lease, copy;

	open_pool(1);
	warm_up_if(variant);
	lease = copy = claim();
	assert_ok(weir_discard(&lease));
	release_stale(&copy);
	warm_up_if(variant);
	lease = claim();
	ck_assert_uint_eq(serial_of(&lease), 2);
	release_stale(&copy);
	assert_nothing_is_idle();
	release(&lease);
	close_pool();
}

/* Cold and warm, without checks and with them. */
TEST_EACH(a_release_empties_the_lease_and_leaves_errno_and_the_message, 4)
{
	struct weir_lease lease;

	config.has_expired = variant / 2 ? expire_none : NULL;
	open_pool(1);
	warm_up_if(variant % 2);
	lease = claim();
	weir_fail(-EIO, "the holder's own");
	errno = EXDEV;
	release(&lease);
	ck_assert_int_eq(errno, EXDEV);
	ck_assert(!lease.object && !lease.private_slot && !lease.private_ticket);
	assert_ok(weir_release(&lease));
	assert_ok(weir_discard(&lease));
	ck_assert_str_eq(weir_error_message(), "the holder's own");
	close_pool();
}

TEST(a_claim_that_fails_leaves_the_lease_empty)
{
	struct weir_lease held, lease;

	open_pool(1);
	lease = held = claim();
	assert_fails(weir_claim(pool, NO_WAIT, &lease), -ETIMEDOUT, weir_pool_get_name(pool));
	ck_assert(!lease.object && !lease.private_slot && !lease.private_ticket);
	release(&held);
	close_pool();
}

TEST(a_thread_may_hold_the_whole_pool_again_and_again)
{
	struct weir_lease leases[50];

	open_pool(length_of(leases));
	for (int round = 0; round < WARM_UP_CLAIMS; round++) {
		claim_many(leases, length_of(leases));
		release_many(leases, length_of(leases));
	}
	assert_pool_holds(length_of(leases));
	close_pool();
}

TEST(nested_claims_never_share_an_object_whatever_the_order_of_release)
{
	struct random random = random_start(0);
	struct weir_lease leases[6] = {0};

	open_pool(length_of(leases));
	for (int step = 0; step < 50000; step++) {
		struct weir_lease *lease = &leases[random_below(&random, 1 + (size_t)step / 9000)];
		struct test_object *object = lease->object;

		if (object) {
			object->in_use = false;
			release(lease);
		} else {
			assert_ok(weir_claim(pool, NO_WAIT, lease));
			use_object(lease->object);
			((struct test_object *)lease->object)->in_use = true;
		}
	}
	for (size_t i = 0; i < length_of(leases); i++)
		if (leases[i].object)
			((struct test_object *)leases[i].object)->in_use = false;
	release_many(leases, length_of(leases));
	assert_pool_holds(length_of(leases));
	close_pool();
}

TEST(a_thread_may_claim_from_many_pools_and_gets_each_ones_own_objects)
{
	static struct test_allocator allocators[150];
	struct weir_pool *pools[length_of(allocators)];
	struct weir_lease leases[length_of(allocators)];

	for (size_t i = 0; i < length_of(pools); i++) {
		config = test_allocator_config(&allocators[i], 1);
		assert_ok(weir_pool_create(&pools[i], &config));
	}
	for (int round = 0; round < 400; round++) {
		for (size_t i = 0; i < length_of(pools); i++) {
			assert_ok(weir_claim(pools[i], HANG_GUARD, &leases[i]));
			if (((struct test_object *)leases[i].object)->allocator != &allocators[i])
				ck_abort_msg("pool %zu lent another's object", i);
		}
		release_many(leases, length_of(leases));
	}
	for (size_t i = 0; i < length_of(pools); i++)
		assert_ok(weir_pool_destroy(pools[i], HANG_GUARD));
}

static struct weir_pool *inner_pool;
static atomic_size_t inner_claims;

static int use_inner_pool(void *context, void *object)
{
	struct weir_lease lease;

	(void)context, (void)object;
	assert_ok(weir_claim(inner_pool, HANG_GUARD, &lease));
	inner_claims++;
	return weir_release(&lease);
}

static int allocate_through_inner_pool(void *context, void **object)
{
	return use_inner_pool(context, NULL) ? -EIO : test_allocate(context, object);
}

static bool check_through_inner_pool(void *context, const struct weir_slot_info *slot)
{
	return use_inner_pool(context, weir_slot_object(slot)) != 0;
}

TEST(a_callback_may_claim_from_another_pool)
{
	assert_ok(weir_pool_create(&inner_pool,
				   &(struct weir_pool_config){.object_size = 8, .size = 1}));
	config.allocate = allocate_through_inner_pool;
	config.has_expired = check_through_inner_pool;
	config.reset = use_inner_pool;
	open_pool(1);
	warm_up_if(true);
	ck_assert_uint_ge(inner_claims, 2 * WARM_UP_CLAIMS);
	close_pool();
	assert_ok(weir_pool_destroy(inner_pool, HANG_GUARD));
}

struct handover {
	int warm;
	struct weir_lease lease;
};

static void claim_and_exit(void *argument)
{
	struct handover *handover = argument;

	warm_up_if(handover->warm);
	handover->lease = claim();
}

TEST_COLD_AND_WARM(a_lease_lives_on_after_its_thread_has_exited)
{
	struct handover handover = {.warm = variant};

	open_pool(1);
	for (int round = 0; round < 4; round++) {
		thread_join(thread_start(claim_and_exit, &handover));
		if (round % 2)
			thread_join(thread_start(find_nothing_idle, NULL));
		ck_assert_uint_eq(stats().claimed, 1);
		release(&handover.lease);
		assert_pool_holds(1);
	}
	close_pool();
}

TEST_COLD_AND_WARM(any_thread_may_end_a_lease)
{
	struct weir_lease lease, copy;

	open_pool(1);
	warm_up_if(variant);
	lease = copy = claim();
	thread_join(thread_start(release_lease, &lease));
	release_stale(&copy);
	lease = claim();
	ck_assert_uint_eq(serial_of(&lease), 1);
	thread_join(thread_start(discard_lease, &lease));
	ck_assert_uint_eq(use_once(), 2);
	close_pool();
}

static void claim_at_thread_exit(void *key)
{
	static _Thread_local int rounds;

	use_once();
	if (++rounds < 2)
		pthread_setspecific(*(pthread_key_t *)key, key);
}

static void set_destructor(void *key)
{
	warm_up_if(true);
	pthread_setspecific(*(pthread_key_t *)key, key);
}

TEST(a_thread_may_claim_from_its_own_exit_destructors)
{
	pthread_key_t key;

	open_pool(1);
	use_once();
	assert_ok(pthread_key_create(&key, claim_at_thread_exit));
	thread_join(thread_start(set_destructor, &key));
	ck_assert_uint_eq(stats().claims, 1 + WARM_UP_CLAIMS + 2);
	assert_pool_holds(1);
	close_pool();
}

TEST(claim_and_release_need_no_memory_after_a_threads_first_call)
{
	struct weir_lease leases[8];
	size_t calls;

	open_pool(length_of(leases));
	use_once();
	calls = faults_memory_calls_here();
	for (size_t i = 0; i < 8000; i++) {
		claim_many(leases, 1 + i / 1000);
		release_many(leases, 1 + i / 1000);
	}
	ck_assert_uint_eq(faults_memory_calls_here(), calls);
	close_pool();
}

static bool use_in_scope(bool leave_early)
{
	WEIR_SCOPED_LEASE(lease);

	if (leave_early)
		return false;
	return weir_claim(pool, NO_WAIT, &lease) == 0 && stats().claimed == 1;
}

TEST(a_scoped_lease_is_released_when_its_block_is_left)
{
	open_pool(1);
	ck_assert(use_in_scope(false));
	ck_assert(!use_in_scope(true));
	assert_pool_holds(1);
	close_pool();
}

/* Pools of plain blocks, and of the caller's own objects. */
#include "fixture.h"

static int things[3];
static void *const addresses[] = {&things[0], &things[1], &things[2]};

static const size_t alignments[] = {0, 1, 8, 256, 8192};

TEST_EACH(blocks_are_aligned_and_zeroed_when_made_but_not_when_reused, length_of(alignments))
{
	static const char zeroes[100];
	const size_t alignment = alignments[variant];
	struct weir_lease lease;

	config = (struct weir_pool_config){.object_size = 100, .object_alignment = alignment};
	open_pool(1);
	for (int round = 0; round < 3; round++) {
		lease = claim();
		ck_assert_uint_eq((uintptr_t)lease.object % (alignment ? alignment : 64), 0);
		ck_assert_mem_eq(lease.object, zeroes, 100);
		memset(lease.object, 'x', 100);
		release(&lease);
		lease = claim();
		ck_assert_int_eq(((char *)lease.object)[99], 'x');
		assert_ok(weir_discard(&lease));
	}
	close_pool();
}

TEST(blocks_do_not_age_unless_asked_to)
{
	config = (struct weir_pool_config){.object_size = 8};
	open_pool(2);
	clock_run_for(weir_minutes(60));
	ck_assert_uint_eq(stats().allocations, 2);
	close_pool();
	config.max_age = weir_minutes(1);
	open_pool(2);
	clock_run_for(weir_seconds(61));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_AGE], 2);
	close_pool();
}

TEST(a_block_that_finds_no_memory_fails_the_claim_and_the_pool_heals)
{
	config = (struct weir_pool_config){.object_size = 64, .burst = 1};
	open_pool(1);
	use_once();
	faults_fail_all(FAULT_MEMORY);
	assert_ok(weir_pool_expire_all(pool));
	clock_run_for(weir_seconds(1));
	ck_assert_uint_gt(stats().allocation_failures, 0);
	faults_stop();
	clock_run_for(weir_seconds(10));
	assert_pool_holds(1);
	close_pool();
}

TEST_COLD_AND_WARM(a_lease_may_be_kept_inside_its_object)
{
	struct weir_lease *inside;

	config = (struct weir_pool_config){.object_size = sizeof(*inside)};
	open_pool(1);
	for (int round = 0; round < 2; round++) {
		struct weir_lease lease;

		warm_up_if(variant);
		lease = claim();
		inside = lease.object;
		*inside = lease;
		assert_ok(round ? weir_discard(inside) : weir_release(inside));
	}
	assert_pool_holds(1);
	close_pool();
}

TEST(the_callers_objects_are_lent_at_once_and_each_to_one_holder)
{
	void *copied[] = {&things[0], &things[1], &things[2]};
	struct weir_lease leases[3];

	config = (struct weir_pool_config){.objects = copied};
	open_pool(3);
	memset(copied, 0, sizeof(copied));
	claim_many(leases, 3);
	for (size_t i = 0; i < 3; i++)
		++*(int *)leases[i].object;
	ck_assert(things[0] == 1 && things[1] == 1 && things[2] == 1);
	assert_nothing_is_idle();
	release_many(leases, 3);
	close_pool();
}

TEST_COLD_AND_WARM(the_callers_objects_outlast_discards_and_time)
{
	struct weir_lease lease;

	config = (struct weir_pool_config){.objects = addresses};
	open_pool(3);
	warm_up_if(variant);
	lease = claim();
	assert_ok(weir_discard(&lease));
	clock_run_for(weir_minutes(60));
	assert_pool_holds(3);
	close_pool();
}

TEST(the_callers_objects_cannot_be_outgrown_or_expired)
{
	config = (struct weir_pool_config){.objects = addresses};
	open_pool(3);
	assert_fails(weir_pool_set_target_size(pool, 4), -EINVAL, "objects");
	assert_ok(weir_pool_set_target_size(pool, 3));
	assert_fails(weir_pool_expire_all(pool), -EINVAL, "objects");
	assert_pool_holds(3);
	close_pool();
}

TEST(a_pool_of_many_objects_lends_every_one_and_finds_the_last)
{
	static struct weir_lease leases[70000];
	const void *last;

	config = (struct weir_pool_config){.object_size = 8, .object_alignment = 8};
	open_pool(length_of(leases));
	claim_many(leases, length_of(leases));
	assert_nothing_is_idle();
	last = leases[12345].object;
	release(&leases[12345]);
	assert_ok(weir_claim(pool, NO_WAIT, &leases[12345]));
	ck_assert_ptr_eq(leases[12345].object, last);
	release_many(leases, length_of(leases));
	ck_assert_uint_eq(stats().idle, length_of(leases));
	close_pool();
}

static int hopeless, recovering;
static atomic_int failures_left;

static int reset_the_recovering(void *context, void *object)
{
	(void)context;
	return object == &hopeless || failures_left-- > 0 ? -EIO : 0;
}

TEST_EACH(an_object_that_never_resets_does_not_keep_another_out, 2)
{
	void *const both[] = {&hopeless, &recovering};
	struct weir_lease leases[2];

	config = (struct weir_pool_config){.objects = both, .reset = reset_the_recovering};
	open_pool(2);
	failures_left = 3;
	claim_many(leases, 2);
	release(&leases[variant]);
	release(&leases[1 - variant]);
	clock_run_for(weir_seconds(30));
	leases[0] = claim();
	ck_assert_ptr_eq(leases[0].object, &recovering);
	release(&leases[0]);
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

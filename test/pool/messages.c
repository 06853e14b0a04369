/* What a failure says, word for word: all that is so, and nothing that is not. */
#include "fixture.h"

#define assert_says(call, code, message)                                                           \
	do {                                                                                       \
		assert_fails(call, code, "");                                                      \
		ck_assert_str_eq(weir_error_message(), message);                                   \
	} while (0)

/* In a pool that has never tracked a lease, and in one whose tracked lease has ended. */
TEST_EACH(a_timeout_in_a_healthy_pool_gives_its_counts_and_no_more, 2)
{
	const struct weir_claim_options options = {.hold_limit = weir_minutes(variant)};
	struct claimer waiter = {0};
	struct weir_lease leases[5];

	config.name = "full";
	config.burst = 3;
	open_pool(2);
	assert_ok(weir_claim_with(pool, NO_WAIT, &options, &leases[0]));
	release(&leases[0]);
	claim_many(leases, 5);
	claimer_start(&waiter, FOR_EVER);
	assert_says(claim_in_vain(weir_seconds(1)), -ETIMEDOUT,
		    "pool \"full\": no object within 1 s: 5 alive, size 2, burst 3, 1 waiting");
	release_many(leases, 5);
	claimer_finish_and_release(&waiter);
	assert_ok(weir_pool_await_ready(pool, NO_WAIT));
	assert_contains(weir_error_message(), "no object");
	close_pool();
}

static void interrupt_nobody(void *context, void *object)
{
	(void)context, (void)object;
}

TEST(the_timeout_of_a_shutdown_counts_the_leases_that_are_out_revoked_or_not)
{
	struct weir_lease leases[2];

	config.name = "lent";
	config.interrupt = interrupt_nobody;
	open_pool(2);
	claim_many(leases, 2);
	assert_fails(
		weir_pool_force_shutdown(pool, NO_WAIT), -ETIMEDOUT,
		"pool \"lent\": not shut down within 0 ms: 2 leases are still out; the oldest");
	release(&leases[0]);
	settle();
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, ": 1 lease is still out; the");
	release(&leases[1]);
	close_pool();
}

static struct gate refreshing;

static int fail_to_refresh(void *context, void **object)
{
	(void)context, (void)object;
	gate_pass(&refreshing);
	return -EIO;
}

TEST(a_timeout_names_the_one_call_that_is_running)
{
	struct weir_lease lease;

	config.name = "stuck";
	config.reallocate = fail_to_refresh;
	open_pool(1);
	gate_close(&refreshing);
	gate_close(&allocator.deallocating);
	assert_ok(weir_pool_expire_all(pool));
	settle();
	assert_says(weir_claim(pool, NO_WAIT, &lease), -ETIMEDOUT,
		    "pool \"stuck\": no object within 0 ms: 0 alive, size 1, burst 0, 0 waiting; "
		    "allocate has been running for 0 ms");
	gate_open(&refreshing);
	clock_run_for(weir_seconds(3));
	assert_says(weir_pool_await_ready(pool, NO_WAIT), -ETIMEDOUT,
		    "pool \"stuck\": not ready within 0 ms: 0 alive, size 1, burst 0, 0 waiting; "
		    "deallocate has been running for 3 s");
	gate_open(&allocator.deallocating);
	close_pool();
}

TEST(a_want_of_memory_in_the_background_is_told_to_the_next_claim)
{
	struct weir_lease lease;

	config = (struct weir_pool_config){.object_size = 100};
	open_pool(1);
	resize(0);
	faults_fail_all(FAULT_MEMORY);
	resize(1);
	faults_stop();
	assert_fails(weir_claim(pool, NO_WAIT, &lease), -ETIMEDOUT,
		     "allocation failed: out of memory for a block of 100 bytes");
	ck_assert_int_eq(weir_error_cause(), -ENOMEM);
	close_pool();
}

static struct gate freeing = {.closed = true};

static void free_context_slowly(void *context)
{
	(void)context;
	gate_pass(&freeing);
}

TEST(a_destroy_says_so_if_only_the_callbacks_have_not_ended)
{
	config.free_context = free_context_slowly;
	open_pool(1);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	assert_says(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT,
		    "the pool is shut down, but its callbacks have not ended within 0 ms");
	gate_open(&freeing);
}

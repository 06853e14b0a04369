/* Ending a pool from a callback: its own, or another pool's. */
#include "fixture.h"

enum callback {
	ALLOCATE,
	REALLOCATE,
	DEALLOCATE,
	HAS_EXPIRED,
	HAS_EXPIRED_IN_SWEEP,
	IS_BROKEN,
	ACCEPT,
	RESET,
	POSTED,
	CLAIM_CALLBACK,
	LISTENER,
	SHOULD_REVOKE,
	CALLBACKS
};

static atomic_int ending_callback = CALLBACKS;
static int (*end_pool)(struct weir_pool *pool, weir_duration timeout);
static atomic_bool has_ended;

static bool end_pool_in(enum callback callback)
{
	int expected = (int)callback;

	if (atomic_compare_exchange_strong(&ending_callback, &expected, CALLBACKS)) {
		assert_fails(end_pool(pool, FOR_EVER), -EDEADLK, "callback");
		has_ended = true;
	}
	return false;
}

static int end_in_allocate(void *context, void **object)
{
	end_pool_in(ALLOCATE);
	return test_allocate(context, object);
}

/* It fails, so that deallocate and allocate run as well. */
static int end_in_reallocate(void *context, void **object)
{
	(void)context, (void)object;
	end_pool_in(REALLOCATE);
	return -EIO;
}

static void end_in_deallocate(void *context, void *object)
{
	end_pool_in(DEALLOCATE);
	test_deallocate(context, object);
}

static bool end_in_has_expired(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return end_pool_in(HAS_EXPIRED) || end_pool_in(HAS_EXPIRED_IN_SWEEP);
}

static bool end_in_is_broken(void *context, void *object)
{
	(void)context, (void)object;
	return end_pool_in(IS_BROKEN);
}

static bool end_in_accept(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return !end_pool_in(ACCEPT);
}

static int end_in_reset(void *context, void *object)
{
	(void)context, (void)object;
	return end_pool_in(RESET);
}

static void end_when_posted(void *user)
{
	(void)user;
	end_pool_in(POSTED);
}

static void end_in_claim_callback(void *user, int result, struct weir_lease *lease)
{
	(void)user;
	assert_ok(result);
	end_pool_in(CLAIM_CALLBACK);
	release(lease);
}

static void end_in_listener(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
	end_pool_in(LISTENER);
}

static bool end_in_should_revoke(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	return end_pool_in(SHOULD_REVOKE);
}

static void provoke(enum callback callback)
{
	const struct weir_claim_options options = {.hold_limit =
							   weir_ms(callback == SHOULD_REVOKE)};
	struct weir_lease lease;
	int result;

	if (callback == POSTED) {
		assert_ok(weir_pool_post(pool, end_when_posted, NULL));
	} else if (callback == CLAIM_CALLBACK) {
		assert_ok(weir_claim_async(pool, FOR_EVER, NULL, end_in_claim_callback, NULL));
	} else if (callback == HAS_EXPIRED_IN_SWEEP) {
		clock_run_for(weir_seconds(31));
	} else {
		result = weir_claim_with(pool, NO_WAIT, &options, &lease);
		ck_assert(result == 0 || result == -ESHUTDOWN);
		clock_run_for(weir_ms(100));
		assert_ok(callback == RESET ? weir_release(&lease) : weir_discard(&lease));
	}
}

static void end_from_callback(enum callback callback)
{
	const struct weir_listener listener = {.on_event = end_in_listener,
					       .kinds = WEIR_EVENT_BIT(WEIR_EVENT_RETIRED)};

	config.allocate = end_in_allocate;
	config.reallocate = end_in_reallocate;
	config.deallocate = end_in_deallocate;
	config.has_expired = end_in_has_expired;
	config.is_broken = end_in_is_broken;
	config.accept = end_in_accept;
	config.reset = end_in_reset;
	config.should_revoke = end_in_should_revoke;
	open_pool(2);
	ck_assert_int_gt(weir_pool_add_listener(pool, &listener), 0);
	ending_callback = (int)callback;
	provoke(callback);
	wait_until(has_ended);
}

TEST_EACH(shutdown_from_the_pools_own_callback_does_not_deadlock, CALLBACKS)
{
	end_pool = weir_pool_shutdown;
	end_from_callback((enum callback)variant);
	close_pool();
}

TEST_EACH(destroy_from_the_pools_own_callback_does_not_deadlock, CALLBACKS)
{
	end_pool = weir_pool_destroy;
	end_from_callback((enum callback)variant);
	await_the_end();
}

static void shut_down_again(void *context)
{
	(void)context;
	assert_fails(weir_pool_shutdown(pool, FOR_EVER), -EDEADLK, "callback");
	has_ended = true;
}

TEST(shutdown_from_interrupt_allocations_does_not_wait)
{
	config.interrupt_allocations = shut_down_again;
	open_pool(1);
	close_pool();
	ck_assert(has_ended);
}

static struct gate all_busy = {.closed = true};

static void shut_down_with_the_rest(void *unused)
{
	(void)unused;
	gate_pass(&all_busy);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
}

static void shut_down_on_every_worker(void)
{
	const size_t count = count_threads("weir-");
	struct weir_pool *others[16];

	ck_assert_uint_le(count, length_of(others));
	for (size_t i = 0; i < count; i++) {
		assert_ok(weir_pool_create(
			&others[i], &(struct weir_pool_config){.object_size = 8, .burst = 1}));
		assert_ok(weir_pool_post(others[i], shut_down_with_the_rest, NULL));
	}
	wait_until(all_busy.waiting == count);
	gate_open(&all_busy);
	for (size_t i = 0; i < count; i++)
		assert_ok(weir_pool_destroy(others[i], HANG_GUARD));
}

/* A posted function, a claim's callback, a sweep, then interrupt_allocations. */
TEST_EACH(a_worker_that_has_run_a_pools_callback_may_later_wait_for_that_pool, 4)
{
	config.has_expired = expire_none;
	config.interrupt_allocations = variant == 3 ? shut_down_again : NULL;
	config.sweep_interval = weir_seconds(1);
	open_pool(1);
	if (variant == 0)
		assert_ok(weir_pool_post(pool, raise_flag, &has_ended));
	else if (variant == 1)
		assert_ok(weir_claim_async(pool, FOR_EVER, NULL, end_in_claim_callback, NULL));
	else if (variant == 2)
		clock_run_for(weir_seconds(1));
	else
		assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	settle();
	shut_down_on_every_worker();
	close_pool();
}

static void destroy_other_pool(void *other)
{
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
	has_ended = true;
}

TEST(a_callback_may_destroy_another_pool_and_wait_for_it)
{
	struct weir_pool *other;

	open_pool(1);
	assert_ok(
		weir_pool_create(&other, &(struct weir_pool_config){.object_size = 8, .size = 4}));
	assert_ok(weir_pool_post(pool, destroy_other_pool, other));
	wait_until(has_ended);
	close_pool();
}

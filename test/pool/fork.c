/* Pools in a forked child. */
#include <stdlib.h>
#include <unistd.h>
#include <weir/metrics.h>

#include "fixture.h"

static void use_own_object(void)
{
	struct weir_lease lease = claim();

	if (((struct test_object *)lease.object)->process != getpid())
		ck_abort_msg("a child was lent its parent's object");
	use_object(lease.object);
	release(&lease);
}

static void use_inherited_and_new_pool(void)
{
	struct weir_pool *inherited = pool;

	use_own_object();
	assert_ok(weir_pool_create(&pool, &config));
	use_own_object();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	assert_ok(weir_pool_destroy(inherited, HANG_GUARD));
}

/* A thousand full exits would take long where each writes coverage data. */
static void use_pools_and_leave_at_once(void)
{
	use_inherited_and_new_pool();
	_exit(EXIT_SUCCESS);
}

static atomic_bool should_stop;

/* Keeps every lock and list of Weir's in motion. */
static void make_load(void *unused)
{
	const struct weir_listener listener = {.on_event = ignore_event};

	(void)unused;
	for (size_t i = 0; !should_stop; i++) {
		struct weir_lease lease = claim();
		struct weir_future *future;
		struct weir_pool *other;

		assert_ok(i % 50 ? weir_release(&lease) : weir_discard(&lease));
		if (i % 100)
			continue;
		assert_ok(weir_claim_future(pool, weir_us(50), NULL, &future));
		assert_ok(weir_pool_set_target_size(pool, 1 + i / 100 % 3));
		assert_ok(weir_pool_remove_listener(pool, weir_pool_add_listener(pool, &listener),
						    HANG_GUARD));
		weir_future_free(future);
		assert_ok(weir_pool_create(
			&other, &(struct weir_pool_config){.object_size = 8, .size = 1}));
		assert_ok(weir_pool_destroy(other, HANG_GUARD));
	}
}

TEST(each_of_1000_children_forked_under_load_can_use_the_inherited_pool_and_a_new_one)
{
	struct thread *threads[3];

	open_pool(2);
	clock_thaw();
	for (size_t i = 0; i < length_of(threads); i++)
		threads[i] = thread_start(make_load, NULL);
	for (int i = 0; i < 1000; i++)
		in_child(use_pools_and_leave_at_once);
	should_stop = true;
	for (size_t i = 0; i < length_of(threads); i++)
		thread_join(threads[i]);
	close_pool();
}

static struct weir_lease inherited[2];
static atomic_size_t abandoned;

static void abandon(void *context, void *object)
{
	struct test_object *copy = object;

	ck_assert(copy->allocator == context && copy->process != getpid());
	copy->allocator = NULL;
	settle(); /* whatever the pool would make, it has */
	abandoned++;
}

static int reset_own(void *context, void *object)
{
	(void)context;
	if (((struct test_object *)object)->process != getpid())
		ck_abort_msg("a child reset its parent's object");
	return 0;
}

static void end_inherited_leases(void)
{
	ck_assert_uint_eq(count_threads("weir-"), 0);
	ck_assert(!weir_lease_is_revoked(&inherited[0]));
	release(&inherited[0]);
	ck_assert_ptr_null(inherited[0].object);
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	assert_fails(weir_lease_renew(&inherited[1], weir_seconds(1)), WEIR_EFORKED, "fork");
	assert_ok(weir_discard(&inherited[1]));
	ck_assert_uint_eq(stats().claims, 0);
	assert_pool_holds(3);
	for (int i = 0; i < WARM_UP_CLAIMS; i++)
		use_own_object();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	ck_assert_uint_eq(allocator.deallocated, 3);
}

TEST_COLD_AND_WARM(ending_an_inherited_lease_only_empties_it_and_the_pool_starts_afresh)
{
	config.reset = reset_own;
	open_pool(3);
	warm_up_if(variant);
	claim_many(inherited, 2);
	in_child(end_inherited_leases);
	release_many(inherited, 2);
	assert_pool_holds(3);
	close_pool();
}

TEST_COLD_AND_WARM(a_pool_without_callbacks_starts_afresh_in_a_child_too)
{
	open_pool(3);
	warm_up_if(variant);
	in_child(use_inherited_and_new_pool);
	claim_many(inherited, 2);
	in_child(end_inherited_leases);
	release_many(inherited, 2);
	close_pool();
}

static void abandon_on_first_use(void)
{
	use_own_object();
	settle();
	ck_assert_uint_eq(abandoned, 3);
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	ck_assert_uint_eq(abandoned, 3);
}

static void abandon_on_destroy(void)
{
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	ck_assert(abandoned == 3 && allocator.contexts_freed == 1 && allocator.attempts == 3);
}

TEST_COLD_AND_WARM(a_child_abandons_each_of_its_parents_idle_objects_once)
{
	config.abandon = abandon;
	open_pool(3);
	warm_up_if(variant);
	in_child(abandon_on_first_use);
	in_child(abandon_on_destroy);
	close_pool();
	ck_assert_uint_eq(abandoned, 0);
}

static void race_to_first_use(void *unused, size_t index)
{
	(void)unused, (void)index;
	use_own_object();
}

static void start_afresh_on_many_threads(void)
{
	threads_run(8, race_to_first_use, NULL);
	ck_assert_uint_eq(weir_pool_get_target_size(pool), 4);
	assert_pool_holds(4);
}

static void fork_again(void)
{
	in_child(start_afresh_on_many_threads);
	start_afresh_on_many_threads();
	in_child(start_afresh_on_many_threads);
}

TEST(a_grandchild_starts_afresh_too_with_the_latest_target)
{
	open_pool(2);
	assert_ok(weir_pool_set_target_size(pool, 4));
	in_child(fork_again);
	close_pool();
}

static struct weir_future *inherited_future;

static void use_inherited_future(void)
{
	struct weir_lease lease;

	assert_fails(weir_future_wait(inherited_future, FOR_EVER), WEIR_EFORKED, "fork");
	assert_fails(weir_future_take_lease(inherited_future, FOR_EVER, &lease), WEIR_EFORKED, "");
	assert_fails(weir_future_cancel(inherited_future), WEIR_EFORKED, "fork");
	weir_future_free(inherited_future);
	use_own_object();
	ck_assert_uint_eq(stats().waiting, 0);
}

TEST(a_parents_waiting_claims_are_not_the_childs)
{
	struct claimer waiter = {0};

	open_pool(1);
	inherited[0] = claim();
	claimer_start(&waiter, FOR_EVER);
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &inherited_future));
	in_child(use_inherited_future);
	weir_future_free(inherited_future);
	release(&inherited[0]);
	claimer_finish_and_release(&waiter);
	close_pool();
}

static void find_objects_out_of_reach(void)
{
	struct weir_lease lease = inherited[0];
	char *text;

	assert_fails(weir_claim(pool, NO_WAIT, &lease), WEIR_EFORKED, "fork");
	ck_assert_ptr_null(lease.object);
	assert_fails(weir_pool_await_ready(pool, NO_WAIT), WEIR_EFORKED, "fork");
	assert_fails(weir_pool_render_metrics(&pool, 1, &text), WEIR_EFORKED, "fork");
	assert_fails(weir_claim_with(pool, NO_WAIT, NULL, &lease), WEIR_EFORKED, "fork");
	release(&inherited[0]);
	assert_fails(weir_claim(pool, NO_WAIT, &lease), WEIR_EFORKED, "fork");
	weir_pool_destroy(pool, HANG_GUARD);
	wait_until(count_threads("weir-") == 0);
}

TEST_COLD_AND_WARM(a_pool_of_the_callers_objects_cannot_be_used_in_a_child)
{
	int things[2];

	config = (struct weir_pool_config){.objects = (void *[]){&things[0], &things[1]}};
	open_pool(2);
	inherited[0] = claim();
	warm_up_if(variant);
	in_child(find_objects_out_of_reach);
	release(&inherited[0]);
	close_pool();
}

static void find_pool_shut_down(void)
{
	struct weir_lease lease;

	assert_fails(weir_claim(pool, HANG_GUARD, &lease), -ESHUTDOWN, "shut");
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	ck_assert_uint_eq(allocator.attempts, 1);
}

static void force_shutdown_past_inherited_lease(void)
{
	assert_ok(weir_pool_force_shutdown(pool, HANG_GUARD));
	ck_assert(!weir_lease_is_revoked(&inherited[0]));
	release(&inherited[0]);
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

TEST(a_forced_shutdown_in_a_child_does_not_revoke_an_inherited_lease)
{
	open_pool(1);
	inherited[0] = claim();
	in_child(force_shutdown_past_inherited_lease);
	release(&inherited[0]);
	close_pool();
}

TEST(a_pool_that_was_shut_down_stays_so_in_a_child)
{
	open_pool(1);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	in_child(find_pool_shut_down);
	close_pool();
}

static atomic_size_t grants_heard;

static void count_grant(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
	grants_heard++;
}

static void listen_to_grants(void)
{
	static const struct weir_listener listener = {count_grant, NULL,
						      WEIR_EVENT_BIT(WEIR_EVENT_GRANTED)};

	config.listeners = &listener;
	config.listener_count = 1;
}

static void expect_own_thread(void *context, const struct weir_holder *holder)
{
	(void)context;
	ck_assert_int_eq(holder->thread, gettid());
}

static void be_heard_and_tracked(void)
{
	struct weir_lease lease = claim();

	clock_run_for(weir_seconds(2));
	ck_assert(grants_heard == 2 && stats().overdue == 1);
	ck_assert_int_eq(weir_pool_list_holders(pool, expect_own_thread, NULL), 1);
	release(&lease);
}

TEST(listeners_and_hold_limits_work_in_a_child)
{
	listen_to_grants();
	config.hold_limit = weir_seconds(1);
	open_pool(1);
	use_once();
	settle();
	in_child(be_heard_and_tracked);
	close_pool();
}

static void abandon_on_release(void)
{
	struct weir_lease copy = inherited[0];

	use_own_object();
	ck_assert_uint_eq(abandoned, 0);
	release(&inherited[0]);
	weir_release(&copy);
	ck_assert_uint_eq(abandoned, 1);
}

TEST_COLD_AND_WARM(a_child_abandons_a_claimed_object_only_when_its_lease_ends)
{
	config.abandon = abandon;
	open_pool(1);
	warm_up_if(variant);
	inherited[0] = claim();
	in_child(abandon_on_release);
	release(&inherited[0]);
	close_pool();
}

static size_t failing_call;

static void start_afresh_in_spite_of_a_fault(void)
{
	struct weir_lease lease;
	int result;

	clock_thaw();
	faults_fail_nth(FAULT_ANY, failing_call);
	result = weir_claim(pool, HANG_GUARD, &lease);
	ck_assert_msg(!result || faults_injected(), "%s", weir_error_message());
	faults_stop();
	release(&lease);
	use_own_object();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	wait_until(count_threads("weir-") == 0);
	ck_assert(abandoned == 2 && grants_heard > 0);
}

TEST(a_child_that_fails_to_start_a_pool_afresh_can_try_again)
{
	listen_to_grants();
	config.abandon = abandon;
	open_pool(2);
	for (failing_call = 1; failing_call <= 15; failing_call++)
		in_child(start_afresh_in_spite_of_a_fault);
	close_pool();
}

static int first_call;

static void make_first_call(void)
{
	const struct weir_listener listener = {.on_event = ignore_event};
	struct weir_future *future;
	struct weir_lease lease;
	atomic_bool has_run = false;

	switch (first_call) {
	case 0:
		assert_ok(weir_claim_with(pool, HANG_GUARD, NULL, &lease));
		release(&lease);
		break;
	case 1:
		assert_ok(weir_claim_future(pool, HANG_GUARD, NULL, &future));
		assert_ok(weir_future_wait(future, HANG_GUARD));
		weir_future_free(future);
		break;
	case 2:
		assert_ok(weir_pool_post(pool, raise_flag, &has_run));
		wait_until(atomic_load(&has_run));
		break;
	case 3:
		assert_ok(weir_pool_expire_all(pool));
		break;
	case 4:
		assert_ok(weir_pool_list_holders(pool, ignore_holder, NULL));
		break;
	case 5:
		ck_assert_int_gt(weir_pool_add_listener(pool, &listener), 0);
		break;
	default:
		assert_ok(weir_pool_set_target_size(pool, 1));
	}
	use_own_object();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

TEST_COLD_AND_WARM(any_call_may_be_a_childs_first)
{
	config.hold_limit = weir_minutes(1);
	open_pool(2);
	inherited[0] = claim();
	warm_up_if(variant);
	for (first_call = 0; first_call <= 6; first_call++)
		in_child(make_first_call);
	release(&inherited[0]);
	close_pool();
}

static void release_after_the_pool_has_gone(void)
{
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	assert_ok(weir_pool_create(&pool, &config));
	assert_ok(weir_discard(&inherited[0]));
	ck_assert_uint_eq(abandoned, 0);
	use_own_object();
	assert_pool_holds(1);
}

TEST(an_inherited_lease_whose_pool_is_gone_does_not_touch_the_next_pool)
{
	config.abandon = abandon;
	open_pool(1);
	inherited[0] = claim();
	in_child(release_after_the_pool_has_gone);
	release(&inherited[0]);
	close_pool();
}

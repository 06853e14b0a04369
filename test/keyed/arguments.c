/* Every call's answer to bad arguments and shortages, and what a template may hold. */
#include <weir/events.h>

#include "fixture.h"

#define assert_null_is_refused(call, argument) assert_fails(call, -EINVAL, argument " is NULL")

TEST(every_call_refuses_a_null_keyed_pool)
{
	struct weir_keyed_stats figures;
	struct weir_future *future;
	struct weir_lease lease;

	assert_null_is_refused(weir_keyed_create(NULL, &config, &each), "keyed");
	assert_null_is_refused(weir_keyed_claim(NULL, "a", 1, NO_WAIT, &lease), "keyed");
	assert_null_is_refused(weir_keyed_claim_with(NULL, "a", 1, NO_WAIT, NULL, &lease), "keyed");
	assert_null_is_refused(weir_keyed_claim_future(NULL, "a", 1, NO_WAIT, NULL, &future),
			       "keyed");
	assert_null_is_refused(weir_keyed_expire(NULL, "a", 1), "keyed");
	assert_null_is_refused(weir_keyed_expire_all(NULL), "keyed");
	assert_null_is_refused(weir_keyed_drop(NULL, "a", 1), "keyed");
	assert_null_is_refused(weir_keyed_get_stats(NULL, &figures, NULL), "keyed");
	assert_null_is_refused(weir_keyed_visit(NULL, count_keys, NULL), "keyed");
	assert_null_is_refused(weir_keyed_shutdown(NULL, NO_WAIT), "keyed");
	assert_null_is_refused(weir_keyed_force_shutdown(NULL, NO_WAIT), "keyed");
	assert_null_is_refused(weir_keyed_destroy(NULL, NO_WAIT), "keyed");
}

TEST(every_call_refuses_any_other_null_and_a_key_that_is_too_long)
{
	static const char key[WEIR_MAX_KEY + 1];
	struct weir_future *future;
	struct weir_lease lease;

	assert_null_is_refused(weir_keyed_create(&keyed, NULL, &each), "config");
	assert_null_is_refused(weir_keyed_create(&keyed, &config, NULL), "template");
	start(1, 0);
	assert_null_is_refused(weir_keyed_claim_with(keyed, "a", 1, NO_WAIT, NULL, NULL), "lease");
	assert_null_is_refused(weir_keyed_claim_with(keyed, NULL, 1, NO_WAIT, NULL, &lease), "key");
	assert_null_is_refused(weir_keyed_visit(keyed, NULL, NULL), "visit");
	assert_fails(weir_keyed_claim_with(keyed, key, sizeof(key), NO_WAIT, NULL, &lease),
		     -ENAMETOOLONG, "1024");
	assert_fails(weir_keyed_claim_future(keyed, key, sizeof(key), NO_WAIT, NULL, &future),
		     -ENAMETOOLONG, "1024");
	assert_fails(weir_keyed_expire(keyed, key, sizeof(key)), -ENAMETOOLONG, "1024");
	assert_fails(weir_keyed_drop(keyed, key, sizeof(key)), -ENAMETOOLONG, "1024");
	ck_assert_uint_eq(stats().keys, 0);
	assert_fails(weir_keyed_claim_future(keyed, "a", 1, NO_WAIT, NULL, NULL), -EINVAL,
		     "future");
	/* The length is refused before any byte is read. */
	assert_fails(weir_keyed_claim(keyed, key, SIZE_MAX / 2, NO_WAIT, &lease), -ENAMETOOLONG,
		     "1024");
	finish();
}

TEST(every_form_of_claim_is_refused_after_shutdown)
{
	struct weir_lease lease = {.object = &lease};
	struct weir_future *future = (struct weir_future *)&lease;

	start(1, 0);
	use("a");
	assert_ok(weir_keyed_shutdown(keyed, HANG_GUARD));
	assert_fails(weir_keyed_claim_with(keyed, "a", 1, NO_WAIT, NULL, &lease), -ESHUTDOWN,
		     "shut");
	assert_fails(weir_keyed_claim_future(keyed, "b", 1, NO_WAIT, NULL, &future), -ESHUTDOWN,
		     "shut");
	ck_assert(!lease.object && !future);
	finish();
}

TEST(a_key_that_is_in_use_refuses_a_null_lease_and_times_a_claim_with_options_out)
{
	struct weir_lease held, lease;

	start(1, 0);
	use_heavily("a");
	assert_null_is_refused(weir_keyed_claim(keyed, "a", 1, NO_WAIT, NULL), "lease");
	held = claim("a");
	assert_fails(weir_keyed_claim_with(keyed, "a", 1, NO_WAIT, NULL, &lease), -ETIMEDOUT,
		     "test/a");
	give_back(held);
	finish();
}

static int create_at_the_second_try(void *context, const struct weir_key *key,
				    struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	struct weir_pool_config deaf = *adjusted, vast = *adjusted;

	deaf.listeners = &(struct weir_listener){0};
	deaf.listener_count = 1;
	assert_fails(create_plain_pool(context, key, &deaf, pool), -EINVAL, "on_event");
	vast.size = SIZE_MAX;
	assert_fails(create_plain_pool(context, key, &vast, pool), -EINVAL, "size");
	assert_ok(create_plain_pool(context, key, adjusted, pool));
	return weir_pool_await_ready(*pool, HANG_GUARD);
}

TEST(create_pool_may_try_again_and_may_await_its_pool_whose_objects_are_then_kept)
{
	config.create_pool = create_at_the_second_try;
	start(1, 0);
	weir_fail(-EIO, "the caller's last failure");
	use("a");
	ck_assert_str_eq(weir_error_message(), "the caller's last failure");
	ck_assert_uint_eq(allocator_of("a")->attempts, 1);
	finish();
}

TEST(a_template_that_contradicts_the_keyed_config_is_refused)
{
	static void *const objects[] = {&config};
	char name[WEIR_MAX_NAME + 2] = {0};
	struct weir_pool_config bad = {.allocate = test_allocate, .size = 1};

	keyed = (struct weir_keyed *)&bad;
	assert_fails(weir_keyed_create(&keyed, &config, &bad), -EINVAL, "the template's allocate");
	ck_assert_ptr_null(keyed);
	bad = (struct weir_pool_config){.object_size = 8, .size = 1};
	assert_fails(weir_keyed_create(&keyed, &config, &bad), -EINVAL,
		     "the template's allocate or object_size");
	config = (struct weir_keyed_config){.create_pool = create_plain_pool};
	bad.name = memset(name, 'n', WEIR_MAX_NAME + 1);
	assert_fails(weir_keyed_create(&keyed, &config, &bad), -EINVAL, "name");
	bad = (struct weir_pool_config){.objects = objects, .size = 1};
	assert_fails(weir_keyed_create(&keyed, &config, &bad), -EINVAL, "objects");
	assert_fails(weir_keyed_create_sized(&keyed, &config, 3, &each, sizeof(each)), -EINVAL,
		     "weir_keyed_config");
	assert_fails(weir_keyed_create_sized(&keyed, &config, sizeof(config), &each, 3), -EINVAL,
		     "weir_pool_config");
}

static int nest_keyed_pools(void *context, const struct weir_key *key,
			    struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	struct weir_keyed *inner;

	(void)context, (void)key, (void)pool;
	assert_fails(weir_keyed_create(&inner, &config, adjusted), -EINVAL, "key's config");
	return 7;
}

TEST(a_keys_config_is_no_template_and_a_positive_code_from_create_pool_is_a_failure)
{
	struct weir_lease lease;

	config.create_pool = nest_keyed_pools;
	each.name = "";
	start(1, 0);
	assert_fails(try_claim("a", NO_WAIT, &lease), WEIR_EALLOCATE, "keyed-1");
	ck_assert_int_eq(weir_error_cause(), 7);
	finish();
}

static void ignore_event(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
}

TEST(creating_and_visiting_survive_each_shortage_in_turn)
{
	const struct weir_listener listener = {.on_event = ignore_event};
	size_t nth = 0;
	int result;

	each.listeners = &listener;
	each.listener_count = 1;
	each.size = 1;
	do {
		faults_fail_nth(FAULT_ANY, ++nth);
		result = weir_keyed_create(&keyed, &config, &each);
		ck_assert(faults_stop() ? result == -ENOMEM || result == -EAGAIN : result == 0);
	} while (result);
	ck_assert_uint_gt(nth, 3);
	use("a");
	settle();
	for (nth = 1; nth <= 2; nth++) {
		faults_fail_nth(FAULT_MEMORY, nth);
		assert_fails(weir_keyed_visit(keyed, count_keys, NULL), -ENOMEM, "memory");
	}
	faults_stop();
	ck_assert_int_eq(weir_keyed_visit(keyed, count_keys, NULL), 1);
	finish();
}

static struct gate making = {.closed = true};

static int create_pool_slowly(void *context, const struct weir_key *key,
			      struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	gate_pass(&making);
	return create_plain_pool(context, key, adjusted, pool);
}

static void claim_without_waiting(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "");
}

static void claim_for_a_second(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	assert_fails(try_claim("a", weir_seconds(1), &lease), -ETIMEDOUT, "");
}

TEST_EACH(making_a_keys_pool_counts_against_the_claims_timeout_and_hides_the_key_meanwhile, 2)
{
	struct thread *maker;

	config.create_pool = create_pool_slowly;
	gate_close(&allocator_of("a")->allocating);
	clock_freeze();
	start(1, 0);
	maker = thread_start(variant ? claim_for_a_second : claim_without_waiting, NULL);
	clock_run_for(weir_seconds(2));
	assert_ok(weir_keyed_visit(keyed, count_keys, NULL));
	ck_assert_uint_eq(sum().target, 0);
	gate_open(&making);
	wait_until(thread_is_done(maker));
	thread_join(maker);
	gate_open(&allocator_of("a")->allocating);
	finish();
}

TEST(a_claim_keeps_what_is_left_of_its_timeout_after_making_a_keys_pool)
{
	struct thread *maker;

	config.create_pool = create_pool_slowly;
	gate_close(&allocator_of("a")->allocating);
	start_frozen(0, 1, 0);
	maker = thread_start(claim_for_a_second, NULL);
	clock_run_for(weir_ms(600));
	gate_open(&making);
	clock_run_for(weir_ms(399));
	ck_assert(!thread_is_done(maker));
	clock_run_for(weir_ms(1));
	ck_assert(thread_is_done(maker));
	thread_join(maker);
	gate_open(&allocator_of("a")->allocating);
	finish();
}

static struct weir_pool *outer;
static atomic_bool has_ended;

static void destroy_keyed(void *unused)
{
	(void)unused;
	finish();
	has_ended = true;
}

TEST(a_callback_of_another_pool_may_wait_for_a_keyed_pool_to_end)
{
	assert_ok(
		weir_pool_create(&outer, &(struct weir_pool_config){.object_size = 8, .size = 1}));
	start(1, 0);
	use("a");
	assert_ok(weir_pool_post(outer, destroy_keyed, NULL));
	wait_until(has_ended);
	assert_ok(weir_pool_destroy(outer, HANG_GUARD));
}

static struct gate freeing = {.closed = true};

static void free_context_slowly(void *context)
{
	(void)context;
	gate_pass(&freeing);
}

TEST(a_destroy_says_so_if_only_the_callbacks_have_not_ended)
{
	each.free_context = free_context_slowly;
	start(1, 0);
	assert_fails(weir_keyed_destroy(keyed, weir_ms(1)), -ETIMEDOUT, "callbacks");
	gate_open(&freeing);
}

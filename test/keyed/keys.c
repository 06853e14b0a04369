/* Keys, configs, and the making of each key's pool. */
#include "fixture.h"

TEST(keys_never_share_an_object)
{
	static const struct weir_key keys[] = {{"", 0},	   {"\0", 1},	{"a", 1},
					       {"a\0", 2}, {"a\0b", 3}, {"ab", 2}};
	void *objects[length_of(keys)];
	struct weir_lease lease;

	start(1, 0);
	for (size_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < length_of(keys); i++) {
			assert_ok(weir_keyed_claim(keyed, keys[i].bytes, keys[i].length, HANG_GUARD,
						   &lease));
			ck_assert(!round || objects[i] == lease.object);
			objects[i] = lease.object;
			for (size_t other = 0; other < i; other++)
				ck_assert_ptr_ne(objects[other], objects[i]);
			assert_ok(weir_release(&lease));
		}
	}
	assert_ok(weir_keyed_claim(keyed, NULL, 0, HANG_GUARD, &lease));
	ck_assert_ptr_eq(lease.object, objects[0]);
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_bad_key_or_argument_is_refused_by_name)
{
	static const char key[WEIR_MAX_KEY + 1];
	struct weir_lease lease = {.object = &lease};

	start(1, 0);
	assert_fails(weir_keyed_claim(keyed, key, sizeof(key), HANG_GUARD, &lease), -ENAMETOOLONG,
		     "1025 bytes is past the limit of 1024");
	ck_assert_ptr_null(lease.object);
	assert_fails(weir_keyed_claim(keyed, NULL, 1, HANG_GUARD, &lease), -EINVAL, "key");
	assert_fails(weir_keyed_claim(NULL, "a", 1, HANG_GUARD, &lease), -EINVAL, "keyed");
	assert_fails(weir_keyed_claim(keyed, "a", 1, HANG_GUARD, NULL), -EINVAL, "lease");
	ck_assert_uint_eq(stats().keys, 0);
	assert_ok(weir_keyed_claim(keyed, key, WEIR_MAX_KEY, HANG_GUARD, &lease));
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_bad_config_is_refused_at_creation)
{
	assert_fails(weir_keyed_create(&keyed, &config, &each), -EINVAL, "size + burst");
	each.size = 1;
	each.object_size = 8;
	assert_fails(weir_keyed_create(&keyed, &config, &each), -EINVAL, "object_size");
	each.object_size = 0;
	config.create_pool = create_plain_pool;
	assert_fails(weir_keyed_create(&keyed, &config, &each), -EINVAL, "not both");
	assert_fails(weir_keyed_create(&keyed, &config, NULL), -EINVAL, "template");
	ck_assert_ptr_null(keyed);
	ck_assert_uint_eq(contexts_freed, 0);
}

TEST(an_older_config_takes_the_defaults)
{
	struct weir_lease one, other;

	config.max_total = 1;
	each.size = 1;
	assert_ok(weir_keyed_create_sized(&keyed, &config,
					  offsetof(struct weir_keyed_config, max_total), &each,
					  sizeof(each)));
	config.max_total = 0;
	one = claim("a");
	other = claim("b");
	assert_ok(weir_release(&one));
	assert_ok(weir_release(&other));
	finish();
}

TEST(a_template_of_plain_blocks_needs_no_callback)
{
	const struct weir_pool_config blocks = {.object_size = 64, .burst = 1};
	struct weir_lease lease;

	assert_ok(weir_keyed_create(&keyed, &(struct weir_keyed_config){.max_total = 1}, &blocks));
	assert_ok(weir_keyed_claim(keyed, "a", 1, HANG_GUARD, &lease));
	assert_ok(weir_release(&lease));
	assert_ok(weir_keyed_destroy(keyed, HANG_GUARD));
}

TEST(each_key_has_its_own_limit)
{
	struct weir_lease first, second, third;

	start(1, 1);
	first = claim("a");
	second = claim("a");
	assert_fails(try_claim("a", weir_ms(1), &third), -ETIMEDOUT, "pool \"test/a\"");
	ck_assert_ptr_null(strstr(weir_error_message(), "total"));
	use("b");
	assert_ok(weir_release(&first));
	assert_ok(weir_release(&second));
	finish();
	ck_assert_uint_eq(allocator_of("a")->largest_footprint, 2);
}

static struct gate creating;
static atomic_size_t creations;

static int create_slowly(void *context, const struct weir_key *key,
			 struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	if (key->bytes[0] == 's') {
		creations++;
		gate_pass(&creating);
	}
	return create_plain_pool(context, key, adjusted, pool);
}

static void use_slow_key(void *unused)
{
	(void)unused;
	use("s");
}

TEST(racing_claims_make_one_pool_and_hold_up_no_other_key)
{
	struct thread *threads[4];
	struct weir_lease lease;

	config.create_pool = create_slowly;
	start(1, 0);
	use("a");
	gate_close(&creating);
	for (size_t i = 0; i < length_of(threads); i++)
		threads[i] = thread_start(use_slow_key, NULL);
	wait_until(creating.waiting == 1);
	settle();
	use("a");
	use("b");
	assert_fails(try_claim("s", weir_ms(1), &lease), -ETIMEDOUT, "still being created");
	gate_open(&creating);
	for (size_t i = 0; i < length_of(threads); i++)
		thread_join(threads[i]);
	ck_assert_uint_eq(creations, 1);
	finish();
}

static int create_badly(void *context, const struct weir_key *key,
			struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	struct weir_lease lease;
	struct weir_pool *second;

	switch (creations++) {
	case 0:
		return weir_fail(-EACCES, "no such tenant");
	case 1:
		return 0;
	case 2:
		return weir_pool_create(pool,
					&(struct weir_pool_config){.object_size = 8, .size = 1});
	case 3:
		return try_claim(key->bytes, HANG_GUARD, &lease);
	default:
		assert_ok(create_plain_pool(context, key, adjusted, pool));
		assert_fails(weir_pool_create(&second, adjusted), -EINVAL, "only one pool");
		return 0;
	}
}

TEST(a_failure_of_create_pool_is_explained_and_leaves_no_key)
{
	struct weir_lease lease;

	config.create_pool = create_badly;
	start(1, 0);
	assert_fails(try_claim("a", HANG_GUARD, &lease), -EACCES, "no such tenant");
	assert_fails(try_claim("a", HANG_GUARD, &lease), -EFAULT, "NULL pool");
	assert_fails(try_claim("a", HANG_GUARD, &lease), -EINVAL, "the config it was given");
	assert_fails(try_claim("a", HANG_GUARD, &lease), -EDEADLK, "its own key");
	ck_assert_uint_eq(stats().keys, 0);
	use("a");
	finish();
}

static atomic_int granted;

static void on_grant(void *user, int result, struct weir_lease *lease)
{
	assert_ok(result);
	ck_assert_ptr_eq(((struct test_object *)lease->object)->allocator, user);
	assert_ok(weir_release(lease));
	granted++;
}

TEST(options_and_callbacks_reach_the_pool_of_the_key)
{
	const struct weir_claim_options options = {
		.user = allocator_of("b"), .site = "here", .hold_limit = weir_minutes(5)};
	struct weir_lease lease, other;

	start(1, 0);
	assert_ok(weir_keyed_claim_with(keyed, "b", 1, HANG_GUARD, &options, &lease));
	assert_fails(try_claim("b", NO_WAIT, &other), -ETIMEDOUT, "here");
	assert_ok(weir_keyed_claim_async(keyed, "b", 1, HANG_GUARD, &options, on_grant, NULL));
	assert_ok(weir_release(&lease));
	wait_until(granted == 1);
	finish();
}

TEST(running_out_of_memory_anywhere_loses_nothing)
{
	bool has_failed = true;

	each.size = 1;
	for (size_t nth = 1; has_failed; nth++) {
		struct weir_lease lease;
		int result;

		faults_fail_nth(FAULT_MEMORY, nth);
		result = weir_keyed_create(&keyed, &config, &each);
		if (!result)
			result = try_claim("a", HANG_GUARD, &lease);
		has_failed = faults_stop();
		if (result)
			ck_assert_int_eq(weir_error_cause(), -ENOMEM);
		else
			assert_ok(weir_release(&lease));
		if (keyed) {
			use("a");
			finish();
		}
		contexts_freed = 0;
	}
}

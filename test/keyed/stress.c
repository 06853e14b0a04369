/*
 * Random claims of every form, beside drops, expiry and visits. The oracle: each
 * patient claim succeeds, with an object of its key that nobody else holds; no
 * limit is ever passed; and in the end the counts agree and no permit is lost.
 */
#include <stdio.h>

#include "fixture.h"

#define THREADS 6
#define STEPS 1500

static const struct shape {
	size_t keys, size, burst, max_total, max_keys, turns;
	unsigned max_allocating;
	bool is_choosy;
} shapes[] = {
	{.keys = 3, .size = 1, .max_total = 1},
	{.keys = 4, .size = 2, .burst = 1, .max_total = 5, .max_allocating = 3},
	{.keys = LETTERS, .burst = 2, .max_total = 3},
	{.keys = LETTERS, .size = 1, .max_total = 12, .max_keys = 20},
	{.keys = 2, .size = 1, .burst = 1},
	{.keys = 4, .burst = 2, .max_total = 3, .max_allocating = 2, .is_choosy = true},
	{.keys = 8, .size = 1, .burst = 2, .max_total = 6, .max_allocating = 2, .turns = 2},
};

static _Atomic uint64_t claims;

static bool accept_most(void *context, const struct weir_slot_info *slot)
{
	static atomic_uint questions;

	(void)context;
	(void)slot;
	return ++questions % 64 >= 3;
}

static void hold(const char *key, struct weir_lease *lease, bool discards)
{
	struct test_object *object = lease->object;

	if (object->in_use || object->allocator != allocator_of(key))
		test_fail_at(__FILE__, __LINE__, "the object is shared, or is another key's");
	object->in_use = true;
	claims++;
	if (++object->value % 16 == 0)
		sched_yield();
	object->in_use = false;
	assert_ok(discards ? weir_discard(lease) : weir_release(lease));
}

static int read_each(void *context, const struct weir_key *keys, struct weir_pool *const *pools,
		     size_t count)
{
	struct weir_pool_stats figures;

	(void)context;
	for (size_t i = 0; i < count; i++) {
		assert_contains(weir_pool_get_name(pools[i]), keys[i].bytes);
		assert_ok(weir_pool_get_stats(pools[i], &figures));
	}
	return 0;
}

static void meddle(const char *key, uint64_t choice)
{
	const int result = choice < 6	? drop(key)
			   : choice < 7 ? weir_keyed_expire(keyed, key, 1)
			   : choice < 8 ? weir_keyed_expire_all(keyed)
					: weir_keyed_visit(keyed, read_each, NULL);

	if (result != -EBUSY && result != -ENOENT)
		assert_ok(result);
}

static void claim_impatiently(const char *key, struct random *random)
{
	struct weir_lease lease;
	const int result = try_claim(key, weir_us(50.0 * (double)random_below(random, 3)), &lease);

	if (result == -ETIMEDOUT)
		return;
	assert_ok(result);
	hold(key, &lease, false);
}

static void claim_and_cancel(const char *key)
{
	struct weir_future *future = claim_later(key);
	struct weir_lease lease;

	if (weir_future_cancel(future) == 0) {
		weir_future_free(future);
		return;
	}
	lease = take(future);
	hold(key, &lease, false);
}

static void step(const char *key, struct random *random)
{
	const uint64_t choice = random_below(random, 100);
	struct weir_lease lease;

	if (choice < 10) {
		meddle(key, choice);
	} else if (choice < 20) {
		claim_impatiently(key, random);
	} else if (choice < 30) {
		claim_and_cancel(key);
	} else {
		/* A long run earns a bias. */
		for (int left = choice == 99 ? 400 : 1; left; left--) {
			lease = claim(key);
			hold(key, &lease, choice < 35);
		}
	}
}

static void work(void *argument, size_t index)
{
	const struct shape *shape = *(const struct shape **)argument;
	struct random random = random_start(index);

	for (int i = 0; i < STEPS; i++)
		step((char[]){(char)('a' + random_below(&random, shape->keys)), 0}, &random);
}

TEST_EACH(limits_hold_and_no_key_starves_under_random_use, length_of(shapes))
{
	const struct shape *shape = &shapes[variant];

	config.max_total = shape->max_total;
	config.max_keys = shape->max_keys;
	config.max_allocating = shape->turns;
	config.key_idle = weir_ms(1);
	each.max_allocating = shape->max_allocating;
	each.accept = shape->is_choosy ? accept_most : NULL;
	start(shape->size, shape->burst);
	threads_run(THREADS, work, &shape);
	wait_until(!stats().keys && !stats().total);
	ck_assert_uint_eq(sum().claims, claims);
	ck_assert_uint_eq(stats().keys_created, stats().keys_dropped);
	for (char key[] = "a"; key[0] <= 'z'; key[0]++) {
		ck_assert_uint_le(allocator_of(key)->largest_footprint, shape->size + shape->burst);
		ck_assert_uint_le(allocator_of(key)->most_calls,
				  shape->max_allocating ? shape->max_allocating : 1);
	}
	finish();
}

#define CROWD 1400

/* Runs of up to 40 claims earn biases and leave trails, in headers that pass between keys. */
static void roam(void *unused, size_t index)
{
	struct random random = random_start(index);

	(void)unused;
	for (int i = 0; i < STEPS; i++) {
		const uint64_t number = random_below(&random, i % 2 ? CROWD : 8);
		char key[16];

		snprintf(key, sizeof(key), "%c%u", (char)('a' + number % LETTERS),
			 (unsigned)number);
		for (uint64_t left = random_below(&random, 40); left; left--) {
			struct weir_lease lease = claim(key);

			hold(key, &lease, false);
		}
		if (i % 8 == 0)
			meddle(key, 0);
	}
}

TEST(among_many_keys_that_displace_each_other_no_object_is_lent_under_another_key)
{
	config.max_keys = 1100;
	config.max_total = 1000;
	config.max_allocating = 2;
	start(0, 2);
	threads_run(THREADS, roam, NULL);
	ck_assert_uint_eq(sum().claims, claims);
	ck_assert_uint_gt(stats().keys_created, config.max_keys);
	finish();
}

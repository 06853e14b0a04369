/* See fixture.h. */
#include "fixture.h"

static struct test_allocator allocators[LETTERS];
atomic_size_t footprint, largest_footprint, contexts_freed;

struct test_allocator *allocator_of(const char *key)
{
	return &allocators[key[0] >= 'a' && key[0] <= 'z' ? key[0] - 'a' : 0];
}

static int allocate_from(void *allocator, void **object)
{
	int error;

	record_most(&largest_footprint, ++footprint);
	error = test_allocate(allocator, object);
	if (error)
		footprint--;
	return error;
}

static int allocate(void *context, const struct weir_key *key, void **object)
{
	if (context != allocators || key->bytes[key->length])
		test_fail_at(__FILE__, __LINE__, "a wrong context, or a key with no end");
	return allocate_from(allocator_of(key->bytes), object);
}

static void deallocate(void *context, void *object)
{
	(void)context;
	test_deallocate(((struct test_object *)object)->allocator, object);
	footprint--;
}

static void free_context(void *context)
{
	ck_assert_ptr_eq(context, allocators);
	ck_assert_uint_eq(footprint, 0);
	contexts_freed++;
}

struct weir_keyed *keyed;
struct weir_keyed_config config = {.allocate = allocate};
struct weir_pool_config each = {
	.name = "test",
	.context = allocators,
	.deallocate = deallocate,
	.free_context = free_context,
};

int create_plain_pool(void *context, const struct weir_key *key, struct weir_pool_config *adjusted,
		      struct weir_pool **pool)
{
	(void)context;
	adjusted->context = allocator_of(key->bytes);
	adjusted->allocate = allocate_from;
	return weir_pool_create(pool, adjusted);
}

void start(size_t size, size_t burst)
{
	if (config.create_pool)
		config.allocate = NULL;
	each.size = size;
	each.burst = burst;
	assert_ok(weir_keyed_create(&keyed, &config, &each));
}

void start_frozen(size_t max_total, size_t size, size_t burst)
{
	clock_freeze();
	config.max_total = max_total;
	start(size, burst);
}

void finish(void)
{
	assert_ok(weir_keyed_destroy(keyed, HANG_GUARD));
	ck_assert_uint_eq(contexts_freed, 1);
	if (config.max_total)
		ck_assert_uint_le(largest_footprint, config.max_total);
}

int try_claim(const char *key, weir_duration timeout, struct weir_lease *lease)
{
	const int result = weir_keyed_claim(keyed, key, strlen(key), timeout, lease);

	if (!result && ((struct test_object *)lease->object)->allocator != allocator_of(key))
		test_fail_at(__FILE__, __LINE__, "\"%s\" got another key's object", key);
	return result;
}

struct weir_lease claim(const char *key)
{
	struct weir_lease lease;

	assert_ok(try_claim(key, HANG_GUARD, &lease));
	return lease;
}

void give_back(struct weir_lease lease)
{
	assert_ok(weir_release(&lease));
}

void use(const char *key)
{
	give_back(claim(key));
}

void use_heavily(const char *key)
{
	for (int i = 0; i < 2000; i++)
		use(key);
}

struct weir_future *claim_later(const char *key)
{
	struct weir_future *future;

	assert_ok(
		weir_keyed_claim_future(keyed, key, strlen(key), weir_minutes(600), NULL, &future));
	return future;
}

struct weir_future *join_queue(const char *key)
{
	struct weir_future *future = claim_later(key);

	settle();
	ck_assert(!weir_future_is_done(future));
	return future;
}

struct weir_lease take(struct weir_future *future)
{
	struct weir_lease lease;

	wait_until(weir_future_is_done(future));
	assert_ok(weir_future_take_lease(future, NO_WAIT, &lease));
	weir_future_free(future);
	return lease;
}

int drop(const char *key)
{
	return weir_keyed_drop(keyed, key, strlen(key));
}

struct weir_keyed_stats stats(void)
{
	struct weir_keyed_stats figures;

	assert_ok(weir_keyed_get_stats(keyed, &figures, NULL));
	return figures;
}

struct weir_pool_stats sum(void)
{
	struct weir_pool_stats figures;

	assert_ok(weir_keyed_get_stats(keyed, NULL, &figures));
	return figures;
}

int count_keys(void *context, const struct weir_key *keys, struct weir_pool *const *pools,
	       size_t count)
{
	(void)context, (void)keys, (void)pools;
	return (int)count;
}

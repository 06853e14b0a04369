/* Very many keys. */
#include <malloc.h>
#include <search.h>

#include "fixture.h"
#include "pool/lasting.h"

#define KEYS 100000
#define MOST_BYTES_PER_KEY 8192
#define MOST_THREADS 100

static atomic_size_t most_threads;
static atomic_bool stop;

static void watch_threads(void *unused)
{
	(void)unused;
	while (!stop) {
		record_most(&most_threads, count_threads("weir-"));
		nanosleep(&(struct timespec){.tv_nsec = 5 * WEIR_MILLISECOND}, NULL);
	}
}

static void on_grant(void *granted, int result, struct weir_lease *lease)
{
	assert_ok(result);
	assert_ok(weir_release(lease));
	++*(atomic_size_t *)granted;
}

/* Makes the keys from `first` to `end`, with all of their claims under way together. */
static void claim_together(uint32_t first, uint32_t end)
{
	static atomic_size_t granted;
	const struct weir_claim_options options = {.user = &granted};

	for (uint32_t key = first; key < end; key++)
		assert_ok(weir_keyed_claim_async(keyed, &key, sizeof(key), weir_minutes(5),
						 &options, on_grant, NULL));
	wait_until(granted == end);
}

TEST(a_hundred_thousand_keys_take_bounded_memory_and_few_threads_to_make_and_destroy)
{
	struct thread *watcher = thread_start(watch_threads, NULL);

	start(1, 0);
	for (uint32_t first = 0; first < KEYS; first += 25)
		claim_together(first, first + 25);
	ck_assert_uint_eq(stats().keys, KEYS);
	ck_assert_uint_le(mallinfo2().uordblks / KEYS, MOST_BYTES_PER_KEY);
	finish();
	stop = true;
	thread_join(watcher);
	ck_assert_uint_le(most_threads, MOST_THREADS);
}

TEST(a_flood_of_keys_is_served_through_a_small_total_limit)
{
	config.max_total = 10;
	start(1, 0);
	claim_together(0, KEYS / 4);
	finish();
}

/* Were refusals to count as memory in use, the next block would be half a terabyte. */
TEST(lasting_memory_asks_for_no_more_after_a_long_shortage)
{
	const size_t megabyte = 1 << 20;
	size_t granted = 0;

	faults_fail_all(FAULT_MEMORY);
	for (size_t i = 0; i < 4 * megabyte; i++)
		granted += weir__lasting_allocate(megabyte) != NULL;
	faults_stop();
	ck_assert_uint_eq(granted, 0);
	ck_assert_ptr_nonnull(weir__lasting_allocate(megabyte));
}

static void *addresses; /* all of them, as the key that went last is the first to be reused */
static bool was_reused;

static int compare_addresses(const void *one, const void *other)
{
	return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

static int fail_for_text(void *context, const struct weir_key *key,
			 struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	if (key->length == sizeof(uint32_t))
		return create_plain_pool(context, key, adjusted, pool);
	was_reused = tfind(key->bytes, &addresses, compare_addresses) != NULL;
	ck_assert_ptr_nonnull(tsearch(key->bytes, &addresses, compare_addresses));
	return -EIO;
}

/* Among so many keys, that memory never goes back to malloc. */
TEST(the_memory_of_a_key_that_has_gone_serves_a_later_one)
{
	struct weir_lease lease;

	config.create_pool = fail_for_text;
	start(1, 0);
	claim_together(0, 1100);
	wait_until(try_claim("a", NO_WAIT, &lease) == -EIO && was_reused);
	finish();
}

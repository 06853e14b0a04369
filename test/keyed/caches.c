/* Which threads get a cache at a key, and the memory of many keys. */
#include <semaphore.h>
#include <stdio.h>

#include "base/kernel.h"
#include "fixture.h"
#include "pool/cache.h"
#include "pool/lasting.h"
#include "support/detours.h"

#define THREADS 8
#define MANY_KEYS 1500

static int find_pool(void *found, const struct weir_key *keys, struct weir_pool *const *pools,
		     size_t count)
{
	(void)keys;
	ck_assert_uint_eq(count, 1);
	*(struct weir_pool **)found = pools[0];
	return 0;
}

static const struct weir_pool *only_pool(void)
{
	struct weir_pool *pool;

	assert_ok(weir_keyed_visit(keyed, find_pool, &pool));
	return pool;
}

static size_t count_caches(void)
{
	size_t count = 0;

	for (const struct cache *cache = only_pool()->all_caches; cache; cache = cache->next)
		count++;
	return count;
}

/* Nothing waits for the object, as a claim that waits counts once for each of its looks. */
static void start_with_an_object(size_t size, size_t burst)
{
	struct weir_lease lease;

	clock_freeze();
	gate_close(&allocator_of("a")->allocating);
	start(size, burst);
	assert_fails(try_claim("a", NO_WAIT, &lease), -ETIMEDOUT, "no object");
	gate_open(&allocator_of("a")->allocating);
	settle();
}

static void use_slowly(int times)
{
	for (; times; times--) {
		use("a");
		clock_advance(weir_ms(20));
	}
}

/* The only object may be a surplus one, which still goes once it is unused. */
TEST_EACH(a_thread_that_has_a_key_to_itself_soon_gets_a_bias, 2)
{
	start_with_an_object(!variant, 1);
	use_slowly(10);
	ck_assert_uint_eq(count_caches(), 0);
	use_slowly(10);
	ck_assert_uint_eq(count_caches(), 1);
	ck_assert_uint_eq(only_pool()->biases, 1);
	ck_assert_uint_eq(sum().claims, 20);
	clock_run_for(weir_minutes(2));
	ck_assert_uint_eq(sum().live, !variant);
	finish();
}

TEST(light_use_of_several_surplus_objects_makes_no_cache)
{
	struct weir_lease held;

	start_with_an_object(0, 2);
	held = claim("a");
	use("a");
	give_back(held);
	use_slowly(300);
	ck_assert_uint_eq(count_caches(), 0);
	finish();
}

static sem_t turns[THREADS];

static void take_turns(void *is_slow, size_t index)
{
	for (int round = 0; round < 128; round++) {
		while (sem_wait(&turns[index]) != 0)
			;
		if (*(bool *)is_slow)
			use_slowly(1);
		else
			use("a");
		sem_post(&turns[(index + 1) % THREADS]);
	}
}

/* Of 1,024 busy claims, the caches take 64, 64, 128, 256 and 512. */
TEST_EACH(threads_that_share_a_key_get_caches_only_if_it_is_busy_and_ever_more_rarely, 2)
{
	bool is_slow = variant;

	for (size_t i = 0; i < THREADS; i++)
		sem_init(&turns[i], 0, i == 0);
	start_with_an_object(1, 0);
	threads_run(THREADS, take_turns, &is_slow);
	ck_assert_uint_ge(count_caches(), is_slow ? 0 : 2);
	ck_assert_uint_le(count_caches(), is_slow ? 0 : 5);
	finish();
}

static void use_and_drop(void *unused, size_t index)
{
	(void)unused;
	while (sem_wait(&turns[index]) != 0)
		;
	for (int left = 20; left; left--)
		use("a");
	settle();
	assert_ok(drop("a"));
	settle();
	sem_post(&turns[(index + 1) % THREADS]);
	/* It stays, or the next would adopt its caches. */
	while (sem_wait(&turns[index]) != 0)
		;
	sem_post(&turns[(index + 1) % THREADS]);
}

/* Each pool gets the last one's header, and with it the caches. */
TEST(keys_that_come_and_go_do_not_gather_a_cache_for_every_thread)
{
	for (size_t i = 0; i < THREADS; i++)
		sem_init(&turns[i], 0, i == 0);
	start(1, 0);
	threads_run(THREADS, use_and_drop, NULL);
	use("a");
	ck_assert_uint_ge(count_caches(), 1);
	ck_assert_uint_le(count_caches(), 2);
	finish();
}

/* Its length goes round from 5 to 154 bytes, on both sides of what lasting memory holds. */
static const char *name_key(char key[static 160], unsigned number, unsigned round)
{
	const int padding = (int)((number + 37 * round) % 150);

	snprintf(key, 160, "%c%04u%*s", 'a' + (number + round) % LETTERS, number, padding, "");
	return key;
}

TEST(among_many_keys_a_new_one_inherits_nothing_from_one_that_was_dropped)
{
	char key[160];

	start(1, 0);
	for (unsigned round = 0; round < 2; round++) {
		for (unsigned number = 0; number < MANY_KEYS; number++)
			for (int left = 20; left; left--)
				use(name_key(key, number, round));
		ck_assert_uint_eq(stats().keys, MANY_KEYS);
		settle();
		for (unsigned number = 0; number < MANY_KEYS; number++)
			assert_ok(drop(name_key(key, number, round)));
		settle();
	}
	ck_assert_uint_eq(sum().claims, 2 * MANY_KEYS * 20);
	finish();
}

TEST(lasting_memory_is_zeroed_aligned_and_apart_even_after_a_shortage)
{
	enum {
		SIZE = 300 * WEIR_CACHE_LINE,
		PIECES = 500
	};
	static char *volatile pieces[PIECES]; /* volatile: they are kept, not leaked */
	static const char zeroes[SIZE];
	size_t refusals = 0;

	for (size_t i = 0; i < PIECES; i++) {
		faults_fail_all(FAULT_MEMORY);
		pieces[i] = weir__lasting_allocate(SIZE);
		ck_assert(faults_stop() == !pieces[i]);
		refusals += !pieces[i];
		if (!pieces[i])
			pieces[i] = weir__lasting_allocate(SIZE);
		ck_assert_uint_eq((uintptr_t)pieces[i] % WEIR_CACHE_LINE, 0);
		ck_assert_mem_eq(pieces[i], zeroes, SIZE);
		memset(pieces[i], 1, SIZE);
	}
	ck_assert_uint_gt(refusals, 0);
	ck_assert_uint_lt(refusals, PIECES / 2);
}

TEST(a_claim_on_a_live_key_takes_no_lock_and_a_warm_one_stays_on_the_fast_path)
{
	struct weir_lease lease;
	struct detours detours;

	start(1, 0);
	use("a");
	detours_take();
	use_heavily("a");
	assert_ok(weir_keyed_claim_with(keyed, "a", 1, NO_WAIT, NULL, &lease));
	give_back(lease);
	give_back(take(claim_later("a")));
	ck_assert_uint_eq(detours_take().admissions, 0);
	use("a");
	detours = detours_take();
	ck_assert_uint_eq(detours.claims + detours.releases, weir__fence_is_free() ? 0 : 2);
	finish();
}

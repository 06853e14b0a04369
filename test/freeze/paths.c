/* With one thread frozen anywhere in a claim or a release, the others have all but one object. */
#include <stdio.h>

#include "freeze/freezer.h"
#include "support/bias.h"

#define OBJECTS 4
#define OTHERS (OBJECTS - 1)
/* A path that is no longer than this is frozen at every instruction. */
#define MOST_FREEZES 200
#define SHORTEST_PATH 20

/* The victim prepares, the test's thread arranges, and the victim moves. */
struct path {
	struct weir_pool_config config;
	void (*prepare)(void);
	void (*arrange)(void);
	void (*move)(void);
	void (*while_frozen)(void);
};

static struct weir_pool *pool, *keeps_threads;
static struct weir_lease held, others[OBJECTS];

static void take(struct weir_lease *leases, size_t count)
{
	while (count--)
		ck_assert_msg(weir.claim(pool, NO_WAIT, &leases[count]) == 0, "no object was idle");
}

static void take_as_they_come(struct weir_lease *leases, size_t count)
{
	while (count--)
		wait_until(weir.claim(pool, NO_WAIT, &leases[count]) == 0);
}

static void give(struct weir_lease *leases, size_t count)
{
	while (count--)
		assert_ok(weir.release(&leases[count]));
}

static void practise(struct weir_lease *lease, size_t times)
{
	while (times--) {
		assert_ok(weir.claim(pool, NO_WAIT, lease));
		assert_ok(weir.release(lease));
	}
}

/* The others earn and revoke biases, and have an object replaced. */
static void carry_on(void)
{
	take(others, OTHERS);
	give(others, OTHERS);
	practise(others, 2 * BIAS_PATIENCE);
	take(others, OTHERS);
	assert_ok(weir.discard(&others[0]));
	take_as_they_come(others, 1);
	give(others, OTHERS);
}

struct victim {
	const struct path *path;
	size_t nth, counted;
	struct gate start;
};

static void be_victim(void *argument)
{
	struct victim *victim = argument;

	/* It adopts the last victim's caches first, or their old biases would cost it credit. */
	assert_ok(weir.claim(keeps_threads, NO_WAIT, &held));
	give(&held, 1);
	practise(&held, 1); /* a thread's first claim on a pool takes a lock */
	if (victim->path->prepare)
		victim->path->prepare();
	gate_pass(&victim->start);
	victim->counted = freezer_run(victim->path->move, victim->nth);
}

static void open_pool(struct weir_pool **opened, struct weir_pool_config config)
{
	config.object_size = 1;
	config.size = OBJECTS;
	assert_ok(weir.pool_create_sized(opened, &config, sizeof(config)));
	assert_ok(weir.pool_await_ready(*opened, HANG_GUARD));
}

/* Returns how many instructions the victim ran inside the library, up to its freeze. */
static size_t freeze_at(const struct path *path, size_t nth)
{
	struct victim victim = {.path = path, .nth = nth, .start = {.closed = true}};
	struct thread *thread;

	open_pool(&pool, path->config);
	gate_close(&freezer);
	thread = thread_start(be_victim, &victim);
	wait_until(victim.start.waiting);
	if (path->arrange)
		path->arrange();
	gate_open(&victim.start);
	wait_until(freezer.waiting || thread_is_done(thread));
	if (path->while_frozen)
		path->while_frozen();
	carry_on();
	gate_open(&freezer);
	thread_join(thread);
	take_as_they_come(others, OBJECTS);
	give(others, OBJECTS);
	assert_ok(weir.pool_destroy(pool, HANG_GUARD));
	return victim.counted;
}

static void freeze_along(struct path path)
{
	struct random random = random_start(0);
	size_t length, attempts, freezes = 0;

	freezer_load_library();
	open_pool(&keeps_threads, (struct weir_pool_config){0});
	clock_freeze();
	length = freeze_at(&path, SIZE_MAX);
	ck_assert_uint_ge(length, SHORTEST_PATH);
	attempts = length < MOST_FREEZES ? length : MOST_FREEZES;
	for (size_t i = 0; i < attempts; i++) {
		const size_t from = i * length / attempts, to = (i + 1) * length / attempts;
		const size_t nth = 1 + from + random_below(&random, to - from);

		freezes += freeze_at(&path, nth) == nth;
	}
	printf("frozen at %zu of %zu instructions\n", freezes, length);
	fflush(stdout);
	/* A path is a little shorter when, say, it finds the timer thread awake. */
	ck_assert_uint_ge(freezes, attempts * 3 / 4);
	clock_thaw();
	assert_ok(weir.pool_destroy(keeps_threads, HANG_GUARD));
}

static void take_held(void)
{
	assert_ok(weir.claim(pool, NO_WAIT, &held));
}

static void release_held(void)
{
	assert_ok(weir.release(&held));
}

static void take_biased(void)
{
	practise(&held, BIAS_PATIENCE);
	take_held();
	ck_assert(lease_is_biased(&held));
}

static void earn_bias(void)
{
	take_biased();
	release_held();
}

/* Only after a freeze may the others have taken the bias away. */
static void borrow_biased(void)
{
	take_held();
	assert_that(!freezer.closed || lease_is_biased(&held));
	release_held();
}

static void borrow_unbiased(void)
{
	take_held();
	assert_that(!lease_is_biased(&held));
	release_held();
}

TEST_EACH(others_carry_on_past_a_thread_frozen_on_the_biased_path, 3)
{
	const struct weir_pool_config configs[] = {
		{0}, {.has_expired = expire_none}, {.hold_limit = {WEIR_MINUTE}}};

	freeze_along((struct path){
		.config = configs[variant], .prepare = earn_bias, .move = borrow_biased});
}

TEST(others_carry_on_past_a_thread_frozen_on_the_unbiased_path)
{
	freeze_along((struct path){.move = borrow_unbiased});
}

static void take_just_short_of_a_bias(void)
{
	practise(&held, BIAS_PATIENCE - 2);
	take_held();
	ck_assert(!lease_is_biased(&held));
}

static void release_into_a_bias(void)
{
	release_held();
	borrow_biased();
}

TEST(others_carry_on_past_a_thread_frozen_as_it_gains_a_bias)
{
	freeze_along(
		(struct path){.prepare = take_just_short_of_a_bias, .move = release_into_a_bias});
}

static void bias_every_object(void)
{
	practise(others, BIAS_PATIENCE);
	for (int i = 0; i < 2; i++) {
		take(others, OBJECTS);
		for (size_t k = 0; i && k < OBJECTS; k++)
			ck_assert(lease_is_biased(&others[k]));
		give(others, OBJECTS);
	}
}

static void take_and_give_others(void *unused)
{
	(void)unused;
	take(others, OTHERS);
	give(others, OTHERS);
}

static void claim_on_a_third_thread(void)
{
	thread_join(thread_start(take_and_give_others, NULL));
}

/* The owner goes first in one variant, and in the other a thread that has to revoke as well. */
TEST_EACH(others_carry_on_past_a_thread_frozen_as_it_revokes_their_biases, 2)
{
	freeze_along((struct path){.arrange = bias_every_object,
				   .move = borrow_unbiased,
				   .while_frozen = variant ? claim_on_a_third_thread : NULL});
}

static void revoke_biases(void)
{
	struct weir_lease none;

	take(others, OTHERS);
	ck_assert_int_eq(weir.claim(pool, NO_WAIT, &none), -ETIMEDOUT);
	give(others, OTHERS);
}

TEST(others_carry_on_past_a_thread_frozen_as_it_releases_a_revoked_bias)
{
	freeze_along((struct path){
		.prepare = take_biased, .arrange = revoke_biases, .move = release_held});
}

TEST(others_carry_on_past_a_thread_frozen_as_it_ends_their_biased_lease)
{
	freeze_along((struct path){.arrange = take_biased, .move = release_held});
}

static void discard_held(void)
{
	assert_ok(weir.discard(&held));
}

/* With the timer thread asleep, the discard has to wake it. */
TEST_EACH(others_carry_on_past_a_thread_frozen_in_a_discard, 2)
{
	freeze_along((struct path){.prepare = variant ? take_biased : take_held,
				   .arrange = settle,
				   .move = discard_held});
}

static struct thread *waiters[OTHERS];
static struct gate served;

static void wait_and_keep(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	assert_ok(weir.claim(pool, weir_minutes(60), &lease));
	gate_pass(&served);
	give(&lease, 1);
}

static size_t count_waiting(void)
{
	struct weir_pool_stats stats;

	assert_ok(weir.pool_get_stats_sized(pool, &stats, sizeof(stats)));
	return stats.waiting;
}

static void queue_young_waiters(void)
{
	take(others, OTHERS);
	gate_close(&served);
	for (size_t i = 0; i < OTHERS; i++)
		waiters[i] = thread_start(wait_and_keep, NULL);
	wait_until(count_waiting() == OTHERS);
	settle();
}

/* A release hands its object straight to one of these. */
static void queue_old_waiters(void)
{
	queue_young_waiters();
	clock_advance(weir_ms(5));
}

static void serve_every_waiter(void)
{
	give(others, OTHERS);
	wait_until(served.waiting == OTHERS);
	gate_open(&served);
	for (size_t i = 0; i < OTHERS; i++)
		thread_join(waiters[i]);
}

TEST_EACH(every_waiter_is_served_past_a_thread_frozen_as_it_wakes_one, 4)
{
	freeze_along((struct path){.prepare = variant & 1 ? take_biased : take_held,
				   .arrange = variant & 2 ? queue_old_waiters : queue_young_waiters,
				   .move = release_held,
				   .while_frozen = serve_every_waiter});
}

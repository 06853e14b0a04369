/* Spinning, parkers and bells. */
#include "base/park.h"
#include "base/clock.h"
#include "support/test.h"

static struct weir_parker parker;
static atomic_bool was_woken;

static void park_for_a_second(void *unused)
{
	(void)unused;
	was_woken = weir__park(&parker, weir__deadline(weir_seconds(1)));
}

TEST(a_parked_thread_leaves_at_its_deadline_and_not_before)
{
	struct thread *sleeper;

	clock_freeze();
	sleeper = thread_start(park_for_a_second, NULL);
	clock_run_for((weir_duration){WEIR_SECOND - 1});
	ck_assert(!thread_is_done(sleeper));
	clock_advance(weir_ns(1));
	thread_join(sleeper);
	ck_assert(!was_woken);
}

TEST(a_parked_thread_leaves_when_it_is_woken)
{
	struct thread *sleeper;

	clock_freeze();
	sleeper = thread_start(park_for_a_second, NULL);
	settle();
	weir__unpark(&parker);
	thread_join(sleeper);
	ck_assert(was_woken);
}

TEST(a_wake_up_that_comes_first_is_kept_and_used_once)
{
	weir__unpark(&parker);
	weir__unpark(&parker);
	ck_assert(weir__park(&parker, WEIR_NEVER));
	ck_assert(!weir__park(&parker, clock_now()));
}

TEST(parking_times_out_by_the_real_clock_and_leaves_errno)
{
	const int64_t deadline = weir__deadline(weir_ms(2));

	errno = EXDEV;
	ck_assert(!weir__park(&parker, deadline));
	ck_assert_int_eq(errno, EXDEV);
	ck_assert_int_ge(clock_now(), deadline);
}

#define ROUNDS 5000

static long rallies; /* not atomic: only the wake-ups order it */

static void rally(void *argument, size_t side)
{
	struct weir_parker *parkers = argument;

	for (int i = 0; i < ROUNDS; i++) {
		if (!weir__park(&parkers[side], weir__deadline(HANG_GUARD)))
			ck_abort_msg("a wake-up was lost");
		rallies++;
		weir__unpark(&parkers[!side]);
	}
}

TEST(two_threads_that_wake_each_other_lose_no_wake_up_and_no_write)
{
	struct weir_parker parkers[2] = {0};

	weir__unpark(&parkers[0]);
	threads_run(2, rally, parkers);
	ck_assert_int_eq(rallies, 2L * ROUNDS);
}

static struct weir_bell bell;

static void await_ring(void *unused)
{
	(void)unused;
	ck_assert(weir__bell_wait(&bell, weir__bell_listen(&bell), WEIR_NEVER));
}

TEST(one_ring_wakes_every_listener)
{
	struct thread *listeners[5];

	for (size_t i = 0; i < length_of(listeners); i++)
		listeners[i] = thread_start(await_ring, NULL);
	settle();
	weir__bell_ring(&bell);
	for (size_t i = 0; i < length_of(listeners); i++)
		thread_join(listeners[i]);
}

TEST(a_ring_is_heard_if_it_comes_after_listening_and_not_before)
{
	uint32_t heard;

	weir__bell_ring(&bell);
	heard = weir__bell_listen(&bell);
	ck_assert(!weir__bell_wait(&bell, heard, weir__deadline(weir_ms(1))));
	weir__bell_ring(&bell);
	ck_assert(weir__bell_wait(&bell, heard, WEIR_NEVER));
}

static unsigned polls;

static bool answer(void *is_ready)
{
	polls++;
	return *(bool *)is_ready;
}

TEST(spinning_turns_itself_off_while_it_does_not_pay_and_on_again)
{
	struct weir_spin spin = {0};
	bool is_ready = false;
	unsigned hits = 0;

	for (int i = 0; i < 1000; i++)
		hits += weir__spin(&spin, 1, answer, &is_ready);
	ck_assert_uint_eq(hits, 0);
	ck_assert_uint_lt(polls, 20);
	is_ready = true;
	for (int i = 0; i < 1000; i++)
		hits += weir__spin(&spin, 1, answer, &is_ready);
	ck_assert_uint_gt(hits, 700);
}

/* As on one core, where the other thread has either run already, or cannot until we sleep. */
TEST(what_is_ready_at_once_does_not_keep_spinning_on)
{
	struct weir_spin spin = {0};

	for (int i = 0; i < 1000; i++) {
		bool is_ready = i % 3 != 0;

		weir__spin(&spin, 100, answer, &is_ready);
	}
	ck_assert_uint_lt(polls, 2000);
}

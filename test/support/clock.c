/*
 * Stands between Weir and the kernel's clock and futex. It takes no lock, and
 * sleepers never read what another sleeper wrote, so it adds no ordering among
 * Weir's threads that could hide a race.
 */
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/kernel.h"
#include "support/test.h"

#define MOST_SLEEPERS 4096
#define RUNNING 0
#define FREEZING (-1)

/* A thread that sleeps until a deadline. `turn` is odd while it does. */
static struct sleeper {
	atomic_bool taken;
	atomic_uint turn;
	_Atomic(_Atomic uint32_t *) word;
	_Atomic int64_t deadline;
} sleepers[MOST_SLEEPERS];

static atomic_size_t sleepers_used;
static _Atomic int64_t frozen_at = RUNNING;
static _Atomic int64_t thawed_at;
static _Atomic int64_t offset;
static _Atomic int64_t last_tick_at = WEIR_NEVER;

static void forget_sleepers(void)
{
	memset(sleepers, 0, sleepers_used * sizeof(*sleepers));
}

WEIR_ON_FORK(forget_sleepers)

__typeof__(weir__clock_now) __real_weir__clock_now, __wrap_weir__clock_now;
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
__typeof__(weir__futex_wait) __real_weir__futex_wait, __wrap_weir__futex_wait;

/* The second look at frozen_at keeps time from running backwards at a freeze. */
static int64_t read_clock(int64_t (*read_real)(void))
{
	for (;;) {
		const int64_t frozen = frozen_at;
		int64_t now;

		if (frozen > 0)
			return frozen;
		now = read_real() + offset;
		if (frozen == RUNNING && frozen_at == RUNNING)
			return now > thawed_at ? now : thawed_at;
	}
}

int64_t __wrap_weir__clock_now(void)
{
	return read_clock(__real_weir__clock_now);
}

static int64_t read_real_coarse(void)
{
	struct timespec now;

	__real_clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * WEIR_SECOND + now.tv_nsec;
}

/* Weir reads the coarse clock inline. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	int64_t coarse;

	if (clock != CLOCK_MONOTONIC_COARSE)
		return __real_clock_gettime(clock, now);
	coarse = weir__earlier(read_clock(read_real_coarse), last_tick_at);
	*now = (struct timespec){.tv_sec = coarse / WEIR_SECOND, .tv_nsec = coarse % WEIR_SECOND};
	return 0;
}

int64_t clock_now(void)
{
	return __wrap_weir__clock_now();
}

int64_t clock_real(void)
{
	return __real_weir__clock_now();
}

static struct sleeper *take_sleeper(void)
{
	for (size_t i = 0; i < MOST_SLEEPERS; i++) {
		size_t used = i;

		if (atomic_load_explicit(&sleepers[i].taken, memory_order_relaxed) ||
		    atomic_exchange_explicit(&sleepers[i].taken, true, memory_order_relaxed))
			continue;
		while (used <= i && !atomic_compare_exchange_weak_explicit(
					    &sleepers_used, &used, i + 1, memory_order_relaxed,
					    memory_order_relaxed))
			;
		return &sleepers[i];
	}
	ck_abort_msg("more than %d threads are asleep", MOST_SLEEPERS);
}

static void next_turn(struct sleeper *sleeper)
{
	/* seq_cst: pairs with wake_until(), which sees the sleeper, or else that sees the time. */
	sleeper->turn = atomic_load_explicit(&sleeper->turn, memory_order_relaxed) + 1;
}

/* Each sleeper has a bit, so waking it spares others that wait on the same word. */
static void futex_by_bit(const struct sleeper *sleeper, _Atomic uint32_t *word, int operation,
			 uint32_t value)
{
	const int saved_errno = errno;

	syscall(SYS_futex, word, operation, value, NULL, NULL, 1U << ((sleeper - sleepers) % 32));
	errno = saved_errno;
}

void __wrap_weir__futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline)
{
	struct sleeper *sleeper;
	int64_t real_deadline;

	if (deadline == WEIR_NEVER) {
		__real_weir__futex_wait(word, expected, deadline);
		return;
	}
	sleeper = take_sleeper();
	sleeper->word = word;
	sleeper->deadline = deadline;
	next_turn(sleeper);
	if (frozen_at == RUNNING) {
		if (__builtin_sub_overflow(deadline, (int64_t)offset, &real_deadline))
			real_deadline = WEIR_NEVER;
		__real_weir__futex_wait(word, expected, real_deadline);
	} else if (frozen_at > 0 && frozen_at < deadline) {
		futex_by_bit(sleeper, word, FUTEX_WAIT_BITSET_PRIVATE, expected);
	}
	next_turn(sleeper);
	atomic_store_explicit(&sleeper->taken, false, memory_order_release);
}

/* It repeats, as a sleeper may not have reached the kernel yet. */
static void wake_until(int64_t time)
{
	for (size_t i = 0; i < sleepers_used; i++) {
		struct sleeper *sleeper = &sleepers[i];
		const unsigned turn = sleeper->turn;

		while (turn % 2 && sleeper->deadline <= time && sleeper->turn == turn) {
			futex_by_bit(sleeper, sleeper->word, FUTEX_WAKE_BITSET_PRIVATE, INT32_MAX);
			sched_yield();
		}
	}
}

void clock_freeze(void)
{
	if (frozen_at != RUNNING)
		return;
	frozen_at = FREEZING;
	frozen_at = clock_real() + offset;
	wake_until(WEIR_NEVER);
}

void clock_stop_ticks(void)
{
	last_tick_at = clock_now();
}

void clock_thaw(void)
{
	if (frozen_at == RUNNING)
		return;
	thawed_at = frozen_at;
	offset = frozen_at - clock_real();
	frozen_at = RUNNING;
	wake_until(WEIR_NEVER);
}

void clock_advance(weir_duration span)
{
	clock_freeze();
	frozen_at = weir__after(frozen_at, span.ns);
	wake_until(frozen_at);
}

int64_t clock_next_deadline(void)
{
	int64_t next = WEIR_NEVER;

	for (size_t i = 0; i < sleepers_used; i++)
		if (sleepers[i].turn % 2)
			next = weir__earlier(next, sleepers[i].deadline);
	return next;
}

void clock_run_for(weir_duration span)
{
	int64_t end;

	clock_freeze();
	end = weir__after(frozen_at, span.ns);
	settle();
	while (frozen_at < end) {
		clock_advance(
			(weir_duration){weir__earlier(clock_next_deadline(), end) - frozen_at});
		settle();
	}
}

void clock_sleep(weir_duration span)
{
	const int64_t deadline = weir__after(clock_now(), span.ns);
	_Atomic uint32_t never_woken = 0;

	while (clock_now() < deadline)
		__wrap_weir__futex_wait(&never_woken, 0, deadline);
}

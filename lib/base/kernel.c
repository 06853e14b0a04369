/* The two system calls that libc does not wrap. */
#include "base/kernel.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* 32-bit systems with a 64-bit time_t have a futex call of their own. */
#ifdef SYS_futex_time64
#define FUTEX_CALL (sizeof(time_t) > sizeof(long) ? SYS_futex_time64 : SYS_futex)
#else
#define FUTEX_CALL SYS_futex
#endif

atomic_bool weir__has_membarrier;

/* Stays true if membarrier is withdrawn later. */
static bool was_registered;

void weir__futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline)
{
	const int saved_errno = errno;
	const struct timespec until = {
		.tv_sec = (time_t)weir__earlier(deadline / WEIR_SECOND, INT32_MAX),
		.tv_nsec = (long)(deadline % WEIR_SECOND),
	};

	syscall(FUTEX_CALL, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
		deadline == WEIR_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
	errno = saved_errno;
}

void weir__futex_wake(_Atomic uint32_t *word, int count)
{
	const int saved_errno = errno;

	syscall(FUTEX_CALL, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
	errno = saved_errno;
}

static bool membarrier(int command)
{
	const int saved_errno = errno;
	const bool worked = syscall(SYS_membarrier, command, 0, 0) == 0;

	errno = saved_errno;
	return worked;
}

static void register_for_membarrier(void)
{
	const char *setting = secure_getenv("WEIR_MEMBARRIER");

	if (setting && strcmp(setting, "0") == 0)
		return;
	was_registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
	atomic_store_explicit(&weir__has_membarrier, was_registered, memory_order_relaxed);
}

void weir__fences_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	/* A forked child inherits the registration. */
	pthread_once(&once, register_for_membarrier);
}

/*
 * A sandbox can forbid membarrier after it has worked. Light fences become real
 * from then on, but biases granted before still count on it. Their stores
 * reach memory long before the two ticks that this waits.
 */
static void outwait_light_fences(void)
{
	const int64_t deadline = weir__clock_now() + 2 * WEIR_TICK;
	_Atomic uint32_t never_woken = 0;

	atomic_store_explicit(&weir__has_membarrier, false, memory_order_relaxed);
	while (weir__clock_now() < deadline)
		weir__futex_wait(&never_woken, 0, deadline);
}

void weir__fence_heavy(void)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (was_registered && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		outwait_light_fences();
}

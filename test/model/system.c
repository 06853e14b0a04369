/* The subject's view of libc and the kernel. Its linker's --wrap sends each call here. */
#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "model/checker.h"

#define CALLER __builtin_return_address(0)
#define IGNORED __attribute__((unused))
#define WRAP(type, name, parameters)                                                               \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters

/* It counts as a write, so a block that is published without ordering is a race. */
static void *take(size_t size, size_t alignment)
{
	void *block = memory_take(size, alignment);

	memory_touch(block, size, true, NULL);
	return block;
}

/* clang-format off */
WRAP(void *, malloc, (size_t size))
{
	return take(size, _Alignof(max_align_t));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
	return __wrap_malloc(count * size);
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
	return take(size, alignment);
}

WRAP(char *, strdup, (const char *text))
{
	return memcpy(__wrap_malloc(strlen(text) + 1), text, strlen(text) + 1);
}

WRAP(void, free, (void *address))
{
	if (address)
		memory_give_back(address, CALLER);
}

WRAP(void *, mmap64, (IGNORED void *at, size_t size, ...))
{
	return take(size, WEIR_CACHE_LINE);
}

WRAP(int, munmap, (void *address, IGNORED size_t size))
{
	memory_give_back(address, CALLER);
	return 0;
}

WRAP(void *, memset, (void *to, int value, size_t size))
{
	memory_touch(to, size, true, CALLER);
	return memset(to, value, size);
}

WRAP(void *, memcpy, (void *to, const void *from, size_t size))
{
	memory_touch(from, size, false, CALLER);
	memory_touch(to, size, true, CALLER);
	return memcpy(to, from, size);
}

WRAP(int, clock_gettime, (IGNORED clockid_t clock, struct timespec *time))
{
	step();
	*time = (struct timespec){.tv_sec = now / WEIR_SECOND, .tv_nsec = now % WEIR_SECOND};
	return 0;
}

WRAP(char *, secure_getenv, (const char *name))
{
	static char off[] = "0";

	return !has_membarrier && strcmp(name, "WEIR_MEMBARRIER") == 0 ? off : NULL;
}

/* A lock is its first word. */
static void lock(void *word, const void *code)
{
	const struct access access = {word, sizeof(int), memory_order_acquire, code};

	step();
	while (memory_peek(&access) & 1)
		block(word, WEIR_NEVER);
	memory_update(&access, memory_peek(&access) | 1);
}

static void unlock(void *word, uint64_t even_value, const void *code)
{
	step();
	memory_store(&(struct access){word, sizeof(int), memory_order_release, code}, even_value);
	wake(word);
}

WRAP(int, pthread_mutex_init, (pthread_mutex_t *mutex, IGNORED const void *attributes))
{
	__wrap_memset(mutex, 0, sizeof(pthread_mutex_t));
	return 0;
}

WRAP(int, pthread_mutex_lock, (pthread_mutex_t *mutex))
{
	lock(mutex, CALLER);
	return 0;
}

WRAP(int, pthread_mutex_unlock, (pthread_mutex_t *mutex))
{
	unlock(mutex, 0, CALLER);
	return 0;
}

WRAP(int, pthread_once, (pthread_once_t *once, void (*function)(void)))
{
	const int done = 2;

	if (*once == done) {
		memory_load_latest(&(struct access){once, sizeof(*once), memory_order_acquire, CALLER});
		return 0;
	}
	lock(once, CALLER);
	if (!(*once & done))
		function();
	unlock(once, (uint64_t)done, CALLER);
	return 0;
}

__typeof__(pthread_create) model_pthread_create;

int model_pthread_create(pthread_t *thread, IGNORED const pthread_attr_t *attributes,
			 void *(*body)(void *argument), void *argument)
{
	*thread = spawn(body, argument);
	return *thread ? 0 : EAGAIN;
}

WRAP(int, pthread_join, (pthread_t thread, IGNORED void **result))
{
	return !join((unsigned)thread, WEIR_NEVER);
}

WRAP(int, pthread_tryjoin_np, (pthread_t thread, IGNORED void **result))
{
	return join((unsigned)thread, now) ? 0 : EBUSY;
}

static int64_t nanoseconds(const struct timespec *time)
{
	return time ? time->tv_sec * WEIR_SECOND + time->tv_nsec : WEIR_NEVER;
}

WRAP(int, pthread_timedjoin_np, (pthread_t thread, IGNORED void **result, const struct timespec *until))
{
	return join((unsigned)thread, nanoseconds(until)) ? 0 : ETIMEDOUT;
}

WRAP(pid_t, gettid, (void))
{
	return (pid_t)running + 1;
}

/* These succeed and do nothing. So no destructor of thread-local data runs. */
#define SUCCEED(name) WRAP(int, name, (void)) { return 0; }
SUCCEED(pthread_detach)
SUCCEED(pthread_key_create)
SUCCEED(pthread_setname_np)
SUCCEED(pthread_setspecific)
SUCCEED(pthread_sigmask)
/* clang-format on */

/* It orders no memory, which is less than the kernel does. */
static void futex(va_list arguments)
{
	const uint32_t *word = va_arg(arguments, uint32_t *);
	const int operation = va_arg(arguments, int);
	const uint32_t expected = va_arg(arguments, uint32_t);

	if (operation == FUTEX_WAKE_PRIVATE) {
		wake(word);
		return;
	}
	model_assert(operation == FUTEX_WAIT_BITSET_PRIVATE);
	if (*word == expected && (!is_racing || model_choose(16)))
		block(word, nanoseconds(va_arg(arguments, const struct timespec *)));
}

/*
 * Each thread runs a full fence at some moment of its own during the call.
 * Relacy's systemwide_fence() is stronger: it fences them all in one instant.
 */
static void membarrier(void)
{
	const unsigned first = model_choose(RELACY_THREADS);

	relacy_fence(running, memory_order_seq_cst);
	for (unsigned i = 0; i < RELACY_THREADS; i++) {
		const unsigned thread = (first + i) % RELACY_THREADS;

		relacy_fence(thread, memory_order_seq_cst);
		if (is_alive(thread))
			step();
	}
	relacy_fence(running, memory_order_seq_cst);
}

WRAP(long, syscall, (long number, ...))
{
	va_list arguments;

	step();
	va_start(arguments, number);
	if (number != SYS_membarrier)
		futex(arguments);
	else if (va_arg(arguments, int) == MEMBARRIER_CMD_PRIVATE_EXPEDITED)
		membarrier();
	va_end(arguments);
	return 0;
}

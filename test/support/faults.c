/* The linker sends each call here. All is relaxed, so that it orders no threads. */
#undef _FILE_OFFSET_BITS /* it would make mmap another name for mmap64 */
#undef _TIME_BITS
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support/test.h"

#define EVERY_CALL 0

static atomic_uint failing_kinds;
static atomic_size_t failing_call, calls, injected;
static _Thread_local unsigned pauses;
static _Thread_local size_t memory_calls_here;

void faults_fail_nth(enum fault_kind kinds, size_t nth)
{
	failing_kinds = 0;
	calls = 0;
	injected = 0;
	failing_call = nth;
	failing_kinds = kinds;
}

void faults_fail_all(enum fault_kind kinds)
{
	faults_fail_nth(kinds, EVERY_CALL);
}

size_t faults_injected(void)
{
	return injected;
}

bool faults_stop(void)
{
	failing_kinds = 0;
	return injected > 0;
}

size_t faults_memory_calls_here(void)
{
	return memory_calls_here;
}

void faults_pause(void)
{
	pauses++;
}

void faults_resume(void)
{
	pauses--;
}

static bool fails(enum fault_kind kind)
{
	size_t call, nth;

	if (pauses)
		return false;
	memory_calls_here += kind == FAULT_MEMORY;
	if (!(atomic_load_explicit(&failing_kinds, memory_order_relaxed) & kind))
		return false;
	call = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed) + 1;
	nth = atomic_load_explicit(&failing_call, memory_order_relaxed);
	if (nth != EVERY_CALL && nth != call)
		return false;
	atomic_fetch_add_explicit(&injected, 1, memory_order_relaxed);
	errno = ENOMEM;
	return true;
}

#define WRAP(name, kind, failure, parameters, arguments)                                           \
	__typeof__(name) __real_##name, __wrap_##name;                                             \
	__typeof__(failure) __wrap_##name parameters                                               \
	{                                                                                          \
		return fails(kind) ? (failure) : __real_##name arguments;                          \
	}

/* clang-format off */
WRAP(malloc, FAULT_MEMORY, NULL, (size_t size), (size))
WRAP(calloc, FAULT_MEMORY, NULL, (size_t count, size_t size), (count, size))
WRAP(realloc, FAULT_MEMORY, NULL, (void *old, size_t size), (old, size))
WRAP(aligned_alloc, FAULT_MEMORY, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(posix_memalign, FAULT_MEMORY, ENOMEM, (void **memory, size_t alignment, size_t size),
     (memory, alignment, size))
WRAP(strdup, FAULT_MEMORY, (char *)NULL, (const char *text), (text))
WRAP(mmap, FAULT_MEMORY, MAP_FAILED,
     (void *at, size_t size, int access, int flags, int file, off_t start),
     (at, size, access, flags, file, start))
WRAP(mmap64, FAULT_MEMORY, MAP_FAILED,
     (void *at, size_t size, int access, int flags, int file, off64_t start),
     (at, size, access, flags, file, start))
WRAP(pthread_create, FAULT_THREAD, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument),
     (thread, attributes, body, argument))
/* clang-format on */

void *test_calloc(size_t count, size_t size)
{
	void *memory = __real_calloc(count, size);

	if (!memory)
		ck_abort_msg("the test is out of memory");
	return memory;
}

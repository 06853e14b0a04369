/* Failing, allocating and sleeping, for every part of the harness. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/harness.h"

WEIR_PRINTF(3, 0)
static _Noreturn void quit(int status, int error, const char *format, va_list arguments)
{
	char reason[128];

	/* Never unlocked: of several threads that fail together, one speaks. */
	flockfile(stderr);
	fputs("weir-bench: ", stderr);
	vfprintf(stderr, format, arguments);
	if (error)
		fprintf(stderr, ": %s", strerror_r(error, reason, sizeof(reason)));
	fputc('\n', stderr);
	_Exit(status);
}

void refuse(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	quit(EXIT_USAGE, 0, format, arguments);
}

void bench_die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	quit(EXIT_FAILURE, 0, format, arguments);
}

void bench_die_of(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	quit(EXIT_FAILURE, error, format, arguments);
}

void bench_die_of_weir(const char *doing)
{
	bench_die("%s: %s", doing, weir_error_message());
}

void *bench_allocate(size_t count, size_t size)
{
	void *memory;
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) ||
	    posix_memalign(&memory, BENCH_APART, bytes ? bytes : 1) != 0)
		bench_die("no memory for %zu items of %zu bytes", count, size);
	return memset(memory, 0, bytes);
}

void bench_sleep(int64_t span)
{
	struct timespec left = {.tv_sec = span / WEIR_SECOND, .tv_nsec = span % WEIR_SECOND};

	while (nanosleep(&left, &left) != 0 && errno == EINTR)
		;
}

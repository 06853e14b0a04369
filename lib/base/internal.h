/* Compiler plumbing that every part of Weir shares. Not installed. */
#ifndef WEIR_BASE_INTERNAL_H
#define WEIR_BASE_INTERNAL_H

#include <weir/base.h>

/* Exported for Weir's sibling libraries alone, under the WEIR_PRIVATE version node. */
#define WEIR_PRIVATE WEIR_API

/*
 * Initial-exec storage comes out of a small reserve when the library is loaded
 * by dlopen(), so all of Weir's thread-local data stays at a few words.
 */
#if WEIR_INITIAL_EXEC_TLS
#define WEIR_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
#else
#define WEIR_THREAD_LOCAL _Thread_local
#endif

/* Lets a variable in another file be read without a trip through the GOT. */
#define WEIR_HIDDEN __attribute__((visibility("hidden")))
#define WEIR_NOINLINE __attribute__((noinline))
#define WEIR_INLINE static inline __attribute__((always_inline))

#define WEIR_CACHE_LINE 64
/* For a function on a path of a few nanoseconds: it starts a line, and so spans the fewest. */
#define WEIR_HOT __attribute__((aligned(WEIR_CACHE_LINE)))

/* Fetches a line to be written. A load and then a CAS would cross to its last writer twice. */
WEIR_INLINE void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
	__asm__("prefetchw (%0)" : : "r"(address)); /* the builtin needs a -march for this */
#else
	__builtin_prefetch(address, 1);
#endif
}

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define length_of(array) (sizeof(array) / sizeof((array)[0]))

#endif

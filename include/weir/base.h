/**
 * @file
 * Durations and errors, common to every Weir library.
 */
#ifndef WEIR_BASE_H
#define WEIR_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEIR_BEGIN_DECLS extern "C" {
#define WEIR_END_DECLS }
#else
#define WEIR_BEGIN_DECLS
#define WEIR_END_DECLS
#endif

/* A jump through the PLT would add a tenth to a claim and release. */
#if __has_attribute(noplt)
#define WEIR_API __attribute__((visibility("default"), noplt))
#else
#define WEIR_API __attribute__((visibility("default")))
#endif
#define WEIR_MUST_CHECK __attribute__((warn_unused_result))
#define WEIR_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

WEIR_BEGIN_DECLS

/**
 * A length of time. Every call that can wait takes one, and none waits for
 * ever; zero or less means "do not wait". In a config struct, zero means "the
 * default" and weir_off() lifts the limit.
 */
typedef struct {
	int64_t ns; /**< nanoseconds */
} weir_duration;

/* For static initialisers: `.max_age = { 5 * WEIR_MINUTE }`. */
#define WEIR_MICROSECOND INT64_C(1000)
#define WEIR_MILLISECOND (1000 * WEIR_MICROSECOND)
#define WEIR_SECOND (1000 * WEIR_MILLISECOND)
#define WEIR_MINUTE (60 * WEIR_SECOND)
#define WEIR_OFF INT64_C(-1)

/**
 * A duration in nanoseconds. It saturates at about 292 years either way, a
 * positive amount never rounds to zero, and NaN gives zero.
 */
static inline weir_duration weir_ns(double n)
{
	const double limit = 9223372036854775808.0;
	weir_duration duration = {0};

	if (n >= limit)
		duration.ns = INT64_MAX;
	else if (n <= -limit)
		duration.ns = INT64_MIN;
	else if (n > 0)
		duration.ns = n < 1 ? 1 : (int64_t)(n + 0.5);
	else if (n < 0)
		duration.ns = n > -1 ? -1 : (int64_t)(n - 0.5);
	return duration;
}

/** A duration in microseconds. */
static inline weir_duration weir_us(double n)
{
	return weir_ns(n * 1e3);
}

/** A duration in milliseconds. */
static inline weir_duration weir_ms(double n)
{
	return weir_ns(n * 1e6);
}

/** A duration in seconds. */
static inline weir_duration weir_seconds(double n)
{
	return weir_ns(n * 1e9);
}

/** A duration in minutes. */
static inline weir_duration weir_minutes(double n)
{
	return weir_ns(n * 60e9);
}

/** In a config, no limit. As a timeout it is negative, and so does not wait. */
static inline weir_duration weir_off(void)
{
	return weir_ns(-1);
}

/**
 * Calls return zero (or a count) on success and a negative code on failure:
 * -errno where errno has a word for it, otherwise one of these. -ETIMEDOUT
 * always means that the caller's own timeout ran out.
 */
enum weir_error_code {
	WEIR_EALLOCATE = -5001,	  /**< the allocator failed: see weir_error_cause() */
	WEIR_ECLOSED = -5002,	  /**< the peer ended the stream too early */
	WEIR_EFORKED = -5003,	  /**< this handle cannot be used after fork() */
	WEIR_EBROKEN = -5004,	  /**< the object no longer works */
	WEIR_EUNFINISHED = -5005, /**< the holder left its work on the object half done */
	WEIR_EREVOKED = -5006,	  /**< the pool has revoked this lease */
};

/**
 * This thread's latest failure: one line fit for a log, never NULL. It lasts
 * until the thread's next failure. A release that succeeds changes neither it
 * nor errno.
 */
WEIR_API const char *weir_error_message(void);

/**
 * The code underneath this thread's latest failure, such as the allocator's.
 * Where nothing lies underneath, it is the failure's own code.
 */
WEIR_API int weir_error_cause(void);

/**
 * Gives the reason for a callback's failure, and returns `code`. A callback
 * that returns int fails with any value but zero:
 * `return weir_fail(-EACCES, "login as %s refused", user);`
 * The text is cut at 511 bytes, and may quote weir_error_message().
 */
WEIR_API int weir_fail(int code, const char *format, ...) WEIR_PRINTF(2, 3);

WEIR_END_DECLS

#endif

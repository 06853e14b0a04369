/**
 * @file
 * The result of an operation that is still under way. pkg-config: weir.
 */
#ifndef WEIR_FUTURE_H
#define WEIR_FUTURE_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

/**
 * A future completes exactly once: with its operation's result, or with
 * -ECANCELED. Any threads may use it at once, until one frees it. It may
 * outlive the pool or client that made it.
 */
struct weir_future;

/**
 * Waits for the future, and returns its result. A failure sets this thread's
 * error message and cause to the operation's.
 *
 * -ETIMEDOUT comes from this wait or from the operation's own timeout, which
 * weir_future_is_done() tells apart. The end of a wait cancels nothing.
 */
WEIR_API WEIR_MUST_CHECK int weir_future_wait(struct weir_future *future, weir_duration timeout);

/** Whether it has completed. Never blocks. */
WEIR_API bool weir_future_is_done(const struct weir_future *future);

/**
 * Cancels the operation. Returns 0 if that won: the future completes with
 * -ECANCELED. Returns -EALREADY if a result or another cancellation came first.
 */
WEIR_API int weir_future_cancel(struct weir_future *future);

/**
 * Gives up the handle; NULL is fine. An operation with a callback goes on. Any
 * other is cancelled, and a result that nobody took is given back.
 */
WEIR_API void weir_future_free(struct weir_future *future);

WEIR_END_DECLS

#endif

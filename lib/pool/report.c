/* Says what the pool was doing. It reads counts only, so the cost does not grow with the pool. */
#include "pool/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "pool/hold.h"
#include "pool/quota.h"
#include "pool/upkeep.h"

struct text {
	char bytes[WEIR_MESSAGE_CAPACITY];
	size_t length;
	int cause;
};

WEIR_PRINTF(2, 3) static void append(struct text *text, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(text->bytes + text->length, sizeof(text->bytes) - text->length, format,
			   arguments);
	va_end(arguments);
	text->length += length > 0 ? (size_t)length : 0;
	if (text->length >= sizeof(text->bytes))
		text->length = sizeof(text->bytes) - 1;
}

static void append_running(struct text *text, const char *callback, const _Atomic int64_t *since)
{
	const int64_t began = atomic_load_explicit(since, memory_order_relaxed);

	if (began != WEIR_NEVER)
		append(text, "; %s has been running for %s", callback,
		       weir__span_text(weir__clock_now() - began).text);
}

static void append_allocator(struct text *text, struct weir_pool *pool)
{
	struct upkeep *upkeep = &pool->life.upkeep;
	struct weir_error failure;

	append_running(text, "allocate", &upkeep->allocating_since);
	append_running(text, "deallocate", &upkeep->deallocating_since);
	/* Acquire: pairs with weir__pacing_record(). */
	if (atomic_load_explicit(&upkeep->pacing.is_failing, memory_order_acquire)) {
		weir__pacing_latest_failure(&upkeep->pacing, &failure);
		append(text, "; the latest allocation failed: %s", failure.message);
		text->cause = failure.cause;
	} else if (atomic_load_explicit(&upkeep->pacing.on_probation, memory_order_relaxed)) {
		append(text, "; new objects are failing their first check");
	}
}

static void append_oldest_lease(struct text *text, const struct weir_pool *pool)
{
	char description[256];
	struct weir_holder oldest;

	if (!atomic_load_explicit(&pool->life.has_tracked, memory_order_relaxed) ||
	    !weir__holder_find_oldest(pool, &oldest))
		return;
	weir_holder_describe(&oldest, description, sizeof(description));
	append(text, "; the oldest lease has been %s", description);
}

static void append_quota(struct text *text, const struct weir_pool *pool)
{
	struct weir_share *share = pool_share(pool);

	if (share && weir__share_is_held_back(share))
		append(text,
		       "; the objects of the key's previous pool are still being deallocated");
	else if (share && weir__quota_is_in_the_way(pool))
		append(text, "; the total limit of %zu for all keys (max_total) is reached",
		       share->quota->limit);
}

static void begin(struct text *text, const struct weir_pool *pool)
{
	text->length = 0;
	text->cause = -ETIMEDOUT;
	append(text, "pool \"%s\": ", pool->settings.name);
}

static int end_timeout(struct text *text, struct weir_pool *pool)
{
	append_allocator(text, pool);
	append_oldest_lease(text, pool);
	return weir__fail_because(-ETIMEDOUT, text->cause, "%s", text->bytes);
}

static int report_timeout(struct weir_pool *pool, const char *outcome, weir_duration timeout)
{
	struct text text;

	begin(&text, pool);
	append(&text, "%s within %s: %zu alive, size %zu, burst %zu, %zu waiting", outcome,
	       weir__span_text(timeout.ns).text, pool_alive(pool), pool_target(pool),
	       pool->settings.config.burst, pool_waiting(pool));
	append_quota(&text, pool);
	return end_timeout(&text, pool);
}

int weir__report_shutdown_timeout(struct weir_pool *pool, weir_duration timeout)
{
	const size_t out = pool_alive(pool) + upkeep_revoked(pool);
	struct text text;

	begin(&text, pool);
	append(&text, "not shut down within %s: %zu %s still out", weir__span_text(timeout.ns).text,
	       out, out == 1 ? "lease is" : "leases are");
	return end_timeout(&text, pool);
}

int weir__report_shut_down(const struct weir_pool *pool)
{
	return weir_fail(-ESHUTDOWN, "pool \"%s\" is shut down", pool->settings.name);
}

int weir__report_failure(struct weir_pool *pool, int code, const char *outcome,
			 weir_duration timeout)
{
	const char *name = pool->settings.name;
	struct weir_error failure;

	switch (code) {
	case -ETIMEDOUT:
		return report_timeout(pool, outcome, timeout);
	case WEIR_EALLOCATE:
		weir__pacing_latest_failure(&pool->life.upkeep.pacing, &failure);
		return weir__fail_because(code, failure.cause, "pool \"%s\": allocation failed: %s",
					  name, failure.message);
	case -EAGAIN:
		return weir_fail(code, "pool \"%s\": max_waiting (%zu) claims are waiting already",
				 name, pool->settings.config.max_waiting);
	case -ENOMEM:
		return weir__fail_memory("a place in the pool's queue");
	case -ECANCELED:
		return weir_fail(code, "pool \"%s\": the claim was cancelled", name);
	default:
		return weir__report_shut_down(pool);
	}
}

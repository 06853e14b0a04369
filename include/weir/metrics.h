/**
 * @file
 * Pool statistics in the Prometheus text format. pkg-config: weir.
 */
#ifndef WEIR_METRICS_H
#define WEIR_METRICS_H

#include <weir/pool.h>

WEIR_BEGIN_DECLS

/** The Content-Type under which to serve rendered metrics. */
#define WEIR_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/**
 * Renders the statistics of `count` pools as one string, which the caller frees
 * with free(). On failure *text is NULL. Each series has the label `pool`, and
 * later pools of one name also get `duplicate="2"` and so on. A pool that is
 * listed twice is rendered once.
 */
WEIR_API WEIR_MUST_CHECK int weir_pool_render_metrics(struct weir_pool *const *pools, size_t count,
						      char **text);

WEIR_END_DECLS

#endif

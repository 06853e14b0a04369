/* Writes the Prometheus text format, for any number of sources of one kind. */
#ifndef WEIR_BASE_METRICS_H
#define WEIR_BASE_METRICS_H

#include "base/internal.h"

/* Each implies the C type of the statistic. */
enum weir_metric_type {
	WEIR_METRIC_GAUGE,   /* size_t */
	WEIR_METRIC_COUNTER, /* uint64_t */
	WEIR_METRIC_SUMMARY, /* struct weir_timings */
};

/* One source's part of one family, while it is being written. */
struct weir_series;

struct weir_metric {
	const char *name;
	enum weir_metric_type type;
	size_t offset; /* of the statistic, in what `read` fills in */
	const char *help;
	/* Optional, for a family with several series to a source: writes each of them. */
	void (*write)(const struct weir_series *series, const void *stats);
};

struct weir_metrics_kind {
	const char *function; /* the public one, for messages */
	const char *label;    /* its value is the source's name */
	const struct weir_metric *metrics;
	size_t metric_count;
	size_t stats_size;
	/* The source at this place in the user's array. */
	void *(*source_at)(const void *sources, size_t index);
	/* Fills in zeroed `stats`, and gives a name that lasts as long as the source. */
	int (*read)(void *source, void *stats, const char **name);
	/* Optional: frees what `read` put in `stats`, whether or not it succeeded. */
	void (*forget)(void *stats);
};

/*
 * For weir_metric.write: one series, whose statistic lies at the metric's offset
 * from `record`. `labels` holds pairs of name and value, and then NULL.
 */
WEIR_PRIVATE void weir__metrics_write(const struct weir_series *series, const char *const *labels,
				      const void *record);

/* Behaves as weir_pool_render_metrics() says. */
WEIR_PRIVATE int weir__metrics_render(const struct weir_metrics_kind *kind, const void *sources,
				      size_t count, char **text);

#endif

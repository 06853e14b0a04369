/* A distribution of times. All zero is empty, one thread at a time records, and any may read. */
#ifndef WEIR_BASE_HISTOGRAM_H
#define WEIR_BASE_HISTOGRAM_H

#include <stdatomic.h>
#include <weir/pool.h>

#include "base/internal.h"

struct weir_histogram {
	/* Made at the second time recorded: most of 100,000 small pools never need them. */
	_Atomic(struct weir_buckets *) buckets;
	_Atomic int64_t first;
	_Atomic int64_t total;
	_Atomic int64_t max;
	_Atomic uint64_t count;
};

void weir__histogram_record(struct weir_histogram *histogram, int64_t span);
struct weir_timings weir__histogram_read(const struct weir_histogram *histogram);

/* Frees its memory and empties it. Nobody else may be using it. */
void weir__histogram_clear(struct weir_histogram *histogram);

#endif

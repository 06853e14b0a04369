/* Four buckets to each power of two, so the middle of one is within an eighth of all in it. */
#include "base/histogram.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/count.h"

#define STEP_BITS 2
#define STEPS (1U << STEP_BITS)
#define BUCKETS ((64 - STEP_BITS) * STEPS)

struct weir_buckets {
	_Atomic uint64_t counts[BUCKETS];
};

static unsigned bucket_of(uint64_t span)
{
	unsigned shift;

	if (span < STEPS)
		return (unsigned)span;
	shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(span);
	return shift * STEPS + (unsigned)(span >> shift);
}

static int64_t middle_of(unsigned bucket)
{
	const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
	const uint64_t lowest = (uint64_t)(bucket - shift * STEPS) << shift;

	return (int64_t)(lowest + ((UINT64_C(1) << shift) >> 1));
}

/* NULL if there is no memory: the time then counts in all but the percentiles. */
static struct weir_buckets *get_buckets(struct weir_histogram *histogram)
{
	struct weir_buckets *buckets =
		atomic_load_explicit(&histogram->buckets, memory_order_relaxed);

	if (unlikely(!buckets)) {
		buckets = calloc(1, sizeof(*buckets));
		/* Release: pairs with snapshot(). */
		atomic_store_explicit(&histogram->buckets, buckets, memory_order_release);
	}
	return buckets;
}

void weir__histogram_record(struct weir_histogram *histogram, int64_t span)
{
	const int64_t total = atomic_load_explicit(&histogram->total, memory_order_relaxed);
	struct weir_buckets *buckets;

	span = span > 0 ? span : 0;
	if (span > atomic_load_explicit(&histogram->max, memory_order_relaxed))
		atomic_store_explicit(&histogram->max, span, memory_order_relaxed);
	atomic_store_explicit(&histogram->total, weir__after(total, span), memory_order_relaxed);
	if (count_alone(&histogram->count) == 1) {
		atomic_store_explicit(&histogram->first, span, memory_order_relaxed);
		return;
	}
	buckets = get_buckets(histogram);
	if (buckets)
		count_alone(&buckets->counts[bucket_of((uint64_t)span)]);
}

/* Returns how many times `counts` holds. */
static uint64_t snapshot(const struct weir_histogram *histogram, uint64_t counts[BUCKETS])
{
	/* Acquire: pairs with get_buckets(). */
	struct weir_buckets *buckets =
		atomic_load_explicit(&histogram->buckets, memory_order_acquire);
	uint64_t sum = 1;

	for (unsigned i = 0; i < BUCKETS; i++) {
		counts[i] =
			buckets ? atomic_load_explicit(&buckets->counts[i], memory_order_relaxed)
				: 0;
		sum += counts[i];
	}
	counts[bucket_of(
		(uint64_t)atomic_load_explicit(&histogram->first, memory_order_relaxed))]++;
	return sum;
}

static weir_duration percentile(const uint64_t counts[BUCKETS], uint64_t sum, unsigned percent,
				int64_t max)
{
	const uint64_t rank = (sum * percent + 99) / 100;
	unsigned bucket = 0;

	for (uint64_t seen = counts[0]; seen < rank;)
		seen += counts[++bucket];
	return (weir_duration){weir__earlier(middle_of(bucket), max)};
}

struct weir_timings weir__histogram_read(const struct weir_histogram *histogram)
{
	struct weir_timings timings = {
		.count = atomic_load_explicit(&histogram->count, memory_order_relaxed),
		.total = {atomic_load_explicit(&histogram->total, memory_order_relaxed)},
		.max = {atomic_load_explicit(&histogram->max, memory_order_relaxed)},
	};
	uint64_t counts[BUCKETS], sum;

	if (!timings.count)
		return timings;
	sum = snapshot(histogram, counts);
	timings.p50 = percentile(counts, sum, 50, timings.max.ns);
	timings.p90 = percentile(counts, sum, 90, timings.max.ns);
	timings.p99 = percentile(counts, sum, 99, timings.max.ns);
	return timings;
}

void weir__histogram_clear(struct weir_histogram *histogram)
{
	free(atomic_load_explicit(&histogram->buckets, memory_order_relaxed));
	*histogram = (struct weir_histogram){.count = 0};
}

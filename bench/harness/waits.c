/*
 * The histogram of waits. The library's own is shared between threads and has
 * wide buckets; this one is private to a thread, and fine enough to compare by.
 */
#include <math.h>

#include "bench.h"

#define STEPS (1U << BENCH_STEP_BITS)

void bench_waits_record(struct bench_waits *waits, int64_t span)
{
	const uint64_t time = span > 0 ? (uint64_t)span : 1;
	const unsigned shift = 63 - BENCH_STEP_BITS - (unsigned)__builtin_clzll(time | STEPS);

	waits->counts[shift * STEPS + (time >> shift)]++;
	if ((int64_t)time > waits->worst)
		waits->worst = (int64_t)time;
}

void bench_waits_merge(struct bench_waits *into, const struct bench_waits *from)
{
	for (size_t i = 0; i < BENCH_LENGTH(into->counts); i++)
		into->counts[i] += from->counts[i];
	if (from->worst > into->worst)
		into->worst = from->worst;
}

double bench_waits_percentile(const struct bench_waits *waits, double share)
{
	uint64_t total = 0, seen = 0;

	for (size_t i = 0; i < BENCH_LENGTH(waits->counts); i++)
		total += waits->counts[i];
	for (unsigned i = 0; i < BENCH_LENGTH(waits->counts); i++) {
		seen += waits->counts[i];
		if (seen && (double)seen >= share * (double)total) {
			const unsigned shift = i < STEPS ? 0 : i / STEPS - 1;
			const double middle = ldexp(i - shift * STEPS + 0.5, (int)shift) - 0.5;

			return fmin(middle, (double)waits->worst);
		}
	}
	return NAN;
}

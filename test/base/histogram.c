/* The histogram, against a sorted array. */
#include <stdlib.h>

#include "base/histogram.h"
#include "support/test.h"

static struct weir_histogram histogram;

static int compare_spans(const void *one, const void *other)
{
	const int64_t left = *(const int64_t *)one, right = *(const int64_t *)other;

	return (left > right) - (left < right);
}

static void assert_percentile(weir_duration found, const int64_t *sorted, size_t count,
			      size_t percent)
{
	const int64_t exact = sorted[(count * percent + 99) / 100 - 1];

	ck_assert_int_le(llabs(found.ns - exact), exact / 8);
}

TEST(percentiles_are_right_to_within_an_eighth_and_the_rest_is_exact)
{
	struct random random = random_start(0);
	int64_t spans[500];

	for (int round = 0; round < 300; round++) {
		const size_t count = 1 + random_below(&random, round % 2 ? 5 : length_of(spans));
		struct weir_timings timings;
		int64_t total = 0;

		for (size_t i = 0; i < count; i++) {
			const unsigned shift = 12 + (unsigned)(random_next(&random) % 52);

			spans[i] = (int64_t)(random_next(&random) >> shift);
			total += spans[i];
			weir__histogram_record(&histogram, spans[i]);
		}
		qsort(spans, count, sizeof(*spans), compare_spans);
		timings = weir__histogram_read(&histogram);
		ck_assert_uint_eq(timings.count, count);
		ck_assert_int_eq(timings.total.ns, total);
		ck_assert_int_eq(timings.max.ns, spans[count - 1]);
		assert_percentile(timings.p50, spans, count, 50);
		assert_percentile(timings.p90, spans, count, 90);
		assert_percentile(timings.p99, spans, count, 99);
		weir__histogram_clear(&histogram);
	}
}

TEST(an_empty_histogram_reads_as_zero)
{
	const struct weir_timings timings = weir__histogram_read(&histogram);

	ck_assert(!timings.count && !timings.total.ns && !timings.max.ns);
	ck_assert(!timings.p50.ns && !timings.p90.ns && !timings.p99.ns);
}

TEST(the_extreme_times_neither_overflow_nor_count_as_negative)
{
	struct weir_timings timings;

	weir__histogram_record(&histogram, INT64_MIN);
	weir__histogram_record(&histogram, INT64_MAX);
	weir__histogram_record(&histogram, INT64_MAX);
	timings = weir__histogram_read(&histogram);
	ck_assert_int_eq(timings.total.ns, INT64_MAX);
	ck_assert_int_ge(timings.p99.ns, INT64_MAX - INT64_MAX / 8);
}

TEST(a_time_is_counted_even_without_memory_for_buckets)
{
	faults_fail_all(FAULT_MEMORY);
	for (int i = 1; i <= 3; i++)
		weir__histogram_record(&histogram, i);
	ck_assert(faults_stop());
	ck_assert_uint_eq(weir__histogram_read(&histogram).count, 3);
	ck_assert_int_eq(weir__histogram_read(&histogram).total.ns, 6);
}

static void record_or_read(void *unused, size_t index)
{
	(void)unused;
	for (int i = 0; i < 5000; i++)
		if (index == 0)
			weir__histogram_record(&histogram, 1 + i % 3);
		else if (weir__histogram_read(&histogram).p99.ns > 3)
			ck_abort_msg("a percentile is past every time recorded");
}

TEST(threads_may_read_while_one_records)
{
	threads_run(4, record_or_read, NULL);
	ck_assert_uint_eq(weir__histogram_read(&histogram).count, 5000);
	ck_assert_int_eq(weir__histogram_read(&histogram).total.ns, 9999);
}

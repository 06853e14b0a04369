/* Durations, deadlines, and spans as text. */
#include <math.h>

#include "base/clock.h"
#include "support/test.h"

TEST(each_unit_converts_to_nanoseconds)
{
	ck_assert_int_eq(weir_ns(7).ns, 7);
	ck_assert_int_eq(weir_us(1.5).ns, 1500);
	ck_assert_int_eq(weir_ms(250).ns, 250 * WEIR_MILLISECOND);
	ck_assert_int_eq(weir_seconds(0.1).ns, 100 * WEIR_MILLISECOND);
	ck_assert_int_eq(weir_minutes(-2).ns, -2 * WEIR_MINUTE);
	ck_assert_int_eq(weir_off().ns, WEIR_OFF);
}

TEST(a_duration_rounds_to_the_nearest_nanosecond_but_never_to_zero)
{
	ck_assert_int_eq(weir_ns(2.4).ns, 2);
	ck_assert_int_eq(weir_ns(2.6).ns, 3);
	ck_assert_int_eq(weir_ns(-2.6).ns, -3);
	ck_assert_int_eq(weir_seconds(1e-30).ns, 1);
	ck_assert_int_eq(weir_seconds(-1e-30).ns, -1);
	ck_assert_int_eq(weir_seconds(0).ns, 0);
}

TEST(a_duration_saturates_and_nan_gives_zero)
{
	ck_assert_int_eq(weir_minutes(1e300).ns, INT64_MAX);
	ck_assert_int_eq(weir_ns((double)INT64_MAX).ns, INT64_MAX);
	ck_assert_int_eq(weir_seconds(INFINITY).ns, INT64_MAX);
	ck_assert_int_eq(weir_seconds(-INFINITY).ns, INT64_MIN);
	ck_assert_int_eq(weir_seconds(NAN).ns, 0);
}

TEST(a_deadline_neither_overflows_nor_lies_in_the_past)
{
	clock_freeze();
	ck_assert_int_eq(weir__deadline(weir_ms(5)), clock_now() + 5 * WEIR_MILLISECOND);
	ck_assert_int_eq(weir__deadline((weir_duration){INT64_MAX}), WEIR_NEVER);
	ck_assert_int_eq(weir__deadline((weir_duration){INT64_MIN}), clock_now());
}

TEST(a_setting_of_zero_is_the_default_and_off_is_never)
{
	ck_assert_int_eq(weir__setting(weir_ns(0), 9), 9);
	ck_assert_int_eq(weir__setting(weir_ns(4), 9), 4);
	ck_assert_int_eq(weir__setting(weir_off(), 9), WEIR_NEVER);
}

TEST(the_coarse_clock_is_never_ahead_of_the_precise_one)
{
	const int64_t coarse = weir__clock_coarse();

	ck_assert_int_gt(coarse, 0);
	ck_assert_int_le(coarse, weir__clock_now());
}

static const struct {
	int64_t span;
	const char *text;
} spans[] = {
	{INT64_MIN, "0 ms"},
	{0, "0 ms"},
	{500 * WEIR_MICROSECOND, "0.5 ms"},
	{250 * WEIR_MILLISECOND, "250 ms"},
	{WEIR_SECOND, "1 s"},
	{1500 * WEIR_MILLISECOND, "1.5 s"},
	{12500 * WEIR_MILLISECOND, "12 s"},
	{INT64_MAX, "9223372036 s"},
};

TEST_EACH(a_span_is_written_as_people_write_it, length_of(spans))
{
	const struct weir_span_text written = weir__span_text(spans[variant].span);

	ck_assert_str_eq(written.text, spans[variant].text);
}

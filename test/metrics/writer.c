/* The text writer, fed by made-up sources. check.py has a real parser read real pools. */
#include <stdlib.h>
#include <weir/metrics.h>

#include "base/metrics.h"
#include "support/test.h"

struct thing {
	const char *name;
	int error;
	size_t depth;
	struct weir_timings delay;
};

static void *thing_at(const void *things, size_t index)
{
	return ((struct thing *const *)things)[index];
}

static int read_thing(void *source, void *stats, const char **name)
{
	const struct thing *thing = source;

	*(struct thing *)stats = *thing;
	*name = thing->name;
	return thing->error ? weir_fail(thing->error, "unreadable") : 0;
}

static int render(struct thing *const *things, size_t count, char **text)
{
	static const struct weir_metric metrics[] = {
		{"depth", WEIR_METRIC_GAUGE, offsetof(struct thing, depth), "Depth.", NULL},
		{"delay", WEIR_METRIC_SUMMARY, offsetof(struct thing, delay), "Delay.", NULL},
	};
	static const struct weir_metrics_kind kind = {
		"render", "thing", metrics, 2, sizeof(struct thing), thing_at, read_thing, NULL,
	};

	return weir__metrics_render(&kind, things, count, text);
}

TEST(a_summary_is_in_exact_seconds_and_has_no_quantiles_while_empty)
{
	struct thing idle = {.name = "a"};
	struct thing busy = {
		.name = "b",
		.delay = {.count = 3, .total = {INT64_MAX}, .p50 = {1}, .max = {1500000000}},
	};
	char *text;

	assert_ok(render((struct thing *[]){&idle, &busy}, 2, &text));
	assert_contains(text, "\ndelay{thing=\"a\",quantile=\"0.5\"} NaN\n");
	assert_contains(text, "\ndelay{thing=\"b\",quantile=\"0.5\"} 0.000000001\n");
	assert_contains(text, "\ndelay{thing=\"b\",quantile=\"1\"} 1.500000000\n"
			      "delay_sum{thing=\"b\"} 9223372036.854775807\n"
			      "delay_count{thing=\"b\"} 3\n");
	free(text);
}

TEST(namesakes_are_numbered_in_order_and_a_repeated_source_counts_once)
{
	struct thing things[] = {{"b", .depth = 1}, {"b", .depth = 2}, {"a", .depth = 3}};
	char *text;

	assert_ok(render((struct thing *[]){things + 1, things + 2, things, things + 1}, 4, &text));
	assert_contains(text, "# HELP depth Depth.\n"
			      "# TYPE depth gauge\n"
			      "depth{thing=\"a\"} 3\n"
			      "depth{thing=\"b\"} 2\n"
			      "depth{thing=\"b\",duplicate=\"2\"} 1\n"
			      "# HELP delay ");
	free(text);
}

TEST(a_name_is_escaped_and_made_valid)
{
	struct thing thing = {.name = "\"\\\n\r\xc3\xa9\xc3"};
	char *text;

	assert_ok(render((struct thing *[]){&thing}, 1, &text));
	assert_contains(text, "{thing=\"\\\"\\\\\\n\xef\xbf\xbd\xc3\xa9\xef\xbf\xbd\"} 0\n");
	free(text);
}

TEST(a_failure_names_its_cause_and_gives_no_text)
{
	struct thing good = {.name = "a"}, bad = {.name = "b", .error = -EIO};
	char stale, *text = &stale;

	assert_fails(render((struct thing *[]){&good, &bad}, 2, &text), -EIO, "unreadable");
	ck_assert_ptr_null(text);
	assert_fails(render((struct thing *[]){&good, NULL}, 2, &text), -EINVAL, "thing 2 of 2");
	assert_fails(render(NULL, 1, &text), -EINVAL, "thing 1 of 1 is NULL");
	assert_fails(render(NULL, 0, NULL), -EINVAL, "text is NULL");
	for (size_t nth = 1; nth <= 2; nth++) {
		faults_fail_nth(FAULT_MEMORY, nth);
		ck_assert_int_eq(render((struct thing *[]){&good}, 1, &text), -ENOMEM);
		ck_assert_ptr_null(text);
	}
}

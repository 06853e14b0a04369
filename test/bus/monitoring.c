/* Statistics, the list of mailboxes, and metrics. */
#include <stdlib.h>

#include "bus/fixture.h"

static struct probe probe, other, gone;

/* Leaves `probe` with a call in progress and two waiting, after a peak of four. */
static void make_history(void)
{
	clock_freeze();
	open_bus(3);
	listen_with(&probe, WEIR_BUS_TAGS("a", "b"), .name = "say \"hi\"", .capacity = 4,
		    .overflow = WEIR_BUS_DROP_NEWEST);
	listen_with(&gone, WEIR_BUS_TAGS("gone"));
	listen_with(&other, WEIR_BUS_TAGS("b", "c"));
	jam(&probe, "a", 4);
	assert_reaches(send_number("b", 5, NO_WAIT), 1);
	assert_reaches(send_number("gone", 6, NO_WAIT), 1);
	assert_reaches(send_number("nobody", 7, NO_WAIT), 0);
	gate_admit(&probe.gate, 2);
	settle();
	assert_ok(weir_bus_unsubscribe(bus, gone.id, HANG_GUARD));
}

TEST(statistics_count_what_happened_including_to_subscribers_that_have_left)
{
	struct weir_bus_stats stats;

	make_history();
	stats = bus_stats();
	ck_assert_uint_eq(stats.subscribers, 2);
	ck_assert_uint_eq(stats.tags, 3);
	ck_assert_uint_eq(stats.workers, 3);
	ck_assert_uint_eq(stats.busy_workers, 1);
	ck_assert_uint_eq(stats.waiting, 2);
	ck_assert_uint_eq(stats.published, 8);
	ck_assert_uint_eq(stats.unmatched, 1);
	ck_assert_uint_eq(stats.delivered, 5);
	ck_assert_uint_eq(stats.dropped, 1);
	gate_open(&probe.gate);
	destroy_bus();
}

static void check_and_unsubscribe(void *context, const struct weir_bus_mailbox *mailbox)
{
	const struct weir_bus_mailbox *expected = *(const struct weir_bus_mailbox **)context;

	weir_bus_unsubscribe(bus, other.id, NO_WAIT);
	ck_assert_int_eq(mailbox->id, expected->id);
	ck_assert_str_eq(mailbox->name, expected->name);
	ck_assert_uint_eq(mailbox->capacity, expected->capacity);
	ck_assert_uint_eq(mailbox->depth, expected->depth);
	ck_assert_uint_eq(mailbox->peak, expected->peak);
	ck_assert_uint_eq(mailbox->delivered, expected->delivered);
	ck_assert_uint_eq(mailbox->dropped, expected->dropped);
	*(const struct weir_bus_mailbox **)context = expected + 1;
}

TEST(the_list_of_mailboxes_is_a_snapshot_with_each_ones_depth_and_peak)
{
	static const struct weir_bus_mailbox expected[] = {
		{1, "say \"hi\"", .capacity = 4, .depth = 2, .peak = 4, .delivered = 3,
		 .dropped = 1},
		{3, "", .capacity = 4096, .peak = 1, .delivered = 1},
	};
	const struct weir_bus_mailbox *next = expected;

	make_history();
	ck_assert_int_eq(weir_bus_list_mailboxes(bus, check_and_unsubscribe, &next), 2);
	ck_assert_ptr_eq(next, expected + 2);
	gate_open(&probe.gate);
	destroy_bus();
}

TEST(metrics_have_a_series_for_each_bus_and_each_mailbox)
{
	struct weir_bus *namesake;
	char *text;

	make_history();
	assert_ok(weir_bus_create(&namesake, &(struct weir_bus_config){.name = "news"}));
	assert_ok(weir_bus_render_metrics((struct weir_bus *[]){bus, namesake}, 2, &text));
	assert_contains(text, "# TYPE weir_bus_published_total counter\n"
			      "weir_bus_published_total{bus=\"news\"} 8\n"
			      "weir_bus_published_total{bus=\"news\",duplicate=\"2\"} 0\n");
	assert_contains(
		text,
		"# TYPE weir_bus_mailbox_peak gauge\n"
		"weir_bus_mailbox_peak{bus=\"news\",subscriber=\"1\",name=\"say \\\"hi\\\"\"} 4\n"
		"weir_bus_mailbox_peak{bus=\"news\",subscriber=\"3\",name=\"\"} 1\n#");
	free(text);
	assert_ok(weir_bus_destroy(namesake, NO_WAIT));
	gate_open(&probe.gate);
	destroy_bus();
}

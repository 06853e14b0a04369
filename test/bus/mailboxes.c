/* Full mailboxes and stuck handlers. */
#include "bus/fixture.h"

static struct probe probe, before, after;

TEST(a_full_mailbox_makes_the_publisher_wait_until_there_is_room_for_one)
{
	struct sender sender = {.tag = "t", .number = 9, .timeout = HANG_GUARD};

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 8);
	jam(&probe, "t", 8);
	start_waiting(&sender);
	clock_run_for(weir_seconds(1));
	ck_assert(!thread_is_done(sender.thread));
	gate_admit(&probe.gate, 1);
	ck_assert_int_eq(finish_waiting(&sender), 1);
	gate_open(&probe.gate);
	assert_got(&probe, "0 1 2 3 4 5 6 7 8 9");
	ck_assert_uint_eq(bus_stats().dropped, 0);
	destroy_bus();
}

TEST(a_publish_that_times_out_has_reached_nobody_and_can_be_tried_again)
{
	struct sender sender = {.tag = "t", .number = 2, .timeout = weir_seconds(1)};

	open_bus(0);
	listen_with(&before, WEIR_BUS_TAGS("t"), .overflow = WEIR_BUS_DROP_OLDEST);
	listen_with(&probe, WEIR_BUS_TAGS("t", "own"), .capacity = 1, .name = "audit");
	listen_with(&after, WEIR_BUS_TAGS("t"));
	jam(&probe, "own", 1);
	start_waiting(&sender);
	clock_run_for((weir_duration){WEIR_SECOND - 1});
	ck_assert(!thread_is_done(sender.thread));
	clock_advance(weir_ns(1));
	ck_assert_int_eq(finish_waiting(&sender), -ETIMEDOUT);
	assert_contains(sender.message, "news: the mailbox of subscriber 2 (audit) is still full");
	assert_fails(send_number("t", 3, NO_WAIT), -ETIMEDOUT, "audit");
	ck_assert_uint_eq(bus_stats().refused, 2);
	gate_open(&probe.gate);
	assert_reaches(send_number("t", 2, HANG_GUARD), 3);
	destroy_bus();
	assert_got(&before, "2");
	assert_got(&probe, "0 1 2");
	assert_got(&after, "2");
}

TEST(a_publish_that_fails_drops_nothing_from_other_mailboxes)
{
	open_bus(3);
	listen_with(&before, WEIR_BUS_TAGS("t", "a"), .capacity = 1,
		    .overflow = WEIR_BUS_DROP_OLDEST);
	listen_with(&probe, WEIR_BUS_TAGS("t", "b"), .capacity = 1);
	jam(&before, "a", 1);
	jam(&probe, "b", 1);
	assert_fails(send_number("t", 2, NO_WAIT), -ETIMEDOUT, "subscriber 2");
	ck_assert_uint_eq(bus_stats().dropped, 0);
	gate_open(&before.gate);
	gate_open(&probe.gate);
	destroy_bus();
	assert_got(&before, "0 1");
}

TEST_EACH(dropping_the_oldest_or_the_newest_is_a_choice_and_is_counted, 2)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 3,
		    .overflow = variant ? WEIR_BUS_DROP_OLDEST : WEIR_BUS_DROP_NEWEST);
	jam(&probe, "t", 3);
	for (int i = 4; i <= 5000; i++)
		assert_reaches(send_number("t", i, HANG_GUARD), variant);
	ck_assert_uint_eq(bus_stats().dropped, 4997);
	ck_assert_uint_eq(bus_stats().unmatched, 0);
	gate_open(&probe.gate);
	destroy_bus();
	assert_got(&probe, variant ? "0 4998 4999 5000" : "0 1 2 3");
}

TEST_EACH(a_mailbox_is_also_full_once_it_holds_its_bytes, 2)
{
	int body[2500] = {0};
	const struct weir_bus_message message = {WEIR_BUS_TAGS("t"), .body = body,
						 .size = sizeof(body)};

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity_bytes = sizeof(body) + 1,
		    .overflow = variant ? WEIR_BUS_DROP_OLDEST : WEIR_BUS_WAIT);
	jam(&probe, "t", 0);
	for (body[0] = 1; body[0] <= 3; body[0]++)
		ck_assert_int_eq(weir_bus_publish(bus, &message, NO_WAIT),
				 body[0] < 3 || variant ? 1 : -ETIMEDOUT);
	gate_open(&probe.gate);
	destroy_bus();
	assert_got(&probe, variant ? "0 2 3" : "0 1 2");
}

TEST(a_stuck_handler_occupies_one_worker_and_delays_no_publisher_that_does_not_match_it)
{
	struct sender sender = {.tag = "t", .number = 2, .timeout = HANG_GUARD};

	open_bus(2);
	listen_with(&before, WEIR_BUS_TAGS("t", "other"), .capacity = 1);
	listen_with(&probe, WEIR_BUS_TAGS("t", "own"), .capacity = 1);
	jam(&probe, "own", 1);
	start_waiting(&sender);
	ck_assert_uint_eq(bus_stats().busy_workers, 1);
	for (int i = 0; i < 1000; i++)
		assert_reaches(send_number("other", i, HANG_GUARD), 1);
	wait_until(before.calls == 1000);
	gate_open(&probe.gate);
	ck_assert_int_eq(finish_waiting(&sender), 2);
	destroy_bus();
}

TEST(as_many_handlers_run_at_once_as_there_are_workers)
{
	static struct probe probes[5];
	size_t running = 0;

	clock_freeze();
	open_bus(3);
	for (size_t i = 0; i < length_of(probes); i++) {
		gate_close(&probes[i].gate);
		listen_with(&probes[i], WEIR_BUS_TAGS("t"));
	}
	assert_reaches(send_number("t", 0, NO_WAIT), 5);
	settle();
	for (size_t i = 0; i < length_of(probes); i++)
		running += probes[i].gate.waiting;
	ck_assert_uint_eq(running, 3);
	for (size_t i = 0; i < length_of(probes); i++)
		gate_open(&probes[i].gate);
	destroy_bus();
}

TEST(a_slow_handler_with_a_backlog_lets_another_mailbox_have_the_worker)
{
	clock_freeze();
	open_bus(1);
	listen_with(&probe, WEIR_BUS_TAGS("slow"));
	listen_with(&after, WEIR_BUS_TAGS("other"));
	jam(&probe, "slow", 100);
	gate_admit(&probe.gate, 1);
	settle();
	assert_reaches(send_number("other", 7, NO_WAIT), 1);
	clock_advance(weir_ms(100));
	gate_admit(&probe.gate, 20);
	assert_got(&after, "7");
	gate_open(&probe.gate);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 101);
}

static void overfill_own_mailbox(struct probe *self, const struct weir_bus_delivery *delivery)
{
	if (self->calls)
		return;
	assert_reaches(send_number(delivery->tag, 1, HANG_GUARD), 1);
	assert_fails(send_number(delivery->tag, 2, HANG_GUARD), -EAGAIN, "does not wait");
}

TEST(a_handler_may_publish_and_a_full_mailbox_then_fails_at_once)
{
	clock_freeze();
	open_bus(1);
	probe.react = overfill_own_mailbox;
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 1);
	assert_reaches(send_number("t", 0, NO_WAIT), 1);
	assert_got(&probe, "0 1");
	destroy_bus();
}

TEST(a_slow_handler_gives_up_the_worker_after_one_call_that_outlasts_a_tick)
{
	clock_freeze();
	open_bus(1);
	listen_with(&probe, WEIR_BUS_TAGS("slow"), .overflow = WEIR_BUS_DROP_OLDEST);
	listen_with(&after, WEIR_BUS_TAGS("other"));
	jam(&probe, "slow", 100);
	assert_reaches(send_number("other", 7, NO_WAIT), 1);
	clock_advance(weir_ms(100));
	gate_admit(&probe.gate, 1);
	settle();
	ck_assert_uint_eq(after.calls, 1);
	gate_open(&probe.gate);
	destroy_bus();
}

static void ignore(void *context, const struct weir_bus_delivery *delivery)
{
	(void)context;
	(void)delivery;
}

static void overfill_the_first_bus(void *unused)
{
	(void)unused;
	assert_reaches(send_number("t", 1, NO_WAIT), 1);
	assert_fails(send_number("t", 2, NO_WAIT), -EAGAIN, "does not wait");
}

static void end_a_second_bus(struct probe *self, const struct weir_bus_delivery *delivery)
{
	const struct weir_bus_subscription subscription = {WEIR_BUS_TAGS(delivery->tag),
							   .handler = ignore,
							   .free_context = overfill_the_first_bus};
	struct weir_bus *second;

	if (self->calls)
		return;
	assert_ok(weir_bus_create(&second, NULL));
	ck_assert_int_gt(weir_bus_subscribe(second, &subscription), 0);
	assert_ok(weir_bus_destroy(second, HANG_GUARD));
}

TEST(a_handler_does_not_wait_for_its_own_bus_even_by_way_of_another_ones_callback)
{
	open_bus(1);
	probe.react = end_a_second_bus;
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 1);
	assert_reaches(send_number("t", 0, NO_WAIT), 1);
	assert_got(&probe, "0 1");
	destroy_bus();
}

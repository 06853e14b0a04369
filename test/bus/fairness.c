/* Publishers that compete for the room in a mailbox. */
#include "bus/fixture.h"

static struct probe probe, other;

#define WAITING_TO_SEND(to, what)                                                                  \
	{                                                                                          \
		.tag = (to), .number = (what), .timeout = HANG_GUARD                               \
	}

/* Lets one call end, and outlasts the time for which publishers hold out for more room. */
static void take_one(struct probe *reader)
{
	gate_admit(&reader->gate, 1);
	settle();
	clock_run_for(weir_ms(5));
	settle();
}

TEST_EACH(waiting_publishers_get_room_in_the_order_in_which_they_came, 2)
{
	struct sender senders[6];

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = variant ? 0 : 1,
		    .capacity_bytes = variant ? 1 : 0);
	jam(&probe, "t", 1);
	for (int i = 0; i < 6; i++) {
		senders[i] = (struct sender)WAITING_TO_SEND("t", i + 2);
		start_waiting(&senders[i]);
	}
	gate_open(&probe.gate);
	for (int i = 0; i < 6; i++)
		ck_assert_int_eq(finish_waiting(&senders[i]), 1);
	destroy_bus();
	assert_got(&probe, "0 1 2 3 4 5 6 7");
}

TEST(a_newcomer_gets_only_the_room_that_waiting_publishers_do_not_need)
{
	struct sender sender = WAITING_TO_SEND("t", 9);

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 8);
	jam(&probe, "t", 8);
	start_waiting(&sender);
	gate_admit(&probe.gate, 2);
	settle();
	assert_reaches(send_number("t", 10, NO_WAIT), 1);
	assert_fails(send_number("t", 11, NO_WAIT), -ETIMEDOUT, "full");
	clock_run_for(weir_ms(5));
	ck_assert_int_eq(finish_waiting(&sender), 1);
	gate_open(&probe.gate);
	destroy_bus();
}

TEST(a_large_message_does_not_use_up_the_bytes_that_a_waiting_publisher_has_earned)
{
	static const int body[1000] = {10};
	const struct weir_bus_message large = {WEIR_BUS_TAGS("t"), .body = body,
					       .size = sizeof(body)};
	struct sender sender = WAITING_TO_SEND("t", 9);

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 8, .capacity_bytes = sizeof(body));
	jam(&probe, "t", 8);
	start_waiting(&sender);
	gate_admit(&probe.gate, 2);
	settle();
	assert_reaches(weir_bus_publish(bus, &large, NO_WAIT), 1);
	clock_run_for(weir_ms(5));
	settle();
	ck_assert(thread_is_done(sender.thread));
	ck_assert_int_eq(finish_waiting(&sender), 1);
	gate_open(&probe.gate);
	destroy_bus();
}

TEST(a_publisher_is_not_starved_by_two_mailboxes_that_others_fill_by_turns)
{
	struct sender sender = WAITING_TO_SEND("both", 9);

	open_bus(2);
	listen_with(&probe, WEIR_BUS_TAGS("a", "both"), .capacity = 2);
	listen_with(&other, WEIR_BUS_TAGS("b", "both"), .capacity = 2);
	jam(&probe, "a", 2);
	jam(&other, "b", 2);
	start_waiting(&sender);
	take_one(&probe);
	assert_fails(send_number("a", 3, NO_WAIT), -ETIMEDOUT, "full");
	take_one(&other);
	ck_assert_int_eq(finish_waiting(&sender), 2);
	gate_open(&probe.gate);
	gate_open(&other.gate);
	destroy_bus();
	assert_got(&probe, "0 1 2 9");
}

TEST(a_publisher_that_goes_on_to_wait_for_a_stuck_handler_blocks_nobody_behind_it)
{
	struct sender first = WAITING_TO_SEND("both", 9), second = WAITING_TO_SEND("a", 2);

	open_bus(2);
	listen_with(&probe, WEIR_BUS_TAGS("a", "both"), .capacity = 1);
	listen_with(&other, WEIR_BUS_TAGS("b", "both"), .capacity = 1);
	jam(&probe, "a", 1);
	jam(&other, "b", 1);
	start_waiting(&first);
	start_waiting(&second);
	gate_open(&probe.gate);
	ck_assert_int_eq(finish_waiting(&second), 1);
	assert_got(&probe, "0 1 2");
	gate_open(&other.gate);
	ck_assert_int_eq(finish_waiting(&first), 2);
	destroy_bus();
}

TEST(a_publisher_may_wait_for_any_number_of_mailboxes_in_turn)
{
	static struct probe probes[40];
	struct sender sender = WAITING_TO_SEND("t", 2);

	open_bus(length_of(probes));
	for (size_t i = 0; i < length_of(probes); i++) {
		const char own[] = {'#', (char)('0' + i), '\0'};

		listen_with(&probes[i], WEIR_BUS_TAGS("t", own), .capacity = 1);
		jam(&probes[i], own, 1);
	}
	start_waiting(&sender);
	for (size_t i = 0; i < length_of(probes); i++) {
		gate_open(&probes[i].gate);
		settle();
	}
	ck_assert_int_eq(finish_waiting(&sender), length_of(probes));
	destroy_bus();
	for (size_t i = 0; i < length_of(probes); i++)
		assert_got(&probes[i], "0 1 2");
}

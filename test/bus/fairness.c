/* Publishers that compete for the room in a mailbox. */
#include "bus/fixture.h"
#include "bus/line.h"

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

static atomic_size_t passes;

static void keep_passing(void *unused)
{
	(void)unused;
	for (int i = 0; i <= WEIR_PASSES_IN_A_TURN; i++) {
		assert_reaches(send_number("t", 0, HANG_GUARD), 1);
		passes++;
	}
}

/* Two wait, and the first gets its turn. The second holds out, though there is ample room. */
static void begin_a_turn(struct sender *second)
{
	const int capacity = 4 * WEIR_PASSES_IN_A_TURN;
	struct sender first = WAITING_TO_SEND("t", 1);

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = (size_t)capacity);
	jam(&probe, "t", capacity);
	start_waiting(&first);
	start_waiting(second);
	gate_admit(&probe.gate, (size_t)capacity / 2 + 1);
	ck_assert_int_eq(finish_waiting(&first), 1);
	settle();
	ck_assert(!thread_is_done(second->thread));
}

TEST(a_publisher_that_never_pauses_gives_way_after_a_turn)
{
	struct sender second = WAITING_TO_SEND("t", 2);
	struct thread *passer;

	begin_a_turn(&second);
	passer = thread_start(keep_passing, NULL);
	wait_until(passes >= WEIR_PASSES_IN_A_TURN);
	settle();
	ck_assert_uint_eq(passes, WEIR_PASSES_IN_A_TURN);
	/* One that cannot wait takes what room there is. */
	assert_reaches(send_number("t", 3, NO_WAIT), 1);
	gate_open(&probe.gate);
	ck_assert_int_eq(finish_waiting(&second), 1);
	thread_join(passer);
	destroy_bus();
}

TEST_EACH(a_turn_that_is_not_used_up_ends_after_a_millisecond_or_once_the_mailbox_is_idle, 2)
{
	struct sender second = WAITING_TO_SEND("t", 2);

	begin_a_turn(&second);
	if (variant)
		gate_open(&probe.gate);
	else
		clock_run_for(weir_ms(1));
	ck_assert_int_eq(finish_waiting(&second), 1);
	gate_open(&probe.gate);
	destroy_bus();
}

TEST(a_line_with_room_for_all_holds_out_only_once)
{
	struct sender senders[4];

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 20);
	jam(&probe, "t", 20);
	for (int i = 0; i < 4; i++) {
		senders[i] = (struct sender)WAITING_TO_SEND("t", i);
		start_waiting(&senders[i]);
	}
	gate_admit(&probe.gate, 4);
	clock_run_for(weir_ms(1));
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(finish_waiting(&senders[i]), 1);
	gate_open(&probe.gate);
	destroy_bus();
}

TEST(a_publisher_that_times_out_at_the_front_passes_the_watch_on)
{
	struct sender first = {.tag = "t", .timeout = weir_ms(5)}, second = WAITING_TO_SEND("t", 2);

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 1);
	jam(&probe, "t", 1);
	start_waiting(&first);
	start_waiting(&second);
	clock_run_for(weir_ms(5));
	ck_assert_int_eq(finish_waiting(&first), -ETIMEDOUT);
	gate_open(&probe.gate);
	ck_assert_int_eq(finish_waiting(&second), 1);
	destroy_bus();
	assert_got(&probe, "0 1 2");
}

TEST_EACH(closing_or_unsubscribing_wakes_a_whole_line, 2)
{
	struct sender senders[3];

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 1);
	jam(&probe, "t", 1);
	for (int i = 0; i < 3; i++) {
		senders[i] = (struct sender)WAITING_TO_SEND("t", i);
		start_waiting(&senders[i]);
	}
	assert_fails(variant ? weir_bus_close(bus, NO_WAIT)
			     : weir_bus_unsubscribe(bus, probe.id, NO_WAIT),
		     -ETIMEDOUT, "");
	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(finish_waiting(&senders[i]), variant ? -ESHUTDOWN : 0);
	gate_open(&probe.gate);
	destroy_bus();
}

#define CROWD 24
#define EACH 300

static atomic_size_t reached;

static void send_to_any(void *unused, size_t index)
{
	static const char *const tags[] = {"a", "b", "c", "ab", "bc", "abc"};
	struct random random = random_start(index);

	(void)unused;
	for (int i = 0; i < EACH; i++) {
		const char *tag = tags[random_below(&random, length_of(tags))];

		assert_reaches(send_number(tag, i, HANG_GUARD), (int)strlen(tag));
		reached += strlen(tag);
	}
}

/* No timeout can make up for a lost wake-up. */
TEST_EACH(a_crowd_gets_through_overlapping_small_mailboxes_while_time_stands_still, 6)
{
	static struct probe third;
	const size_t capacity = (size_t)1 << variant;

	clock_freeze();
	open_bus(1 + (unsigned)variant % 3);
	listen_with(&probe, WEIR_BUS_TAGS("a", "ab", "abc"), .capacity = capacity);
	listen_with(&other, WEIR_BUS_TAGS("b", "ab", "bc", "abc"), .capacity = capacity + 1);
	listen_with(&third, WEIR_BUS_TAGS("c", "bc", "abc"), .capacity_bytes = 50 * capacity);
	threads_run(CROWD, send_to_any, NULL);
	destroy_bus();
	ck_assert_uint_eq(probe.calls + other.calls + third.calls, reached);
}

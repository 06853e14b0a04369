/* Ending a subscription, from outside and from a handler. */
#include "bus/fixture.h"

static struct probe probe, other;

static void unsubscribe_the_probe(void *unused)
{
	(void)unused;
	assert_ok(weir_bus_unsubscribe(bus, probe.id, HANG_GUARD));
	ck_assert_uint_eq(probe.calls, 1);
	ck_assert_uint_eq(probe.contexts_freed, 1);
}

TEST_EACH(after_unsubscribe_the_handler_is_not_running_and_never_will_be, 2)
{
	struct thread *thread;

	clock_freeze();
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"),
		    .overflow = variant ? WEIR_BUS_DROP_OLDEST : WEIR_BUS_WAIT);
	jam(&probe, "t", 5);
	thread = thread_start(unsubscribe_the_probe, NULL);
	settle();
	ck_assert(!thread_is_done(thread));
	assert_reaches(send_number("t", 6, NO_WAIT), 0);
	gate_open(&probe.gate);
	thread_join(thread);
	ck_assert_uint_eq(bus_stats().discarded, 5);
	destroy_bus();
	assert_got(&probe, "0");
}

TEST(an_unsubscribe_that_times_out_still_ends_the_subscription)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	jam(&probe, "t", 5);
	assert_fails(weir_bus_unsubscribe(bus, probe.id, weir_ms(1)), -ETIMEDOUT, "still running");
	ck_assert_uint_eq(probe.contexts_freed, 0);
	assert_fails(weir_bus_close(bus, NO_WAIT), -ETIMEDOUT, "workers busy: 1");
	gate_open(&probe.gate);
	destroy_bus();
	ck_assert_uint_eq(probe.contexts_freed, 1);
	assert_got(&probe, "0");
}

TEST(unsubscribing_twice_is_an_error_and_ids_are_not_reused)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	assert_ok(weir_bus_unsubscribe(bus, probe.id, NO_WAIT));
	listen_with(&other, WEIR_BUS_TAGS("t"));
	assert_fails(weir_bus_unsubscribe(bus, probe.id, NO_WAIT), -ENOENT, "no subscriber 1");
	assert_fails(weir_bus_unsubscribe(bus, 0, NO_WAIT), -ENOENT, "no subscriber 0");
	assert_fails(weir_bus_unsubscribe(bus, -EINVAL, NO_WAIT), -ENOENT, "no subscriber -22");
	assert_reaches(send_number("t", 1, NO_WAIT), 1);
	destroy_bus();
	ck_assert_uint_eq(probe.contexts_freed, 1);
}

TEST(unsubscribing_does_not_wait_for_a_worker_that_another_handler_holds)
{
	open_bus(1);
	listen_with(&probe, WEIR_BUS_TAGS("stuck"));
	listen_with(&other, WEIR_BUS_TAGS("t"));
	jam(&probe, "stuck", 0);
	assert_reaches(send_number("t", 1, NO_WAIT), 1);
	assert_ok(weir_bus_unsubscribe(bus, other.id, NO_WAIT));
	ck_assert_uint_eq(other.contexts_freed, 1);
	gate_open(&probe.gate);
	destroy_bus();
	assert_got(&other, "");
}

TEST(unsubscribing_frees_a_publisher_that_waits_for_that_mailbox)
{
	struct sender sender = {.tag = "t", .number = 2, .timeout = HANG_GUARD};

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 1);
	jam(&probe, "t", 1);
	listen_with(&other, WEIR_BUS_TAGS("t"));
	start_waiting(&sender);
	assert_fails(weir_bus_unsubscribe(bus, probe.id, NO_WAIT), -ETIMEDOUT, "still running");
	ck_assert_int_eq(finish_waiting(&sender), 1);
	assert_got(&other, "2");
	gate_open(&probe.gate);
	destroy_bus();
}

static void hand_over(struct probe *self, const struct weir_bus_delivery *delivery)
{
	assert_ok(weir_bus_unsubscribe(bus, self->id, HANG_GUARD));
	listen_with(&other, WEIR_BUS_TAGS(delivery->tag));
	assert_reaches(send_number(delivery->tag, 9, HANG_GUARD), 1);
}

TEST(a_handler_may_unsubscribe_itself_subscribe_and_publish)
{
	clock_freeze();
	open_bus(1);
	probe.react = hand_over;
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	jam(&probe, "t", 3);
	gate_open(&probe.gate);
	assert_got(&other, "9");
	ck_assert_uint_eq(probe.contexts_freed, 1);
	destroy_bus();
	assert_got(&probe, "0");
}

static void unsubscribe_each_other(struct probe *self, const struct weir_bus_delivery *delivery)
{
	(void)delivery;
	assert_ok(weir_bus_unsubscribe(bus, self == &probe ? other.id : probe.id, HANG_GUARD));
}

TEST(two_running_handlers_may_unsubscribe_each_other_and_no_new_call_starts)
{
	clock_freeze();
	open_bus(2);
	probe.react = other.react = unsubscribe_each_other;
	listen_with(&probe, WEIR_BUS_TAGS("a"));
	listen_with(&other, WEIR_BUS_TAGS("b"));
	jam(&probe, "a", 0);
	jam(&other, "b", 3);
	gate_open(&probe.gate);
	assert_got(&probe, "0");
	ck_assert_uint_eq(other.contexts_freed, 0);
	gate_open(&other.gate);
	destroy_bus();
	assert_got(&other, "0");
	ck_assert_uint_eq(probe.contexts_freed + other.contexts_freed, 2);
}

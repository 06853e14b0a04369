/* Closing and destroying a bus. */
#include "bus/bus.h"
#include "bus/fixture.h"

static struct probe probe, other;

static void close_and_count(void *unused)
{
	(void)unused;
	assert_ok(weir_bus_close(bus, HANG_GUARD));
	ck_assert_uint_eq(probe.calls, 4);
}

TEST(closing_wakes_waiting_publishers_and_delivers_what_was_accepted)
{
	struct sender sender = {.tag = "t", .number = 4, .timeout = HANG_GUARD};
	struct thread *closer;

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 3);
	jam(&probe, "t", 3);
	start_waiting(&sender);
	closer = thread_start(close_and_count, NULL);
	ck_assert_int_eq(finish_waiting(&sender), -ESHUTDOWN);
	settle();
	ck_assert(!thread_is_done(closer));
	gate_open(&probe.gate);
	thread_join(closer);
	assert_fails(send_number("unknown", 5, NO_WAIT), -ESHUTDOWN, "news: the bus is closed");
	assert_fails(try_to_listen(&other, (struct weir_bus_subscription){WEIR_BUS_TAGS("t")}),
		     -ESHUTDOWN, "closed");
	destroy_bus();
	assert_got(&probe, "0 1 2 3");
	ck_assert_uint_eq(other.contexts_freed, 0);
}

TEST(a_close_that_times_out_says_what_is_left_and_can_be_repeated)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	jam(&probe, "t", 3);
	assert_fails(weir_bus_close(bus, weir_ms(1)), -ETIMEDOUT, "messages waiting: 3");
	gate_open(&probe.gate);
	close_and_count(NULL);
	destroy_bus();
}

static void publish_too_late(struct probe *self, const struct weir_bus_delivery *delivery)
{
	(void)self;
	assert_fails(send_number(delivery->tag, 9, NO_WAIT), -ESHUTDOWN, "closed");
}

TEST(a_destroy_that_times_out_discards_the_rest_and_the_bus_outlasts_its_handler)
{
	struct sender sender = {.tag = "t", .number = 4, .timeout = HANG_GUARD};

	open_bus(1);
	probe.react = publish_too_late;
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = 3);
	listen_with(&other, WEIR_BUS_TAGS("other"));
	jam(&probe, "t", 3);
	assert_reaches(send_number("other", 1, NO_WAIT), 1);
	start_waiting(&sender);
	assert_fails(weir_bus_destroy(bus, NO_WAIT), -ETIMEDOUT, "messages waiting: 4");
	ck_assert_int_eq(finish_waiting(&sender), -ESHUTDOWN);
	ck_assert_uint_eq(other.contexts_freed, 1);
	gate_open(&probe.gate);
	wait_until(probe.contexts_freed == 1);
	assert_got(&probe, "0");
	assert_got(&other, "");
}

static void destroy_from_inside(struct probe *self, const struct weir_bus_delivery *delivery)
{
	(void)self;
	(void)delivery;
	assert_fails(weir_bus_close(bus, HANG_GUARD), -EDEADLK, "own callback");
	assert_fails(weir_bus_destroy(bus, HANG_GUARD), -EDEADLK, "own callback");
}

TEST(a_handler_may_close_and_destroy_its_own_bus)
{
	clock_freeze();
	open_bus(0);
	probe.react = destroy_from_inside;
	listen_with(&probe, WEIR_BUS_TAGS("quit"));
	assert_reaches(send_number("quit", 0, NO_WAIT), 1);
	wait_until(probe.contexts_freed == 1);
}

/* The publisher is held up after it has stored the message, on its way to fetch a worker. */
TEST(a_bus_that_its_handler_destroys_outlasts_a_publish_that_has_stored_its_message)
{
	struct sender sender = {.tag = "t", .timeout = HANG_GUARD};

	open_bus(1);
	probe.react = destroy_from_inside;
	listen_with(&probe, WEIR_BUS_TAGS("quit"));
	listen_with(&other, WEIR_BUS_TAGS("t"));
	jam(&probe, "quit", 0);
	weir__lock(&bus->crew.lock);
	start_waiting(&sender);
	/* Unlocked with no wake-up, so that the worker gets there first. */
	bus->crew.lock.state = WEIR_LOCK_FREE;
	gate_open(&probe.gate);
	wait_until(probe.contexts_freed == 1);
	settle();
	ck_assert_uint_eq(bus->ref.count, 1);
	weir__bell_ring(&bus->crew.lock.freed);
	ck_assert_int_eq(finish_waiting(&sender), 1);
}

static void close_at_once(void *unused)
{
	(void)unused;
	assert_ok(weir_bus_close(bus, NO_WAIT));
}

TEST(a_publish_that_is_overtaken_by_close_on_its_way_to_a_mailbox_fails)
{
	struct sender sender = {.tag = "t", .timeout = HANG_GUARD};
	struct weir_lock *lock;
	struct thread *closer;

	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	lock = &TAILQ_FIRST(&bus->subscribers)->mailbox.lock;
	weir__lock(lock);
	start_waiting(&sender);
	closer = thread_start(close_at_once, NULL);
	settle();
	weir__unlock(lock);
	ck_assert_int_eq(finish_waiting(&sender), -ESHUTDOWN);
	thread_join(closer);
	destroy_bus();
	assert_got(&probe, "");
}

static atomic_size_t accepted, calls_at_close;

static void publish_or_close(void *unused, size_t index)
{
	int result;

	(void)unused;
	if (index == 0) {
		wait_until(accepted >= 100);
		assert_ok(weir_bus_close(bus, HANG_GUARD));
		calls_at_close = other.calls;
		return;
	}
	while ((result = send_number("t", 0, HANG_GUARD)) == 2)
		accepted++;
	assert_fails(result, -ESHUTDOWN, "closed");
}

TEST_EACH(a_publish_that_races_with_close_is_delivered_to_all_before_it_returns_or_to_none, 20)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"), .capacity = (size_t)variant);
	listen_with(&other, WEIR_BUS_TAGS("t"));
	threads_run(3, publish_or_close, NULL);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, accepted);
	ck_assert_uint_eq(calls_at_close, accepted);
}

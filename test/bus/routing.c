/* Who gets a message, and what they get. */
#include <stdio.h>
#include <stdlib.h>

#include "base/rcu.h"
#include "bus/bus.h"
#include "bus/fixture.h"

static struct probe probe, other;

#define send_to(...)                                                                               \
	weir_bus_publish(bus, &(struct weir_bus_message){WEIR_BUS_TAGS(__VA_ARGS__)}, NO_WAIT)

TEST(a_subscriber_gets_a_message_once_with_the_first_of_the_publishers_tags_that_it_has)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("#pizza", "#pasta", "#beer", "#beer"));
	assert_reaches(send_to("#pasta", "#wine", "#spaghetti"), 1);
	wait_until(probe.calls == 1);
	ck_assert_str_eq(probe.tag, "#pasta");
	listen_with(&other, WEIR_BUS_TAGS("#pizza", "#wine"));
	assert_reaches(send_to("#soup", "#beer", "#wine", "#pizza", "#beer"), 2);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 2);
	ck_assert_str_eq(probe.tag, "#beer");
	ck_assert_uint_eq(other.calls, 1);
	ck_assert_str_eq(other.tag, "#wine");
}

TEST(tags_match_exactly_and_by_case)
{
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("#pasta"));
	assert_reaches(send_to("#Pasta", "#past", "#pastas", "pasta", "#pasta ", "*"), 0);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 0);
}

static const size_t sizes[] = {0, 1, 15, 200, 256, 257, 513, 65536, (1 << 20) + 257, 3 << 20};
static _Atomic(const void *) bodies[2];

static void check_contents(struct probe *reader, const struct weir_bus_delivery *delivery)
{
	const unsigned char *body = delivery->body;
	const size_t round = reader->calls;

	ck_assert_uint_eq(delivery->size, sizes[round / 2]);
	ck_assert_uint_eq((uintptr_t)body % _Alignof(max_align_t), 0);
	for (size_t i = 0; i < delivery->size; i++)
		assert_that(body[i] == (i + round) % 251);
	ck_assert_uint_eq(delivery->header_count, round % 2 * 2);
	if (delivery->header_count) {
		ck_assert_str_eq(delivery->headers[0].name, "From");
		ck_assert_str_eq(delivery->headers[0].value, "a\nb \xff");
		ck_assert_str_eq(delivery->headers[1].name, "From");
		ck_assert_str_eq(delivery->headers[1].value, "");
	}
}

TEST(headers_and_body_arrive_unchanged_though_the_publisher_reuses_its_buffers)
{
	unsigned char *body = test_calloc(sizes[length_of(sizes) - 1], 1);

	open_bus(0);
	probe.react = check_contents;
	gate_close(&probe.gate);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	for (size_t round = 0; round < 2 * length_of(sizes); round++) {
		char tag[] = "t", name[] = "From", value[] = "a\nb \xff";
		struct weir_bus_header headers[] = {{name, value}, {name, ""}};
		const struct weir_bus_message message = {
			WEIR_BUS_TAGS(tag), .body = body, .size = sizes[round / 2],
			.headers = headers, .header_count = round % 2 * 2};

		for (size_t i = 0; i < message.size; i++)
			body[i] = (unsigned char)((i + round) % 251);
		assert_reaches(weir_bus_publish(bus, &message, NO_WAIT), 1);
		tag[0] = name[0] = value[0] = '?';
		memset(headers, 0, sizeof(headers));
	}
	free(body);
	gate_open(&probe.gate);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 2 * length_of(sizes));
	ck_assert_str_eq(probe.tag, "t");
}

static void note_address(struct probe *reader, const struct weir_bus_delivery *delivery)
{
	bodies[reader == &other] = delivery->body;
}

TEST(a_large_body_is_stored_once_for_all_its_subscribers)
{
	static const char body[65536];
	const struct weir_bus_message message = {WEIR_BUS_TAGS("t"), .body = body,
						 .size = sizeof(body)};

	open_bus(0);
	probe.react = other.react = note_address;
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	listen_with(&other, WEIR_BUS_TAGS("t"));
	assert_reaches(weir_bus_publish(bus, &message, NO_WAIT), 2);
	destroy_bus();
	ck_assert_ptr_nonnull(bodies[0]);
	ck_assert_ptr_eq(bodies[0], bodies[1]);
}

static size_t count_memory_calls_in_a_burst(void)
{
	const size_t before = faults_memory_calls_here();

	jam(&probe, "t", 2000);
	gate_open(&probe.gate);
	settle();
	return faults_memory_calls_here() - before;
}

TEST(small_messages_need_no_malloc_in_the_steady_state)
{
	clock_freeze();
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	ck_assert_uint_gt(count_memory_calls_in_a_burst(), 0);
	for (int i = 0; i < WEIR_USES_BEFORE_POOLING + 10; i++)
		count_memory_calls_in_a_burst();
	ck_assert_uint_eq(count_memory_calls_in_a_burst(), 0);
	ck_assert_str_eq(weir_error_message(), "no error");
	destroy_bus();
}

#define PUBLISHERS 4
#define EACH 5000

/* Not atomic, so that two calls at once are a race. */
static void check_order(void *context, const struct weir_bus_delivery *delivery)
{
	int *next = context;
	const int number = *(const int *)delivery->body;

	assert_that(next[PUBLISHERS]++ == 0);
	assert_that(number % EACH == next[number / EACH]++);
	next[PUBLISHERS]--;
}

static void send_in_order(void *unused, size_t index)
{
	(void)unused;
	for (int i = 0; i < EACH; i++)
		assert_reaches(send_number("t", (int)index * EACH + i, HANG_GUARD), 3);
}

TEST(each_publishers_messages_arrive_in_order_one_call_at_a_time)
{
	static int next[3][PUBLISHERS + 1];

	open_bus(4);
	for (size_t i = 0; i < 3; i++) {
		const struct weir_bus_subscription subscription = {
			WEIR_BUS_TAGS("t"), .handler = check_order, .context = next[i],
			.capacity = 500 * i};

		ck_assert_int_gt(weir_bus_subscribe(bus, &subscription), 0);
	}
	threads_run(PUBLISHERS, send_in_order, NULL);
	destroy_bus();
	for (size_t i = 0; i < 3 * PUBLISHERS; i++)
		ck_assert_int_eq(next[i / PUBLISHERS][i % PUBLISHERS], EACH);
}

TEST(a_subscription_is_live_at_once_and_an_idle_bus_delivers_while_time_stands_still)
{
	clock_freeze();
	open_bus(0);
	assert_reaches(send_number("t", 1, NO_WAIT), 0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	assert_reaches(send_number("t", 2, NO_WAIT), 1);
	assert_got(&probe, "2");
	settle();
	assert_reaches(send_number("t", 3, NO_WAIT), 1);
	assert_got(&probe, "2 3");
	destroy_bus();
}

TEST(an_idle_bus_has_no_worker_and_wakes_no_thread)
{
	clock_freeze();
	open_bus(0);
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	assert_reaches(send_number("t", 1, NO_WAIT), 1);
	clock_run_for(weir_minutes(2));
	ck_assert_uint_eq(count_threads("weir-worker"), 0);
	ck_assert_int_eq(clock_next_deadline(), INT64_MAX);
	destroy_bus();
}

static void ignore(void *context, const struct weir_bus_delivery *delivery)
{
	(void)context;
	(void)delivery;
}

static size_t count_members_to_walk(const char *tag)
{
	struct weir_match match;

	weir__rcu_read_lock();
	weir__match_begin(&match, &bus->index);
	weir__match_add(&match, &bus->index, tag, strlen(tag));
	weir__rcu_read_unlock();
	return match.count ? (size_t)(match.heap[0].end - match.heap[0].next) : 0;
}

/* The benchmark has the timing, as bus-many/one. */
TEST(a_publish_visits_none_of_100000_subscribers_that_do_not_match_or_have_left)
{
	const int64_t count = 100000;
	char tag[16];

	open_bus(0);
	for (int64_t id = 1; id <= count; id++) {
		const struct weir_bus_subscription subscription = {WEIR_BUS_TAGS(tag, "all"),
								   .handler = ignore};

		snprintf(tag, sizeof(tag), "%d", (int)id);
		assert_that(weir_bus_subscribe(bus, &subscription) == id);
	}
	ck_assert_uint_eq(count_members_to_walk("777"), 1);
	assert_reaches(send_to("777", "778"), 2);
	assert_reaches(send_to("777", "all"), (int)count);
	for (int64_t id = 2; id <= count; id++)
		assert_ok(weir_bus_unsubscribe(bus, id, HANG_GUARD));
	ck_assert_uint_le(count_members_to_walk("all"), 3);
	assert_reaches(send_to("777", "all"), 1);
	ck_assert_uint_eq(bus_stats().tags, 2);
	destroy_bus();
}

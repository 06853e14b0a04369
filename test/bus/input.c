/* Bad input, and running out of memory. */
#include <stdlib.h>

#include "bus/fixture.h"

static struct probe probe, other;

#define publish(...) weir_bus_publish(bus, &(struct weir_bus_message){__VA_ARGS__}, NO_WAIT)
#define subscribe(...) try_to_listen(&other, (struct weir_bus_subscription){__VA_ARGS__})
#define create(...) weir_bus_create(&bus, &(struct weir_bus_config){__VA_ARGS__})

static const char *tags[WEIR_BUS_MAX_SUBSCRIPTION_TAGS + 1];
static struct weir_bus_header headers[WEIR_BUS_MAX_HEADERS + 1];
static char too_long[WEIR_BUS_MAX_TAG + 2];

static void prepare(void)
{
	for (size_t i = 0; i < length_of(tags); i++)
		tags[i] = "t";
	for (size_t i = 0; i < length_of(headers); i++)
		headers[i] = (struct weir_bus_header){"a", "b"};
	memset(too_long, 'x', sizeof(too_long) - 1);
	assert_ok(create(.max_message_size = 1000));
	listen_with(&probe, WEIR_BUS_TAGS("t", too_long + 1));
}

TEST(a_bad_message_gets_a_clear_error_and_reaches_nobody)
{
	prepare();
	assert_fails(publish(.size = 0), -EINVAL, "at least one tag");
	assert_fails(publish(WEIR_BUS_TAGS("t", "")), -EINVAL, "tags[1] is empty");
	assert_fails(publish(WEIR_BUS_TAGS("t", NULL)), -EINVAL, "tags[1] is NULL");
	assert_fails(publish(WEIR_BUS_TAGS("t", too_long)), -ENAMETOOLONG, "255 bytes");
	assert_fails(publish(.tags = tags, .tag_count = 257), -E2BIG, "256 tags");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .size = 1), -EINVAL, "body is NULL");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .body = tags, .size = 1001), -EMSGSIZE, "1000");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .body = tags, .size = SIZE_MAX), -EMSGSIZE,
		     "1000");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .body = tags, .size = 999, .headers = headers,
			     .header_count = 1),
		     -EMSGSIZE, "max_message_size");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .header_count = 1), -EINVAL, "headers is NULL");
	assert_fails(publish(WEIR_BUS_TAGS("t"), .headers = headers, .header_count = 256), -E2BIG,
		     "255 headers");
	headers[1].value = NULL;
	assert_fails(publish(WEIR_BUS_TAGS("t"), .headers = headers, .header_count = 2), -EINVAL,
		     "headers[1].value is NULL");
	ck_assert_uint_eq(bus_stats().published, 0);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 0);
}

TEST(input_at_each_limit_is_accepted)
{
	prepare();
	ck_assert_int_gt(subscribe(.tags = tags, .tag_count = 65536, .name = too_long + 1), 0);
	assert_reaches(publish(.tags = tags, .tag_count = 256), 2);
	assert_reaches(publish(WEIR_BUS_TAGS("t"), .body = tags, .size = 1000), 2);
	assert_reaches(publish(WEIR_BUS_TAGS(too_long + 1), .body = tags, .size = 1000 - 2 * 255,
			       .headers = headers, .header_count = 255),
		       1);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, 3);
	ck_assert_str_eq(probe.tag, too_long + 1);
}

static void check_ends(struct probe *self, const struct weir_bus_delivery *delivery)
{
	const size_t size = self->calls ? (size_t)1 << (self->calls - 1) : 0;

	ck_assert_uint_eq(delivery->size, size);
	ck_assert_ptr_nonnull(delivery->body);
	if (size)
		ck_assert_uint_eq(((const unsigned char *)delivery->body)[size - 1], self->calls);
}

TEST(by_default_a_body_may_be_anything_from_empty_to_16_mib)
{
	const size_t limit = (size_t)16 << 20;
	unsigned char *body = test_calloc(limit + 1, 1);
	unsigned char sent = 1;

	open_bus(0);
	probe.react = check_ends;
	listen_with(&probe, WEIR_BUS_TAGS("t"));
	assert_reaches(publish(WEIR_BUS_TAGS("t")), 1);
	for (size_t size = 1; size <= limit; size *= 2) {
		const struct weir_bus_message message = {WEIR_BUS_TAGS("t"), .body = body,
							 .size = size};

		body[size - 1] = sent++;
		assert_reaches(weir_bus_publish(bus, &message, HANG_GUARD), 1);
	}
	assert_fails(publish(WEIR_BUS_TAGS("t"), .body = body, .size = limit + 1), -EMSGSIZE,
		     "16777216");
	free(body);
	destroy_bus();
	ck_assert_uint_eq(probe.calls, sent);
}

TEST(a_bad_subscription_gets_a_clear_error_and_leaves_no_trace)
{
	prepare();
	assert_fails(subscribe(.tags = tags), -EINVAL, "at least one tag");
	assert_fails(subscribe(WEIR_BUS_TAGS("u", "")), -EINVAL, "tags[1] is empty");
	assert_fails(subscribe(WEIR_BUS_TAGS("u", too_long)), -ENAMETOOLONG, "tags[1]");
	assert_fails(subscribe(.tags = tags, .tag_count = 65537), -E2BIG, "65536 tags");
	assert_fails(subscribe(WEIR_BUS_TAGS("u"), .name = too_long), -EINVAL, "name");
	assert_fails(subscribe(WEIR_BUS_TAGS("u"), .overflow = 3), -EINVAL, "overflow");
	assert_fails(subscribe(WEIR_BUS_TAGS("u"), .reserved = 1), -EINVAL, "reserved");
	assert_fails(weir_bus_subscribe(bus, &(struct weir_bus_subscription){WEIR_BUS_TAGS("u")}),
		     -EINVAL, "needs a handler");
	ck_assert_uint_eq(bus_stats().tags, 2);
	destroy_bus();
	ck_assert_uint_eq(other.contexts_freed, 0);
}

TEST(a_bad_config_or_a_null_argument_gets_a_clear_error)
{
	memset(too_long, 'x', sizeof(too_long) - 1);
	assert_fails(create(.name = too_long), -EINVAL, "name");
	assert_fails(create(.workers = 1025), -EINVAL, "1024 workers");
	assert_fails(create(.max_message_size = SIZE_MAX), -EINVAL, "max_message_size");
	assert_fails(weir_bus_create(NULL, NULL), -EINVAL, "bus is NULL");
	assert_fails(publish(WEIR_BUS_TAGS("t")), -EINVAL, "weir_bus_publish: bus is NULL");
	assert_fails(subscribe(WEIR_BUS_TAGS("t")), -EINVAL, "bus is NULL");
	assert_fails(weir_bus_unsubscribe(NULL, 1, NO_WAIT), -EINVAL, "bus is NULL");
	assert_fails(weir_bus_close(NULL, NO_WAIT), -EINVAL, "bus is NULL");
	assert_ok(weir_bus_destroy(NULL, NO_WAIT));
	assert_ok(weir_bus_create(&bus, NULL));
	ck_assert_str_eq(weir_bus_get_name(bus), "bus-1");
	ck_assert_uint_ge(bus_stats().workers, 2);
	assert_fails(weir_bus_publish(bus, NULL, NO_WAIT), -EINVAL, "message is NULL");
	assert_fails(weir_bus_subscribe(bus, NULL), -EINVAL, "subscription is NULL");
	assert_fails(weir_bus_get_stats(bus, NULL), -EINVAL, "stats is NULL");
	assert_fails(weir_bus_list_mailboxes(bus, NULL, NULL), -EINVAL, "visit is NULL");
	assert_ok(weir_bus_destroy(bus, NO_WAIT));
}

static void subscribe_and_publish_despite_failures(void)
{
	static const char body[2000];
	size_t calls = 0;

	probe = other = (struct probe){0};
	if (try_to_listen(&probe, (struct weir_bus_subscription){WEIR_BUS_TAGS("a", "b")}) < 0)
		assert_reaches(publish(WEIR_BUS_TAGS("a", "b")), 0);
	if (subscribe(WEIR_BUS_TAGS("b", "c")) < 0)
		assert_reaches(publish(WEIR_BUS_TAGS("c")), 0);
	for (size_t size = 0; size <= sizeof(body); size += sizeof(body)) {
		const int reached = publish(WEIR_BUS_TAGS("b"), .body = body, .size = size);

		ck_assert(reached == -ENOMEM || reached == (probe.id > 0) + (other.id > 0));
		calls += reached > 0;
	}
	destroy_bus();
	ck_assert_uint_eq(probe.calls, probe.id > 0 ? calls : 0);
	ck_assert_uint_eq(other.calls, other.id > 0 ? calls : 0);
	ck_assert_uint_eq(probe.contexts_freed, probe.id > 0);
}

TEST(whichever_allocation_fails_each_call_works_whole_or_not_at_all)
{
	size_t nth = 0;

	do {
		faults_fail_nth(FAULT_ANY, ++nth);
		if (weir_bus_create(&bus, NULL) == 0)
			subscribe_and_publish_despite_failures();
		else
			ck_assert_ptr_null(bus);
	} while (faults_stop());
	ck_assert_uint_gt(nth, 15);
}

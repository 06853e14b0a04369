/*
 * Publishers send seeded messages while other threads subscribe and unsubscribe.
 * Handlers check each message's tag, contents and order. Afterwards an oracle
 * works out from the publishers' logs what each subscriber had to get, and what
 * it cannot have got.
 */
#include "bus/fixture.h"

#define PUBLISHERS 3
#define CHURNERS 2
#define MESSAGES 6000
#define LIVES 400 /* of each churner's subscribers */
#define AT_ONCE 4
#define PACE (PUBLISHERS * MESSAGES / (LIVES + 20)) /* messages to a life */

static const char *const names[] = {"a", "bb", "ccc", "dddd", "eeeee", "a long tag, past 16 bytes"};

/* Everything about a message follows from who sent it, and which of theirs it was. */
struct draft {
	size_t tag_count;
	size_t tags[4];
	size_t size;
	bool has_header;
	bool is_hasty;
};

struct stamp {
	uint32_t publisher, serial;
};

static struct log {
	atomic_size_t begun, ended;
	int results[MESSAGES];
} logs[PUBLISHERS];

static struct life {
	int64_t id;
	unsigned tags; /* a bit for each name */
	enum weir_bus_overflow overflow;
	bool is_over; /* not atomic, so that a call after unsubscribe is a race */
	/* Serials below `born` ended before subscribe began; those from `live` began after it. */
	size_t born[PUBLISHERS], live[PUBLISHERS];
	size_t next[PUBLISHERS];
	bool got[PUBLISHERS][MESSAGES];
} lives[CHURNERS][LIVES];

static atomic_size_t begun_lives[CHURNERS];

static struct draft draft_of(size_t publisher, size_t serial)
{
	struct random random = random_start(100 + publisher * MESSAGES + serial);
	struct draft draft = {.tag_count = 1 + random_below(&random, 4)};

	for (size_t i = 0; i < draft.tag_count; i++)
		draft.tags[i] = random_below(&random, length_of(names));
	draft.size =
		sizeof(struct stamp) + random_below(&random, random_below(&random, 8) ? 280 : 5000);
	draft.has_header = random_below(&random, 2);
	draft.is_hasty = random_below(&random, 4) == 0;
	return draft;
}

static const char *first_match(const struct draft *draft, const struct life *life)
{
	for (size_t i = 0; i < draft->tag_count; i++)
		if (life->tags & 1U << draft->tags[i])
			return names[draft->tags[i]];
	return NULL;
}

static void handle(void *context, const struct weir_bus_delivery *delivery)
{
	struct life *life = context;
	const struct stamp *stamp = delivery->body;
	const struct draft draft = draft_of(stamp->publisher, stamp->serial);
	const unsigned char *bytes = delivery->body;

	ck_assert(!life->is_over);
	ck_assert_pstr_eq(delivery->tag, first_match(&draft, life));
	ck_assert_uint_eq(delivery->size, draft.size);
	for (size_t i = sizeof(*stamp); i < draft.size; i += 13)
		ck_assert_uint_eq(bytes[i], stamp->serial % 256);
	ck_assert_uint_eq(delivery->header_count, draft.has_header);
	if (draft.has_header)
		ck_assert_str_eq(delivery->headers[0].value, names[draft.tags[0]]);
	ck_assert_uint_ge(stamp->serial, life->next[stamp->publisher]);
	life->next[stamp->publisher] = stamp->serial + 1;
	life->got[stamp->publisher][stamp->serial] = true;
}

static int send_draft(size_t publisher, size_t serial)
{
	const struct draft draft = draft_of(publisher, serial);
	const struct stamp stamp = {(uint32_t)publisher, (uint32_t)serial};
	const struct weir_bus_header header = {"first", names[draft.tags[0]]};
	const char *tags[length_of(draft.tags)];
	unsigned char body[5008];
	const struct weir_bus_message message = {
		tags, draft.tag_count, body, draft.size, &header, draft.has_header,
	};
	int result;

	for (size_t i = 0; i < draft.tag_count; i++)
		tags[i] = names[draft.tags[i]];
	memset(body, (int)(serial % 256), draft.size);
	memcpy(body, &stamp, sizeof(stamp));
	result = weir_bus_publish(bus, &message, draft.is_hasty ? NO_WAIT : HANG_GUARD);
	ck_assert(result >= 0 || (draft.is_hasty && result == -ETIMEDOUT));
	return result;
}

static size_t count_sent(void)
{
	size_t sent = 0;

	for (size_t i = 0; i < PUBLISHERS; i++)
		sent += logs[i].ended;
	return sent;
}

static bool is_far_ahead(void)
{
	for (size_t i = 0; i < CHURNERS; i++) {
		const size_t begun = begun_lives[i];

		if (begun < LIVES && count_sent() > (begun + 2 * AT_ONCE) * PACE)
			return true;
	}
	return false;
}

static void publish_all(size_t publisher)
{
	struct log *log = &logs[publisher];

	for (size_t serial = 0; serial < MESSAGES; serial++) {
		wait_until(!is_far_ahead());
		log->begun++;
		log->results[serial] = send_draft(publisher, serial);
		log->ended++;
	}
}

static void begin_life(struct life *life, struct random *random)
{
	static const enum weir_bus_overflow overflows[] = {
		WEIR_BUS_WAIT, WEIR_BUS_WAIT, WEIR_BUS_DROP_OLDEST, WEIR_BUS_DROP_NEWEST};
	const char *tags[length_of(names)];
	struct weir_bus_subscription subscription = {
		.tags = tags,
		.handler = handle,
		.context = life,
		.capacity = random_below(random, 40),
		.capacity_bytes = random_below(random, 2) * 6000,
	};

	life->tags = 1 + (unsigned)random_below(random, (1U << length_of(names)) - 1);
	life->overflow = overflows[random_below(random, length_of(overflows))];
	subscription.overflow = life->overflow;
	for (size_t i = 0; i < length_of(names); i++)
		if (life->tags & 1U << i)
			tags[subscription.tag_count++] = names[i];
	for (size_t i = 0; i < PUBLISHERS; i++)
		life->born[i] = logs[i].ended;
	life->id = weir_bus_subscribe(bus, &subscription);
	ck_assert_int_gt(life->id, 0);
	for (size_t i = 0; i < PUBLISHERS; i++)
		life->live[i] = logs[i].begun;
}

/* It keeps pace with the publishers, and its last few subscribers stay until the close. */
static void churn(size_t churner)
{
	struct random random = random_start(churner);

	for (size_t i = 0; i < LIVES; i++) {
		wait_until(count_sent() >= i * PACE);
		begin_life(&lives[churner][i], &random);
		if (i >= AT_ONCE) {
			struct life *oldest = &lives[churner][i - AT_ONCE];

			assert_ok(weir_bus_unsubscribe(bus, oldest->id, HANG_GUARD));
			oldest->is_over = true;
		}
		begun_lives[churner]++;
	}
}

static void play(void *unused, size_t index)
{
	(void)unused;
	if (index < PUBLISHERS)
		publish_all(index);
	else
		churn(index - PUBLISHERS);
}

/* Unsubscribing discards only what came after the last delivery, so there can be no gaps. */
static void judge(const struct life *life, size_t publisher, int *receivers)
{
	const size_t owed_until = life->is_over ? life->next[publisher] : MESSAGES;

	assert_that(!memchr(life->got[publisher], true, life->born[publisher]));
	for (size_t serial = life->born[publisher]; serial < owed_until; serial++) {
		const struct draft draft = draft_of(publisher, serial);
		const bool may_get =
			logs[publisher].results[serial] > 0 && first_match(&draft, life);
		const bool must_get =
			logs[publisher].results[serial] >= 0 && first_match(&draft, life) &&
			serial >= life->live[publisher] && life->overflow == WEIR_BUS_WAIT;
		const bool got = life->got[publisher][serial];

		assert_that(got ? may_get : !must_get);
		receivers[serial] += got;
	}
}

TEST_EACH(deliveries_agree_with_an_oracle_while_subscribers_come_and_go, 2)
{
	uint64_t reached = 0, calls = 0, refused = 0;
	struct weir_bus_stats stats;

	open_bus(variant ? 4 : 1);
	threads_run(PUBLISHERS + CHURNERS, play, NULL);
	assert_ok(weir_bus_close(bus, HANG_GUARD));
	stats = bus_stats();
	destroy_bus();
	for (size_t publisher = 0; publisher < PUBLISHERS; publisher++) {
		int receivers[MESSAGES] = {0};

		for (size_t i = 0; i < CHURNERS * LIVES; i++)
			judge(&lives[i / LIVES][i % LIVES], publisher, receivers);
		for (size_t serial = 0; serial < MESSAGES; serial++) {
			const int result = logs[publisher].results[serial];

			assert_that(result < 0 || receivers[serial] <= result);
			reached += result > 0 ? (uint64_t)result : 0;
			refused += result < 0;
			calls += (uint64_t)receivers[serial];
		}
	}
	ck_assert_uint_gt(calls, MESSAGES);
	ck_assert_uint_eq(stats.delivered, calls);
	ck_assert_uint_eq(stats.refused, refused);
	ck_assert_uint_eq(stats.published + refused, PUBLISHERS * MESSAGES);
	ck_assert_uint_eq(stats.waiting, 0);
	/* Dropping the oldest loses a message that was reached; dropping the newest does not. */
	ck_assert_uint_ge(reached, calls + stats.discarded);
	ck_assert_uint_le(reached, calls + stats.discarded + stats.dropped);
}

/* The framer alone: however a stream is cut up, and whatever is in it. */
#include "rpc/fixture.h"
#include "rpc/framer.h"

#define LIMIT (16 * MEBIBYTE)

static size_t tokens_read;

/* NOLINTBEGIN(readability-redundant-declaration) */
__typeof__(mpack_read) __real_mpack_read, __wrap_mpack_read;
/* NOLINTEND(readability-redundant-declaration) */

static _Thread_local bool counts_tokens;

int __wrap_mpack_read(mpack_tokbuf_t *tb, const char **b, size_t *bl, mpack_token_t *tok)
{
	if (counts_tokens)
		tokens_read++;
	return __real_mpack_read(tb, b, bl, tok);
}

struct transcript {
	struct weir_packer messages; /* each as kind, id, label and body */
	size_t count;
	size_t largest_buffer;
	size_t bytes_moved;
	size_t copies_capacity; /* of the buffers that were made for one message each */
	int error;
};

static void take_messages(struct weir_framer *framer, struct transcript *transcript)
{
	struct weir_message message;

	while ((transcript->error = weir__framer_peek(framer, LIMIT, &message)) > 0) {
		assert_ok(weir_pack(&transcript->messages, "iUBB", (int)message.kind,
				    (uint64_t)message.id, message.label, message.body));
		ck_assert(message.buffer->capacity <= WEIR_BUFFER_SIZE + 4 * message.size);
		if (message.buffer != framer->buffer)
			transcript->copies_capacity += message.buffer->capacity;
		transcript->count++;
		weir__framer_release(framer, &message, true);
	}
}

/* The first read has `first` bytes, and each of the others up to `step`. */
static void feed(struct transcript *transcript, struct weir_bytes stream, size_t first, size_t step)
{
	struct weir_framer framer = {0};

	for (size_t size = first; stream.size && !transcript->error; size = step) {
		const struct weir_buffer *before = framer.buffer;
		struct iovec room;

		assert_ok(weir__framer_make_room(&framer, &room));
		if (!framer.buffer)
			test_fail_at(__FILE__, __LINE__, "there is room, but no buffer");
		if (framer.buffer != before)
			transcript->bytes_moved += framer.buffer->end;
		if (framer.buffer->capacity > transcript->largest_buffer)
			transcript->largest_buffer = framer.buffer->capacity;
		size = size < room.iov_len ? size : room.iov_len;
		size = size < stream.size ? size : stream.size;
		memcpy(room.iov_base, stream.data, size);
		weir__framer_fill(&framer, size);
		stream = weir__bytes_after(stream, size);
		take_messages(&framer, transcript);
	}
	weir__framer_clear(&framer);
}

static void assert_reads_as(struct weir_bytes stream, size_t first, size_t step,
			    struct weir_bytes expected)
{
	struct transcript transcript = {0};

	feed(&transcript, stream, first, step);
	assert_ok(transcript.error);
	assert_same_bytes(transcript.messages.bytes, expected);
	weir_packer_clear(&transcript.messages);
}

TEST(messages_split_at_every_byte_or_all_in_one_read_parse_the_same)
{
	/* Integers and lengths in their widest forms, a binary name, and a map as an error. */
	const struct weir_bytes stream = LITERAL(
		"\x94\x00\x01\xa3sum\x92\x01\xcb\0\0\0\0\0\0\0\0"
		"\xdd\0\0\0\x04\xd3\0\0\0\0\0\0\0\0\xcf\0\0\0\0\xff\xff\xff\xff\xc4\x01m\x90"
		"\x94\x01\xd1\x01\x00\x81\xa1k\x91\xd4\x05z\xc0"
		"\x94\x01\x07\xc0\xc5\x00\x02hi"
		"\x93\x02\xa0\x91\x80");
	const struct weir_bytes expected = packed(
		"iiBB iUBB iiBB iiBB iiBB", 0, 1, LITERAL("sum"),
		LITERAL("\x92\x01\xcb\0\0\0\0\0\0\0\0"), 0, (uint64_t)UINT32_MAX, LITERAL("m"),
		LITERAL("\x90"), 1, 256, LITERAL("\x81\xa1k\x91\xd4\x05z"), LITERAL("\xc0"), 1, 7,
		LITERAL(""), LITERAL("\xc5\x00\x02hi"), 2, 0, LITERAL(""), LITERAL("\x91\x80"));

	assert_ok(weir__stock_acquire());
	for (size_t cut = 1; cut <= stream.size; cut++)
		assert_reads_as(stream, cut, SIZE_MAX, expected);
	assert_reads_as(stream, 1, 1, expected);
	weir__stock_release();
}

TEST(messages_of_random_sizes_parse_the_same_in_reads_of_random_sizes)
{
	struct weir_packer stream = {0}, expected = {0}, body = {0};
	struct random random = random_start(0);
	char *bytes = random_bytes(MEBIBYTE);

	for (int id = 1; id <= 200; id++) {
		const size_t size = random_below(&random, (size_t)1 << random_below(&random, 19));

		assert_ok(weir_pack(&body, "[Bi]", weir_bytes_of(bytes, size), id));
		assert_ok(weir_pack(&stream, "[iiso]", 0, id, "m", body.bytes));
		assert_ok(weir_pack(&expected, "iiBB", 0, id, LITERAL("m"), body.bytes));
		weir_packer_clear(&body);
	}
	assert_ok(weir__stock_acquire());
	for (size_t most = 256; most <= MEBIBYTE; most *= 4)
		assert_reads_as(stream.bytes, 1, most - random_below(&random, most / 2),
				expected.bytes);
	weir__stock_release();
	weir_packer_clear(&stream);
	weir_packer_clear(&expected);
	free(bytes);
}

TEST(a_large_message_that_arrives_slowly_is_scanned_once_and_moved_little)
{
	const size_t count = 100000;
	struct transcript transcript = {0};
	struct weir_packer stream = {0};

	assert_ok(weir_pack(&stream, "aisa", (size_t)3, 2, "m", count));
	for (size_t i = 0; i < count; i++)
		assert_ok(weir_pack(&stream, "s", "123456789"));
	assert_ok(weir__stock_acquire());
	counts_tokens = true;
	feed(&transcript, stream.bytes, 1, 7);
	weir__stock_release();
	ck_assert_uint_eq(transcript.count, 1);
	ck_assert_uint_ge(tokens_read, count);
	ck_assert_uint_le(tokens_read, count + 20);
	ck_assert_uint_le(transcript.bytes_moved, 2 * stream.bytes.size);
	weir_packer_clear(&stream);
	weir_packer_clear(&transcript.messages);
}

static int read_nested(int levels)
{
	struct transcript transcript = {0};
	char stream[200] = "\x93\x02\xa0";

	/* The message's own array is the first level. */
	memset(stream + 3, 0x91, (size_t)levels - 1);
	stream[levels + 2] = 0;
	feed(&transcript, weir_bytes_of(stream, (size_t)levels + 3), 1, 1);
	return transcript.error ? transcript.error : (int)transcript.count;
}

TEST(nesting_may_reach_64_levels_and_no_further)
{
	assert_ok(weir__stock_acquire());
	ck_assert_int_eq(read_nested(64), 1);
	assert_fails(read_nested(65), -EBADMSG, "deeper than 64");
	weir__stock_release();
}

TEST(an_announced_size_is_not_allocated_until_its_bytes_come)
{
	struct transcript transcript = {0};
	char stream[3 * WEIR_BUFFER_SIZE] = "\x93\x02\xa0\x91\xc6\x00\xf0\x00\x00";

	assert_ok(weir__stock_acquire());
	feed(&transcript, weir_bytes_of(stream, sizeof(stream)), SIZE_MAX, SIZE_MAX);
	weir__stock_release();
	assert_ok(transcript.error);
	ck_assert_uint_le(transcript.largest_buffer, MEBIBYTE / 4);
}

TEST(announcing_too_much_fails_at_once_in_the_first_buffer)
{
	const struct weir_bytes streams[] = {
		LITERAL("\xdd\xff\xff\xff\xff"),
		LITERAL("\x93\x02\xa0\xdd\xff\xff\xff\xff"),
		LITERAL("\x93\x02\xa0\xdf\x80\x00\x00\x00"),
		LITERAL("\x93\x02\xa0\x91\xc6\x01\x00\x00\x00"),
		LITERAL("\x93\x02\xdb\xff\xff\xff\xff"),
		LITERAL("\x94\x01\x01\xc9\xff\xff\xff\xff\x01"),
	};

	assert_ok(weir__stock_acquire());
	for (size_t i = 0; i < length_of(streams); i++) {
		struct transcript transcript = {0};

		feed(&transcript, streams[i], 1, 1);
		ck_assert_int_eq(transcript.error, i ? -EMSGSIZE : -EBADMSG);
		ck_assert_uint_eq(transcript.largest_buffer, WEIR_BUFFER_SIZE);
	}
	weir__stock_release();
}

/* The largest buffer that 200 messages of about this size take, in reads of up to `step`. */
static size_t buffer_for(size_t size, size_t step)
{
	static const char zeros[3000];
	struct transcript transcript = {0};
	struct weir_packer stream = {0};

	for (int i = 0; i < 200; i++)
		assert_ok(weir_pack(&stream, "[isB]", 2, "", weir_bytes_of(zeros, size - 6)));
	feed(&transcript, stream.bytes, step, step);
	ck_assert_uint_eq(transcript.count, 200);
	ck_assert_uint_le(transcript.copies_capacity, stream.bytes.size);
	weir_packer_clear(&stream);
	weir_packer_clear(&transcript.messages);
	return transcript.largest_buffer;
}

TEST(only_a_backlog_of_middling_messages_is_taken_in_larger_reads)
{
	assert_ok(weir__stock_acquire());
	ck_assert_uint_eq(buffer_for(3000, SIZE_MAX), WEIR_LARGEST_BATCH);
	ck_assert_uint_eq(buffer_for(3000, 3000), WEIR_BUFFER_SIZE);
	ck_assert_uint_eq(buffer_for(120, SIZE_MAX), WEIR_BUFFER_SIZE);
	weir__stock_release();
}

TEST(the_messages_of_a_backlog_take_no_more_memory_than_their_size)
{
	assert_ok(weir__stock_acquire());
	ck_assert_uint_gt(buffer_for(200, SIZE_MAX), WEIR_BUFFER_SIZE);
	ck_assert_uint_gt(buffer_for(900, SIZE_MAX), WEIR_BUFFER_SIZE);
	weir__stock_release();
}

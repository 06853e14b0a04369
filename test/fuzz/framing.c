/*
 * Any stream gives the same messages and the same verdict however it is cut up.
 * Each message encodes to one that parses the same, and can safely be decoded.
 */
#include <stdlib.h>
#include <string.h>

#include "rpc/failure.h"
#include "rpc/outgoing.h"

#define MAX_MESSAGE 20000

int LLVMFuzzerTestOneInput(const char *data, size_t size);

/* In place of the pools, so that the sanitizer sees where each buffer ends. */
struct weir_buffer *weir__buffer_allocate(size_t capacity)
{
	struct weir_buffer *buffer = malloc(sizeof(*buffer) + capacity);

	if (!buffer || capacity > WEIR_LARGEST_BATCH)
		abort();
	buffer->start = buffer->end = 0;
	buffer->capacity = capacity;
	return buffer;
}

struct weir_buffer *weir__buffer_take(size_t capacity)
{
	return weir__buffer_allocate(capacity > WEIR_BUFFER_SIZE ? capacity : WEIR_BUFFER_SIZE);
}

void weir__buffer_drop(struct weir_buffer *buffer)
{
	free(buffer);
}

struct reading {
	void (*inspect)(const struct weir_message *message);
	uint64_t digest;
	int verdict;
};

static uint64_t mix(uint64_t digest, struct weir_bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		digest = digest * 31 + ((const unsigned char *)bytes.data)[i];
	return digest * 33 + bytes.size;
}

static void read_stream(struct reading *reading, struct weir_bytes stream, size_t step)
{
	struct weir_framer framer = {0};
	struct weir_message message;
	struct iovec room;

	while (stream.size && !reading->verdict) {
		size_t size = step < stream.size ? step : stream.size;

		if (weir__framer_make_room(&framer, &room) || !room.iov_len)
			abort();
		size = size < room.iov_len ? size : room.iov_len;
		memcpy(room.iov_base, stream.data, size);
		weir__framer_fill(&framer, size);
		stream = weir__bytes_after(stream, size);
		while ((reading->verdict = weir__framer_peek(&framer, MAX_MESSAGE, &message)) > 0) {
			reading->digest = mix(mix(reading->digest + message.kind, message.label),
					      message.body);
			if (reading->inspect)
				reading->inspect(&message);
			weir__framer_release(&framer, &message, true);
		}
	}
	weir__framer_clear(&framer);
}

static void check_round_trip(struct weir_bytes body)
{
	const struct weir_contents contents = {.kind = WEIR_RESPONSE, .body = body};
	const struct weir_bytes no_error = {0};
	struct reading again = {0};
	struct weir_outgoing reply;
	char bytes[2 * MAX_MESSAGE];

	if (weir__outgoing_make(&reply, &contents, sizeof(bytes)))
		abort();
	weir__outgoing_set_id(&reply, 1);
	weir__parts_gather(bytes, reply.parts, WEIR_OUTGOING_PARTS);
	read_stream(&again, weir_bytes_of(bytes, reply.size), SIZE_MAX);
	if (reply.size <= MAX_MESSAGE && again.digest != mix(mix(WEIR_RESPONSE, no_error), body))
		abort();
}

static void try_to_unpack(struct weir_bytes bytes)
{
	struct weir_bytes found;
	char text[8];
	double real;
	int number;

	if (weir_unpack(&bytes, "[if]", &number, &real) &&
	    weir_unpack(&bytes, "{s:s, s:i}", "v", text, sizeof(text), "k", &number) &&
	    weir_unpack(&bytes, "a[e]", NULL, &number, &found) == 0)
		mix(0, found);
}

static void inspect(const struct weir_message *message)
{
	struct weir_failure_text failure;

	check_round_trip(message->body);
	try_to_unpack(message->body);
	if (message->kind != WEIR_RESPONSE)
		weir__failure_write(&failure, WEIR_ENOMETHOD, message->label);
	else if (message->label.size && weir__failure_read(message->label, "m") >= 0)
		abort();
}

/* A notification that ends `short_by` bytes before the first buffer does. */
static size_t write_filler(char *at, size_t short_by)
{
	const size_t size = WEIR_BUFFER_SIZE - short_by, payload = size - 6;
	const unsigned char head[] = {
		0x93, 2, 0xa0, 0xc5, (unsigned char)(payload >> 8), (unsigned char)payload};

	memset(mempcpy(at, head, sizeof(head)), 0, payload);
	return size;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	struct reading whole = {.inspect = inspect}, in_pieces = {0};
	char *stream = malloc(WEIR_BUFFER_SIZE + size);
	size_t length, step;

	if (!stream)
		abort();
	/* The input's length chooses the cuts, and whether it straddles two buffers. */
	length = size % 16 == 15 ? write_filler(stream, size / 2 % 256) : 0;
	step = length ? WEIR_BUFFER_SIZE - 300 + size % 300 : 1 + size % 5;
	memcpy(stream + length, data, size);
	read_stream(&whole, weir_bytes_of(stream, length + size), SIZE_MAX);
	read_stream(&in_pieces, weir_bytes_of(stream, length + size), step);
	if (whole.digest != in_pieces.digest || whole.verdict != in_pieces.verdict)
		abort();
	try_to_unpack(weir_bytes_of(data, size));
	free(stream);
	return 0;
}

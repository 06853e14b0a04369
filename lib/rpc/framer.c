/*
 * Bytes are read straight into the buffer that handlers and callers will see.
 * They are moved only when a message outgrows it, or is dwarfed by it.
 */
#include "rpc/framer.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

/* An announced size is believed this far, or up to a multiple of what has just come. */
#define TRUSTED_SIZE ((size_t)256 * 1024)
#define TRUSTED_FACTOR 8
/* A read into less than this is not worth its system call. */
#define LEAST_ROOM 1024
/* Spare room, so that the read that ends a message is short and shows that no more has come. */
#define SLACK 64
/* This many full buffers in a row show a backlog, which is worth taking in larger reads. */
#define BACKLOG 2
/* Messages to such a read. With more, the peer would stand idle while they are handled. */
#define BATCH 32

static size_t lesser(size_t one, size_t other)
{
	return one < other ? one : other;
}

static size_t least_size(const struct weir_framer *framer)
{
	return framer->stage == FRAMER_AT_HEAD ? 0 : weir__scan_least(&framer->scan);
}

static size_t capacity_for_message(const struct weir_framer *framer, size_t held)
{
	const size_t least = least_size(framer);
	const size_t seen = held > framer->last_size ? held : framer->last_size;
	const size_t trusted =
		seen > TRUSTED_SIZE / TRUSTED_FACTOR ? seen * TRUSTED_FACTOR : TRUSTED_SIZE;

	if (least <= WEIR_BUFFER_SIZE && held + SLACK <= WEIR_BUFFER_SIZE)
		return WEIR_BUFFER_SIZE;
	/* Doubling keeps the copying linear where each token announces little. */
	return least > 2 * held ? lesser(least + SLACK, trusted) : 2 * held;
}

static size_t choose_capacity(const struct weir_framer *framer, size_t held)
{
	const size_t capacity = capacity_for_message(framer, held);
	const size_t batch = lesser(framer->last_size, WEIR_LARGEST_BATCH / BATCH) * BATCH;

	return framer->full_buffers >= BACKLOG && capacity < batch ? batch : capacity;
}

/* Moves the unread bytes to the start of another buffer. False if there is no memory. */
static bool move_to_new_buffer(struct weir_framer *framer, size_t capacity)
{
	struct weir_buffer *buffer = weir__buffer_take(capacity);

	if (!buffer)
		return false;
	if (framer->buffer) {
		const struct weir_bytes held = weir__buffer_bytes(framer->buffer);

		memcpy(buffer->bytes, held.data, held.size);
		buffer->end = held.size;
		weir__buffer_drop(framer->buffer);
	}
	framer->buffer = buffer;
	return true;
}

static bool has_room(const struct weir_framer *framer)
{
	const struct weir_buffer *buffer = framer->buffer;
	const size_t room = buffer->capacity - buffer->end;

	if (!buffer->start)
		return room > 0;
	return buffer->capacity == WEIR_BUFFER_SIZE && room >= LEAST_ROOM &&
	       buffer->start + least_size(framer) <= buffer->capacity;
}

int weir__framer_make_room(struct weir_framer *framer, struct iovec *room)
{
	struct weir_buffer *buffer;

	weir__framer_rest(framer);
	buffer = framer->buffer;
	if (!buffer || !has_room(framer)) {
		const size_t held = buffer ? buffer->end - buffer->start : 0;

		if (!move_to_new_buffer(framer, choose_capacity(framer, held)) &&
		    !move_to_new_buffer(framer, capacity_for_message(framer, held)))
			return weir__fail_memory("an incoming message");
		buffer = framer->buffer;
	}
	*room = (struct iovec){buffer->bytes + buffer->end, buffer->capacity - buffer->end};
	return 0;
}

/* 1 if there is a token of this type at *offset, which moves past it; 0 if it is cut short. */
static int expect(struct weir_bytes bytes, size_t *offset, mpack_token_type_t type,
		  mpack_token_t *token)
{
	const int size = weir__token_read(weir__bytes_after(bytes, *offset), token);

	if (unlikely(size <= 0))
		return size;
	*offset += (size_t)size;
	return token->type == type && (type != MPACK_TOKEN_UINT || !token->data.value.hi) ? 1 : -1;
}

/* The array, the kind and the id: 23 bytes at most, which are read again until they are whole. */
static int read_numbers(struct weir_framer *framer, struct weir_bytes bytes, size_t *offset)
{
	mpack_token_t array, number;
	int result = expect(bytes, offset, MPACK_TOKEN_ARRAY, &array);

	if (result <= 0)
		return result;
	if (array.length != 3 && array.length != 4)
		return -1;
	result = expect(bytes, offset, MPACK_TOKEN_UINT, &number);
	if (result <= 0)
		return result;
	if (number.data.value.lo > WEIR_NOTIFICATION ||
	    (number.data.value.lo == WEIR_NOTIFICATION) != (array.length == 3))
		return -1;
	framer->kind = number.data.value.lo;
	framer->id = 0;
	if (framer->kind == WEIR_NOTIFICATION)
		return 1;
	result = expect(bytes, offset, MPACK_TOKEN_UINT, &number);
	if (result > 0)
		framer->id = number.data.value.lo;
	return result;
}

static int read_head(struct weir_framer *framer, struct weir_bytes bytes, size_t limit)
{
	size_t offset = 0;
	mpack_token_t label;
	int size = read_numbers(framer, bytes, &offset);

	if (size > 0)
		size = weir__token_read(weir__bytes_after(bytes, offset), &label);
	if (size <= 0)
		return size ? weir_fail(-EBADMSG, "it is not a MessagePack-RPC message") : 0;
	if (framer->kind == WEIR_RESPONSE) {
		framer->has_label = label.type != MPACK_TOKEN_NIL;
		framer->label_start = offset;
		weir__scan_begin(&framer->scan, offset + !framer->has_label, framer->has_label, 1);
	} else if (!weir__token_is_text(&label)) {
		return weir_fail(-EBADMSG, "its method's name is %s", weir__token_name(&label));
	} else if (label.length > limit) {
		return weir_fail(-EMSGSIZE, "its method's name is over the limit of %zu bytes",
				 limit);
	} else {
		framer->has_label = true;
		framer->label_start = offset + (size_t)size;
		weir__scan_begin(&framer->scan, framer->label_start + label.length, 0, 1);
	}
	framer->stage = FRAMER_IN_LABEL;
	return 1;
}

static int scan_message(struct weir_framer *framer, struct weir_bytes bytes, size_t limit)
{
	int result = framer->stage == FRAMER_AT_HEAD ? read_head(framer, bytes, limit) : 1;

	if (result > 0 && framer->stage == FRAMER_IN_LABEL) {
		result = weir__scan(&framer->scan, bytes, limit);
		if (result <= 0)
			return result;
		framer->label_end = framer->scan.size;
		weir__scan_begin(&framer->scan, framer->label_end, 1, 1);
		framer->stage = FRAMER_IN_BODY;
	}
	return result > 0 ? weir__scan(&framer->scan, bytes, limit) : result;
}

/*
 * Whoever holds a small message must not pin a large buffer. Nor is the copy from
 * the stock, where each message of a backlog would take a whole buffer.
 */
static struct weir_buffer *copy_if_dwarfed(struct weir_buffer *buffer, size_t size)
{
	struct weir_buffer *copy;

	if (likely(buffer->capacity == WEIR_BUFFER_SIZE || size > buffer->capacity / 4))
		return buffer;
	copy = weir__buffer_allocate(size);
	if (copy) {
		memcpy(copy->bytes, buffer->bytes + buffer->start, size);
		copy->end = size;
	}
	return copy;
}

int weir__framer_peek(struct weir_framer *framer, size_t max_message, struct weir_message *message)
{
	struct weir_bytes bytes;
	int result;

	if (!framer->buffer)
		return 0;
	result = scan_message(framer, weir__buffer_bytes(framer->buffer), max_message);
	if (result <= 0)
		return result;
	message->size = framer->scan.size;
	message->buffer = copy_if_dwarfed(framer->buffer, message->size);
	if (!message->buffer)
		return weir__fail_memory("an incoming message");
	bytes = weir_bytes_of(message->buffer->bytes + message->buffer->start, message->size);
	message->kind = framer->kind;
	message->id = framer->id;
	message->label =
		weir_bytes_of(weir__bytes_after(bytes, framer->label_start).data,
			      framer->has_label ? framer->label_end - framer->label_start : 0);
	message->body = weir__bytes_after(bytes, framer->label_end);
	return 1;
}

void weir__framer_release(struct weir_framer *framer, const struct weir_message *message,
			  bool consumes)
{
	if (message->buffer != framer->buffer)
		weir__buffer_drop(message->buffer);
	if (consumes) {
		framer->buffer->start += message->size;
		framer->last_size = message->size;
		framer->stage = FRAMER_AT_HEAD;
	}
}

void weir__framer_rest(struct weir_framer *framer)
{
	if (framer->buffer && framer->buffer->start == framer->buffer->end)
		weir__framer_clear(framer);
}

void weir__framer_clear(struct weir_framer *framer)
{
	weir__buffer_drop(framer->buffer);
	framer->buffer = NULL;
	framer->full_buffers = 0;
	framer->stage = FRAMER_AT_HEAD;
}

/*
 * A channel's output. Small messages are copied into the outbox, and whoever
 * finds no writer becomes one, for the others too. A large message, unless it can
 * share a write, goes from the sender's own memory, and only what the socket refuses is copied.
 */
#include <errno.h>

#include "base/error.h"
#include "rpc/channel.h"

/* A writer stops after this much, so that other connections get their turn. */
#define TURN_BYTES ((size_t)1 << 20)
#define MOST_PARTS 64
/* Up to this size, a copy costs less than the write that it saves in a batch. */
#define LARGEST_BATCHED ((size_t)32 * 1024)
/*
 * The kernel puts off acknowledgements, and the segments that wait for them,
 * until a write ends. So the peer gets to read sooner if a long one is split.
 */
#define PIECE_BYTES ((size_t)256 * 1024)

/* What is left of a message. */
struct remainder {
	struct iovec parts[WEIR_OUTGOING_PARTS];
	size_t first;
	size_t size;
};

static bool can_write(const struct weir_channel *channel)
{
	return !channel->has_writer && !channel->is_blocked && weir__channel_can_send(channel);
}

/* Under the lock, as the writer: takes note of how its last write ended. */
static void leave_writing(struct weir_channel *channel, ssize_t last_result)
{
	channel->has_writer = false;
	if (last_result >= 0)
		return;
	if (weir__is_want(last_result)) {
		channel->is_blocked = true;
		return;
	}
	/* Replies and notifications may have come before the peer went, so read to the end. */
	atomic_store_explicit(&channel->write_failed, true, memory_order_relaxed);
	channel->listens = true;
	weir__outbox_consume(&channel->outbox, channel->outbox.size);
	shutdown(weir__conn_socket(channel->conn), SHUT_RDWR);
}

/* Shortens the parts to one piece, unless that would leave little. Returns how many are in it. */
static size_t cut_piece(struct iovec *parts, size_t count)
{
	size_t left = PIECE_BYTES;

	for (size_t i = 0; i < count; i++) {
		if (parts[i].iov_len > left) {
			if (parts[i].iov_len - left > PIECE_BYTES / 2)
				parts[i].iov_len = left;
			return i + 1;
		}
		left -= parts[i].iov_len;
	}
	return count;
}

/* It may change the parts. A failure is the connection's, and is reported by its reader. */
static ssize_t write_parts(struct weir_channel *channel, struct iovec *parts, size_t count)
{
	struct weir_error_scope scope;
	ssize_t sent;

	weir__error_scope_enter(&scope);
	sent = weir_conn_try_sendv(channel->conn, parts, cut_piece(parts, count));
	weir__error_scope_leave(&scope, 0);
	return sent;
}

void weir__channel_flush(struct weir_channel *channel)
{
	struct iovec parts[MOST_PARTS];
	ssize_t sent = 0;

	if (!channel->outbox.size || !can_write(channel))
		return;
	channel->has_writer = true;
	for (size_t total = 0; channel->outbox.size && total < TURN_BYTES; total += (size_t)sent) {
		const size_t count = weir__outbox_peek(&channel->outbox, parts, MOST_PARTS);

		pthread_mutex_unlock(&channel->lock);
		sent = write_parts(channel, parts, count);
		weir__channel_lock(channel);
		if (sent < 0)
			break;
		weir__outbox_consume(&channel->outbox, (size_t)sent);
	}
	leave_writing(channel, sent);
}

static int check_open(const struct weir_channel *channel, unsigned flags)
{
	if (unlikely(!weir__channel_can_send(channel)))
		return weir__channel_fail(channel);
	if (unlikely(weir__channel_is_congested(channel)) && !(flags & SEND_ALWAYS))
		return weir_fail(-EAGAIN, "%zu bytes are still waiting to go to %s: retry later",
				 channel->outbox.size, channel->address);
	return 0;
}

static void advance(struct remainder *rest, size_t size)
{
	rest->size -= size;
	while (size) {
		struct iovec *part = &rest->parts[rest->first];
		const size_t taken = size < part->iov_len ? size : part->iov_len;

		if (taken)
			*part = weir__part((char *)part->iov_base + taken, part->iov_len - taken);
		size -= taken;
		rest->first += !part->iov_len;
	}
}

/* This is not held to a turn, as copying the rest would take as long as writing it. */
static ssize_t write_directly(struct weir_channel *channel, struct remainder *rest)
{
	ssize_t sent = 0;

	while (rest->size) {
		struct remainder piece = *rest;

		sent = write_parts(channel, &piece.parts[piece.first],
				   WEIR_OUTGOING_PARTS - piece.first);
		if (sent < 0)
			break;
		advance(rest, (size_t)sent);
	}
	return sent;
}

/* Not from the stock: the lock is not held, so the endpoint may be ending. */
static struct weir_buffer *copy_remainder(const struct remainder *rest)
{
	struct weir_buffer *buffer = weir__buffer_allocate(rest->size);

	if (buffer) {
		weir__parts_gather(buffer->bytes, &rest->parts[rest->first],
				   WEIR_OUTGOING_PARTS - rest->first);
		buffer->end = rest->size;
	}
	return buffer;
}

/* The last three hold the lock, and let it go while they write or copy. */

static void send_as_writer(struct weir_channel *channel, struct remainder *rest)
{
	struct weir_buffer *buffer;
	ssize_t last_result;

	channel->has_writer = true;
	pthread_mutex_unlock(&channel->lock);
	last_result = write_directly(channel, rest);
	buffer = rest->size ? copy_remainder(rest) : NULL;
	weir__channel_lock(channel);
	if (buffer)
		weir__outbox_push_front(&channel->outbox, buffer);
	else if (rest->size)
		weir__channel_close_locked(channel, -ENOMEM, "out of memory in mid-message");
	leave_writing(channel, last_result);
}

static int queue_large(struct weir_channel *channel, const struct remainder *rest)
{
	struct weir_buffer *buffer;
	int error;

	pthread_mutex_unlock(&channel->lock);
	buffer = copy_remainder(rest);
	weir__channel_lock(channel);
	if (!buffer)
		return weir__fail_memory("an outgoing message");
	error = check_open(channel, SEND_ALWAYS);
	if (error)
		weir__buffer_drop(buffer);
	else
		weir__outbox_push_back(&channel->outbox, buffer);
	return error;
}

static int send_large(struct weir_channel *channel, const struct weir_outgoing *message,
		      bool is_in_batch)
{
	struct remainder rest = {.size = message->size};

	for (size_t i = 0; i < WEIR_OUTGOING_PARTS; i++)
		rest.parts[i] = message->parts[i];
	if (channel->outbox.size || !can_write(channel) ||
	    (is_in_batch && message->size <= LARGEST_BATCHED))
		return queue_large(channel, &rest);
	send_as_writer(channel, &rest);
	return 0;
}

int weir__channel_send_and_unlock(struct weir_channel *channel, const struct weir_outgoing *message,
				  unsigned flags)
{
	const bool is_in_batch = flags & SEND_LATER || weir__rpc_thread.reading == channel;
	int error = check_open(channel, flags);

	if (!error)
		error = message->size > WEIR_BUFFER_SIZE
				? send_large(channel, message, is_in_batch)
				: weir__outbox_append(&channel->outbox, message);
	if (!error && !is_in_batch)
		weir__channel_flush(channel);
	weir__channel_unlock(channel);
	return error;
}

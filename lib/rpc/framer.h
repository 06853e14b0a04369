/* Cuts a stream of bytes into MessagePack-RPC messages. One thread at a time uses a framer. */
#ifndef WEIR_RPC_FRAMER_H
#define WEIR_RPC_FRAMER_H

#include <sys/uio.h>

#include "rpc/scan.h"
#include "rpc/stock.h"

/* The most that one read takes of a backlog of messages. */
#define WEIR_LARGEST_BATCH ((size_t)64 * 1024)

/* As on the wire. */
enum weir_message_kind {
	WEIR_REQUEST,
	WEIR_RESPONSE,
	WEIR_NOTIFICATION,
};

/* Its bytes lie in `buffer`: hold that to keep them. */
struct weir_message {
	enum weir_message_kind kind;
	uint32_t id;
	struct weir_bytes label; /* the method's name; or a response's error object, empty if nil */
	struct weir_bytes body;	 /* the encoded parameters, or the result */
	size_t size;
	struct weir_buffer *buffer;
};

/* All zero is the initial state. Between messages it holds no memory. */
struct weir_framer {
	struct weir_buffer *buffer; /* starts with the current message */
	enum {
		FRAMER_AT_HEAD,
		FRAMER_IN_LABEL,
		FRAMER_IN_BODY,
	} stage;
	enum weir_message_kind kind;
	uint32_t id;
	size_t label_start, label_end;
	bool has_label;
	size_t last_size;
	size_t full_buffers; /* since it was last empty */
	struct weir_scan scan;
};

/* Where the next bytes go, once weir__framer_peek() has returned 0. Fails only with -ENOMEM. */
int weir__framer_make_room(struct weir_framer *framer, struct iovec *room);

static inline void weir__framer_fill(struct weir_framer *framer, size_t size)
{
	framer->buffer->end += size;
	framer->full_buffers += framer->buffer->end == framer->buffer->capacity;
}

/* 1 and the current message, 0 if more bytes are needed, or -EBADMSG, -EMSGSIZE or -ENOMEM. */
int weir__framer_peek(struct weir_framer *framer, size_t max_message, struct weir_message *message);

/* Follows each peek that gave a message. Unless this consumes it, the next peek gives it again. */
void weir__framer_release(struct weir_framer *framer, const struct weir_message *message,
			  bool consumes);

/* Gives the buffer back, unless there are bytes in it. */
void weir__framer_rest(struct weir_framer *framer);

void weir__framer_clear(struct weir_framer *framer);

#endif

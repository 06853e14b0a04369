/* Bytes that a socket has yet to take. Small messages share buffers, and so a write. */
#ifndef WEIR_RPC_OUTBOX_H
#define WEIR_RPC_OUTBOX_H

#include "rpc/outgoing.h"

/* All zero is empty, and an empty one holds no memory. */
struct weir_outbox {
	struct weir_buffer *first, *last;
	size_t size;
};

/* Copies a message to the end. Fails only with -ENOMEM. */
int weir__outbox_append(struct weir_outbox *outbox, const struct weir_outgoing *message);

/* These take the buffer over. */
void weir__outbox_push_back(struct weir_outbox *outbox, struct weir_buffer *buffer);
void weir__outbox_push_front(struct weir_outbox *outbox, struct weir_buffer *buffer);

/* Describes the first bytes, which stay as they are until consumed. Returns how many parts. */
size_t weir__outbox_peek(const struct weir_outbox *outbox, struct iovec *parts, size_t capacity);

void weir__outbox_consume(struct weir_outbox *outbox, size_t size);

#endif

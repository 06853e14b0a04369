/*
 * Memory for messages and calls, from two pools that every client and server
 * shares. Taking never waits: an empty pool grows in the background, and malloc
 * stands in meanwhile.
 */
#ifndef WEIR_RPC_STOCK_H
#define WEIR_RPC_STOCK_H

#include <stdatomic.h>
#include <weir/pack.h>

#include "rpc/shelf.h"

#define WEIR_BUFFER_SIZE 4096
#define WEIR_RECORD_SIZE 480

/* Take memory only between these two. It may be given back later. */
int weir__stock_acquire(void);
void weir__stock_release(void);

/* WEIR_RECORD_SIZE bytes that are not zeroed, or NULL. */
void *weir__record_take(void);
void weir__record_free(void *record);

/* Bytes `start` to `end` are in use. Those fields and `next` are the first holder's. */
struct weir_buffer {
	struct weir_block block;
	struct weir_ref ref;
	struct weir_buffer *next;
	size_t start, end, capacity;
	char bytes[];
};

/* An empty buffer of at least this capacity, or NULL. Sets no message. */
struct weir_buffer *weir__buffer_take(size_t capacity);

/* The same from malloc, which needs no stock. */
struct weir_buffer *weir__buffer_allocate(size_t capacity);

/* Takes NULL too. */
void weir__buffer_drop(struct weir_buffer *buffer);

static inline struct weir_buffer *weir__buffer_hold(struct weir_buffer *buffer)
{
	weir__ref_take(&buffer->ref);
	return buffer;
}

static inline struct weir_bytes weir__buffer_bytes(const struct weir_buffer *buffer)
{
	return weir_bytes_of(buffer->bytes + buffer->start, buffer->end - buffer->start);
}

#endif

/*
 * A message as it waits in a mailbox, and a queue of those in a chain of chunks.
 *
 * A payload is the body, then the array of headers, then their text. A small one
 * is copied into each record. A large one is stored once, in a chunk to which
 * each record holds a reference.
 */
#ifndef WEIR_BUS_RECORD_H
#define WEIR_BUS_RECORD_H

#include <string.h>
#include <weir/bus.h>

#include "bus/chunk.h"

#define WEIR_LARGEST_SMALL_PAYLOAD 256

/* A message that has been checked and measured, on its way into mailboxes. */
struct weir_parcel {
	const struct weir_bus_message *message;
	size_t payload_size;
	size_t record_size;
	struct weir_chunk *shared; /* NULL if the payload is small */
};

struct weir_record {
	const char *tag; /* the subscriber's own copy */
	uint32_t body_size;
	uint16_t record_size;
	uint8_t header_count;
	bool is_shared;
	/* The payload, or a pointer to the chunk that holds it. */
	alignas(max_align_t) char contents[];
};

/* All zero is empty. */
struct weir_queue {
	struct weir_chunk *first;
	struct weir_chunk *last;
	size_t offset; /* of the oldest record, in `first` */
};

static inline size_t weir__round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

static inline size_t weir__headers_offset(size_t body_size)
{
	return weir__round_up(body_size, alignof(struct weir_bus_header));
}

static inline size_t weir__record_size(size_t contents_size)
{
	return sizeof(struct weir_record) + weir__round_up(contents_size, alignof(max_align_t));
}

void weir__payload_write_headers(char *payload, const struct weir_bus_message *message);

static inline void weir__payload_write(char *payload, const struct weir_bus_message *message)
{
	if (message->size)
		memcpy(payload, message->body, message->size);
	if (message->header_count)
		weir__payload_write_headers(payload, message);
}

/* The chunk that holds its payload, or NULL. */
static inline struct weir_chunk *weir__record_shared(const struct weir_record *record)
{
	return record->is_shared ? *(struct weir_chunk *const *)(const void *)record->contents
				 : NULL;
}

/* What it counts for against a mailbox's capacity_bytes. */
static inline size_t weir__record_weight(const struct weir_record *record)
{
	return record->is_shared ? weir__record_shared(record)->used
				 : record->record_size - sizeof(*record);
}

/* The weight that its records will have. */
static inline size_t weir__parcel_weight(const struct weir_parcel *parcel)
{
	return parcel->shared ? parcel->shared->used
			      : parcel->record_size - sizeof(struct weir_record);
}

static inline struct weir_bus_delivery weir__record_read(const struct weir_record *record)
{
	const char *payload =
		record->is_shared ? weir__record_shared(record)->bytes : record->contents;

	return (struct weir_bus_delivery){
		.tag = record->tag,
		.body = payload,
		.size = record->body_size,
		.headers = (const void *)(payload + weir__headers_offset(record->body_size)),
		.header_count = record->header_count,
	};
}

/* Every record that is popped ends here. */
static inline void weir__record_release(const struct weir_record *record)
{
	if (record->is_shared)
		weir__ref_drop(&weir__record_shared(record)->ref);
}

static inline bool weir__queue_fits(const struct weir_queue *queue, size_t record_size)
{
	return queue->last && queue->last->capacity - queue->last->used >= record_size;
}

/* Takes over the reference to an empty chunk, in which the next records go. */
void weir__queue_extend(struct weir_queue *queue, struct weir_chunk *chunk);

/*
 * A worker's core read the chunk last, and an unlock waits for every store before
 * it. So ask for each line well before it is written.
 */
#define WEIR_PREFETCH_DISTANCE 512

static inline void weir__queue_prefetch(const struct weir_queue *queue, size_t from, size_t size)
{
	const struct weir_chunk *chunk = queue->last;

	for (size_t at = from; at < from + size && at < chunk->capacity; at += WEIR_CACHE_LINE)
		prefetch_to_write(&chunk->bytes[at]);
}

/* The record must fit. */
static inline const struct weir_record *
weir__queue_push(struct weir_queue *queue, const struct weir_parcel *parcel, const char *tag)
{
	struct weir_record *record = (void *)(queue->last->bytes + queue->last->used);

	weir__queue_prefetch(queue, queue->last->used + WEIR_PREFETCH_DISTANCE,
			     parcel->record_size);
	queue->last->used += parcel->record_size;
	record->tag = tag;
	record->body_size = (uint32_t)parcel->message->size;
	record->record_size = (uint16_t)parcel->record_size;
	record->header_count = (uint8_t)parcel->message->header_count;
	record->is_shared = parcel->shared != NULL;
	if (parcel->shared) {
		weir__ref_take(&parcel->shared->ref);
		*(struct weir_chunk **)(void *)record->contents = parcel->shared;
	} else {
		weir__payload_write(record->contents, parcel->message);
	}
	return record;
}

/* Drops the chunks at the front that have been read through. False if none is left. */
bool weir__queue_advance(struct weir_queue *queue);

/* The oldest record, or NULL. It lies in queue->first, which lasts until the next pop. */
static inline const struct weir_record *weir__queue_pop(struct weir_queue *queue)
{
	const struct weir_record *record;

	if (unlikely(!queue->first || queue->offset == queue->first->used) &&
	    !weir__queue_advance(queue))
		return NULL;
	record = (const void *)(queue->first->bytes + queue->offset);
	queue->offset += record->record_size;
	return record;
}

void weir__queue_clear(struct weir_queue *queue);

#endif

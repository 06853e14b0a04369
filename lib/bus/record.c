/* The less frequent steps in writing and reading records. */
#include "bus/record.h"

static const char *copy_text(char **cursor, const char *text)
{
	const char *copy = *cursor;

	*cursor = stpcpy(*cursor, text) + 1;
	return copy;
}

void weir__payload_write_headers(char *payload, const struct weir_bus_message *message)
{
	struct weir_bus_header *headers = (void *)(payload + weir__headers_offset(message->size));
	char *cursor = (char *)(headers + message->header_count);

	for (size_t i = 0; i < message->header_count; i++) {
		headers[i].name = copy_text(&cursor, message->headers[i].name);
		headers[i].value = copy_text(&cursor, message->headers[i].value);
	}
}

void weir__queue_extend(struct weir_queue *queue, struct weir_chunk *chunk)
{
	if (queue->last)
		queue->last->next = chunk;
	else
		queue->first = chunk;
	queue->last = chunk;
	if (chunk->capacity > WEIR_PREFETCH_DISTANCE)
		weir__queue_prefetch(queue, 0, WEIR_PREFETCH_DISTANCE);
}

bool weir__queue_advance(struct weir_queue *queue)
{
	while (queue->first && queue->offset == queue->first->used) {
		struct weir_chunk *spent = queue->first;

		queue->first = spent->next;
		queue->offset = 0;
		weir__ref_drop(&spent->ref);
	}
	if (!queue->first)
		queue->last = NULL;
	return queue->first != NULL;
}

void weir__queue_clear(struct weir_queue *queue)
{
	const struct weir_record *record;

	while ((record = weir__queue_pop(queue)))
		weir__record_release(record);
}

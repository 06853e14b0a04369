/* The outbox: a list of buffers. Its owner does the locking. */
#include "rpc/outbox.h"

#include "base/error.h"
#include "net/transport.h"

void weir__outbox_push_back(struct weir_outbox *outbox, struct weir_buffer *buffer)
{
	*(outbox->last ? &outbox->last->next : &outbox->first) = buffer;
	outbox->last = buffer;
	outbox->size += buffer->end - buffer->start;
}

void weir__outbox_push_front(struct weir_outbox *outbox, struct weir_buffer *buffer)
{
	buffer->next = outbox->first;
	outbox->first = buffer;
	if (!outbox->last)
		outbox->last = buffer;
	outbox->size += buffer->end - buffer->start;
}

int weir__outbox_append(struct weir_outbox *outbox, const struct weir_outgoing *message)
{
	struct weir_buffer *last = outbox->last;

	if (!last || last->capacity - last->end < message->size) {
		last = weir__buffer_take(message->size);
		if (!last)
			return weir__fail_memory("an outgoing message");
		weir__outbox_push_back(outbox, last);
	}
	weir__parts_gather(last->bytes + last->end, message->parts, WEIR_OUTGOING_PARTS);
	last->end += message->size;
	outbox->size += message->size;
	return 0;
}

size_t weir__outbox_peek(const struct weir_outbox *outbox, struct iovec *parts, size_t capacity)
{
	size_t count = 0;

	for (const struct weir_buffer *one = outbox->first; one && count < capacity;
	     one = one->next)
		parts[count++] = weir__part(one->bytes + one->start, one->end - one->start);
	return count;
}

void weir__outbox_consume(struct weir_outbox *outbox, size_t size)
{
	struct weir_buffer *first;

	outbox->size -= size;
	while ((first = outbox->first) && size >= first->end - first->start) {
		size -= first->end - first->start;
		outbox->first = first->next;
		weir__buffer_drop(first);
	}
	if (first)
		first->start += size;
	else
		outbox->last = NULL;
}

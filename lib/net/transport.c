/* Passes calls down a stack of layers. */
#include "net/transport.h"

#include <stdlib.h>

ssize_t weir_transport_read(struct weir_transport *transport, void *data, size_t capacity)
{
	while (!transport->layer.read)
		transport = transport->below;
	return transport->layer.read(transport->layer.context, transport->below, data, capacity);
}

ssize_t weir_transport_write(struct weir_transport *transport, const struct iovec *parts,
			     size_t count)
{
	while (!transport->layer.write)
		transport = transport->below;
	return transport->layer.write(transport->layer.context, transport->below, parts, count);
}

void weir__transport_close(struct weir_transport *top, bool says_goodbye)
{
	while (top->below) {
		struct weir_transport *below = top->below;

		if (says_goodbye && top->layer.goodbye)
			top->layer.goodbye(top->layer.context, below);
		if (top->layer.free_context)
			top->layer.free_context(top->layer.context);
		free(top);
		top = below;
	}
}

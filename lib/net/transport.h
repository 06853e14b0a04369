/* The stack of layers under a connection. */
#ifndef WEIR_NET_TRANSPORT_H
#define WEIR_NET_TRANSPORT_H

#include <weir/transport.h>

#include "base/internal.h"

struct weir_transport {
	struct weir_layer layer;
	struct weir_transport *below; /* NULL for the socket, which is part of its connection */
};

static inline bool weir__is_want(ssize_t result)
{
	return result == WEIR_WANT_READ || result == WEIR_WANT_WRITE;
}

/* One part to send. struct iovec lacks the const, as it also serves for reading. */
static inline struct iovec weir__part(const void *data, size_t size)
{
	const union {
		const void *given;
		void *taken;
	} base = {data};

	return (struct iovec){.iov_base = base.taken, .iov_len = size};
}

/* Whether any layer holds input. */
static inline bool weir__transport_has_input(const struct weir_transport *top)
{
	for (; top->below; top = top->below)
		if (top->layer.has_input && top->layer.has_input(top->layer.context))
			return true;
	return false;
}

/* Frees every layer above the socket, from the top down. */
void weir__transport_close(struct weir_transport *top, bool says_goodbye);

#endif

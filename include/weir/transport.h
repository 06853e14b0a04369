/**
 * @file
 * Layers between a connection and its socket, of which TLS is one. pkg-config: weir-net.
 */
#ifndef WEIR_TRANSPORT_H
#define WEIR_TRANSPORT_H

#include <weir/net.h>

WEIR_BEGIN_DECLS

/** A byte stream: the socket, or a layer together with everything beneath it. */
struct weir_transport;

/**
 * One layer. No callback may wait: it passes on the WEIR_WANT_READ or
 * WEIR_WANT_WRITE from below, and is called again. It fails with a negative
 * code, as from weir_fail(). Each may be NULL; a missing read or write passes
 * the bytes through. If the holder uses two threads, read runs beside write.
 */
struct weir_layer {
	void *context; /**< first argument of every callback */
	/** Returns 1 to `capacity` bytes, or 0 at the clean end of the stream. */
	ssize_t (*read)(void *context, struct weir_transport *below, void *data, size_t capacity);
	/**
	 * Returns how many bytes it has passed down in full: at least one. If it
	 * has to stop in mid-frame, it returns the WANT code, and is offered the
	 * same bytes again, perhaps with more behind them.
	 */
	ssize_t (*write)(void *context, struct weir_transport *below, const struct iovec *parts,
			 size_t count);
	/** Whether it holds bytes from below, even part of a frame, that read has not returned. */
	bool (*has_input)(void *context);
	/** May write a farewell. It is skipped for a failed connection, and in a forked child. */
	void (*goodbye)(void *context, struct weir_transport *below);
	/** The last callback. It does not run if weir_conn_push_layer() fails. */
	void (*free_context)(void *context);
};

/** Reads from the stream beneath a layer, as weir_layer.read does. */
WEIR_API ssize_t weir_transport_read(struct weir_transport *transport, void *data, size_t capacity);

/** Writes at least one byte to the stream beneath a layer, as weir_layer.write does. */
WEIR_API ssize_t weir_transport_write(struct weir_transport *transport, const struct iovec *parts,
				      size_t count);

/** weir_conn_push_layer() for a layer of `layer_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_conn_push_layer_sized(struct weir_conn *conn,
							const struct weir_layer *layer,
							size_t layer_size);

/**
 * Puts a copy of the layer on top, for the rest of the connection's life. Call
 * it in before_tls to sit beneath TLS, or in on_connect to sit above it.
 *
 * @retval -EPROTO bytes that were received earlier are unread, and would bypass the layer
 */
WEIR_MUST_CHECK static inline int weir_conn_push_layer(struct weir_conn *conn,
						       const struct weir_layer *layer)
{
	return weir_conn_push_layer_sized(conn, layer, sizeof(*layer));
}

WEIR_END_DECLS

#endif

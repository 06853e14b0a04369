/* TLS as a layer of a connection, for either end. */
#ifndef WEIR_NET_TLS_H
#define WEIR_NET_TLS_H

#include <openssl/ssl.h>

#include "net/conn.h"

/*
 * Takes the handshake as far as it goes without waiting: 0 once it has ended,
 * a WANT code, or an error. It is 0 at once unless the top layer is TLS.
 * Afterwards, a send wants only to write.
 */
int weir__tls_handshake(struct weir_conn *conn);

/* Hears of each session that could be resumed. The session stays the connection's. */
struct weir_session_sink {
	void (*keep)(void *context, const char *address, const SSL_SESSION *session);
	void *context;
};

/* Pushes a layer for `ssl`, which it owns from now on, even if this fails. Hold forks. */
int weir__tls_push(struct weir_conn *conn, SSL *ssl, struct weir_session_sink sink);

#endif

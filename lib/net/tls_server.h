/* The server's side of TLS. */
#ifndef WEIR_NET_TLS_SERVER_H
#define WEIR_NET_TLS_SERVER_H

#include "net/conn.h"
#include "net/tls_context.h"

/* With a ca_file, clients must show a certificate. End it with weir__tls_context_close(). */
int weir__tls_server_open(SSL_CTX **context, const struct weir_tls_source *source);

/*
 * Makes a wrapped socket the server's end of TLS. It does no I/O: the first
 * receives and sends carry out the handshake, and either may want either thing.
 */
int weir__tls_server_accept(SSL_CTX *context, struct weir_conn *conn);

#endif

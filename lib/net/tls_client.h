/* The client's side of TLS: whom to trust, which name to expect, and sessions to resume. */
#ifndef WEIR_NET_TLS_CLIENT_H
#define WEIR_NET_TLS_CLIENT_H

#include "net/address.h"

struct weir_tls_client;

int weir__tls_client_create(struct weir_tls_client **client, const struct weir_net_config *config);

/* After the last of its connections. NULL is fine. */
void weir__tls_client_free(struct weir_tls_client *client);

/* Pushes TLS onto a connection to `address`, and shakes hands by the connection's deadline. */
int weir__tls_client_connect(struct weir_tls_client *client, struct weir_conn *conn,
			     const struct weir_address *address);

#endif

/* Listening sockets, and the connections that they accept. */
#ifndef WEIR_NET_PORTS_H
#define WEIR_NET_PORTS_H

#include "net/conn.h"

struct weir_listen_config {
	const char *address; /* one or more, separated by commas */
	int64_t silence_timeout;
	const char *cert_file, *key_file;
	const char *ca_file; /* if set, clients must show a certificate */
	struct ssl_ctx_st *tls_context;
};

struct weir_port {
	int fd;
	bool uses_tls;
	/* The file that a Unix socket made, to be removed if it is still that one; or NULL. */
	char *path;
	dev_t device;
	ino_t inode;
};

struct weir_ports {
	char *address; /* numeric, with the port numbers that were picked */
	struct ssl_ctx_st *tls;
	size_t count;
	struct weir_port all[WEIR_MAX_ADDRESSES];
};

/* Listens on every address that the config's resolve to, and on no other. */
WEIR_PRIVATE int weir__ports_open(struct weir_ports *ports,
				  const struct weir_listen_config *config);

/* Never waits: WEIR_WANT_READ if no client is there. TLS shakes hands in the first receives. */
WEIR_PRIVATE int weir__ports_accept(const struct weir_ports *ports, size_t index,
				    struct weir_conn **conn);

/* Stops listening. Accepted connections go on. */
WEIR_PRIVATE void weir__ports_stop(struct weir_ports *ports);

/* Stops too, and frees everything. */
WEIR_PRIVATE void weir__ports_close(struct weir_ports *ports);

#endif

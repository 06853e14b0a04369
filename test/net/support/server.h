/* A server on loopback, with a thread for each client. It uses nothing of Weir's. */
#ifndef WEIR_TEST_NET_SERVER_H
#define WEIR_TEST_NET_SERVER_H

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "certificate.h"

enum server_kind {
	SERVER_TCP,
	SERVER_UNIX,
	SERVER_TLS,
	SERVER_KINDS
};

/* How the server ends a connection once `serve` has returned. */
enum server_ending {
	END_BY_FIN, /* under TLS, with no close_notify */
	END_BY_RESET,
	END_BY_PARTING_BYTES,
	END_BY_CLOSE_NOTIFY,
	SERVER_ENDINGS
};

struct peer {
	struct server *server;
	size_t number; /* in the order of accepting, from 0 */
	int fd;
	SSL *ssl;
	atomic_int ending;
	pthread_t thread;
	LIST_ENTRY(peer) link;
};

/* Set the first group, or leave it zero, and start it. */
struct server {
	enum server_kind kind;
	void (*serve)(struct peer *peer);	/* after any handshake; peer_echo() */
	const struct certificate *identity;	/* required for TLS */
	const struct certificate *client_trust; /* demands clients' certificates from this issuer */
	const char *path;			/* for Unix; an abstract name */

	char address[128];
	unsigned port;
	struct sockaddr_storage bound;
	socklen_t bound_length;
	atomic_size_t accepted, open, handshakes, resumptions;

	SSL_CTX *tls;
	int listener, reservation;
	pthread_t acceptor;
	pthread_mutex_t lock;
	LIST_HEAD(, peer) serving, finished;
};

void server_start(struct server *server);
void server_stop(struct server *server);

/* Ends every connection and refuses new ones, but keeps the address for server_resume(). */
void server_pause(struct server *server);
void server_resume(struct server *server);

/* Ends the reads of the connections that are open now, and waits until those are closed. */
void server_end_peers(struct server *server, enum server_ending ending);

/* These block. 0 and false mean that the connection is over. */
size_t peer_read(struct peer *peer, void *data, size_t capacity);
bool peer_write(struct peer *peer, const void *data, size_t size);
bool peer_say(struct peer *peer, const char *text);

/* Two ways to serve. */
void peer_echo(struct peer *peer);
void peer_ignore(struct peer *peer);

#endif

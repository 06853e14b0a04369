/* Accepts, serves and ends connections, with blocking sockets and plain OpenSSL. */
#include "server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "require.h"

#define ECHO_SIZE 65536

static const struct timespec moment = {.tv_nsec = 200000};

size_t peer_read(struct peer *peer, void *data, size_t capacity)
{
	const ssize_t size = peer->ssl ? SSL_read(peer->ssl, data, (int)capacity)
				       : recv(peer->fd, data, capacity, 0);

	return size > 0 ? (size_t)size : 0;
}

bool peer_write(struct peer *peer, const void *data, size_t size)
{
	return (peer->ssl ? SSL_write(peer->ssl, data, (int)size)
			  : send(peer->fd, data, size, 0)) == (ssize_t)size;
}

bool peer_say(struct peer *peer, const char *text)
{
	return peer_write(peer, text, strlen(text));
}

void peer_echo(struct peer *peer)
{
	char data[ECHO_SIZE];
	size_t size;

	do
		size = peer_read(peer, data, sizeof(data));
	while (size && peer_write(peer, data, size));
}

void peer_ignore(struct peer *peer)
{
	char data[4096];

	while (peer_read(peer, data, sizeof(data)))
		;
}

static bool shake_hands(struct peer *peer)
{
	peer->ssl = SSL_new(peer->server->tls);
	require(peer->ssl && SSL_set_fd(peer->ssl, peer->fd));
	if (SSL_accept(peer->ssl) != 1)
		return false;
	peer->server->resumptions += (size_t)SSL_session_reused(peer->ssl);
	peer->server->handshakes++;
	return true;
}

static void take_leave(struct peer *peer)
{
	const struct linger at_once = {.l_onoff = 1};

	if (peer->ending == END_BY_RESET)
		setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	else if (peer->ending == END_BY_PARTING_BYTES)
		peer_say(peer, "goodbye\n");
	else if (peer->ending == END_BY_CLOSE_NOTIFY && peer->ssl)
		SSL_shutdown(peer->ssl);
}

static void *serve_peer(void *argument)
{
	struct peer *peer = argument;
	struct server *server = peer->server;

	if (!server->tls || shake_hands(peer)) {
		(server->serve ? server->serve : peer_echo)(peer);
		take_leave(peer);
	}
	SSL_free(peer->ssl);
	pthread_mutex_lock(&server->lock);
	close(peer->fd);
	LIST_REMOVE(peer, link);
	LIST_INSERT_HEAD(&server->finished, peer, link);
	server->open--;
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

static void join_finished(struct server *server)
{
	struct peer *peer;

	pthread_mutex_lock(&server->lock);
	peer = LIST_FIRST(&server->finished);
	LIST_INIT(&server->finished);
	pthread_mutex_unlock(&server->lock);
	while (peer) {
		struct peer *next = LIST_NEXT(peer, link);

		pthread_join(peer->thread, NULL);
		OPENSSL_free(peer);
		peer = next;
	}
}

static void admit(struct server *server, int fd)
{
	/* Unlike calloc(), this is out of reach of the failures that tests inject. */
	struct peer *peer = OPENSSL_zalloc(sizeof(*peer));

	require(peer != NULL);
	peer->server = server;
	peer->fd = fd;
	pthread_mutex_lock(&server->lock);
	server->open++;
	peer->number = server->accepted++;
	LIST_INSERT_HEAD(&server->serving, peer, link);
	require(pthread_create(&peer->thread, NULL, serve_peer, peer) == 0);
	pthread_mutex_unlock(&server->lock);
}

/* SIGPIPE is blocked here and not ignored, so that a client in this process is still exposed. */
static void *accept_peers(void *argument)
{
	struct server *server = argument;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (;;) {
		const int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd >= 0)
			admit(server, fd);
		else if (errno == EINVAL)
			return NULL;
		else
			nanosleep(&moment, NULL);
		join_finished(server);
	}
}

static int bind_socket(struct server *server)
{
	const int fd = socket(server->bound.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr *bound = (struct sockaddr *)&server->bound;
	const int yes = 1;

	require(fd >= 0);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
	require(bind(fd, bound, server->bound_length) == 0);
	require(getsockname(fd, bound, &server->bound_length) == 0);
	return fd;
}

void server_resume(struct server *server)
{
	server->listener = bind_socket(server);
	require(listen(server->listener, SOMAXCONN) == 0);
	require(pthread_create(&server->acceptor, NULL, accept_peers, server) == 0);
}

static void reserve_port(struct server *server)
{
	struct sockaddr_in *bound = (struct sockaddr_in *)&server->bound;

	bound->sin_family = AF_INET;
	bound->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	server->bound_length = sizeof(*bound);
	server->reservation = bind_socket(server);
	server->port = ntohs(bound->sin_port);
	snprintf(server->address, sizeof(server->address), "%s127.0.0.1:%u",
		 server->kind == SERVER_TLS ? "tls://" : "", server->port);
}

static void name_socket(struct server *server)
{
	struct sockaddr_un *bound = (struct sockaddr_un *)&server->bound;
	char *path = bound->sun_path;

	bound->sun_family = AF_UNIX;
	if (server->path)
		snprintf(path, sizeof(bound->sun_path), "%s", server->path);
	else
		snprintf(path, sizeof(bound->sun_path), "@weir-%d-%p", getpid(), (void *)server);
	snprintf(server->address, sizeof(server->address), "unix:%s", path);
	server->bound_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
	if (!server->path)
		path[0] = '\0';
}

static SSL_CTX *make_tls(const struct server *server)
{
	SSL_CTX *tls = SSL_CTX_new(TLS_server_method());

	require(tls && SSL_CTX_use_certificate(tls, server->identity->x509));
	require(SSL_CTX_use_PrivateKey(tls, server->identity->key));
	/* So that it can still write after server_end_peers() has ended its reading. */
	SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_read_ahead(tls, 1);
	SSL_CTX_set_session_id_context(tls, (const unsigned char *)"test", 4);
	if (server->client_trust) {
		X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), server->client_trust->x509);
		SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	}
	return tls;
}

void server_start(struct server *server)
{
	pthread_mutex_init(&server->lock, NULL);
	if (server->kind == SERVER_TLS)
		server->tls = make_tls(server);
	if (server->kind == SERVER_UNIX)
		name_socket(server);
	else
		reserve_port(server);
	server_resume(server);
}

/* Returns how many of the first `count` to be accepted are still open. */
static size_t end_reads(struct server *server, size_t count, enum server_ending ending)
{
	size_t open = 0;

	pthread_mutex_lock(&server->lock);
	for (struct peer *peer = LIST_FIRST(&server->serving); peer; peer = LIST_NEXT(peer, link)) {
		if (peer->number < count) {
			peer->ending = (int)ending;
			shutdown(peer->fd, ending == END_BY_FIN ? SHUT_RDWR : SHUT_RD);
			open++;
		}
	}
	pthread_mutex_unlock(&server->lock);
	return open;
}

void server_end_peers(struct server *server, enum server_ending ending)
{
	const size_t count = server->accepted;

	while (end_reads(server, count, ending))
		nanosleep(&moment, NULL);
}

void server_pause(struct server *server)
{
	shutdown(server->listener, SHUT_RDWR);
	pthread_join(server->acceptor, NULL);
	close(server->listener);
	server->listener = -1;
	if (server->path)
		unlink(server->path);
	server_end_peers(server, END_BY_FIN);
	join_finished(server);
}

void server_stop(struct server *server)
{
	if (server->listener >= 0)
		server_pause(server);
	if (server->kind != SERVER_UNIX)
		close(server->reservation);
	SSL_CTX_free(server->tls);
}

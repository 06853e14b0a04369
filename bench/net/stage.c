/* Starts a trial's server, and connects to it through a pool or with bare sockets. */
#include "stage.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "peers/mutex_pool.h"

bool net_read_exactly(struct peer *peer, char *data, size_t size)
{
	for (size_t got = 0, more; got < size; got += more) {
		more = peer_read(peer, data + got, size - got);
		if (!more)
			return false;
	}
	return true;
}

static void echo_messages(struct peer *peer)
{
	const size_t size = ((const struct net_stage *)peer->server)->message_size;
	char *data = bench_allocate(1, size);

	while (net_read_exactly(peer, data, size) && peer_write(peer, data, size))
		;
	free(data);
}

size_t net_raise_descriptor_limit(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_max : 0;
}

static SSL_CTX *make_bare_tls(const struct net_stage *stage)
{
	SSL_CTX *tls = SSL_CTX_new(TLS_client_method());

	if (!tls || !SSL_CTX_load_verify_file(tls, stage->authority.path))
		bench_die("cannot set up TLS");
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_read_ahead(tls, 1);
	return tls;
}

void net_set_up_server(struct bench_trial *trial)
{
	const struct bench_settings *settings = &trial->settings;
	const struct net_plan *plan = trial->workload->detail;
	const size_t size = settings->size ? settings->size : 1;
	struct net_stage *stage = bench_allocate(1, sizeof(*stage));

	stage->part_size = settings->payload ? settings->payload : 1;
	stage->message_size = stage->part_size * (plan->size_is_parts ? size : 1);
	stage->connections = (plan->size_is_connections ? 1 : settings->threads) *
			     (plan->size_is_parts ? 1 : size);
	stage->authority = certificate_make(NULL, NULL);
	stage->identity = certificate_make(&stage->authority, "IP:127.0.0.1");
	stage->server.kind = plan->kind;
	stage->server.identity = &stage->identity;
	stage->server.serve = plan->serve ? plan->serve : echo_messages;
	if (plan->kind == SERVER_TLS)
		stage->tls = make_bare_tls(stage);
	net_raise_descriptor_limit();
	bench_pin(1);
	server_start(&stage->server);
	bench_unpin();
	trial->state = stage;
}

struct weir_pool *net_create_pool(const struct net_stage *stage, size_t size)
{
	const struct weir_net_config net = {.address = stage->server.address,
					    .tls_context = stage->tls};
	struct weir_pool *pool;

	bench_check(weir_net_pool_create(&pool, &net, &(struct weir_pool_config){.size = size}),
		    "creating a connection pool");
	return pool;
}

void net_set_up_pool(struct bench_trial *trial)
{
	struct net_stage *stage;

	net_set_up_server(trial);
	stage = trial->state;
	stage->pool = net_create_pool(stage, stage->connections);
	bench_check(weir_pool_await_ready(stage->pool, NET_TIMEOUT), "connecting");
}

struct peer net_open_client(const struct net_stage *stage)
{
	const struct server *server = &stage->server;
	struct peer client = {.fd = socket(server->bound.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};

	setsockopt(client.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (connect(client.fd, (const struct sockaddr *)&server->bound, server->bound_length) != 0)
		bench_die_of(errno, "cannot connect to %s", server->address);
	if (stage->tls) {
		client.ssl = SSL_new(stage->tls);
		if (!client.ssl || !SSL_set_fd(client.ssl, client.fd) ||
		    SSL_connect(client.ssl) != 1)
			bench_die("a TLS handshake failed");
	}
	return client;
}

void net_close_client(struct peer *client)
{
	SSL_free(client->ssl);
	close(client->fd);
}

void net_set_up_clients(struct bench_trial *trial)
{
	struct net_stage *stage;

	net_set_up_server(trial);
	stage = trial->state;
	stage->clients = bench_allocate(stage->connections, sizeof(*stage->clients));
	stage->shared_clients = mutex_pool_create(stage->connections);
	for (size_t i = 0; i < stage->connections; i++) {
		stage->clients[i] = net_open_client(stage);
		mutex_pool_release(stage->shared_clients, &stage->clients[i]);
	}
}

void net_tear_down(struct bench_trial *trial)
{
	struct net_stage *stage = trial->state;

	if (stage->pool)
		bench_check(weir_pool_destroy(stage->pool, NET_TIMEOUT), "destroying a pool");
	for (size_t i = 0; stage->clients && i < stage->connections; i++)
		net_close_client(&stage->clients[i]);
	if (stage->shared_clients)
		mutex_pool_destroy(stage->shared_clients);
	server_stop(&stage->server);
	SSL_CTX_free(stage->tls);
	certificate_free(&stage->identity);
	certificate_free(&stage->authority);
	free(stage->clients);
	free(stage);
}

void net_run(struct bench_trial *trial, struct bench_round *round)
{
	const struct net_way *way = trial->contender->detail;

	bench_run_threads(trial, trial->settings.threads, BENCH_FIRST_CORE, way->work, round);
}

/*
 * Connection pools against bare sockets. Each contender has a server of its own
 * in this process, on the second core, so CPU time includes the server's.
 */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <weir/net.h>

#include "bench.h"
#include "support/server.h"

#define TIMEOUT ((weir_duration){30 * WEIR_SECOND})
#define BATCH 256
#define MANY 5000

struct state {
	struct server server; /* first: serve() finds the state from it */
	struct certificate authority, identity;
	size_t payload, count;
	struct weir_pool *pool;
	SSL_CTX *tls;
	struct peer *clients; /* bare connections, which read and write as the server's do */
};

static bool read_exactly(struct peer *peer, char *data, size_t size)
{
	for (size_t got = 0, more; got < size; got += more) {
		more = peer_read(peer, data + got, size - got);
		if (!more)
			return false;
	}
	return true;
}

static void serve(struct peer *peer)
{
	const size_t size = ((const struct state *)peer->server)->payload;
	char *data = bench_allocate(1, size);

	while (read_exactly(peer, data, size) && peer_write(peer, data, size))
		;
	free(data);
}

static rlim_t raise_descriptor_limit(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_max : 0;
}

static struct state *start_server(struct bench_trial *trial)
{
	const struct bench_settings *settings = &trial->settings;
	struct state *state = bench_allocate(1, sizeof(*state));

	state->payload = settings->payload ? settings->payload : 1;
	state->count = settings->threads * (settings->size ? settings->size : 1);
	state->authority = certificate_make(NULL, NULL);
	state->identity = certificate_make(&state->authority, "IP:127.0.0.1");
	state->server.kind = *(const enum server_kind *)trial->workload->detail;
	state->server.identity = &state->identity;
	state->server.serve = serve;
	raise_descriptor_limit();
	bench_pin(1);
	server_start(&state->server);
	bench_unpin();
	trial->state = state;
	return state;
}

static void set_up_weir(struct bench_trial *trial)
{
	struct state *state = start_server(trial);
	const struct weir_net_config net = {
		.address = state->server.address,
		.ca_file = state->authority.path,
	};

	bench_check(weir_net_pool_create(&state->pool, &net,
					 &(struct weir_pool_config){.size = state->count}),
		    "creating a connection pool");
	bench_check(weir_pool_await_ready(state->pool, TIMEOUT), "connecting");
}

static struct peer open_client(const struct state *state)
{
	const struct server *server = &state->server;
	struct peer client = {.fd = socket(server->bound.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};

	setsockopt(client.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (connect(client.fd, (const struct sockaddr *)&server->bound, server->bound_length) != 0)
		bench_die_of(errno, "cannot connect to %s", server->address);
	if (state->tls) {
		client.ssl = SSL_new(state->tls);
		if (!client.ssl || !SSL_set_fd(client.ssl, client.fd) ||
		    SSL_connect(client.ssl) != 1)
			bench_die("a TLS handshake failed");
	}
	return client;
}

static void close_client(struct peer *client)
{
	SSL_free(client->ssl);
	close(client->fd);
}

static void set_up_unconnected(struct bench_trial *trial)
{
	struct state *state = start_server(trial);

	if (state->server.kind != SERVER_TLS)
		return;
	state->tls = SSL_CTX_new(TLS_client_method());
	if (!state->tls || !SSL_CTX_load_verify_file(state->tls, state->authority.path))
		bench_die("cannot set up TLS");
	SSL_CTX_set_verify(state->tls, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_read_ahead(state->tls, 1);
}

static void set_up_connected(struct bench_trial *trial)
{
	struct state *state;

	set_up_unconnected(trial);
	state = trial->state;
	state->clients = bench_allocate(state->count, sizeof(*state->clients));
	for (size_t i = 0; i < state->count; i++)
		state->clients[i] = open_client(state);
}

static void tear_down(struct bench_trial *trial)
{
	struct state *state = trial->state;

	if (state->pool)
		bench_check(weir_pool_destroy(state->pool, TIMEOUT), "destroying a pool");
	for (size_t i = 0; state->clients && i < state->count; i++)
		close_client(&state->clients[i]);
	server_stop(&state->server);
	SSL_CTX_free(state->tls);
	certificate_free(&state->identity);
	certificate_free(&state->authority);
	free(state->clients);
	free(state);
}

static void claim_each(struct bench_thread *thread)
{
	const struct state *state = thread->trial->state;
	const size_t size = thread->trial->settings.size;
	struct weir_lease *leases = bench_allocate(size, sizeof(*leases));

	do {
		for (size_t done = 0; done < BATCH; done += size) {
			for (size_t i = 0; i < size; i++)
				bench_check(weir_claim(state->pool, TIMEOUT, &leases[i]),
					    "claiming");
			for (size_t i = 0; i < size; i++)
				bench_check(weir_release(&leases[i]), "releasing");
			thread->operations += size;
		}
	} while (bench_running(thread));
	free(leases);
}

static void poll_each(struct bench_thread *thread)
{
	const struct state *state = thread->trial->state;
	const size_t size = thread->trial->settings.size;
	const struct peer *clients = &state->clients[thread->index * size];

	do {
		for (size_t done = 0; done < BATCH; done += size) {
			for (size_t i = 0; i < size; i++)
				if (poll(&(struct pollfd){clients[i].fd, POLLIN, 0}, 1, 0) != 0)
					bench_die("an idle socket was not quiet");
			thread->operations += size;
		}
	} while (bench_running(thread));
}

BENCH_INLINE void repeat(struct bench_thread *thread,
			 void (*exchange)(struct state *state, size_t index, const char *request,
					  char *reply))
{
	struct state *state = thread->trial->state;
	char *request = bench_allocate(2, state->payload), *reply = request + state->payload;

	do {
		const int64_t start = bench_now();

		request[state->payload - 1] = (char)++thread->operations;
		exchange(state, thread->index, request, reply);
		if (reply[state->payload - 1] != request[state->payload - 1])
			bench_die("the echo was wrong");
		bench_waits_record(&thread->waits, bench_now() - start);
	} while (bench_running(thread));
	free(request);
}

static void exchange_pooled(struct state *state, size_t index, const char *request, char *reply)
{
	struct weir_lease lease;

	(void)index;
	bench_check(weir_claim(state->pool, TIMEOUT, &lease), "claiming");
	bench_check(weir_conn_send_all(lease.object, request, state->payload, TIMEOUT), "sending");
	bench_check(weir_conn_recv_exact(lease.object, reply, state->payload, TIMEOUT),
		    "receiving");
	weir_conn_done(lease.object);
	bench_check(weir_release(&lease), "releasing");
}

static void exchange_on(struct peer *client, size_t size, const char *request, char *reply)
{
	if (!peer_write(client, request, size) || !read_exactly(client, reply, size))
		bench_die("a bare exchange failed");
}

static void exchange_raw(struct state *state, size_t index, const char *request, char *reply)
{
	exchange_on(&state->clients[index], state->payload, request, reply);
}

static void exchange_anew(struct state *state, size_t index, const char *request, char *reply)
{
	struct peer client = open_client(state);

	(void)index;
	exchange_on(&client, state->payload, request, reply);
	close_client(&client);
}

static void echo_pooled(struct bench_thread *thread)
{
	repeat(thread, exchange_pooled);
}

static void echo_raw(struct bench_thread *thread)
{
	repeat(thread, exchange_raw);
}

static void echo_anew(struct bench_thread *thread)
{
	repeat(thread, exchange_anew);
}

struct loop {
	void (*body)(struct bench_thread *thread);
};

static void run(struct bench_trial *trial, struct bench_round *round)
{
	const struct loop *loop = trial->contender->detail;

	bench_run_threads(trial, trial->settings.threads, BENCH_FIRST_CORE, loop->body, round);
}

static const char *lacks_descriptors(void)
{
	return raise_descriptor_limit() > 2 * MANY + 64 ? NULL : "a higher limit on open files";
}

#define CONTENDER(its_name, its_family, its_set_up, body)                                          \
	.name = (its_name), .family = (its_family), .set_up = (its_set_up), .run = run,            \
	.tear_down = tear_down, .detail = (&(const struct loop){body})

static const struct bench_contender contenders[] = {
	{CONTENDER("weir", "probe", set_up_weir, claim_each)},
	{CONTENDER("poll", "probe", set_up_connected, poll_each)},
	{CONTENDER("weir", "probe-many", set_up_weir, claim_each), .lacks = lacks_descriptors},
	{CONTENDER("poll", "probe-many", set_up_connected, poll_each), .lacks = lacks_descriptors},
	{CONTENDER("weir", "echo", set_up_weir, echo_pooled)},
	{CONTENDER("raw", "echo", set_up_connected, echo_raw)},
	{CONTENDER("connect-each", "echo", set_up_unconnected, echo_anew)},
};

static const enum server_kind over_tcp = SERVER_TCP, over_unix = SERVER_UNIX, over_tls = SERVER_TLS;

#define CLAIM(its_family, count)                                                                   \
	.family = (its_family), .unit = "pairs", .peer = "poll", .detail = &over_tcp,              \
	.defaults = {.threads = 1, .size = (count)}
#define ECHO(kind, bytes)                                                                          \
	.family = "echo", .unit = "echoes", .peer = "raw", .detail = &(kind),                      \
	.defaults = {.threads = 1, .payload = (bytes)}

static const struct bench_workload workloads[] = {
	{
		.name = "net-claim",
		.summary = "claim and release a probed connection, against one poll() call",
		CLAIM("probe", 1),
		.targets = {{BENCH_RATE, .peer = "poll", .at_least = 0.85}},
	},
	{
		.name = "net-many",
		.summary = "claim `size` connections, then release them",
		CLAIM("probe-many", MANY),
		.isolated = true,
	},
	{
		.name = "net-echo",
		.summary = "claim, echo and release, against a blocking socket that is kept open",
		ECHO(over_tcp, 64),
		.targets = {{BENCH_RATE, .peer = "raw", .at_least = 0.97}},
	},
	{.name = "net-unix", .summary = "the same, over a Unix socket", ECHO(over_unix, 64)},
	{.name = "net-tls", .summary = "the same, over TLS", ECHO(over_tls, 64)},
	{.name = "net-large/tcp", .summary = "the same, with 1 MiB", ECHO(over_tcp, 1 << 20)},
	{.name = "net-large/tls", .summary = "1 MiB over TLS", ECHO(over_tls, 1 << 20)},
};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);

/* One request and its echo, in each way of getting a connection and of using it. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "peers/mutex_pool.h"
#include "stage.h"

struct exchange {
	const struct net_stage *stage;
	size_t thread_index;
	char *request, *reply;
	struct iovec *parts; /* of the request */
	size_t part_count;
	void (*carry_out)(const struct exchange *exchange);
};

static void *carry_out(void *argument)
{
	const struct exchange *exchange = argument;

	exchange->carry_out(exchange);
	return NULL;
}

static void carry_out_on_new_thread(struct exchange *exchange)
{
	pthread_t thread;
	const int error = pthread_create(&thread, NULL, carry_out, exchange);

	if (error)
		bench_die_of(error, "cannot start a thread");
	pthread_join(thread, NULL);
}

static void repeat(struct bench_thread *thread, void (*way)(const struct exchange *exchange),
		   bool on_new_threads)
{
	const struct net_stage *stage = thread->trial->state;
	const size_t size = stage->message_size, count = size / stage->part_size;
	char *request = bench_allocate(2, size), *reply = request + size;
	struct iovec *parts = bench_allocate(count, sizeof(*parts));
	struct exchange exchange = {stage, thread->index, request, reply, parts, count, way};

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct iovec){request + i * stage->part_size, stage->part_size};
	do {
		const int64_t start = bench_now();

		request[size - 1] = (char)++thread->operations;
		if (on_new_threads)
			carry_out_on_new_thread(&exchange);
		else
			way(&exchange);
		if (reply[size - 1] != request[size - 1])
			bench_die("the echo was wrong");
		bench_waits_record(&thread->waits, bench_now() - start);
	} while (bench_running(thread));
	free(parts);
	free(request);
}

/* Through Weir. */

static void talk_with_timeouts(const struct exchange *exchange, struct weir_conn *conn)
{
	const size_t size = exchange->stage->message_size;

	bench_check(exchange->part_count == 1
			    ? weir_conn_send_all(conn, exchange->request, size, NET_TIMEOUT)
			    : weir_conn_sendv_all(conn, exchange->parts, exchange->part_count,
						  NET_TIMEOUT),
		    "sending");
	bench_check(weir_conn_recv_exact(conn, exchange->reply, size, NET_TIMEOUT), "receiving");
}

static void await_socket(struct weir_conn *conn, short events)
{
	if (poll(&(struct pollfd){weir_conn_fd(conn), events, 0}, 1, -1) != 1)
		bench_die_of(errno, "cannot poll");
}

/* How many bytes a call that does not wait has moved. If none, it waits. */
static size_t progress(struct weir_conn *conn, ssize_t result)
{
	if (result > 0)
		return (size_t)result;
	if (result != WEIR_WANT_READ && result != WEIR_WANT_WRITE)
		bench_die_of_weir("exchanging");
	await_socket(conn, result == WEIR_WANT_READ ? POLLIN : POLLOUT);
	return 0;
}

static void talk_by_polling(const struct exchange *exchange, struct weir_conn *conn)
{
	const size_t size = exchange->stage->message_size;

	for (size_t at = 0; at < size;)
		at += progress(conn, weir_conn_try_send(conn, exchange->request + at, size - at));
	await_socket(conn, POLLIN);
	for (size_t at = 0; at < size;)
		at += progress(conn, weir_conn_try_recv(conn, exchange->reply + at, size - at));
}

static void use_pool(const struct exchange *exchange, struct weir_pool *pool,
		     void (*talk)(const struct exchange *exchange, struct weir_conn *conn),
		     int (*end)(struct weir_lease *lease))
{
	struct weir_lease lease;

	bench_check(weir_claim(pool, NET_TIMEOUT, &lease), "claiming");
	talk(exchange, lease.object);
	weir_conn_done(lease.object);
	bench_check(end(&lease), "releasing");
}

static void pooled(const struct exchange *exchange)
{
	use_pool(exchange, exchange->stage->pool, talk_with_timeouts, weir_release);
}

static void polled(const struct exchange *exchange)
{
	use_pool(exchange, exchange->stage->pool, talk_by_polling, weir_release);
}

static void discarded(const struct exchange *exchange)
{
	use_pool(exchange, exchange->stage->pool, talk_with_timeouts, weir_discard);
}

static void in_a_new_pool(const struct exchange *exchange)
{
	struct weir_pool *pool = net_create_pool(exchange->stage, 1);

	use_pool(exchange, pool, talk_with_timeouts, weir_release);
	bench_check(weir_pool_destroy(pool, NET_TIMEOUT), "destroying a pool");
}

/* On bare sockets. */

static bool write_parts(const struct exchange *exchange, int fd)
{
	for (size_t done = 0; done < exchange->part_count; done += IOV_MAX) {
		const size_t left = exchange->part_count - done;
		const size_t count = left < IOV_MAX ? left : IOV_MAX;

		if (writev(fd, exchange->parts + done, (int)count) !=
		    (ssize_t)(count * exchange->stage->part_size))
			return false;
	}
	return true;
}

/* OpenSSL has no vectored write, so the parts are joined first, in the reply's place. */
static bool join_and_write(const struct exchange *exchange, struct peer *client)
{
	char *end = exchange->reply;
	bool has_written;

	for (size_t i = 0; i < exchange->part_count; i++)
		end = mempcpy(end, exchange->parts[i].iov_base, exchange->parts[i].iov_len);
	has_written = peer_write(client, exchange->reply, exchange->stage->message_size);
	end[-1]++;
	return has_written;
}

static void talk_barely(const struct exchange *exchange, struct peer *client)
{
	const size_t size = exchange->stage->message_size;
	bool has_written;

	if (exchange->part_count == 1)
		has_written = peer_write(client, exchange->request, size);
	else if (client->ssl)
		has_written = join_and_write(exchange, client);
	else
		has_written = write_parts(exchange, client->fd);
	if (!has_written || !net_read_exactly(client, exchange->reply, size))
		bench_die("a bare exchange failed");
}

static void kept_open(const struct exchange *exchange)
{
	talk_barely(exchange, &exchange->stage->clients[exchange->thread_index]);
}

static void under_a_mutex(const struct exchange *exchange)
{
	struct peer *client = mutex_pool_claim(exchange->stage->shared_clients, NET_TIMEOUT);

	if (!client)
		bench_die("no bare connection came free");
	talk_barely(exchange, client);
	mutex_pool_release(exchange->stage->shared_clients, client);
}

static void connected_anew(const struct exchange *exchange)
{
	struct peer client = net_open_client(exchange->stage);

	talk_barely(exchange, &client);
	net_close_client(&client);
}

#define WORK(name, way, on_new_threads)                                                            \
	static void name(struct bench_thread *thread)                                              \
	{                                                                                          \
		repeat(thread, way, on_new_threads);                                               \
	}

WORK(echo_pooled, pooled, false)
WORK(echo_pooled_briefly, pooled, true)
WORK(echo_polled, polled, false)
WORK(echo_discarded, discarded, false)
WORK(echo_in_new_pools, in_a_new_pool, false)
WORK(echo_kept_open, kept_open, false)
WORK(echo_kept_open_briefly, kept_open, true)
WORK(echo_under_a_mutex, under_a_mutex, false)
WORK(echo_connected_anew, connected_anew, false)

static const struct bench_contender contenders[] = {
	{NET_CONTENDER("weir", "echo", net_set_up_pool, echo_pooled)},
	{NET_CONTENDER("weir-polled", "echo", net_set_up_pool, echo_polled)},
	{NET_CONTENDER("raw", "echo", net_set_up_clients, echo_kept_open)},
	{NET_CONTENDER("connect-each", "echo", net_set_up_server, echo_connected_anew)},

	{NET_CONTENDER("weir", "echo-parts", net_set_up_pool, echo_pooled)},
	{NET_CONTENDER("raw", "echo-parts", net_set_up_clients, echo_kept_open)},

	{NET_CONTENDER("weir", "echo-shared", net_set_up_pool, echo_pooled)},
	{NET_CONTENDER("raw", "echo-shared", net_set_up_clients, echo_under_a_mutex)},

	{NET_CONTENDER("weir", "echo-briefly", net_set_up_pool, echo_pooled_briefly)},
	{NET_CONTENDER("raw", "echo-briefly", net_set_up_clients, echo_kept_open_briefly)},

	{NET_CONTENDER("weir-discard", "echo-anew", net_set_up_pool, echo_discarded)},
	{NET_CONTENDER("weir-create", "echo-anew", net_set_up_server, echo_in_new_pools)},
	{NET_CONTENDER("raw", "echo-anew", net_set_up_server, echo_connected_anew)},
};

#define ECHO(its_family, bytes)                                                                    \
	.family = (its_family), .unit = "echoes", .peer = "raw", .defaults.payload = (bytes)
#define PLAN(...) .detail = (&(const struct net_plan){__VA_ARGS__})
#define ALONE(its_family, over, bytes)                                                             \
	ECHO(its_family, bytes), .defaults.threads = 1, PLAN(.kind = (over))
#define IN_PARTS(over)                                                                             \
	ECHO("echo-parts", 16), .defaults.threads = 1, .defaults.size = 4096,                      \
				PLAN(.kind = (over), .size_is_parts = true)

static const struct bench_workload workloads[] = {
	{
		.name = "net-echo",
		.summary = "claim, echo and release, against a blocking socket that is kept open",
		ALONE("echo", SERVER_TCP, 64),
		.targets = {{BENCH_RATE, .peer = "raw", .at_least = 0.97}},
	},
	{.name = "net-unix",
	 ALONE("echo", SERVER_UNIX, 64),
	 .summary = "the same, over a Unix socket"},
	{.name = "net-tls", ALONE("echo", SERVER_TLS, 64), .summary = "the same, over TLS"},
	{.name = "net-large/tcp",
	 ALONE("echo", SERVER_TCP, 1 << 20),
	 .summary = "the same, with 1 MiB"},
	{.name = "net-large/tls", ALONE("echo", SERVER_TLS, 1 << 20), .summary = "1 MiB over TLS"},
	{.name = "net-parts/tcp", IN_PARTS(SERVER_TCP), .summary = "a request in `size` parts"},
	{.name = "net-parts/tls", IN_PARTS(SERVER_TLS), .summary = "the same, over TLS"},
	{
		.name = "net-shared",
		.summary = "many threads share `size` connections, against a mutex pool of sockets",
		ECHO("echo-shared", 64),
		.defaults.threads = 256,
		.defaults.size = 16,
		PLAN(.size_is_connections = true),
	},
	{.name = "net-brief-threads",
	 ALONE("echo-briefly", SERVER_TCP, 64),
	 .summary = "a new thread for each echo"},
	{.name = "net-anew/tcp",
	 ALONE("echo-anew", SERVER_TCP, 64),
	 .summary = "a new connection, or a new pool, for each echo"},
	{.name = "net-anew/tls",
	 ALONE("echo-anew", SERVER_TLS, 64),
	 .summary = "the same, over TLS"},
};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);

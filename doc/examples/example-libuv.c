/* Uses connections to Redis from a libuv loop, which never blocks: example-libuv ADDRESS */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "load.h"

struct client {
	uv_async_t claim_ended;
	uv_poll_t socket;
	uv_timer_t limit;
	atomic_bool has_claim; /* publishes the next three to the loop */
	int result;
	char reason[512];
	struct weir_lease lease;

	unsigned number;
	char request[32], reply[64];
	size_t sent, received;
};

static struct weir_pool *pool;

/* Runs on one of Weir's threads. uv_async_send() is the one libuv call that may. */
static void on_claim(void *user, int result, struct weir_lease *lease)
{
	struct client *client = user;

	client->result = result;
	if (result == 0)
		client->lease = *lease;
	else
		snprintf(client->reason, sizeof(client->reason), "%s", weir_error_message());
	client->has_claim = true;
	uv_async_send(&client->claim_ended);
}

static void begin(struct client *client)
{
	const struct weir_claim_options options = {.user = client};

	if (load_is_over() || weir_claim_async(pool, LOAD_TIMEOUT, &options, on_claim, NULL)) {
		uv_close((uv_handle_t *)&client->claim_ended, NULL);
		uv_close((uv_handle_t *)&client->limit, NULL);
	}
}

static void on_socket_closed(uv_handle_t *socket)
{
	begin(socket->data);
}

/* The loop must stop polling before the release, after which the descriptor may be closed. */
static void finish(struct client *client, int result)
{
	load_report(result);
	uv_timer_stop(&client->limit);
	uv_close((uv_handle_t *)&client->socket, on_socket_closed);
	weir_release(&client->lease);
}

static void on_limit(uv_timer_t *limit)
{
	finish(limit->data, weir_fail(-ETIMEDOUT, "no reply came in time"));
}

/* The reply is two lines: a length, and the number. Returns 0 once it is whole. */
static ssize_t exchange(struct client *client)
{
	struct weir_conn *conn = client->lease.object;
	const char *body;
	ssize_t size;

	for (; client->request[client->sent]; client->sent += (size_t)size) {
		const char *rest = client->request + client->sent;

		size = weir_conn_try_send(conn, rest, strlen(rest));
		if (size < 0)
			return size;
	}
	while (!(body = strchr(client->reply, '\n')) || !strchr(body + 1, '\n')) {
		size = weir_conn_try_recv(conn, client->reply + client->received,
					  sizeof(client->reply) - 1 - client->received);
		if (size <= 0)
			return size ? size : WEIR_ECLOSED;
		client->received += (size_t)size;
	}
	weir_conn_done(conn);
	load_check_reply(body + 1, client->number);
	return 0;
}

static void on_ready(uv_poll_t *socket, int status, int events)
{
	const ssize_t result = exchange(socket->data);

	(void)status; /* the next call on the connection meets the same error */
	(void)events;
	if (result == WEIR_WANT_READ || result == WEIR_WANT_WRITE)
		uv_poll_start(socket, result == WEIR_WANT_READ ? UV_READABLE : UV_WRITABLE,
			      on_ready);
	else
		finish(socket->data, (int)result);
}

static void on_claim_ended(uv_async_t *async)
{
	static unsigned next_number;
	struct client *client = async->data;

	if (!atomic_exchange(&client->has_claim, false))
		return;
	if (client->result == 0) {
		client->result = uv_poll_init(async->loop, &client->socket,
					      weir_conn_fd(client->lease.object));
		snprintf(client->reason, sizeof(client->reason), "cannot poll the socket");
	}
	if (client->result) {
		load_report(weir_fail(client->result, "%s", client->reason));
		weir_release(&client->lease);
		begin(client);
		return;
	}
	client->number = ++next_number;
	snprintf(client->request, sizeof(client->request), "ECHO %u\r\n", client->number);
	memset(client->reply, 0, sizeof(client->reply));
	client->sent = client->received = 0;
	client->socket.data = client;
	uv_timer_start(&client->limit, on_limit, (uint64_t)(LOAD_TIMEOUT.ns / WEIR_MILLISECOND), 0);
	on_ready(&client->socket, 0, 0);
}

int main(int argc, char **argv)
{
	static struct client clients[LOAD_CLIENTS];
	uv_loop_t *loop = uv_default_loop();
	int status;

	if (argc != 2) {
		fputs("usage: example-libuv ADDRESS\n", stderr);
		return 2;
	}
	if (weir_net_pool_create(&pool, &(struct weir_net_config){.address = argv[1]},
				 &(struct weir_pool_config){.size = 4}))
		return load_give_up();
	for (struct client *client = clients; client < clients + LOAD_CLIENTS; client++) {
		uv_async_init(loop, &client->claim_ended, on_claim_ended);
		uv_timer_init(loop, &client->limit);
		client->claim_ended.data = client->limit.data = client;
		begin(client);
	}
	uv_run(loop, UV_RUN_DEFAULT);
	status = weir_pool_destroy(pool, LOAD_TIMEOUT) ? load_give_up() : 0;
	uv_loop_close(loop);
	return status;
}

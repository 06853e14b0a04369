/* The clients of the plain socket and of ZeroMQ. Each thread has a connection to itself. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zmq.h>

#include "rpc/common.h"

struct raw_client {
	int fd;
	char *output;
};

static void open_raw(struct rpc_rig *rig)
{
	struct raw_client *clients = bench_allocate(rig->threads, sizeof(*clients));

	for (size_t i = 0; i < rig->threads; i++)
		clients[i] =
			(struct raw_client){rpc_connect(&rig->server),
					    bench_allocate(1, rpc_unframed_size(rig->payload))};
	rig->state = clients;
}

static void exchange_raw(const struct rpc_rig *rig, size_t index)
{
	const struct raw_client *client = (struct raw_client *)rig->state + index;
	const size_t size = rpc_unframed_size(rig->payload);

	rpc_send_all(client->fd, rig->input, size);
	if (!rpc_receive_all(client->fd, client->output, size))
		bench_die("the raw server has gone");
}

static void call_raw(struct bench_thread *thread)
{
	rpc_call_in_turn(thread, exchange_raw);
}

static void close_raw(struct rpc_rig *rig)
{
	struct raw_client *clients = rig->state;

	for (size_t i = 0; i < rig->threads; i++) {
		close(clients[i].fd);
		free(clients[i].output);
	}
	free(clients);
}

struct zeromq_client {
	void *context;
	void *dealers[];
};

static void check_zeromq(bool succeeded)
{
	if (!succeeded)
		bench_die("ZeroMQ failed: %s", zmq_strerror(errno));
}

static void open_zeromq(struct rpc_rig *rig)
{
	struct zeromq_client *client =
		bench_allocate(1, sizeof(*client) + rig->threads * sizeof(void *));

	client->context = zmq_ctx_new();
	check_zeromq(zmq_ctx_set(client->context, ZMQ_MAX_SOCKETS, (int)rig->threads) == 0);
	for (size_t i = 0; i < rig->threads; i++) {
		client->dealers[i] = zmq_socket(client->context, ZMQ_DEALER);
		check_zeromq(zmq_connect(client->dealers[i], rig->server.address) == 0);
	}
	rig->state = client;
}

static void send_zeromq(const struct rpc_rig *rig, size_t index)
{
	const struct zeromq_client *client = rig->state;

	check_zeromq(zmq_send(client->dealers[index], rig->input, rig->payload, 0) >= 0);
}

/* As a message, which spares it a copy. */
static void receive_zeromq(const struct rpc_rig *rig, size_t index)
{
	const struct zeromq_client *client = rig->state;
	zmq_msg_t reply;

	zmq_msg_init(&reply);
	check_zeromq(zmq_msg_recv(&reply, client->dealers[index], 0) == (int)rig->payload);
	zmq_msg_close(&reply);
}

static void exchange_zeromq(const struct rpc_rig *rig, size_t index)
{
	send_zeromq(rig, index);
	receive_zeromq(rig, index);
}

static void call_zeromq(struct bench_thread *thread)
{
	const struct rpc_rig *rig = thread->trial->state;

	if (!rig->window) {
		rpc_call_in_turn(thread, exchange_zeromq);
		return;
	}
	for (size_t i = 0; i < rig->window; i++)
		send_zeromq(rig, thread->index);
	for (size_t in_flight = rig->window; in_flight; thread->operations++) {
		receive_zeromq(rig, thread->index);
		if (bench_running(thread))
			send_zeromq(rig, thread->index);
		else
			in_flight--;
	}
}

/* The sink answers only a message of another size, which shows that it has read them all. */
static void notify_zeromq(struct bench_thread *thread)
{
	const struct rpc_rig *rig = thread->trial->state;
	const struct zeromq_client *client = rig->state;
	void *dealer = client->dealers[thread->index];

	do {
		send_zeromq(rig, thread->index);
		thread->operations++;
	} while (bench_running(thread));
	check_zeromq(zmq_send(dealer, "?", !rig->payload, 0) >= 0 &&
		     zmq_recv(dealer, NULL, 0, 0) >= 0);
}

static void close_zeromq(struct rpc_rig *rig)
{
	struct zeromq_client *client = rig->state;

	for (size_t i = 0; i < rig->threads; i++)
		zmq_close(client->dealers[i]);
	zmq_ctx_term(client->context);
	free(client);
}

static const struct bench_contender contenders[] = {
	RPC_CONTENDER("raw", rpc_is_not_pipelined, "raw", NULL, open_raw, call_raw, close_raw),
	RPC_CONTENDER("zeromq", NULL, "zeromq", NULL, open_zeromq, call_zeromq, close_zeromq),
	RPC_CONTENDER_IN("rpc-notify", "zeromq", NULL, "zeromq-sink", NULL, open_zeromq,
			 notify_zeromq, close_zeromq),
};

BENCH_REGISTER(contenders, contenders);

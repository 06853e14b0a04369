/* weir-bench-echo KIND SIZE: an echo server on loopback, which prints its port. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/rpc.h>
#include <zmq.h>

#include "rpc/common.h"

static size_t message_size;

static void announce(const char *port)
{
	puts(port);
	fflush(stdout);
}

static int echo(void *context, struct weir_rpc_request *request, struct weir_bytes input)
{
	(void)context;
	return weir_rpc_reply(request, input);
}

static void serve_weir(unsigned flags, bool never_spin)
{
	const struct weir_rpc_method method = {"echo", echo, WEIR_RPC_BYTES | flags};
	const struct weir_rpc_server_config config = {
		.address = "127.0.0.1:0",
		.methods = &method,
		.method_count = 1,
		.never_spin = never_spin,
		.max_message = RPC_MAX_MESSAGE,
	};
	struct weir_rpc_server *server;

	bench_check(weir_rpc_server_create(&server, &config), "starting a server");
	announce(strrchr(weir_rpc_server_get_address(server), ':') + 1);
	pause();
}

/* As any RPC server must, it takes the whole of a message before it answers. */
static void *serve_socket(void *socket)
{
	const int fd = (int)(intptr_t)socket;
	const size_t size = rpc_unframed_size(message_size);
	char *message = bench_allocate(1, size);

	while (rpc_receive_all(fd, message, size))
		rpc_send_all(fd, message, size);
	free(message);
	close(fd);
	return NULL;
}

static void serve_raw(void)
{
	struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
	socklen_t length = sizeof(place);
	char port[8];

	if (listener < 0 || setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes)) ||
	    bind(listener, (struct sockaddr *)&place, length) || listen(listener, SOMAXCONN) ||
	    getsockname(listener, (struct sockaddr *)&place, &length))
		bench_die_of(errno, "cannot listen");
	snprintf(port, sizeof(port), "%u", ntohs(place.sin_port));
	announce(port);
	for (;;) {
		const intptr_t fd = accept(listener, NULL, NULL);
		pthread_t thread;

		if (fd < 0 || pthread_create(&thread, NULL, serve_socket, (void *)fd))
			bench_die("cannot serve another client");
		pthread_detach(thread);
	}
}

/* Announces its port. */
static void *open_router(void)
{
	void *router = zmq_socket(zmq_ctx_new(), ZMQ_ROUTER);
	const int backlog = SOMAXCONN, unlimited = 0;
	char address[64];
	size_t length = sizeof(address);

	if (!router || zmq_setsockopt(router, ZMQ_BACKLOG, &backlog, sizeof(backlog)) ||
	    zmq_setsockopt(router, ZMQ_SNDHWM, &unlimited, sizeof(unlimited)) ||
	    zmq_bind(router, "tcp://127.0.0.1:*") ||
	    zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, address, &length))
		bench_die("ZeroMQ cannot listen: %s", zmq_strerror(errno));
	announce(strrchr(address, ':') + 1);
	return router;
}

static void serve_zeromq(void)
{
	void *router = open_router();
	zmq_msg_t part;

	zmq_msg_init(&part);
	while (zmq_msg_recv(&part, router, 0) >= 0 &&
	       zmq_msg_send(&part, router, zmq_msg_more(&part) ? ZMQ_SNDMORE : 0) >= 0)
		;
	bench_die("ZeroMQ failed: %s", zmq_strerror(errno));
}

/* Answers only a message whose size is not the usual. */
static void serve_zeromq_sink(void)
{
	void *router = open_router();
	zmq_msg_t sender, body;

	zmq_msg_init(&sender);
	zmq_msg_init(&body);
	while (zmq_msg_recv(&sender, router, 0) >= 0 && zmq_msg_recv(&body, router, 0) >= 0)
		if (zmq_msg_size(&body) != message_size &&
		    (zmq_msg_send(&sender, router, ZMQ_SNDMORE) < 0 ||
		     zmq_msg_send(&body, router, 0) < 0))
			break;
	bench_die("ZeroMQ failed: %s", zmq_strerror(errno));
}

int main(int argc, char **argv)
{
	const char *kind = argc == 3 ? argv[1] : "";

	message_size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	if (strcmp(kind, "inline") == 0)
		serve_weir(WEIR_RPC_INLINE, false);
	else if (strcmp(kind, "no-spin") == 0)
		serve_weir(WEIR_RPC_INLINE, true);
	else if (strcmp(kind, "worker") == 0)
		serve_weir(0, false);
	else if (strcmp(kind, "raw") == 0)
		serve_raw();
	else if (strcmp(kind, "zeromq") == 0)
		serve_zeromq();
	else if (strcmp(kind, "zeromq-sink") == 0)
		serve_zeromq_sink();
	else
		bench_die(
			"usage: weir-bench-echo inline|no-spin|worker|raw|zeromq|zeromq-sink SIZE");
	return 0;
}

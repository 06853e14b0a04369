/*
 * Servers alone. One thread drives them all alike, with a call in flight on each
 * of many connections, and only the server's CPU time is counted.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <weir/pack.h>

#include "rpc/common.h"

#define JARS "/usr/share/java/"
#define JAVA_WARM_UP (3 * WEIR_SECOND)
#define SETTLING_TIME (50 * WEIR_MILLISECOND)
#define LARGEST_PAYLOAD ((size_t)64 * 1024)
#define MOST_CLIENTS 10000
#define BATCH 256

enum dialect {
	PLAIN,
	MESSAGEPACK_RPC,
	ZMTP,
};

struct server_plan {
	const char *kind; /* of weir-bench-echo, or a Java source file */
	enum dialect dialect;
	const char *class_path;
};

struct client {
	int fd;
	size_t received;
	int64_t sent_at;
};

struct message {
	char *bytes;
	size_t size;
};

struct crowd {
	struct rpc_server server;
	struct message request, reply;
	char *scratch;
	int epoll_fd;
	size_t count;
	struct client clients[];
};

static struct message make_message(struct weir_bytes header, size_t payload)
{
	const struct message message = {bench_allocate(1, header.size + payload),
					header.size + payload};

	if (header.size)
		memcpy(message.bytes, header.data, header.size);
	return message;
}

static struct message make_rpc_message(bool is_reply, size_t payload)
{
	char *zeros = bench_allocate(1, payload + 1);
	const struct weir_bytes data = weir_bytes_of(zeros, payload);
	struct weir_packer packer = {0};
	struct message message;

	bench_check(is_reply ? weir_pack(&packer, "[iinB]", 1, 1, data)
			     : weir_pack(&packer, "[iis[B]]", 0, 1, "echo", data),
		    "packing");
	message = make_message(packer.bytes, 0);
	weir_packer_clear(&packer);
	free(zeros);
	return message;
}

/* A ZMTP frame has a flag for the width of its length, which is big-endian. */
static struct message make_frame(size_t payload)
{
	const unsigned char brief[] = {0, (unsigned char)payload};
	const unsigned char wide[] = {2, [6] = (unsigned char)(payload >> 16),
				      (unsigned char)(payload >> 8), (unsigned char)payload};

	return make_message(payload <= UINT8_MAX ? weir_bytes_of(brief, sizeof(brief))
						 : weir_bytes_of(wide, sizeof(wide)),
			    payload);
}

static struct message message_in(enum dialect dialect, bool is_reply, size_t payload)
{
	if (dialect == MESSAGEPACK_RPC)
		return make_rpc_message(is_reply, payload);
	return dialect == ZMTP ? make_frame(payload)
			       : make_message(weir_bytes_of(NULL, 0), rpc_unframed_size(payload));
}

/* ZMTP 3.0 with no security, as a DEALER: a greeting each way, then a READY command. */
static void greet_zeromq(int fd)
{
	static const char greeting[64] = "\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL";
	static const char ready[] = "\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06"
				    "DEALER";
	unsigned char answer[256];

	rpc_send_all(fd, greeting, sizeof(greeting));
	if (!rpc_receive_all(fd, answer, sizeof(greeting)))
		bench_die("ZeroMQ did not greet us");
	rpc_send_all(fd, ready, sizeof(ready) - 1);
	if (!rpc_receive_all(fd, answer, 2) || !rpc_receive_all(fd, answer, answer[1]))
		bench_die("ZeroMQ did not get ready");
}

static void send_call(const struct crowd *crowd, struct client *client, int64_t now)
{
	client->received = 0;
	client->sent_at = now;
	rpc_send_all(client->fd, crowd->request.bytes, crowd->request.size);
}

/* True once the whole reply has come. */
static bool receive_reply(const struct crowd *crowd, struct client *client)
{
	const ssize_t size =
		recv(client->fd, crowd->scratch, crowd->reply.size - client->received, 0);

	if (size <= 0 ||
	    memcmp(crowd->scratch, crowd->reply.bytes + client->received, (size_t)size) != 0)
		bench_die("the server closed, or gave the wrong reply");
	client->received += (size_t)size;
	return client->received == crowd->reply.size;
}

static void drive(struct bench_thread *thread)
{
	struct crowd *crowd = thread->trial->state;
	struct epoll_event events[BATCH];

	for (size_t i = 0; i < crowd->count; i++)
		send_call(crowd, &crowd->clients[i], bench_now());
	for (size_t in_flight = crowd->count; in_flight;) {
		const int count = epoll_wait(crowd->epoll_fd, events, BATCH,
					     (int)(RPC_TIMEOUT.ns / WEIR_MILLISECOND));

		if (count == 0)
			bench_die("the server has stopped answering");
		for (int i = 0; i < count; i++) {
			struct client *client = events[i].data.ptr;
			int64_t now;

			if (!receive_reply(crowd, client))
				continue;
			now = bench_now();
			bench_waits_record(&thread->waits, now - client->sent_at);
			thread->operations++;
			if (bench_running(thread))
				send_call(crowd, client, now);
			else
				in_flight--;
		}
	}
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	const struct crowd *crowd = trial->state;
	const int64_t before = bench_cpu_time(crowd->server.process);

	bench_run_threads(trial, 1, BENCH_FIRST_CORE, drive, round);
	round->cpu = bench_cpu_time(crowd->server.process) - before;
}

static void start_java(struct crowd *crowd, const struct server_plan *plan)
{
	char *source = bench_path_beside(plan->kind);
	/* A fixed heap, the cheapest collector, and none of Netty's debugging aids. */
	const char *const arguments[] = {
		"java",
		"-Xms256m",
		"-Xmx256m",
		"-XX:+UseSerialGC",
		"-XX:-UsePerfData",
		"-Dio.netty.leakDetection.level=disabled",
		"-Dio.netty.buffer.checkAccessible=false",
		"-Dio.netty.buffer.checkBounds=false",
		"-Dio.netty.tryReflectionSetAccessible=true",
		"--add-opens=java.base/java.nio=ALL-UNNAMED",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
		"-cp",
		plan->class_path,
		source,
		NULL,
	};

	rpc_start_program(&crowd->server, arguments);
	free(source);
}

static void start_crowd(struct bench_trial *trial)
{
	const struct server_plan *plan = trial->contender->detail;
	const struct bench_settings *settings = &trial->settings;
	struct crowd *crowd =
		bench_allocate(1, sizeof(*crowd) + settings->threads * sizeof(struct client));

	crowd->request = message_in(plan->dialect, false, settings->payload);
	crowd->reply = message_in(plan->dialect, true, settings->payload);
	crowd->scratch = bench_allocate(1, crowd->reply.size);
	crowd->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	trial->state = crowd;
	if (plan->class_path)
		start_java(crowd, plan);
	else
		rpc_start_server(&crowd->server, plan->kind, settings->payload);
}

/* Each has made one call by the time that this returns. */
static void connect_clients(const struct bench_trial *trial, size_t count)
{
	const struct server_plan *plan = trial->contender->detail;
	struct crowd *crowd = trial->state;

	while (crowd->count < count) {
		struct client *client = &crowd->clients[crowd->count++];
		struct epoll_event event = {.events = EPOLLIN, .data = {.ptr = client}};

		client->fd = rpc_connect(&crowd->server);
		if (plan->dialect == ZMTP)
			greet_zeromq(client->fd);
		send_call(crowd, client, 0);
		while (!receive_reply(crowd, client))
			;
		if (epoll_ctl(crowd->epoll_fd, EPOLL_CTL_ADD, client->fd, &event) != 0)
			bench_die_of(errno, "cannot watch a socket");
	}
}

static void set_up(struct bench_trial *trial)
{
	const struct server_plan *plan = trial->contender->detail;
	struct bench_round warm_up = {0};

	start_crowd(trial);
	connect_clients(trial, trial->settings.threads);
	if (plan->class_path) {
		trial->duration = JAVA_WARM_UP;
		run(trial, &warm_up);
	}
}

static void tear_down(struct bench_trial *trial)
{
	struct crowd *crowd = trial->state;

	bench_stop_server(crowd->server.process);
	for (size_t i = 0; i < crowd->count; i++)
		close(crowd->clients[i].fd);
	close(crowd->epoll_fd);
	free(crowd->request.bytes);
	free(crowd->reply.bytes);
	free(crowd->scratch);
	free(crowd);
}

/* What the connections add to a server that has already had one. */
static void stay_idle(struct bench_trial *trial, struct bench_round *round)
{
	const struct crowd *crowd = trial->state;
	const pid_t server = crowd->server.process;
	size_t before;

	connect_clients(trial, 1);
	bench_sleep(SETTLING_TIME);
	before = bench_resident_bytes(server);
	connect_clients(trial, trial->settings.threads);
	bench_sleep(SETTLING_TIME);
	round->bytes =
		((double)bench_resident_bytes(server) - (double)before) / (double)crowd->count;
	round->operations = crowd->count;
	round->cpu = -bench_cpu_time(server);
	bench_sleep(trial->duration);
	round->cpu += bench_cpu_time(server);
	round->elapsed = trial->duration;
}

static const char *lacks_netty(void)
{
	return access(JARS "netty-transport.jar", R_OK) ? "libnetty-java and a JDK" : NULL;
}

static const char *lacks_mina(void)
{
	return access(JARS "mina2-core.jar", R_OK) ? "libmina2-java and a JDK" : NULL;
}

static const char *refuse(const struct bench_settings *settings)
{
	if (settings->threads > MOST_CLIENTS)
		return "there are at most 10,000 clients";
	return settings->payload > LARGEST_PAYLOAD ? "the payload is at most 64 KiB" : NULL;
}

#define CLIENTS(count)                                                                             \
	.name = "rpc-clients/" #count, .family = "rpc-server", .unit = "calls", .refuse = refuse,  \
	.summary = "a server with " #count " connected, each with a call in flight",               \
	.defaults = {.threads = (count), .payload = 64}, .peer = "netty,mina",                     \
	.ratio = BENCH_RATE_PER_CPU
#define TWICE_JAVA .targets = {{BENCH_RATE_PER_CPU, .peer = "netty,mina", .at_least = 2}}

static const struct bench_workload workloads[] = {
	{CLIENTS(1)},
	{CLIENTS(10), TWICE_JAVA},
	{CLIENTS(100), TWICE_JAVA},
	{CLIENTS(1000), TWICE_JAVA},
	{
		.name = "rpc-idle",
		.family = "rpc-idle",
		.summary = "a server's memory and CPU for connections that do nothing",
		.unit = "connections",
		.defaults = {.threads = 1000, .payload = 64},
		.isolated = true,
		.refuse = refuse,
		.targets = {{BENCH_BYTES, .at_most = 2048}, {BENCH_CORES, .at_most = 0.0001}},
	},
};

static const struct server_plan weir = {"inline", MESSAGEPACK_RPC, NULL};
static const struct server_plan weir_no_spin = {"no-spin", MESSAGEPACK_RPC, NULL};
static const struct server_plan weir_worker = {"worker", MESSAGEPACK_RPC, NULL};
static const struct server_plan raw = {"raw", PLAIN, NULL};
static const struct server_plan zeromq = {"zeromq", ZMTP, NULL};
static const struct server_plan netty = {"rpc/NettyEcho.java", PLAIN,
					 JARS "netty-transport.jar:" JARS "netty-buffer.jar:" JARS
					      "netty-common.jar:" JARS "netty-resolver.jar:" JARS
					      "jctools-core.jar"};
static const struct server_plan mina = {"rpc/MinaEcho.java", PLAIN,
					JARS "mina2-core.jar:" JARS "slf4j-api.jar:" JARS
					     "slf4j-nop.jar"};

#define BUSY .family = "rpc-server", .set_up = set_up, .run = run, .tear_down = tear_down
#define IDLE .family = "rpc-idle", .set_up = start_crowd, .run = stay_idle, .tear_down = tear_down

static const struct bench_contender contenders[] = {
	{.name = "weir", BUSY, .detail = &weir},
	{.name = "weir-no-spin", BUSY, .detail = &weir_no_spin},
	{.name = "weir-worker", BUSY, .detail = &weir_worker},
	{.name = "raw", BUSY, .detail = &raw},
	{.name = "zeromq", BUSY, .detail = &zeromq},
	{.name = "netty", BUSY, .detail = &netty, .lacks = lacks_netty},
	{.name = "mina", BUSY, .detail = &mina, .lacks = lacks_mina},
	{.name = "weir", IDLE, .detail = &weir},
	{.name = "raw", IDLE, .detail = &raw},
	{.name = "zeromq", IDLE, .detail = &zeromq},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

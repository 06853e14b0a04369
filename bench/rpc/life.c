/* Starting and stopping a process's only server, with every thread that it needs. */
#include <errno.h>
#include <weir/rpc.h>
#include <zmq.h>

#include "rpc/common.h"

static void live_as_weir(void)
{
	const struct weir_rpc_server_config config = {.address = "127.0.0.1:0"};
	struct weir_rpc_server *server;

	bench_check(weir_rpc_server_create(&server, &config), "starting a server");
	bench_check(weir_rpc_server_destroy(server, RPC_TIMEOUT), "stopping a server");
}

static void live_as_zeromq(void)
{
	void *context = zmq_ctx_new(), *router = zmq_socket(context, ZMQ_ROUTER);

	if (!router || zmq_bind(router, "tcp://127.0.0.1:*") || zmq_close(router) ||
	    zmq_ctx_term(context))
		bench_die("ZeroMQ failed: %s", zmq_strerror(errno));
}

struct life {
	void (*live)(void);
};

static void repeat(struct bench_thread *thread)
{
	const struct life *life = thread->trial->contender->detail;

	do {
		life->live();
		thread->operations++;
	} while (bench_running(thread));
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	bench_run_threads(trial, 1, BENCH_UNPINNED, repeat, round);
}

static const struct bench_workload workloads[] = {{
	.name = "rpc-life",
	.family = "rpc-life",
	.summary = "start and stop a process's only server",
	.unit = "servers",
	.peer = "zeromq",
}};

#define LIFE(function)                                                                             \
	.family = "rpc-life", .run = run, .detail = &(const struct life)                           \
	{                                                                                          \
		function                                                                           \
	}

static const struct bench_contender contenders[] = {
	{.name = "weir", LIFE(live_as_weir)},
	{.name = "zeromq", LIFE(live_as_zeromq)},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

/* The workloads in which each contender brings both its client and its server. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rpc/common.h"

/* Past this, a client tells calls that cannot wait to retry. */
#define MOST_IN_FLIGHT ((size_t)15 << 20)
#define LARGEST_WINDOW 1024

/* For this process, and for the servers that it starts. */
static void allow_many_sockets(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void rpc_start_program(struct rpc_server *server, const char *const arguments[])
{
	char line[16];
	FILE *output;
	int ends[2];

	allow_many_sockets();
	if (pipe2(ends, O_CLOEXEC) != 0)
		bench_die_of(errno, "cannot make a pipe");
	bench_pin(1);
	server->process = bench_start_server(arguments, ends[1]);
	bench_unpin();
	close(ends[1]);
	output = fdopen(ends[0], "r");
	if (!output || !fgets(line, sizeof(line), output))
		bench_die("%s did not start", arguments[0]);
	fclose(output);
	server->port = (unsigned)strtoul(line, NULL, 10);
	snprintf(server->address, sizeof(server->address), "tcp://127.0.0.1:%u", server->port);
}

void rpc_start_server(struct rpc_server *server, const char *kind, size_t payload)
{
	char *program = bench_path_beside("rpc/weir-bench-echo");
	char size[24];

	snprintf(size, sizeof(size), "%zu", payload);
	rpc_start_program(server, (const char *const[]){program, kind, size, NULL});
	free(program);
}

void rpc_set_up(struct bench_trial *trial)
{
	struct rpc_rig *rig = bench_allocate(1, sizeof(*rig));

	rig->caller = trial->contender->detail;
	rig->threads = trial->settings.threads;
	rig->window = trial->settings.size;
	rig->payload = trial->settings.payload;
	rig->input = memset(bench_allocate(1, rpc_unframed_size(rig->payload)), 'x', rig->payload);
	trial->state = rig;
	rpc_start_server(&rig->server, rig->caller->server_kind, rig->payload);
	/* The threads that a client starts stay on its core too. */
	bench_pin(0);
	rig->caller->open(rig);
	bench_unpin();
}

void rpc_run(struct bench_trial *trial, struct bench_round *round)
{
	const struct rpc_rig *rig = trial->state;
	const int64_t before = bench_cpu_time(rig->server.process);

	bench_run_threads(trial, rig->threads, BENCH_FIRST_CORE, rig->caller->call, round);
	round->cpu += bench_cpu_time(rig->server.process) - before;
}

void rpc_tear_down(struct bench_trial *trial)
{
	struct rpc_rig *rig = trial->state;

	rig->caller->close(rig);
	bench_stop_server(rig->server.process);
	free(rig->input);
	free(rig);
}

bool rpc_is_pipelined(const struct bench_workload *workload)
{
	return workload->defaults.size > 0;
}

bool rpc_is_not_pipelined(const struct bench_workload *workload)
{
	return !rpc_is_pipelined(workload);
}

static const char *refuse(const struct bench_settings *settings)
{
	if (settings->payload > RPC_LARGEST_PAYLOAD)
		return "the payload is at most 16 MiB";
	if (settings->size > LARGEST_WINDOW / settings->threads ||
	    settings->size * settings->threads * settings->payload > MOST_IN_FLIGHT)
		return "at most 1,024 calls and 15 MiB may be in flight";
	return NULL;
}

#define RPC_WORKLOAD .family = "rpc", .unit = "calls", .refuse = refuse
#define PAYLOAD(text, bytes)                                                                       \
	RPC_WORKLOAD, .name = "rpc-payload/" text, .summary = "one call at a time, of " text,      \
		      .defaults = {.threads = 1, .payload = (bytes)}, .peer = "raw"

static const struct bench_workload workloads[] = {
	{
		RPC_WORKLOAD,
		.name = "rpc-single",
		.summary = "one call at a time",
		.defaults = {.threads = 1, .payload = 64},
		.peer = "raw",
		.targets = {{BENCH_RATE, .peer = "raw", .at_least = 2},
			    {BENCH_RATE, "weir-exclusive", "raw", .at_least = 2},
			    {BENCH_RATE, "weir-no-spin", "raw", .at_least = 0.87}},
	},
	{
		RPC_WORKLOAD,
		.name = "rpc-pipelined",
		.summary = "many calls in flight on one connection",
		.defaults = {.threads = 1, .size = 64, .payload = 64},
		.peer = "zeromq",
		.targets = {{BENCH_RATE, .peer = "zeromq", .at_least = 2}},
	},
	{
		RPC_WORKLOAD,
		.name = "rpc-threads",
		.summary = "blocking calls from many threads of one client",
		.defaults = {.threads = 16, .payload = 64},
		.peer = "raw",
	},
	{
		RPC_WORKLOAD,
		.name = "rpc-one-core",
		.summary = "rpc-single with both ends on one core, where spinning cannot pay",
		.defaults = {.threads = 1, .payload = 64, .cores = 1},
		.peer = "raw",
	},
	{
		RPC_WORKLOAD,
		.name = "rpc-bulk",
		.summary = "rpc-pipelined with messages that outgrow a pooled buffer",
		.defaults = {.threads = 1, .size = 64, .payload = 5000},
		.peer = "zeromq",
	},
	{
		RPC_WORKLOAD,
		.name = "rpc-deep",
		.summary = "rpc-pipelined with so many in flight that only CPU time counts",
		.defaults = {.threads = 1, .size = 1000, .payload = 64},
		.peer = "zeromq",
	},
	{
		.name = "rpc-notify",
		.family = "rpc-notify",
		.summary = "a stream of notifications from a client",
		.unit = "messages",
		.defaults = {.threads = 1, .payload = 64},
		.peer = "zeromq",
		.refuse = refuse,
	},
	{PAYLOAD("empty", 0), .takes_payload = true},
	{PAYLOAD("1KiB", 1024)},
	{PAYLOAD("16KiB", 16 * 1024)},
	{PAYLOAD("128KiB", 128 * 1024)},
	{PAYLOAD("1MiB", 1024 * 1024)},
	{PAYLOAD("16MiB", RPC_LARGEST_PAYLOAD)},
};

BENCH_REGISTER(workloads, workloads);

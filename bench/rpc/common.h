/* What the RPC workloads share: echo servers in other processes, and plain sockets. */
#ifndef BENCH_RPC_COMMON_H
#define BENCH_RPC_COMMON_H

#include "bench.h"

#define RPC_TIMEOUT ((weir_duration){30 * WEIR_SECOND})

#define RPC_LARGEST_PAYLOAD ((size_t)16 << 20)
/* The default leaves no room for the envelope round the largest payload. */
#define RPC_MAX_MESSAGE (RPC_LARGEST_PAYLOAD + 1024)

struct rpc_server {
	pid_t process;
	unsigned port;
	char address[32]; /* tcp://127.0.0.1:port */
};

/* Starts a program on the second core, and reads the port that it prints. */
void rpc_start_program(struct rpc_server *server, const char *const arguments[]);

/* The same for weir-bench-echo. `kind` is its first argument. */
void rpc_start_server(struct rpc_server *server, const char *kind, size_t payload);

/* A plain socket has no framing, so it stands one byte in for an empty message. */
BENCH_INLINE size_t rpc_unframed_size(size_t payload)
{
	return payload ? payload : 1;
}

/* A blocking TCP socket with no delay. */
int rpc_connect(const struct rpc_server *server);
void rpc_send_all(int fd, const void *data, size_t size);
/* False if the stream ends first. */
bool rpc_receive_all(int fd, void *data, size_t size);

/* The state of a trial in the families "rpc" and "rpc-notify", whose contenders bring a client. */
struct rpc_rig {
	struct rpc_server server;
	const struct rpc_caller *caller;
	size_t threads;
	size_t window; /* calls in flight on each thread; 0 for one at a time */
	size_t payload;
	char *input;
	void *state; /* the caller's */
};

/* The detail of such a contender. */
struct rpc_caller {
	const char *server_kind;
	const void *detail;
	void (*open)(struct rpc_rig *rig);
	void (*call)(struct bench_thread *thread);
	void (*close)(struct rpc_rig *rig);
};

void rpc_set_up(struct bench_trial *trial);
void rpc_run(struct bench_trial *trial, struct bench_round *round);
void rpc_tear_down(struct bench_trial *trial);

bool rpc_is_pipelined(const struct bench_workload *workload);
bool rpc_is_not_pipelined(const struct bench_workload *workload);

#define RPC_CONTENDER(...) RPC_CONTENDER_IN("rpc", __VA_ARGS__)
#define RPC_CONTENDER_IN(its_family, its_name, its_enters, ...)                                    \
	{                                                                                          \
		.name = (its_name), .family = (its_family), .enters = (its_enters),                \
		.set_up = rpc_set_up, .run = rpc_run, .tear_down = rpc_tear_down,                  \
		.detail = &(const struct rpc_caller){__VA_ARGS__},                                 \
	}

/* Calls `exchange` over and over, and times each. */
BENCH_INLINE void rpc_call_in_turn(struct bench_thread *thread,
				   void (*exchange)(const struct rpc_rig *rig, size_t index))
{
	int64_t before = bench_now();

	do {
		int64_t after;

		exchange(thread->trial->state, thread->index);
		after = bench_now();
		bench_waits_record(&thread->waits, after - before);
		before = after;
		thread->operations++;
	} while (bench_running(thread));
}

#endif

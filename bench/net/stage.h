/*
 * What the connection workloads share. Each contender has a server of its own in
 * this process, on the second core, so CPU time includes the server's.
 */
#ifndef BENCH_NET_STAGE_H
#define BENCH_NET_STAGE_H

#include <weir/net.h>

#include "bench.h"
#include "support/server.h"

#define NET_TIMEOUT ((weir_duration){30 * WEIR_SECOND})

/* A workload's `detail`. */
struct net_plan {
	enum server_kind kind;
	void (*serve)(struct peer *peer); /* echoes each message, by default */
	bool size_is_parts;		  /* a message is `size` parts of `payload` bytes */
	bool size_is_connections; /* that all threads share; otherwise each has `size`, or one */
};

/* A trial's state. */
struct net_stage {
	struct server server; /* first, so that a peer leads to the stage */
	struct certificate authority, identity;
	size_t part_size; /* the payload, or one byte, as a stream has no empty message */
	size_t message_size;
	size_t connections;
	struct weir_pool *pool;
	SSL_CTX *tls;
	struct peer *clients; /* bare connections, which read and write as the server's do */
	struct mutex_pool *shared_clients;
};

/* A contender's `set_up`: the server alone, with a pool, or with bare connections. */
void net_set_up_server(struct bench_trial *trial);
void net_set_up_pool(struct bench_trial *trial);
void net_set_up_clients(struct bench_trial *trial);
void net_tear_down(struct bench_trial *trial);

/* A contender's `detail`, which net_run() runs on each thread. */
struct net_way {
	void (*work)(struct bench_thread *thread);
};

void net_run(struct bench_trial *trial, struct bench_round *round);

#define NET_CONTENDER(its_name, its_family, its_set_up, work)                                      \
	.name = (its_name), .family = (its_family), .set_up = (its_set_up), .run = net_run,        \
	.tear_down = net_tear_down, .detail = (&(const struct net_way){work})

struct weir_pool *net_create_pool(const struct net_stage *stage, size_t size);
struct peer net_open_client(const struct net_stage *stage);
void net_close_client(struct peer *client);
bool net_read_exactly(struct peer *peer, char *data, size_t size);

/* Raises the limit on open files as far as it goes, and returns it. */
size_t net_raise_descriptor_limit(void);

#endif

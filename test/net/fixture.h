/* One server, and one pool of connections to it. Each test has its own. */
#ifndef WEIR_TEST_NET_FIXTURE_H
#define WEIR_TEST_NET_FIXTURE_H

#include <stdlib.h>
#include <unistd.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "net/support/server.h"
#include "support/test.h"

/* For a wait that is meant to run out. */
#define BRIEFLY ((weir_duration){20 * WEIR_MILLISECOND})

/* Adjust these before the call that uses them. */
extern struct server server;
extern struct weir_net_config net;
extern struct weir_pool_config config;
extern struct weir_pool *pool;
/* The server is db.test and 127.0.0.1. */
extern struct certificate authority, identity;

/* Starts the server, and points `net` at it. */
void start_server(int kind);
void create_pool(void);
/* Both of those, and waits until both ends have every connection. */
void start(int kind);
void destroy_pool(void);
void finish(void);

/* Names that start with "db.test" are 127.0.0.1. "two.test" is 127.0.0.2, and then that. */
int resolve_test_names(void *context, const char *host, struct sockaddr_storage *found,
		       size_t capacity);
extern atomic_size_t resolutions;

/* Ways to serve that first pass this gate. */
extern struct gate peer_gate;
void echo_late(struct peer *peer);
void ignore_late(struct peer *peer);

/* Points `net` at an address of the test's making. */
void set_address(const char *format, ...) WEIR_PRINTF(1, 2);

struct weir_conn *claim(struct weir_lease *lease);
void say(struct weir_conn *conn, const char *text);
void expect_line(struct weir_conn *conn, const char *expected);
/* A whole exchange with an echoing server, weir_conn_done() included. */
void echo(struct weir_conn *conn);
void claim_and_echo(void);
/* Creates the pool, sees a claim fail for `cause` with `words` in the message, and destroys it. */
void expect_no_connection(int cause, const char *words);
/* Waits until the kernel has something for the client to read. */
void await_input(struct weir_conn *conn);

struct weir_pool_stats stats(void);

#endif

/* A server with a method for each need, clients of it, and calls that record how they ended. */
#ifndef WEIR_TEST_RPC_FIXTURE_H
#define WEIR_TEST_RPC_FIXTURE_H

#include <stdlib.h>
#include <weir/rpc.h>

#include "support/test.h"

#define NO_PARAMS ((struct weir_bytes){0})
#define LITERAL(text) weir_bytes_of(text, sizeof(text) - 1)
#define MEBIBYTE ((size_t)1 << 20)
/* For a call that is meant to time out. */
#define BRIEFLY weir_ms(30)
#define MOST_DEFERRED 4096

/* For TEST_EACH, whose variant picks the client's mode. */
#define MODES 2

static inline enum weir_rpc_mode mode_of(int variant)
{
	return variant % MODES ? WEIR_RPC_EXCLUSIVE : WEIR_RPC_MULTIPLEXED;
}

/*
 * The methods. Those that end in _inline run so, and so do add, defer and count.
 *
 *   add(a, b)    echo(x)    echo_inline(x)    bytes    bytes_inline    fail(text)
 *   gated(x)     passes the gate, then echoes, as does gated_inline
 *   defer(x)     joins `deferred`
 *   count(n)     checks that n is how many came before
 *   fill(size)   returns that many bytes
 *   subscribe()  sets `peer`
 */
struct service {
	struct gate gate;
	atomic_size_t runs; /* of any method */
	atomic_size_t counted;
	atomic_size_t deferred_count;
	_Atomic(struct weir_rpc_request *) deferred[MOST_DEFERRED];
	_Atomic(struct weir_rpc_peer *) peer;
	atomic_size_t contexts_freed;
};

extern struct service service;
extern struct weir_rpc_server *server;

/* Fills in the methods and a loopback address, unless the config has its own. */
void server_start(struct weir_rpc_server_config config);
void server_stop(void);
const char *server_address(void);
struct weir_rpc_server_stats server_stats(void);

struct weir_rpc_client *client_start(const char *address, struct weir_rpc_client_config config);
/* To `server`. */
struct weir_rpc_client *client_in_mode(int mode);
void client_stop(struct weir_rpc_client *client);
struct weir_pool_stats client_stats(const struct weir_rpc_client *client);

/* The bytes last until this thread's next use. */
struct weir_bytes packed(const char *format, ...);

/* Calls a method with one integer, and checks that the same comes back. */
void assert_echoes(struct weir_rpc_client *client, const char *method, int number);
void assert_same_bytes(struct weir_bytes got, struct weir_bytes expected);

/* Starts a call with one integer. */
struct weir_future *start_call(struct weir_rpc_client *client, const char *method, int number);
/* Checks its result, and frees it. */
void finish_call(struct weir_future *future, int number);

/* Waits for the deferred request at this place. */
struct weir_rpc_request *await_deferred(size_t index);

/* Seeded bytes, for free(). */
char *random_bytes(size_t size);

/* The user pointer of record_ending(). */
struct ending {
	atomic_int count;
	int error;
	int number; /* the result, if it was an integer */
	pthread_t thread;
	char message[512];
};

void record_ending(void *ending, int error, struct weir_bytes value);

#endif

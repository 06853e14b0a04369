/*
 * The connection, as the pool, servers and sibling libraries see it. Its I/O is
 * the public weir_conn_*() calls, whether or not it belongs to a pool.
 *
 * Threads: one receiver and one sender may run at once, over TLS too once the
 * handshake has ended. Either role may pass between threads that synchronise.
 * weir_conn_has_input() is the receiver's. weir__conn_interrupt() and
 * weir__conn_wait() may run beside anything but the close. All else needs the
 * connection to itself.
 *
 * Memory: only the timed receives read ahead, into a buffer that is freed once
 * it is empty. An idle plain connection is this struct and its address.
 */
#ifndef WEIR_NET_CONN_H
#define WEIR_NET_CONN_H

#include <stdatomic.h>

#include "base/park.h"
#include "net/blocking.h"
#include "net/socket.h"
#include "net/transport.h"

/* Bytes that were read ahead. `bytes` is NULL unless some are unread. */
struct weir_input {
	char *bytes;
	size_t start;
	size_t end;
};

/*
 * Its own atomics are flags that publish no other data, and are relaxed. A claim
 * and a release touch only the first cache line, which reaches to input.bytes.
 */
struct weir_conn {
	_Alignas(WEIR_CACHE_LINE) struct weir_socket raw;
	unsigned forks;		 /* the fork count when it was made */
	atomic_int interruption; /* the code that all I/O now fails with, or zero */
	atomic_bool failed;
	atomic_bool unfinished; /* there has been I/O since weir_conn_done() */
	bool reused;
	bool starved;	    /* the receiver's: the latest read wanted more from the socket */
	bool send_failed;   /* the sender's */
	bool half_sent;	    /* the sender's: a layer may hold part of a frame */
	bool must_redial;   /* its handshake failed in a way that the next one will not */
	uint8_t lone_waits; /* the receiver's */
	struct weir_blocking blocking;
	struct weir_spin spin;
	int64_t deadline;
	int64_t latest_deadline; /* what connect_timeout leaves to the callback that is running */
	struct weir_transport *top;
	struct weir_input input;
	struct weir_transport socket;
	bool (*on_io_error)(void *context, struct weir_conn *conn, int error);
	void *context;
	void *user;
	void (*free_user)(void *user);
	char address[];
};

/* Says goodbye if it is sound, closes it and frees it. Never waits. A forked child abandons it. */
WEIR_PRIVATE void weir__conn_close(struct weir_conn *conn);

/* Wakes whoever waits on it, and fails all I/O from now on with `code`. The descriptor stays. */
WEIR_PRIVATE void weir__conn_interrupt(struct weir_conn *conn, int code);

/*
 * Waits until a call that returned `want` is worth repeating. -ETIMEDOUT at
 * `deadline`, or the lease's, sets no message and does not mark the connection.
 */
WEIR_PRIVATE int weir__conn_wait(const struct weir_conn *conn, ssize_t want, int64_t deadline);

/* The socket, to poll, without counting as I/O. It may be in blocking mode. */
static inline int weir__conn_socket(const struct weir_conn *conn)
{
	return conn->raw.fd;
}

/* A layer, such as TLS, may have passed bytes on although the send wanted to wait. */
static inline bool weir__conn_has_layers(const struct weir_conn *conn)
{
	return conn->top != &conn->socket;
}

/* The rest is for lib/net alone. */

enum weir_direction {
	WEIR_RECEIVING,
	WEIR_SENDING,
};

/* Makes a connection of a socket, which it owns from now on, even if this fails. */
int weir__conn_wrap(struct weir_conn **conn, int fd, const char *address);

/* Frees a forked child's copy, and leaves the parent's connection as it is. */
void weir__conn_abandon(struct weir_conn *conn);

/* Sets a deadline that weir_conn_set_deadline() cannot put off. */
static inline void weir__conn_limit(struct weir_conn *conn, int64_t deadline)
{
	conn->deadline = deadline;
	conn->latest_deadline = deadline;
}

/* Sees that it is never lent or refreshed again. */
static inline void weir__conn_mark(struct weir_conn *conn)
{
	atomic_store_explicit(&conn->failed, true, memory_order_relaxed);
}

/* Marks the connection, tells on_io_error, and returns `code`. `reason` may be the last message. */
int weir__conn_fail(struct weir_conn *conn, enum weir_direction direction, int code,
		    const char *reason);

/* Counts as I/O, and fails if the connection is inherited, interrupted or past its deadline. */
int weir__conn_begin_io(struct weir_conn *conn, enum weir_direction direction);

/* weir_conn_try_recv(). With `may_block`, a plain socket is read by weir__blocking_read(). */
ssize_t weir__conn_recv(struct weir_conn *conn, void *data, size_t capacity, bool may_block);

/* Drops `size` bytes of conn->input. */
void weir__conn_consume(struct weir_conn *conn, size_t size);

/* Ends an exchange and its deadline: 0, WEIR_EBROKEN or WEIR_EUNFINISHED. Sets no message. */
int weir__conn_settle(struct weir_conn *conn);

/* Whether an idle connection has failed, was closed, or was sent something. Never waits. */
bool weir__conn_is_broken(struct weir_conn *conn);

#endif

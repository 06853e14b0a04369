/* The system calls on a stream socket. */
#ifndef WEIR_NET_SOCKET_H
#define WEIR_NET_SOCKET_H

#include <poll.h>
#include <weir/transport.h>

#include "base/internal.h"

#define WEIR_DEFAULT_SILENCE_TIMEOUT WEIR_MINUTE

/* Fails with -`number`, in the system's words after `what`, which may be NULL. */
WEIR_PRIVATE int weir__fail_errno(int number, const char *what);

/* A new stream socket, non-blocking and close-on-exec, or an error. */
WEIR_PRIVATE int weir__socket_open(int family);

/*
 * Sets no-delay on a TCP socket, and has a silent peer given up after
 * `silence_timeout` unless that is WEIR_NEVER. Accepted sockets inherit both.
 */
WEIR_PRIVATE int weir__socket_tune(int fd, int64_t silence_timeout);

/* poll() until a deadline, through signals: how many are ready, 0 at the deadline, or an error. */
WEIR_PRIVATE int weir__poll(struct pollfd *polled, size_t count, int64_t deadline);

/* What poll() has to say about input, at once: zero if the socket is open and quiet. */
int weir__socket_events(int fd);

/* The bottom layer of every connection, on a descriptor that stays at `fd` and the caller's. */
struct weir_layer weir__socket_layer(int *fd);

#endif

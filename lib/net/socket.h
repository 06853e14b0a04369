/* The system calls on a stream socket. */
#ifndef WEIR_NET_SOCKET_H
#define WEIR_NET_SOCKET_H

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weir/transport.h>

#include "base/internal.h"

#define WEIR_DEFAULT_SILENCE_TIMEOUT WEIR_MINUTE

/* Fails with -`number`, in the system's words after `what`, which may be NULL. */
int weir__fail_errno(int number, const char *what);

/* A new stream socket, non-blocking and close-on-exec, or an error. */
int weir__socket_open(int family);

/*
 * Sets no-delay on a TCP socket, and has a silent peer given up after
 * `silence_timeout` unless that is WEIR_NEVER. Accepted sockets inherit both.
 */
int weir__socket_tune(int fd, int64_t silence_timeout);

/* poll() until a deadline, through signals: how many are ready, 0 at the deadline, or an error. */
WEIR_PRIVATE int weir__poll(struct pollfd *polled, size_t count, int64_t deadline);

/*
 * poll() with no wait: a count, or -errno. libc's would make every claim a
 * cancellation point. It is inline because the first return from each frame
 * above a system call is mispredicted, which adds 3% to a claim.
 */
WEIR_INLINE long weir__poll_now(struct pollfd *polled)
{
#ifdef __x86_64__
	long result = SYS_poll;

	__asm__ volatile("syscall"
			 : "+a"(result), "+m"(*polled)
			 : "D"(polled), "S"(1L), "d"(0L)
			 : "rcx", "r11");
	return result;
#else
	const long result = syscall(SYS_ppoll, polled, 1L, (int64_t[2]){0}, NULL, 0L);

	return result < 0 ? -errno : result;
#endif
}

/* What poll() has to say about input, at once: zero if the socket is open and quiet. */
WEIR_INLINE int weir__socket_events(int fd)
{
	struct pollfd polled = {.fd = fd, .events = POLLIN | POLLRDHUP};
	long result;

	do
		result = weir__poll_now(&polled);
	while (unlikely(result == -EINTR));
	return result < 0 ? POLLERR : polled.revents;
}

struct weir_socket {
	int fd;
	int peeked_errno; /* the receiver's: the kernel tells a reset once, even to a peek */
};

/*
 * recv() with a layer's results. A signal, or SO_RCVTIMEO, gives WEIR_WANT_READ.
 * A failure that MSG_PEEK meets gives 0, and is left for the next read.
 */
ssize_t weir__socket_read(struct weir_socket *raw, void *data, size_t capacity, int flags);

/* The bottom layer of every connection, on a socket that stays at `raw` and the caller's. */
struct weir_layer weir__socket_layer(struct weir_socket *raw);

#endif

/* Opens, tunes, polls, reads and writes sockets. */
#include "net/socket.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

#define KEEPALIVE_PROBES 3
#define MAX_KEEPALIVE_SECONDS 32767 /* the kernel's limit */

int weir__fail_errno(int number, const char *what)
{
	char buffer[128];
	/* The kernel's timeout is not the caller's, which is all that -ETIMEDOUT may mean. */
	const int code = number == ETIMEDOUT ? -EHOSTUNREACH : -number;

	return weir_fail(code, "%s%s%s", what ? what : "", what ? ": " : "",
			 strerror_r(number, buffer, sizeof(buffer)));
}

int weir__socket_open(int family)
{
	const int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return fd < 0 ? weir__fail_errno(errno, "cannot open a socket") : fd;
}

static bool set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int keepalive_seconds(int64_t span)
{
	return span < WEIR_SECOND ? 1
				  : (int)weir__earlier(span / WEIR_SECOND, MAX_KEEPALIVE_SECONDS);
}

/* Keepalive covers an idle connection, and the user timeout one with data in flight. */
static bool limit_silence(int fd, int64_t limit)
{
	return set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) &&
	       set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_seconds(limit / 2)) &&
	       set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL,
			  keepalive_seconds(limit / 2 / KEEPALIVE_PROBES)) &&
	       set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES) &&
	       set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
			  (int)weir__earlier((limit - 1) / WEIR_MILLISECOND + 1, INT_MAX));
}

int weir__socket_tune(int fd, int64_t silence_timeout)
{
	if (set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
	    (silence_timeout == WEIR_NEVER || limit_silence(fd, silence_timeout)))
		return 0;
	return weir__fail_errno(errno, "cannot set the socket's options");
}

int weir__poll(struct pollfd *polled, size_t count, int64_t deadline)
{
	for (;;) {
		const int64_t now = weir__clock_now();
		const int64_t left = deadline > now ? deadline - now : 0;
		const struct timespec timeout = {
			.tv_sec = (time_t)weir__earlier(left / WEIR_SECOND, INT32_MAX),
			.tv_nsec = (long)(left % WEIR_SECOND),
		};
		const int ready = ppoll(polled, count, &timeout, NULL);

		if (ready > 0 || (ready == 0 && left == 0))
			return ready;
		if (ready < 0 && errno != EINTR)
			return weir__fail_errno(errno, "cannot poll");
	}
}

int weir_socket_check(int fd)
{
	const int events = fd < 0 ? POLLNVAL : weir__socket_events(fd);

	if (events & POLLNVAL)
		return weir_fail(-EBADF, "descriptor %d is not open", fd);
	if (events & ~POLLIN)
		return weir_fail(WEIR_ECLOSED, "the peer of descriptor %d has gone", fd);
	return events != 0;
}

ssize_t weir__socket_read(struct weir_socket *raw, void *data, size_t capacity, int flags)
{
	int number = raw->peeked_errno;

	if (likely(!number)) {
		const ssize_t size = recv(raw->fd, data, capacity, flags);

		if (size >= 0)
			return size;
		number = errno;
	}
	if (number == EAGAIN || number == EINTR)
		return WEIR_WANT_READ;
	raw->peeked_errno = flags & MSG_PEEK ? number : 0;
	return flags & MSG_PEEK ? 0 : weir__fail_errno(number, NULL);
}

/* The layer passes MSG_DONTWAIT, as blocking.c or a holder may have made the socket blocking. */

static ssize_t read_socket(void *context, struct weir_transport *below, void *data, size_t capacity)
{
	(void)below;
	return weir__socket_read(context, data, capacity, MSG_DONTWAIT);
}

static ssize_t send_parts(int fd, const struct iovec *parts, size_t count, int flags)
{
	/* sendmsg() only reads the parts, though its struct lacks the const. */
	const union {
		const struct iovec *given;
		struct iovec *taken;
	} vector = {parts};
	const struct msghdr message = {
		.msg_iov = vector.taken,
		.msg_iovlen = count < IOV_MAX ? count : IOV_MAX,
	};

	return sendmsg(fd, &message, flags);
}

static ssize_t write_socket(void *context, struct weir_transport *below, const struct iovec *parts,
			    size_t count)
{
	const int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
	const int fd = ((const struct weir_socket *)context)->fd;
	const ssize_t size = count == 1 ? send(fd, parts->iov_base, parts->iov_len, flags)
					: send_parts(fd, parts, count, flags);

	(void)below;
	if (size >= 0)
		return size;
	return errno == EAGAIN ? WEIR_WANT_WRITE : weir__fail_errno(errno, NULL);
}

struct weir_layer weir__socket_layer(struct weir_socket *raw)
{
	return (struct weir_layer){.context = raw, .read = read_socket, .write = write_socket};
}

/*
 * Switches a socket's mode. The timeout is lifted only while no recv() relies on
 * it: by whoever gives the mode up, or else by the receiver afterwards.
 */
#include "net/blocking.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>

enum state {
	NOT_YET_ALLOWED,
	ALLOWED,
	READING,
	GIVEN_UP,
};

static bool set_timeout(int fd, int64_t span)
{
	const struct timeval timeout = {.tv_usec = span / WEIR_MICROSECOND};

	return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0;
}

static void set_nonblocking(int fd, int is_nonblocking)
{
	/* It fails only for a descriptor that is not open. */
	(void)ioctl(fd, FIONBIO, &is_nonblocking);
}

void weir__blocking_allow(struct weir_blocking *blocking, int fd)
{
	if (atomic_load_explicit(&blocking->state, memory_order_relaxed) != NOT_YET_ALLOWED ||
	    !set_timeout(fd, WEIR_LONGEST_BLOCK / 2))
		return;
	set_nonblocking(fd, false);
	atomic_store_explicit(&blocking->state, ALLOWED, memory_order_relaxed);
}

void weir__blocking_give_up(struct weir_blocking *blocking, int fd)
{
	/* Acquire: pairs with another thread's exchange below, which follows its switch. */
	const uint8_t state = atomic_load_explicit(&blocking->state, memory_order_acquire);

	if (likely(state == GIVEN_UP))
		return;
	if (state != NOT_YET_ALLOWED)
		set_nonblocking(fd, true);
	/* Pairs with the load above, and with weir__blocking_read(). */
	if (atomic_exchange_explicit(&blocking->state, GIVEN_UP, memory_order_acq_rel) == ALLOWED)
		set_timeout(fd, 0);
}

ssize_t weir__blocking_read(struct weir_blocking *blocking, struct weir_socket *raw, void *data,
			    size_t capacity, int flags)
{
	uint8_t state = ALLOWED;
	ssize_t size;

	/* Acquire: pairs with the exchange in weir__blocking_give_up(), and precedes the read. */
	if (!atomic_compare_exchange_strong_explicit(&blocking->state, &state, READING,
						     memory_order_acquire, memory_order_relaxed))
		return WEIR_WANT_READ;
	size = weir__socket_read(raw, data, capacity, flags);
	state = READING;
	/* Release: pairs with that exchange too. */
	if (!atomic_compare_exchange_strong_explicit(&blocking->state, &state, ALLOWED,
						     memory_order_release, memory_order_relaxed))
		set_timeout(raw->fd, 0);
	return size;
}

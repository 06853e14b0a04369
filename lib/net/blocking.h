/*
 * Sleeping inside recv() is cheaper than ppoll(), which sets a precise timer. So a
 * client's socket is kept in blocking mode, with a short timeout of the kernel's,
 * until a user asks for it. Every other call on it passes MSG_DONTWAIT.
 */
#ifndef WEIR_NET_BLOCKING_H
#define WEIR_NET_BLOCKING_H

#include <stdatomic.h>
#include <sys/types.h>

#include "base/internal.h"
#include "net/socket.h"

/* No recv() sleeps for longer, with the kernel's rounding. */
#define WEIR_LONGEST_BLOCK (200 * WEIR_MILLISECOND)

/* One socket's mode. It starts as zero, for a socket that is non-blocking. */
struct weir_blocking {
	_Atomic uint8_t state;
};

/* Makes the socket blocking, unless it was given up. No other thread may have it yet. */
void weir__blocking_allow(struct weir_blocking *blocking, int fd);

/* Makes it non-blocking for good, as users expect. It may run beside the receiver. */
void weir__blocking_give_up(struct weir_blocking *blocking, int fd);

/*
 * recv(), for the receiver. WEIR_WANT_READ if it has slept in vain; and at once,
 * without looking, if the socket is not blocking.
 */
ssize_t weir__blocking_read(struct weir_blocking *blocking, struct weir_socket *raw, void *data,
			    size_t capacity, int flags);

#endif

/*
 * One connection, for either end: framing, the outbox, limits and closing.
 *
 * Reading and writing are roles, each held by one thread at a time, which does
 * its I/O with the lock released. Any thread may take the writer's. The reader
 * is the loop, or a client's waiting caller. Whatever is left undone falls to
 * the loop: every change of state ends in weir__channel_unlock(), which works
 * out from the state alone what the loop has to watch for, or do next.
 *
 * Closing only sets a mark. The loop disposes of the socket once both roles are
 * free, and nothing is posted to it afterwards. The memory lasts until the last
 * reference goes.
 */
#ifndef WEIR_RPC_CHANNEL_H
#define WEIR_RPC_CHANNEL_H

#include "net/conn.h"
#include "net/loop.h"
#include "rpc/endpoint.h"
#include "rpc/outbox.h"

/* Polls of a socket: enough to outlast a sleeping peer's wake-up, some tens of microseconds. */
#define WEIR_RPC_SPIN_TRIES 200

enum weir_reader {
	READER_NONE,
	READER_LOOP,
	READER_CALLER,
};

/* Why the current message cannot be taken yet. The channel is not read meanwhile. */
enum weir_stall {
	STALL_NONE,
	STALL_UNSENT,
	STALL_PENDING,
	STALL_UNHANDLED,
};

/* The atomics are relaxed: what must see a change takes the lock that follows it. */
struct weir_channel {
	struct weir_ref ref;
	struct weir_endpoint *endpoint;
	struct weir_loop *loop;
	struct weir_conn *conn; /* NULL once disposed of */
	struct weir_loop_watch watch;
	struct weir_task turn;
	LIST_ENTRY(weir_channel) link;
	struct weir_request_queue queue;
	struct weir_bell has_room;
	char *address;

	/* The peer's requests, from when they leave the reading thread. */
	atomic_size_t pending;	 /* not answered */
	atomic_size_t unhandled; /* their bytes */
	atomic_size_t unsettled; /* calls whose answer is not in the outbox yet */
	atomic_size_t deferred;	 /* those of them that the user holds */

	/* Written under the lock. */
	atomic_bool closed;
	atomic_bool congested;
	atomic_bool write_failed; /* what the peer sent is still read */
	atomic_size_t awaited;	  /* our calls that have no reply yet */

	pthread_mutex_t lock;
	struct weir_outbox outbox;
	size_t unattended; /* replies to come that no thread is waiting for */
	uint32_t interest;
	enum weir_reader reader;
	enum weir_stall stall;
	bool has_writer;
	bool is_blocked;       /* the socket is full */
	bool listens;	       /* the loop reads whenever no caller does */
	bool holds_input;      /* there is some that polling would not show */
	bool reads_by_writing; /* as a TLS handshake may */
	bool is_at_end;
	bool is_draining;
	bool needs_runner; /* the loop's own: it has queued requests in this round */
	bool is_posted;
	int cause; /* of the close, with `reason`; neither changes afterwards */
	char *reason;

	/* The reader's. */
	struct weir_framer framer;
	struct weir_request_list arrivals;
};

/*
 * Makes a channel at the start of `size` zeroed bytes, with one reference for
 * the caller. It owns `conn` even if it fails. `prepare` may be NULL, and runs
 * before any other thread can see the channel.
 */
int weir__channel_open(struct weir_channel **channel, size_t size, struct weir_endpoint *endpoint,
		       struct weir_loop *loop, struct weir_conn *conn,
		       void (*prepare)(struct weir_channel *channel));

static inline void weir__channel_lock(struct weir_channel *channel)
{
	pthread_mutex_lock(&channel->lock);
}

void weir__channel_unlock(struct weir_channel *channel);

/* The first cause stands. */
void weir__channel_close(struct weir_channel *channel, int cause, const char *reason);
void weir__channel_close_locked(struct weir_channel *channel, int cause, const char *reason);

/* Has it close once it has nothing to answer, send or await. True if it has closed. */
bool weir__channel_drain(struct weir_channel *channel);

/* Fails with WEIR_ECLOSED, and says why. Hold the lock, unless the channel is closed. */
int weir__channel_fail(const struct weir_channel *channel);

static inline bool weir__channel_is_closed(const struct weir_channel *channel)
{
	return atomic_load_explicit(&channel->closed, memory_order_relaxed);
}

static inline bool weir__channel_can_send(const struct weir_channel *channel)
{
	return !weir__channel_is_closed(channel) &&
	       !atomic_load_explicit(&channel->write_failed, memory_order_relaxed);
}

/* Whether max_unsent bytes or more are waiting. */
static inline bool weir__channel_is_congested(const struct weir_channel *channel)
{
	return atomic_load_explicit(&channel->congested, memory_order_relaxed);
}

static inline size_t weir__count(const atomic_size_t *count)
{
	return atomic_load_explicit(count, memory_order_relaxed);
}

static inline void weir__count_add(atomic_size_t *count, size_t amount)
{
	atomic_fetch_add_explicit(count, amount, memory_order_relaxed);
}

static inline void weir__count_subtract(atomic_size_t *count, size_t amount)
{
	atomic_fetch_sub_explicit(count, amount, memory_order_relaxed);
}

bool weir__channel_is_stalled_by(const struct weir_channel *channel, enum weir_stall stall);

/* In sending.c. */

enum weir_send_flag {
	SEND_ALWAYS = 1, /* even past max_unsent */
	SEND_LATER = 2,	 /* more is likely to follow, so let the loop write it all at once */
};

/*
 * Writes or queues the whole message, and never waits. After WEIR_ECLOSED or
 * -EAGAIN, no byte of it has gone. Hold a reference.
 */
int weir__channel_send_and_unlock(struct weir_channel *channel, const struct weir_outgoing *message,
				  unsigned flags);

static inline int weir__channel_send(struct weir_channel *channel,
				     const struct weir_outgoing *message, unsigned flags)
{
	weir__channel_lock(channel);
	return weir__channel_send_and_unlock(channel, message, flags);
}

/* Writes a turn's worth of the outbox, if it can. Hold the lock, which it lets go meanwhile. */
void weir__channel_flush(struct weir_channel *channel);

/* In receiving.c. */

/* Under the lock. */
static inline bool weir__channel_can_be_read(const struct weir_channel *channel)
{
	return !channel->stall && !channel->is_at_end && !weir__channel_is_closed(channel);
}

/* As the reader: hands out a turn's worth of messages. Hold the lock, as for a flush. */
void weir__channel_receive(struct weir_channel *channel);

#endif

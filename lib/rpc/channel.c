/* A channel's life, and what its loop does for it. */
#include "rpc/channel.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/error.h"

/* epoll reports a hang-up whatever the interest. This way it does so only once. */
#define NO_INTEREST EPOLLONESHOT
#define TROUBLE (EPOLLERR | EPOLLHUP)

bool weir__channel_is_stalled_by(const struct weir_channel *channel, enum weir_stall stall)
{
	const struct weir_limits *limits = &channel->endpoint->limits;

	if (stall == STALL_UNSENT)
		return weir__channel_is_congested(channel);
	if (stall == STALL_PENDING)
		return weir__count(&channel->pending) >= limits->max_pending;
	return stall == STALL_UNHANDLED &&
	       weir__count(&channel->unhandled) >= limits->max_unhandled;
}

void weir__channel_close_locked(struct weir_channel *channel, int cause, const char *reason)
{
	if (weir__channel_is_closed(channel))
		return;
	channel->cause = cause;
	channel->reason = reason ? strdup(reason) : NULL;
	atomic_store_explicit(&channel->closed, true, memory_order_relaxed);
	/* Wakes it from poll(), and leaves TLS able to say goodbye. */
	if (channel->reader == READER_CALLER)
		shutdown(weir__conn_socket(channel->conn), SHUT_RD);
}

void weir__channel_close(struct weir_channel *channel, int cause, const char *reason)
{
	weir__channel_lock(channel);
	weir__channel_close_locked(channel, cause, reason);
	weir__channel_unlock(channel);
}

int weir__channel_fail(const struct weir_channel *channel)
{
	return weir__fail_because(WEIR_ECLOSED, channel->cause ? channel->cause : WEIR_ECLOSED,
				  "lost the connection with %s: %s", channel->address,
				  channel->reason ? channel->reason : "it has closed");
}

/* The functions from here to weir__channel_unlock() run under the lock. */

static bool is_finished(const struct weir_channel *channel)
{
	/* A peer that has ended its stream has most likely gone, so a stop does not wait on it. */
	const size_t excused =
		channel->is_at_end && channel->is_draining ? weir__count(&channel->deferred) : 0;

	return weir__count(&channel->unsettled) <= excused && !weir__count(&channel->awaited) &&
	       !channel->outbox.size && !channel->has_writer && !channel->reader;
}

/* Closing a socket with unread input resets it, and loses whatever it has not sent. */
static bool kernel_holds_output(const struct weir_channel *channel)
{
	int unsent;

	return ioctl(weir__conn_socket(channel->conn), SIOCOUTQNSD, &unsent) == 0 && unsent > 0;
}

static void close_if_finished(struct weir_channel *channel)
{
	if (channel->is_at_end && (!weir__channel_can_send(channel) || is_finished(channel)))
		weir__channel_close_locked(channel, WEIR_ECLOSED, "the peer closed it");
	else if (channel->is_draining && is_finished(channel) &&
		 !(weir__endpoint_is_stopping(channel->endpoint) && kernel_holds_output(channel)))
		weir__channel_close_locked(channel, -ESHUTDOWN, "it was shut down");
}

static void review_congestion(struct weir_channel *channel)
{
	const bool congested = channel->outbox.size >= channel->endpoint->limits.max_unsent &&
			       !weir__channel_is_closed(channel);

	if (likely(congested == weir__channel_is_congested(channel)))
		return;
	atomic_store_explicit(&channel->congested, congested, memory_order_relaxed);
	if (!congested) {
		weir__bell_ring(&channel->has_room);
		weir__runners_call(channel);
	}
}

static uint32_t choose_interest(const struct weir_channel *channel)
{
	uint32_t interest = channel->is_blocked ? EPOLLOUT : 0;

	/*
	 * With only blocking calls, the loop never hears of a reply. Once it does
	 * watch, it goes on until a caller takes over, which saves system calls.
	 */
	if (weir__channel_can_be_read(channel) && channel->reader != READER_CALLER &&
	    (channel->listens || channel->unattended || channel->is_blocked ||
	     channel->interest & EPOLLIN))
		interest |= channel->reads_by_writing ? EPOLLOUT : EPOLLIN;
	return interest && !weir__channel_is_closed(channel) ? interest : NO_INTEREST;
}

static bool needs_turn(const struct weir_channel *channel)
{
	if (weir__channel_is_closed(channel))
		return !channel->reader && !channel->has_writer;
	if (channel->needs_runner)
		return true;
	/* A reader flushes what it has itself queued. */
	if (channel->outbox.size && !channel->has_writer && !channel->is_blocked &&
	    weir__rpc_thread.reading != channel)
		return true;
	return channel->holds_input && !channel->reader && weir__channel_can_be_read(channel);
}

static void review(struct weir_channel *channel)
{
	const struct weir_endpoint_kind *kind = channel->endpoint->kind;
	uint32_t interest;

	if (unlikely(channel->is_at_end || channel->is_draining))
		close_if_finished(channel);
	review_congestion(channel);
	if (unlikely(channel->stall) && !weir__channel_is_stalled_by(channel, channel->stall))
		channel->stall = STALL_NONE;
	interest = choose_interest(channel);
	if (interest != channel->interest)
		weir__loop_change(channel->loop, &channel->watch, interest);
	channel->interest = interest;
	if (!channel->is_posted && needs_turn(channel)) {
		channel->is_posted = true;
		weir__loop_post(channel->loop, &channel->turn);
	}
	if (kind->on_vacancy && !channel->reader && weir__channel_can_be_read(channel))
		kind->on_vacancy(channel);
}

void weir__channel_unlock(struct weir_channel *channel)
{
	if (likely(channel->conn))
		review(channel);
	pthread_mutex_unlock(&channel->lock);
}

bool weir__channel_drain(struct weir_channel *channel)
{
	weir__channel_lock(channel);
	channel->is_draining = true;
	weir__channel_unlock(channel);
	return weir__channel_is_closed(channel);
}

static void free_channel(struct weir_ref *ref)
{
	struct weir_channel *channel = container_of(ref, struct weir_channel, ref);
	struct weir_endpoint *endpoint = channel->endpoint;

	if (endpoint->kind->free_channel)
		endpoint->kind->free_channel(channel);
	free(channel->reason);
	free(channel);
	weir__ref_drop(&endpoint->ref);
}

/* Called with the lock, which it releases. */
static void dispose(struct weir_channel *channel)
{
	struct weir_endpoint *endpoint = channel->endpoint;
	struct weir_conn *conn = channel->conn;

	channel->conn = NULL;
	weir__outbox_consume(&channel->outbox, channel->outbox.size);
	weir__channel_unlock(channel);
	weir__loop_remove(channel->loop, &channel->watch);
	weir__conn_close(conn);
	weir__framer_clear(&channel->framer);
	pthread_mutex_lock(&endpoint->lock);
	LIST_REMOVE(channel, link);
	endpoint->channel_count--;
	pthread_mutex_unlock(&endpoint->lock);
	endpoint->kind->on_closed(channel);
	weir__bell_ring(&endpoint->changed);
	weir__ref_drop(&channel->ref);
}

static void serve(struct weir_channel *channel, bool has_input)
{
	weir__channel_flush(channel);
	if (has_input && !channel->reader && weir__channel_can_be_read(channel)) {
		channel->reader = READER_LOOP;
		weir__channel_receive(channel);
		channel->reader = READER_NONE;
	}
	weir__channel_unlock(channel);
}

static void take_turn(struct weir_task *turn)
{
	struct weir_channel *channel = container_of(turn, struct weir_channel, turn);

	weir__channel_lock(channel);
	if (channel->needs_runner) {
		channel->needs_runner = false;
		/* Unlocked, as the worker may take this core, and then want the lock. */
		pthread_mutex_unlock(&channel->lock);
		weir__runners_call(channel);
		weir__channel_lock(channel);
	}
	channel->is_posted = false;
	if (weir__channel_is_closed(channel) && needs_turn(channel))
		dispose(channel);
	else
		serve(channel, channel->holds_input);
}

static void on_ready(struct weir_loop_watch *watch, uint32_t events)
{
	struct weir_channel *channel = container_of(watch, struct weir_channel, watch);

	weir__channel_lock(channel);
	if (events & (EPOLLOUT | TROUBLE))
		channel->is_blocked = false;
	if (events & TROUBLE && channel->is_at_end)
		weir__channel_close_locked(channel, WEIR_ECLOSED, "the peer closed it");
	serve(channel, events & (EPOLLIN | TROUBLE) || channel->reads_by_writing);
}

/* The endpoint's list has a reference of its own, until the channel is disposed of. */
static int enlist(struct weir_channel *channel)
{
	struct weir_endpoint *endpoint = channel->endpoint;
	int error;

	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->is_sealed)
		error = weir_fail(-ESHUTDOWN, "it is shutting down");
	else
		error = weir__loop_add(channel->loop, &channel->watch,
				       weir__conn_socket(channel->conn), channel->interest);
	if (!error) {
		LIST_INSERT_HEAD(&endpoint->channels, channel, link);
		endpoint->channel_count++;
	}
	pthread_mutex_unlock(&endpoint->lock);
	return error;
}

int weir__channel_open(struct weir_channel **channel, size_t size, struct weir_endpoint *endpoint,
		       struct weir_loop *loop, struct weir_conn *conn,
		       void (*prepare)(struct weir_channel *channel))
{
	const char *address = weir_conn_get_address(conn);
	const size_t address_size = strlen(address) + 1;
	struct weir_channel *made = calloc(1, size + address_size);
	int error;

	if (!made) {
		weir__conn_close(conn);
		return weir__fail_memory("a connection");
	}
	weir__ref_init(&made->ref, 2, free_channel);
	weir__ref_take(&endpoint->ref);
	made->endpoint = endpoint;
	made->loop = loop;
	made->conn = conn;
	made->watch.on_ready = on_ready;
	made->turn.run = take_turn;
	made->address = memcpy((char *)made + size, address, address_size);
	made->listens = endpoint->kind->is_server || endpoint->methods.count;
	made->interest = choose_interest(made);
	pthread_mutex_init(&made->lock, NULL);
	STAILQ_INIT(&made->queue.requests);
	STAILQ_INIT(&made->arrivals);
	if (prepare)
		prepare(made);
	error = enlist(made);
	if (error) {
		weir__conn_close(conn);
		free_channel(&made->ref);
		return error;
	}
	*channel = made;
	return 0;
}

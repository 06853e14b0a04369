/* Matches replies to calls, and passes the reader's role among waiting callers. */
#include "rpc/link.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "net/socket.h"
#include "rpc/client.h"

/* About what a write costs: a sender that is back this soon gains by leaving it to the loop. */
#define BURST_GAP (10 * WEIR_MICROSECOND)

static void prepare(struct weir_channel *channel)
{
	struct weir_link *link = weir__link_of(channel);

	link->slots = link->first_slots;
	link->mask = WEIR_LINK_FIRST_SLOTS - 1;
	/* To a TLS port, a first call with id 1 reads as the start of an SSLv2 hello, and hangs. */
	link->last_id = 1;
	TAILQ_INIT(&link->waiters);
}

int weir__link_open(struct weir_link **link, struct weir_endpoint *client, struct weir_loop *loop,
		    struct weir_conn *conn)
{
	struct weir_channel *channel;
	const int error = weir__channel_open(&channel, sizeof(**link), client, loop, conn, prepare);

	if (!error)
		*link = weir__link_of(channel);
	return error;
}

void weir__link_free(struct weir_channel *channel)
{
	struct weir_link *link = weir__link_of(channel);

	if (link->slots != link->first_slots)
		free(link->slots);
}

/* Under the lock. The loop reads it to the end, and then closes it. */
static void doom(struct weir_link *link)
{
	atomic_store_explicit(&link->is_doomed, true, memory_order_relaxed);
	link->channel.listens = true;
}

static bool is_in_burst(const struct weir_link *link)
{
	const int64_t end = atomic_load_explicit(&link->burst_end, memory_order_relaxed);

	return end && weir__clock_now() < end;
}

bool weir__link_probe(struct weir_link *link)
{
	struct weir_channel *channel = &link->channel;
	struct weir_error_scope scope;

	if (is_in_burst(link))
		return weir__link_is_usable(link);
	weir__error_scope_enter(&scope);
	weir__channel_lock(channel);
	if (weir__link_is_usable(link) && weir_socket_check(weir__conn_socket(channel->conn)) < 0)
		doom(link);
	weir__channel_unlock(channel);
	weir__error_scope_leave(&scope, 0);
	return weir__link_is_usable(link);
}

/* The next four run under the lock. */

static int grow_table(struct weir_link *link)
{
	const uint32_t mask = 2 * link->mask + 1;
	struct weir_call **slots = calloc((size_t)mask + 1, sizeof(struct weir_call *));

	if (!slots)
		return weir__fail_memory("a call");
	for (size_t i = 0; i <= link->mask; i++)
		if (link->slots[i])
			slots[link->slots[i]->id & mask] = link->slots[i];
	weir__link_free(&link->channel);
	link->slots = slots;
	link->mask = mask;
	return 0;
}

static int add_call(struct weir_link *link, struct weir_call *call)
{
	struct weir_channel *channel = &link->channel;

	if (weir__channel_is_closed(channel))
		return weir__channel_fail(channel);
	if (weir__count(&channel->awaited) > link->mask / 2 && grow_table(link))
		return -ENOMEM;
	/* Some peers take id 0 to mean a notification. */
	do
		call->id = ++link->last_id;
	while (!call->id || link->slots[call->id & link->mask]);
	link->slots[call->id & link->mask] = call;
	weir__ref_take(&call->future.ref);
	weir__count_add(&channel->awaited, 1);
	if (call->is_blocking)
		TAILQ_INSERT_TAIL(&link->waiters, call, place);
	else
		channel->unattended++;
	return 0;
}

static struct weir_call *find_call(const struct weir_link *link, uint32_t id)
{
	struct weir_call *call = link->slots[id & link->mask];

	return call && call->id == id ? call : NULL;
}

static void remove_call(struct weir_link *link, struct weir_call *call)
{
	link->slots[call->id & link->mask] = NULL;
	weir__count_subtract(&link->channel.awaited, 1);
	if (call->is_blocking)
		TAILQ_REMOVE(&link->waiters, call, place);
	else
		link->channel.unattended--;
}

static bool take_back(struct weir_link *link, struct weir_call *call, bool was_sent)
{
	bool is_there;

	weir__channel_lock(&link->channel);
	is_there = find_call(link, call->id) == call;
	if (is_there) {
		remove_call(link, call);
		link->abandoned += was_sent;
		link->channel.unattended += was_sent;
	}
	weir__channel_unlock(&link->channel);
	return is_there;
}

bool weir__link_withdraw(struct weir_link *link, struct weir_call *call)
{
	return take_back(link, call, true);
}

static int send_call(struct weir_link *link, struct weir_call *call, struct weir_outgoing *message,
		     unsigned flags)
{
	struct weir_channel *channel = &link->channel;
	int error;

	weir__channel_lock(channel);
	/* Earlier calls are under way, so this one is likely to be part of a burst. */
	if (!call->is_blocking && channel->unattended > link->abandoned)
		flags |= SEND_LATER;
	error = add_call(link, call);
	if (error) {
		pthread_mutex_unlock(&channel->lock);
		return error;
	}
	weir__outgoing_set_id(message, call->id);
	error = weir__channel_send_and_unlock(channel, message, flags);
	/* If it has gone from the table, the close has failed it already. */
	if (error && take_back(link, call, false)) {
		weir__ref_drop(&call->future.ref);
		return error;
	}
	weir__ref_take(&channel->ref);
	/* Release: pairs with tries_reading(), and publishes the id. */
	atomic_store_explicit(&call->link, link, memory_order_release);
	return 0;
}

bool weir__link_joins_burst(struct weir_link *link, struct weir_outgoing *notification)
{
	const int64_t now = weir__clock_now();

	if (now >= atomic_load_explicit(&link->burst_end, memory_order_relaxed))
		return false;
	atomic_store_explicit(&link->burst_end, now + BURST_GAP, memory_order_relaxed);
	weir__outgoing_set_id(notification, 0);
	return weir__channel_send(&link->channel, notification, SEND_LATER) == 0;
}

static int send_notification(struct weir_link *link, struct weir_call *call,
			     struct weir_outgoing *message, unsigned flags)
{
	int error;

	weir__outgoing_set_id(message, 0);
	error = weir__channel_send(&link->channel, message,
				   flags | (is_in_burst(link) ? SEND_LATER : 0));
	if (error)
		return error;
	if (call->client->batches_notifications)
		atomic_store_explicit(&link->burst_end, weir__clock_now() + BURST_GAP,
				      memory_order_relaxed);
	weir__ref_take(&call->future.ref);
	weir__call_succeed(call);
	return 0;
}

int weir__link_send(struct weir_link *link, struct weir_call *call, struct weir_outgoing *message,
		    unsigned flags)
{
	const int error = message->kind == WEIR_REQUEST
				  ? send_call(link, call, message, flags)
				  : send_notification(link, call, message, flags);

	if (error == WEIR_ECLOSED)
		atomic_store_explicit(&link->is_doomed, true, memory_order_relaxed);
	return error;
}

void weir__link_on_response(struct weir_channel *channel, const struct weir_message *response)
{
	struct weir_link *link = weir__link_of(channel);
	struct weir_call *call;

	/* The reader reviews the channel when its turn ends. */
	weir__channel_lock(channel);
	call = find_call(link, response->id);
	if (call) {
		remove_call(link, call);
	} else if (link->abandoned) {
		link->abandoned--;
		channel->unattended--;
	}
	pthread_mutex_unlock(&channel->lock);
	if (call)
		weir__call_answer(call, response, &link->harvest);
}

void weir__link_after_reading(struct weir_channel *channel)
{
	weir__harvest_announce(&weir__link_of(channel)->harvest);
}

void weir__link_fail_calls(struct weir_channel *channel)
{
	struct weir_link *link = weir__link_of(channel);
	struct weir_call_list failed = TAILQ_HEAD_INITIALIZER(failed);
	struct weir_call *call;

	weir__channel_lock(channel);
	/* From the slot after the newest call's, so that they mostly end in order. */
	for (uint32_t i = 0; i <= link->mask; i++) {
		call = link->slots[(link->last_id + 1 + i) & link->mask];
		if (call) {
			remove_call(link, call);
			TAILQ_INSERT_TAIL(&failed, call, place);
		}
	}
	weir__channel_unlock(channel);
	while ((call = TAILQ_FIRST(&failed))) {
		TAILQ_REMOVE(&failed, call, place);
		if (channel->cause == -ESHUTDOWN)
			weir__call_fail(call, weir_fail(-ESHUTDOWN, "the client was destroyed"));
		else
			weir__call_fail(call, weir__channel_fail(channel));
	}
}

void weir__link_on_vacancy(struct weir_channel *channel)
{
	struct weir_call *first = TAILQ_FIRST(&weir__link_of(channel)->waiters);

	if (first)
		weir__bell_ring(&first->future.bell);
}

static bool is_readable(void *conn)
{
	struct pollfd polled = {.fd = weir__conn_socket(conn), .events = POLLIN};

	return poll(&polled, 1, 0) > 0;
}

/* As the reader, with the lock, which it lets go meanwhile. False at the deadline. */
static bool await_input(struct weir_link *link, int64_t deadline, bool spins)
{
	struct weir_channel *channel = &link->channel;
	const ssize_t want = channel->reads_by_writing ? WEIR_WANT_WRITE : WEIR_WANT_READ;
	bool is_ready;

	weir__channel_unlock(channel);
	is_ready = (spins &&
		    weir__spin(&link->spin, WEIR_RPC_SPIN_TRIES, is_readable, channel->conn)) ||
		   weir__conn_wait(channel->conn, want, deadline) != -ETIMEDOUT;
	weir__channel_lock(channel);
	return is_ready;
}

bool weir__link_read(struct weir_link *link, struct weir_call *call, bool spins)
{
	struct weir_channel *channel = &link->channel;

	weir__channel_lock(channel);
	if (channel->reader || !weir__channel_can_be_read(channel)) {
		pthread_mutex_unlock(&channel->lock);
		return false;
	}
	/* Only a reader can end this call now, so it need not listen for its bell. */
	channel->reader = READER_CALLER;
	while (!weir__future_is_decided(&call->future) && weir__channel_can_be_read(channel) &&
	       (channel->holds_input || await_input(link, call->deadline, spins))) {
		weir__channel_receive(channel);
		if (!weir__future_is_decided(&call->future) && weir__clock_now() >= call->deadline)
			break;
	}
	channel->reader = READER_NONE;
	weir__channel_unlock(channel);
	return true;
}

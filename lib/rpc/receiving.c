/* A channel's input: reads, frames and hands out messages, within the limits. */
#include <errno.h>

#include "base/error.h"
#include "rpc/request.h"

/* A reader stops after either, so that other connections get their turn. */
#define TURN_READS 16
#define TURN_BYTES ((size_t)512 * 1024)

/* How a turn ended. All zero: the socket has no more for now. */
struct outcome {
	int error; /* with this thread's message */
	enum weir_stall stall;
	bool is_at_end;
	bool holds_input;
	bool reads_by_writing;
};

/*
 * A call past max_pending is told to retry, which a notification cannot be.
 * Responses are always taken, or two ends that both send could wait for each other.
 */
static enum weir_stall find_stall(const struct weir_channel *channel, enum weir_message_kind kind)
{
	const enum weir_stall own = kind == WEIR_REQUEST ? STALL_UNSENT : STALL_PENDING;

	if (kind == WEIR_RESPONSE)
		return STALL_NONE;
	if (weir__channel_is_stalled_by(channel, own))
		return own;
	return weir__channel_is_stalled_by(channel, STALL_UNHANDLED) ? STALL_UNHANDLED : STALL_NONE;
}

static int dispatch(struct weir_channel *channel, const struct weir_message *message)
{
	const struct weir_endpoint_kind *kind = channel->endpoint->kind;

	if (message->kind != WEIR_RESPONSE)
		return weir__request_receive(channel, message);
	if (kind->on_response)
		kind->on_response(channel, message);
	return 0;
}

/* False if the turn is over. */
static bool hand_out_messages(struct weir_channel *channel, struct outcome *outcome)
{
	struct weir_endpoint *endpoint = channel->endpoint;
	struct weir_message message;
	int result;

	while ((result = weir__framer_peek(&channel->framer, endpoint->limits.max_message,
					   &message)) > 0) {
		outcome->stall = find_stall(channel, message.kind);
		if (!outcome->stall)
			outcome->error = dispatch(channel, &message);
		weir__framer_release(&channel->framer, &message, !outcome->stall);
		if (outcome->stall || outcome->error || weir__channel_is_closed(channel))
			return false;
	}
	outcome->error = result;
	if (result && result != -ENOMEM) {
		count_one(&endpoint->rejected);
		weir_fail(result, "it sent a bad message: %s", weir_error_message());
	}
	return !result;
}

/* How much of `most` came. Sets *is_dry if another read would find nothing. */
static size_t read_more(struct weir_channel *channel, size_t most, struct outcome *outcome,
			bool *is_dry)
{
	struct iovec room;
	ssize_t size;

	outcome->error = weir__framer_make_room(&channel->framer, &room);
	if (outcome->error)
		return 0;
	most = most < room.iov_len ? most : room.iov_len;
	size = weir_conn_try_recv(channel->conn, room.iov_base, most);
	if (likely(size > 0)) {
		weir__framer_fill(&channel->framer, (size_t)size);
		*is_dry = (size_t)size < most && !weir_conn_has_input(channel->conn);
		return (size_t)size;
	}
	outcome->is_at_end = size == 0;
	outcome->reads_by_writing = size == WEIR_WANT_WRITE;
	outcome->error = weir__is_want(size) ? 0 : (int)size;
	return 0;
}

/* A buffer's worth is enough for one write, and lets the peer work while we read on. */
static void flush_early(struct weir_channel *channel)
{
	weir__channel_lock(channel);
	weir__channel_flush(channel);
	weir__channel_unlock(channel);
}

static void read_for_a_turn(struct weir_channel *channel, struct outcome *outcome)
{
	size_t left = TURN_BYTES, size;
	bool is_dry = false;

	for (unsigned reads = 0; hand_out_messages(channel, outcome) && !is_dry; reads++) {
		if (reads == TURN_READS || !left) {
			outcome->holds_input = weir_conn_has_input(channel->conn);
			return;
		}
		if (reads)
			flush_early(channel);
		size = read_more(channel, left, outcome, &is_dry);
		if (!size)
			return;
		left -= size;
	}
}

/* True if a runner is to be called when the loop's round ends, which wakes it once for all. */
static bool pass_on_arrivals(struct weir_channel *channel)
{
	if (STAILQ_EMPTY(&channel->arrivals))
		return false;
	weir__runners_queue(channel, &channel->arrivals);
	if (weir__loop_is_current(channel->loop) && channel->loop->event_count > 1)
		return true;
	weir__runners_call(channel);
	return false;
}

void weir__channel_receive(struct weir_channel *channel)
{
	struct outcome outcome = {0};
	struct weir_error_scope scope;
	bool needs_runner;

	pthread_mutex_unlock(&channel->lock);
	weir__error_scope_enter(&scope);
	weir__rpc_thread.reading = channel;
	read_for_a_turn(channel, &outcome);
	weir__rpc_thread.reading = NULL;
	weir__error_scope_leave(&scope, outcome.error);
	weir__framer_rest(&channel->framer);
	needs_runner = pass_on_arrivals(channel);
	if (channel->endpoint->kind->after_reading)
		channel->endpoint->kind->after_reading(channel);

	weir__channel_lock(channel);
	weir__channel_flush(channel);
	channel->needs_runner |= needs_runner;
	channel->stall = outcome.stall;
	channel->holds_input = outcome.holds_input || outcome.stall;
	channel->reads_by_writing = outcome.reads_by_writing;
	channel->is_at_end = outcome.is_at_end;
	if (outcome.error)
		weir__channel_close_locked(channel, outcome.error, scope.caught.message);
	else if (outcome.is_at_end && !channel->endpoint->kind->is_server)
		weir__channel_close_locked(channel, WEIR_ECLOSED, "the peer closed it");
}

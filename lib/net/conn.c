/* A connection's life and state, and single attempts at I/O. timed.c repeats those. */
#include "net/conn.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/frame.h"
#include "base/sized.h"
#include "net/socket.h"

static int interruption_of(const struct weir_conn *conn)
{
	return atomic_load_explicit(&conn->interruption, memory_order_relaxed);
}

static bool is_sound(const struct weir_conn *conn)
{
	return !atomic_load_explicit(&conn->failed, memory_order_relaxed) && !interruption_of(conn);
}

static void set_unfinished(struct weir_conn *conn, bool unfinished)
{
	/* Looking first lets a sender and a receiver share the cache line. */
	if (atomic_load_explicit(&conn->unfinished, memory_order_relaxed) != unfinished)
		atomic_store_explicit(&conn->unfinished, unfinished, memory_order_relaxed);
}

int weir__conn_wrap(struct weir_conn **conn, int fd, const char *address)
{
	const size_t address_size = strlen(address) + 1;
	const size_t size = offsetof(struct weir_conn, address) + address_size;
	struct weir_conn *made =
		aligned_alloc(WEIR_CACHE_LINE, (size / WEIR_CACHE_LINE + 1) * WEIR_CACHE_LINE);

	*conn = made;
	if (!made) {
		close(fd);
		return weir__fail_memory("a connection");
	}
	*made = (struct weir_conn){.raw = {.fd = fd}, .forks = weir__fork_count()};
	weir__conn_limit(made, WEIR_NEVER);
	made->socket.layer = weir__socket_layer(&made->raw);
	made->top = &made->socket;
	memcpy(made->address, address, address_size);
	return 0;
}

static void destroy(struct weir_conn *conn, bool is_ours)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	weir_conn_set_user(conn, NULL, NULL);
	weir__transport_close(conn->top, is_ours && is_sound(conn));
	/* Otherwise a forked child's copy of the descriptor would keep the connection open. */
	if (is_ours)
		shutdown(conn->raw.fd, SHUT_RDWR);
	close(conn->raw.fd);
	weir__error_scope_leave(&scope, 0);
	free(conn->input.bytes);
	free(conn);
}

void weir__conn_close(struct weir_conn *conn)
{
	destroy(conn, !weir__is_inherited(conn->forks));
}

void weir__conn_abandon(struct weir_conn *conn)
{
	destroy(conn, false);
}

void weir__conn_interrupt(struct weir_conn *conn, int code)
{
	/* The system call orders this store before the wake-up that it causes. */
	atomic_store_explicit(&conn->interruption, code, memory_order_relaxed);
	if (!weir__is_inherited(conn->forks))
		shutdown(conn->raw.fd, SHUT_RDWR);
}

int weir_conn_push_layer_sized(struct weir_conn *conn, const struct weir_layer *layer,
			       size_t layer_size)
{
	struct weir_transport pushed = {0};
	struct weir_transport *top;
	int error;

	if (!conn || !layer)
		return weir__fail_null("weir_conn_push_layer", conn ? "layer" : "conn");
	error = weir__sized_import(&pushed.layer, sizeof(pushed.layer), layer, layer_size,
				   "struct weir_layer");
	if (error)
		return error;
	if (conn->input.bytes)
		return weir_fail(-EPROTO, "%zu unread bytes would bypass the new layer",
				 conn->input.end - conn->input.start);
	top = malloc(sizeof(*top));
	if (!top)
		return weir__fail_memory("a layer");
	pushed.below = conn->top;
	*top = pushed;
	conn->top = top;
	return 0;
}

static bool hook_keeps(struct weir_conn *conn, int code)
{
	static WEIR_THREAD_LOCAL struct weir_frames hooks;
	struct weir_error_scope scope;
	const char *message = weir_error_message();
	struct weir_frame frame;
	bool keeps;

	/* A hook whose own I/O fails would otherwise call itself without end. */
	if (hooks.innermost)
		return false;
	/* The hook reads the failure from a copy, so that nothing it does can replace it. */
	weir__error_scope_enter(&scope);
	weir_fail(code, "%s", message);
	weir__frame_enter(&hooks, &frame, conn);
	keeps = conn->on_io_error(conn->context, conn, code);
	weir__frame_leave(&hooks, &frame);
	weir__error_scope_leave(&scope, 0);
	return keeps;
}

int weir__conn_fail(struct weir_conn *conn, enum weir_direction direction, int code,
		    const char *reason)
{
	const int interruption = interruption_of(conn);
	bool keeps;

	if (interruption) {
		code = interruption;
		reason = code == WEIR_EREVOKED ? "the lease was revoked" : "it was shut down";
	}
	weir_fail(code, "cannot %s %s: %s", direction == WEIR_SENDING ? "send to" : "receive from",
		  conn->address, reason);
	if (direction == WEIR_SENDING)
		conn->send_failed = true;
	keeps = conn->on_io_error && hook_keeps(conn, code);
	if (!keeps || code != -ETIMEDOUT || direction == WEIR_SENDING)
		weir__conn_mark(conn);
	return code;
}

int weir__conn_begin_io(struct weir_conn *conn, enum weir_direction direction)
{
	set_unfinished(conn, true);
	if (weir__is_inherited(conn->forks))
		return weir__conn_fail(conn, direction, WEIR_EFORKED,
				       "the connection is the parent process's");
	if (unlikely(interruption_of(conn)))
		return weir__conn_fail(conn, direction, WEIR_EBROKEN, "it was interrupted");
	if (conn->deadline != WEIR_NEVER && weir__clock_now() >= conn->deadline)
		return weir__conn_fail(conn, direction, -ETIMEDOUT, "the deadline has passed");
	return 0;
}

int weir__conn_wait(const struct weir_conn *conn, ssize_t want, int64_t deadline)
{
	struct pollfd polled = {.fd = conn->raw.fd,
				.events = want == WEIR_WANT_READ ? POLLIN : POLLOUT};
	const int ready = weir__poll(&polled, 1, weir__earlier(deadline, conn->deadline));

	if (ready == 0)
		return -ETIMEDOUT;
	return ready < 0 ? ready : 0;
}

static int failure_in(ssize_t result)
{
	return result < 0 && !weir__is_want(result) ? (int)result : 0;
}

ssize_t weir_conn_try_sendv(struct weir_conn *conn, const struct iovec *parts, size_t count)
{
	struct weir_error_scope scope;
	ssize_t sent;

	if (!conn)
		return weir__fail_null(__func__, "conn");
	sent = weir__conn_begin_io(conn, WEIR_SENDING);
	if (sent)
		return sent;
	if (conn->send_failed)
		return weir__conn_fail(conn, WEIR_SENDING, -EPIPE, "an earlier send failed");
	if (count && !parts)
		return weir__conn_fail(conn, WEIR_SENDING, -EINVAL, "the parts are NULL");
	for (; count && !parts->iov_len; count--)
		parts++;
	if (!count)
		return 0;
	if (!parts->iov_base)
		return weir__conn_fail(conn, WEIR_SENDING, -EINVAL, "the data is NULL");
	weir__error_scope_enter(&scope);
	sent = weir_transport_write(conn->top, parts, count);
	if (sent == 0)
		sent = weir_fail(-EIO, "a layer took no bytes, and named nothing to wait for");
	weir__error_scope_leave(&scope, failure_in(sent));
	conn->half_sent = weir__is_want(sent) && weir__conn_has_layers(conn);
	if (failure_in(sent))
		return weir__conn_fail(conn, WEIR_SENDING, (int)sent, scope.caught.message);
	return sent;
}

ssize_t weir_conn_try_send(struct weir_conn *conn, const void *data, size_t size)
{
	const struct iovec part = weir__part(data, size);

	return weir_conn_try_sendv(conn, &part, 1);
}

void weir__conn_consume(struct weir_conn *conn, size_t size)
{
	conn->input.start += size;
	if (conn->input.start == conn->input.end) {
		free(conn->input.bytes);
		conn->input = (struct weir_input){0};
	}
}

static ssize_t take_input(struct weir_conn *conn, void *data, size_t capacity)
{
	const size_t held = conn->input.end - conn->input.start;
	const size_t size = held < capacity ? held : capacity;

	memcpy(data, conn->input.bytes + conn->input.start, size);
	weir__conn_consume(conn, size);
	return (ssize_t)size;
}

/* Reads from the layers. A failure is described in scope->caught alone. */
static ssize_t read_layers(struct weir_conn *conn, void *data, size_t capacity, bool may_block,
			   struct weir_error_scope *scope)
{
	ssize_t size;

	weir__error_scope_enter(scope);
	size = may_block && !weir__conn_has_layers(conn)
		       ? weir__blocking_read(&conn->blocking, &conn->raw, data, capacity, 0)
		       : weir_transport_read(conn->top, data, capacity);
	weir__error_scope_leave(scope, failure_in(size));
	conn->starved = size <= 0;
	return size;
}

ssize_t weir__conn_recv(struct weir_conn *conn, void *data, size_t capacity, bool may_block)
{
	struct weir_error_scope scope;
	ssize_t size = weir__conn_begin_io(conn, WEIR_RECEIVING);

	if (size)
		return size;
	if (!data || !capacity)
		return weir__conn_fail(conn, WEIR_RECEIVING, -EINVAL, "the buffer has no room");
	if (conn->input.bytes)
		return take_input(conn, data, capacity);
	size = read_layers(conn, data, capacity, may_block, &scope);
	if (failure_in(size))
		return weir__conn_fail(conn, WEIR_RECEIVING, (int)size, scope.caught.message);
	if (size == 0) {
		const int code = weir__conn_fail(conn, WEIR_RECEIVING, WEIR_ECLOSED,
						 "the peer closed the connection");

		/* An interruption looks like the end of the stream, and must not pass for it. */
		return code == WEIR_ECLOSED ? 0 : code;
	}
	return size;
}

ssize_t weir_conn_try_recv(struct weir_conn *conn, void *data, size_t capacity)
{
	return conn ? weir__conn_recv(conn, data, capacity, false)
		    : weir__fail_null(__func__, "conn");
}

bool weir_conn_has_input(struct weir_conn *conn)
{
	/* A thread that the child lacks may have held a layer's lock. */
	if (weir__is_inherited(conn->forks))
		return false;
	return conn->input.bytes || (!conn->starved && weir__transport_has_input(conn->top));
}

/* Lets the layers digest what is theirs, such as TLS tickets. True if anything else came. */
static WEIR_NOINLINE bool finds_stray_input(struct weir_conn *conn)
{
	struct weir_error_scope scope;
	char byte;

	return read_layers(conn, &byte, 1, false, &scope) != WEIR_WANT_READ ||
	       weir__transport_has_input(conn->top);
}

static bool holds_stray_input(struct weir_conn *conn)
{
	return conn->input.bytes ||
	       (weir__conn_has_layers(conn) && weir__transport_has_input(conn->top) &&
		finds_stray_input(conn));
}

int weir__conn_settle(struct weir_conn *conn)
{
	weir__conn_limit(conn, WEIR_NEVER);
	if (unlikely(!is_sound(conn)))
		return WEIR_EBROKEN;
	if (likely(!atomic_load_explicit(&conn->unfinished, memory_order_relaxed) &&
		   !conn->half_sent && !holds_stray_input(conn)))
		return 0;
	/* The search for stray input may have eaten it, so the verdict has to last. */
	weir__conn_mark(conn);
	return WEIR_EUNFINISHED;
}

bool weir__conn_is_broken(struct weir_conn *conn)
{
	int events;

	if (unlikely(!is_sound(conn)))
		return true;
	events = weir__socket_events(conn->raw.fd);
	if (likely(!events) || (events == POLLIN && !finds_stray_input(conn)))
		return false;
	weir__conn_mark(conn);
	return true;
}

void weir_conn_done(struct weir_conn *conn)
{
	if (conn)
		set_unfinished(conn, false);
}

void weir_conn_set_deadline(struct weir_conn *conn, weir_duration from_now)
{
	if (conn)
		conn->deadline = weir__earlier(weir__deadline(from_now), conn->latest_deadline);
}

int weir_conn_fd(struct weir_conn *conn)
{
	if (!conn)
		return weir__fail_null(__func__, "conn");
	set_unfinished(conn, true);
	/* A child shares the mode with its parent. */
	if (!weir__is_inherited(conn->forks))
		weir__blocking_give_up(&conn->blocking, conn->raw.fd);
	return conn->raw.fd;
}

bool weir_conn_is_reused(const struct weir_conn *conn)
{
	return conn->reused;
}

const char *weir_conn_get_address(const struct weir_conn *conn)
{
	return conn->address;
}

void weir_conn_set_user(struct weir_conn *conn, void *user, void (*free_user)(void *user))
{
	if (conn->free_user && conn->user != user)
		conn->free_user(conn->user);
	conn->user = user;
	conn->free_user = free_user;
}

void *weir_conn_get_user(const struct weir_conn *conn)
{
	return conn->user;
}

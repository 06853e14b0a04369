/* A connection's I/O that waits. Each call has one deadline, however its bytes trickle. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "net/conn.h"
#include "net/socket.h"

/* A receive of less than SMALL_READ reads ahead, to save the next one its system call. */
#define SMALL_READ 4096
#define READ_AHEAD 16384
#define PARTS_AT_ONCE IOV_MAX
/* About as long as a sleep and a wake-up take, which a server on this host often beats. */
#define SPIN_POLLS 128
/* A thread that never slept would keep others off its processor for whole time slices. */
#define SLEEP_EVERY 16

struct call {
	struct weir_conn *conn;
	enum weir_direction direction;
	weir_duration timeout;
	bool has_deadline;
	int64_t deadline;
};

static struct call begin(struct weir_conn *conn, enum weir_direction direction,
			 weir_duration timeout)
{
	return (struct call){.conn = conn, .direction = direction, .timeout = timeout};
}

/* Ahead of a call's first system call. One that buffered input serves never reads the clock. */
static void start_clock(struct call *call)
{
	if (!call->has_deadline)
		call->deadline = weir__deadline(call->timeout);
	call->has_deadline = true;
}

static int fail(const struct call *call, int code, const char *reason)
{
	return weir__conn_fail(call->conn, call->direction, code, reason);
}

/* Only a lone receiver spins: any other could have used the processor meanwhile. */
static atomic_size_t waiting_receivers;

static void forget_receivers(void)
{
	atomic_store_explicit(&waiting_receivers, 0, memory_order_relaxed);
}

WEIR_ON_FORK(forget_receivers)

static bool is_readable(void *conn)
{
	return weir__socket_events(weir__conn_socket(conn)) != 0;
}

static bool has_time_to_block(const struct call *call)
{
	return weir__earlier(call->deadline, call->conn->deadline) - weir__clock_now() >=
	       WEIR_LONGEST_BLOCK;
}

/* It only peeks, as layers read for themselves. */
static int sleep_until_readable(const struct call *call)
{
	struct weir_conn *conn = call->conn;

	if (has_time_to_block(call) &&
	    weir__blocking_read(&conn->blocking, &conn->raw, &(char){0}, 1, MSG_PEEK) >= 0)
		return 0;
	return weir__conn_wait(conn, WEIR_WANT_READ, call->deadline);
}

static int wait_for(const struct call *call, ssize_t want)
{
	struct weir_conn *conn = call->conn;
	int error = 0;

	/* Even a socket that is always ready, as with endless TLS tickets, gets no more time. */
	if (weir__clock_now() >= call->deadline)
		return -ETIMEDOUT;
	if (want != WEIR_WANT_READ)
		return weir__conn_wait(conn, want, call->deadline);
	if (atomic_fetch_add_explicit(&waiting_receivers, 1, memory_order_relaxed) != 0 ||
	    ++conn->lone_waits % SLEEP_EVERY == 0 ||
	    !weir__spin(&conn->spin, SPIN_POLLS, is_readable, conn))
		error = sleep_until_readable(call);
	atomic_fetch_sub_explicit(&waiting_receivers, 1, memory_order_relaxed);
	return error;
}

static int await(const struct call *call, ssize_t want)
{
	const int error = wait_for(call, want);
	char reason[64];

	if (error != -ETIMEDOUT)
		return error ? fail(call, error, weir_error_message()) : 0;
	if (call->conn->deadline < call->deadline)
		return fail(call, error, "the deadline has passed");
	snprintf(reason, sizeof(reason), "timed out after %s",
		 weir__span_text(call->timeout.ns).text);
	return fail(call, error, reason);
}

/* Sends all of the parts, and uses them up in doing so. */
static int send_window(struct call *call, struct iovec *parts, size_t count)
{
	start_clock(call);
	do {
		const ssize_t sent = weir_conn_try_sendv(call->conn, parts, count);
		const int error = weir__is_want(sent) ? await(call, sent) : 0;
		size_t left = sent > 0 ? (size_t)sent : 0;

		if (error || (sent < 0 && !weir__is_want(sent)))
			return error ? error : (int)sent;
		for (; count && left >= parts->iov_len; count--)
			left -= parts++->iov_len;
		if (count)
			*parts = weir__part((char *)parts->iov_base + left, parts->iov_len - left);
	} while (count);
	return 0;
}

int weir_conn_send_all(struct weir_conn *conn, const void *data, size_t size, weir_duration timeout)
{
	struct call call = begin(conn, WEIR_SENDING, timeout);
	struct iovec part = weir__part(data, size);

	return conn ? send_window(&call, &part, 1) : weir__fail_null(__func__, "conn");
}

int weir_conn_sendv_all(struct weir_conn *conn, const struct iovec *parts, size_t count,
			weir_duration timeout)
{
	struct call call = begin(conn, WEIR_SENDING, timeout);
	struct iovec window[PARTS_AT_ONCE];
	int error = 0;

	if (!conn)
		return weir__fail_null(__func__, "conn");
	if (count && !parts)
		return fail(&call, -EINVAL, "the parts are NULL");
	for (size_t done = 0; done < count && !error; done += PARTS_AT_ONCE) {
		const size_t batch = count - done < PARTS_AT_ONCE ? count - done : PARTS_AT_ONCE;

		memcpy(window, parts + done, batch * sizeof(*parts));
		error = send_window(&call, window, batch);
	}
	return error;
}

/* A receiver that is not going to spin, and has the time, needs no separate wait. */
static ssize_t receive_at_first(const struct call *call, void *data, size_t capacity)
{
	ssize_t size;

	if (!atomic_load_explicit(&waiting_receivers, memory_order_relaxed) ||
	    !has_time_to_block(call))
		return weir__conn_recv(call->conn, data, capacity, false);
	atomic_fetch_add_explicit(&waiting_receivers, 1, memory_order_relaxed);
	size = weir__conn_recv(call->conn, data, capacity, true);
	atomic_fetch_sub_explicit(&waiting_receivers, 1, memory_order_relaxed);
	return size;
}

static ssize_t receive(struct call *call, void *data, size_t capacity)
{
	ssize_t size;

	if (call->conn->input.bytes)
		return weir__conn_recv(call->conn, data, capacity, false);
	start_clock(call);
	size = receive_at_first(call, data, capacity);
	while (weir__is_want(size)) {
		const int error = await(call, size);

		if (error)
			return error;
		size = weir__conn_recv(call->conn, data, capacity, false);
	}
	return size;
}

/* Sees that conn->input holds something, and returns how much; 0 at the end of the stream. */
static ssize_t read_ahead(struct call *call)
{
	struct weir_input *input = &call->conn->input;
	char *bytes;
	ssize_t size;

	if (input->bytes) {
		const int error = weir__conn_begin_io(call->conn, WEIR_RECEIVING);

		return error ? error : (ssize_t)(input->end - input->start);
	}
	bytes = malloc(READ_AHEAD);
	if (!bytes)
		return fail(call, -ENOMEM, "out of memory");
	size = receive(call, bytes, READ_AHEAD);
	if (size > 0)
		*input = (struct weir_input){.bytes = bytes, .end = (size_t)size};
	else
		free(bytes);
	return size;
}

static ssize_t receive_some(struct call *call, void *data, size_t capacity)
{
	if (data && capacity && capacity < SMALL_READ && !call->conn->input.bytes) {
		const ssize_t held = read_ahead(call);

		if (held <= 0)
			return held;
	}
	return receive(call, data, capacity);
}

/* Ends a receive that got `size` bytes and then `result`. A timeout puts the bytes back. */
static int give_up(const struct call *call, ssize_t result, const char *data, size_t size)
{
	struct weir_input *input = &call->conn->input;
	const size_t held = input->end - input->start;
	char *bytes;

	if (result != -ETIMEDOUT || !size)
		return result ? (int)result : WEIR_ECLOSED;
	bytes = malloc(size + held);
	if (!bytes)
		return fail(call, -ENOMEM, "out of memory");
	memcpy(bytes, data, size);
	if (held)
		memcpy(bytes + size, input->bytes + input->start, held);
	free(input->bytes);
	*input = (struct weir_input){.bytes = bytes, .end = size + held};
	return -ETIMEDOUT;
}

ssize_t weir_conn_recv(struct weir_conn *conn, void *data, size_t capacity, weir_duration timeout)
{
	struct call call = begin(conn, WEIR_RECEIVING, timeout);

	return conn ? receive_some(&call, data, capacity) : weir__fail_null(__func__, "conn");
}

int weir_conn_recv_exact(struct weir_conn *conn, void *data, size_t size, weir_duration timeout)
{
	struct call call = begin(conn, WEIR_RECEIVING, timeout);

	if (!conn)
		return weir__fail_null(__func__, "conn");
	if (size && !data)
		return fail(&call, -EINVAL, "the buffer is NULL");
	for (size_t got = 0; got < size;) {
		const ssize_t more = receive_some(&call, (char *)data + got, size - got);

		if (more <= 0)
			return give_up(&call, more, data, got);
		got += (size_t)more;
	}
	return 0;
}

static int fail_long_line(const struct call *call, size_t capacity)
{
	char reason[64];

	snprintf(reason, sizeof(reason), "the line is longer than %zu bytes", capacity - 1);
	return fail(call, -EMSGSIZE, reason);
}

/* Until the LF comes, a CR may stand in the place of the terminator. */
static ssize_t receive_line(struct call *call, char *line, size_t capacity)
{
	const struct weir_input *input = &call->conn->input;
	const char *end = NULL;
	size_t length = 0;

	while (!end) {
		const ssize_t held = read_ahead(call);
		size_t size;

		if (held <= 0)
			return give_up(call, held, line, length);
		end = memchr(input->bytes + input->start, '\n', (size_t)held);
		size = end ? (size_t)(end - input->bytes) - input->start : (size_t)held;
		if (size > capacity - length)
			return fail_long_line(call, capacity);
		memcpy(line + length, input->bytes + input->start, size);
		length += size;
		weir__conn_consume(call->conn, end ? size + 1 : size);
		if (length == capacity && line[length - 1] != '\r')
			return fail_long_line(call, capacity);
	}
	return (ssize_t)(length && line[length - 1] == '\r' ? length - 1 : length);
}

ssize_t weir_conn_recv_line(struct weir_conn *conn, char *line, size_t capacity,
			    weir_duration timeout)
{
	struct call call = begin(conn, WEIR_RECEIVING, timeout);
	ssize_t length;

	if (!conn)
		return weir__fail_null(__func__, "conn");
	if (!line || !capacity)
		return fail(&call, -EINVAL, "the buffer has no room");
	length = receive_line(&call, line, capacity);
	line[length > 0 ? length : 0] = '\0';
	return length;
}

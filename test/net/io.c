/* Sending and receiving. */
#include <poll.h>
#include <signal.h>
#include <time.h>

#include "fixture.h"

static void trickle(struct peer *peer)
{
	char request;

	peer_read(peer, &request, 1);
	while (peer_say(peer, "x"))
		nanosleep(&(struct timespec){.tv_nsec = WEIR_MILLISECOND}, NULL);
}

TEST_EACH(a_trickle_extends_no_deadline, SERVER_KINDS)
{
	static char data[1 << 20];
	struct weir_lease lease;
	ssize_t result;

	server.serve = trickle;
	start(variant);
	say(claim(&lease), "?");
	assert_fails(weir_conn_recv_exact(lease.object, data, sizeof(data), BRIEFLY), -ETIMEDOUT,
		     "");
	assert_fails(weir_conn_recv_line(lease.object, data, sizeof(data), BRIEFLY), -ETIMEDOUT,
		     "");
	weir_conn_set_deadline(lease.object, BRIEFLY);
	do
		result = weir_conn_recv(lease.object, data, 1, HANG_GUARD);
	while (result > 0);
	assert_fails(result, -ETIMEDOUT, "the deadline has passed");
	assert_ok(weir_release(&lease));
	finish();
}

static void flood(struct peer *peer)
{
	char data[4096];

	peer_read(peer, data, 1);
	memset(data, 'x', sizeof(data));
	while (peer_write(peer, data, sizeof(data)))
		;
}

TEST_EACH(an_endless_line_is_too_long, SERVER_KINDS)
{
	static char line[100000];
	struct weir_lease lease;

	server.serve = flood;
	start(variant);
	say(claim(&lease), "?");
	assert_fails(weir_conn_recv_line(lease.object, line, sizeof(line), HANG_GUARD), -EMSGSIZE,
		     "longer than 99999 bytes");
	assert_ok(weir_release(&lease));
	finish();
}

TEST(a_line_fits_exactly_when_its_text_and_terminator_do)
{
	struct weir_lease lease;
	char line[4];

	start(SERVER_UNIX);
	say(claim(&lease), "\n\r\nabc\nabc\r\na\rb\nabcd\n");
	expect_line(lease.object, "");
	expect_line(lease.object, "");
	for (int i = 0; i < 3; i++) {
		assert_fails(weir_conn_recv_line(lease.object, line, sizeof(line), HANG_GUARD), 3,
			     "");
		ck_assert_str_eq(line, i < 2 ? "abc" : "a\rb");
	}
	assert_fails(weir_conn_recv_line(lease.object, line, sizeof(line), HANG_GUARD), -EMSGSIZE,
		     "");
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(the_end_of_the_stream_is_zero_or_too_early_and_discards, SERVER_KINDS)
{
	struct weir_lease lease;
	char data[8];

	start(variant);
	say(claim(&lease), "ab");
	assert_ok(weir_conn_recv_exact(lease.object, data, 1, HANG_GUARD));
	ck_assert(weir_conn_has_input(lease.object));
	server_end_peers(&server, END_BY_CLOSE_NOTIFY);
	assert_fails(weir_conn_recv_exact(lease.object, data, 2, HANG_GUARD), WEIR_ECLOSED,
		     "closed");
	assert_fails(weir_conn_recv_line(lease.object, data, 8, HANG_GUARD), WEIR_ECLOSED, "");
	assert_ok(weir_conn_recv(lease.object, data, 8, HANG_GUARD));
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	wait_until(stats().retirements[WEIR_REASON_BROKEN] == 1);
	finish();
}

TEST_EACH(writing_to_a_reset_connection_and_shutting_down_raise_no_sigpipe, SERVER_KINDS)
{
	struct weir_lease lease;
	int result;

	signal(SIGPIPE, SIG_DFL);
	config.size = 3;
	start(variant);
	echo(claim(&lease));
	server_end_peers(&server, END_BY_RESET);
	/* This takes the reset, so that the write is one that would raise the signal. */
	ck_assert_int_le(weir_conn_recv(lease.object, &result, 1, HANG_GUARD), 0);
	result = weir_conn_send_all(lease.object, "x", 1, HANG_GUARD);
	ck_assert_int_lt(result, 0);
	assert_fails(weir_conn_send_all(lease.object, "x", 1, HANG_GUARD), -EPIPE, "earlier send");
	assert_ok(weir_release(&lease));
	finish();
}

#define STREAM_SIZE ((size_t)3 << 20)

static unsigned char sent[STREAM_SIZE], received[STREAM_SIZE];

static void make_stream(void)
{
	struct random random = random_start(0);

	for (size_t i = 0; i < STREAM_SIZE; i += sizeof(uint64_t))
		memcpy(sent + i, &(uint64_t){random_next(&random)}, sizeof(uint64_t));
}

/* Mostly small or empty, and now and then several TLS records' worth. */
static size_t piece_size(struct random *random, size_t done)
{
	const size_t size = random_below(random, random_below(random, 50) ? 40 : 60000);

	return size < STREAM_SIZE - done ? size : STREAM_SIZE - done;
}

static void send_in_parts(void *conn)
{
	struct random random = random_start(1);
	struct iovec parts[2000];

	for (size_t done = 0; done < STREAM_SIZE;) {
		const size_t count = random_below(&random, length_of(parts));

		for (size_t i = 0; i < count; done += parts[i++].iov_len)
			parts[i] = (struct iovec){sent + done, piece_size(&random, done)};
		assert_ok(weir_conn_sendv_all(conn, parts, count, HANG_GUARD));
	}
}

static void echo_and_update_keys(struct peer *peer)
{
	char data[16384];
	size_t size;

	while ((size = peer_read(peer, data, sizeof(data))) && peer_write(peer, data, size))
		SSL_key_update(peer->ssl, SSL_KEY_UPDATE_REQUESTED);
}

TEST_EACH(one_thread_sends_vectors_while_another_receives_any_sizes, SERVER_KINDS + 1)
{
	struct random random = random_start(2);
	struct weir_lease lease;
	struct thread *sender;

	make_stream();
	server.serve = variant == SERVER_KINDS ? echo_and_update_keys : NULL;
	start(variant == SERVER_KINDS ? SERVER_TLS : variant);
	sender = thread_start(send_in_parts, claim(&lease));
	for (size_t done = 0, size; done < STREAM_SIZE; done += size) {
		size = piece_size(&random, done);
		assert_ok(weir_conn_recv_exact(lease.object, received + done, size, HANG_GUARD));
	}
	thread_join(sender);
	ck_assert(memcmp(sent, received, STREAM_SIZE) == 0);
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	ck_assert(weir_conn_is_reused(claim(&lease)));
	assert_ok(weir_release(&lease));
	finish();
}

static int shrink_send_buffer(void *context, int fd, int family)
{
	(void)context;
	(void)family;
	return setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
}

static size_t progress(ssize_t result, struct pollfd *polled)
{
	if (result > 0)
		return (size_t)result;
	ck_assert(result == WEIR_WANT_READ || result == WEIR_WANT_WRITE);
	polled->events |= result == WEIR_WANT_READ ? POLLIN : POLLOUT;
	return 0;
}

TEST_EACH(a_poll_loop_moves_a_stream_without_ever_waiting_in_weir, SERVER_KINDS)
{
	struct weir_lease lease;
	struct weir_conn *conn;
	size_t out = 0, in = 0;

	make_stream();
	start(variant);
	conn = claim(&lease);
	while (in < STREAM_SIZE) {
		struct pollfd polled = {.fd = weir_conn_fd(conn)};
		const size_t before = in + out, room = STREAM_SIZE - in;

		if (out < STREAM_SIZE)
			out += progress(weir_conn_try_send(conn, sent + out, STREAM_SIZE - out),
					&polled);
		in += progress(weir_conn_try_recv(conn, received + in, room < 5000 ? room : 5000),
			       &polled);
		if (in + out == before)
			ck_assert(!weir_conn_has_input(conn) && poll(&polled, 1, 30000) == 1);
	}
	ck_assert(memcmp(sent, received, STREAM_SIZE) == 0);
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(nothing_is_sent_behind_a_send_that_timed_out, SERVER_KINDS)
{
	struct weir_lease lease;

	gate_close(&peer_gate);
	server.serve = ignore_late;
	net.on_socket = shrink_send_buffer;
	start(variant);
	assert_fails(weir_conn_send_all(claim(&lease), sent, STREAM_SIZE, BRIEFLY), -ETIMEDOUT,
		     "cannot send to");
	gate_open(&peer_gate);
	assert_fails(weir_conn_send_all(lease.object, "x", 1, HANG_GUARD), -EPIPE, "earlier send");
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(a_null_part_behind_a_sound_one_is_refused, SERVER_KINDS)
{
	const struct iovec parts[] = {{sent, 3}, {NULL, 3}};
	struct weir_lease lease;
	int result;

	start(variant);
	result = weir_conn_sendv_all(claim(&lease), parts, length_of(parts), HANG_GUARD);
	assert_fails(result, variant == SERVER_TLS ? -EINVAL : -EFAULT, "cannot send to");
	assert_ok(weir_release(&lease));
	finish();
}

/* Receives that sleep inside recv(), most of them while another receiver is waiting. */
#include <fcntl.h>
#include <signal.h>
#include <weir/transport.h>

#include "fixture.h"
#include "net/conn.h"

static struct weir_lease company_lease, lease;
static struct thread *company;

static void await_line(void *conn)
{
	expect_line(conn, "late");
	weir_conn_done(conn);
}

static void start_with_company(int kind)
{
	config.size = 2;
	start(kind);
	company = thread_start(await_line, claim(&company_lease));
	settle();
	claim(&lease);
}

static void finish_with_company(void)
{
	say(company_lease.object, "late\n");
	thread_join(company);
	assert_ok(weir_release(&company_lease));
	assert_ok(weir_release(&lease));
	finish();
}

static bool is_blocking(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static bool has_timeout(int fd)
{
	struct timeval timeout;

	assert_ok(getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof(timeout)}));
	return timeout.tv_sec || timeout.tv_usec;
}

TEST_EACH(a_receive_among_others_gets_its_reply_or_ends_at_its_timeout, 2 * SERVER_KINDS)
{
	const weir_duration timeout = variant % 2 ? BRIEFLY : weir_ms(250);
	int64_t start;
	char byte;

	start_with_company(variant / 2);
	echo(lease.object);
	start = clock_real();
	assert_fails(weir_conn_recv(lease.object, &byte, 1, timeout), -ETIMEDOUT, "timed out");
	ck_assert_int_ge(clock_real() - start, timeout.ns);
	finish_with_company();
}

static void ignore_signal(int number)
{
	(void)number;
}

TEST(a_signal_does_not_fail_a_receive)
{
	struct thread *receiver;

	assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
	start_with_company(SERVER_TCP);
	receiver = thread_start(await_line, lease.object);
	settle();
	thread_signal(receiver, SIGUSR1);
	settle();
	say(lease.object, "late\n");
	thread_join(receiver);
	finish_with_company();
}

static void await_timeout(void *conn)
{
	char byte;

	assert_fails(weir_conn_recv(conn, &byte, 1, weir_ms(250)), -ETIMEDOUT, "timed out");
}

TEST_EACH(signals_that_restart_calls_do_not_put_off_a_timeout, SERVER_KINDS)
{
	const struct sigaction action = {.sa_handler = ignore_signal, .sa_flags = SA_RESTART};
	struct thread *receiver;
	int64_t limit;

	assert_ok(sigaction(SIGUSR1, &action, NULL));
	start_with_company(variant);
	receiver = thread_start(await_timeout, lease.object);
	for (limit = clock_real() + HANG_GUARD.ns; !thread_is_done(receiver); usleep(1000)) {
		assert_that(clock_real() < limit);
		thread_signal(receiver, SIGUSR1);
	}
	thread_join(receiver);
	finish_with_company();
}

static void await_revocation(void *conn)
{
	char byte;

	assert_fails(weir_conn_recv(conn, &byte, 1, HANG_GUARD), WEIR_EREVOKED, "revoked");
}

TEST(an_interruption_ends_a_receive_among_others)
{
	struct thread *receiver;

	start_with_company(SERVER_TCP);
	receiver = thread_start(await_revocation, lease.object);
	settle();
	weir__conn_interrupt(lease.object, WEIR_EREVOKED);
	thread_join(receiver);
	finish_with_company();
}

static void await_reset(void *conn)
{
	char byte;

	assert_fails(weir_conn_recv(conn, &byte, 1, HANG_GUARD), -ECONNRESET, "reset");
}

TEST_EACH(a_reset_that_meets_a_sleeping_receive_is_no_clean_end, 2)
{
	struct thread *receiver;

	start(variant ? SERVER_TLS : SERVER_TCP);
	echo(claim(&lease));
	receiver = thread_start(await_reset, lease.object);
	settle();
	server_end_peers(&server, END_BY_RESET);
	thread_join(receiver);
	assert_ok(weir_release(&lease));
	finish();
}

static ssize_t reword_reset(void *context, struct weir_transport *below, void *data,
			    size_t capacity)
{
	const ssize_t size = weir_transport_read(below, data, capacity);

	(void)context;
	return size == -ECONNRESET ? weir_fail(-ECONNRESET, "the tunnel was reset") : size;
}

static int push_tunnel(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_push_layer(conn, &(struct weir_layer){.read = reword_reset});
}

static void await_reset_of_tunnel(void *conn)
{
	char byte;

	assert_fails(weir_conn_recv(conn, &byte, 1, HANG_GUARD), -ECONNRESET, "tunnel");
}

TEST_EACH(a_reset_that_meets_a_sleeping_receive_passes_through_the_layers, 2)
{
	struct thread *receiver;

	net.before_tls = push_tunnel;
	start(variant ? SERVER_TLS : SERVER_TCP);
	echo(claim(&lease));
	receiver = thread_start(await_reset_of_tunnel, lease.object);
	settle();
	server_end_peers(&server, END_BY_RESET);
	thread_join(receiver);
	assert_ok(weir_release(&lease));
	finish();
}

TEST_EACH(the_user_gets_a_non_blocking_socket_even_beside_a_receive, 2)
{
	struct thread *receiver = NULL;
	int fd;

	start_with_company(SERVER_TCP);
	ck_assert(is_blocking(weir__conn_socket(lease.object)));
	if (variant) {
		receiver = thread_start(await_line, lease.object);
		settle();
	}
	fd = weir_conn_fd(lease.object);
	ck_assert(!is_blocking(fd));
	if (receiver) {
		say(lease.object, "late\n");
		thread_join(receiver);
	}
	echo(lease.object);
	ck_assert(!is_blocking(fd) && !has_timeout(fd));
	finish_with_company();
}

static int look_at_socket(void *context, int fd, int family)
{
	(void)context, (void)fd, (void)family;
	return 0;
}

static int ask_for_socket(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_fd(conn) < 0;
}

TEST_EACH(a_socket_that_a_callback_has_seen_stays_non_blocking, 2)
{
	net.on_socket = variant ? look_at_socket : NULL;
	net.on_connect = variant ? NULL : ask_for_socket;
	start(SERVER_TCP);
	ck_assert(!is_blocking(weir__conn_socket(claim(&lease))));
	assert_ok(weir_release(&lease));
	finish();
}

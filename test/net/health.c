/* Which connections are lent again, and which are not. */
#include "fixture.h"

TEST_EACH(a_connection_that_the_server_ended_is_not_lent, SERVER_KINDS *SERVER_ENDINGS)
{
	config.check_interval = weir_minutes(60);
	start(variant % SERVER_KINDS);
	claim_and_echo();
	server_end_peers(&server, (enum server_ending)(variant / SERVER_KINDS));
	claim_and_echo();
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], 1);
	finish();
}

/* With the clock frozen, any pause would last for ever. */
TEST_EACH(the_first_claim_after_a_restart_works_without_a_pause, SERVER_KINDS)
{
	config.size = 20;
	start(variant);
	claim_and_echo();
	clock_advance(weir_seconds(1)); /* connections that die at once would be paced */
	server_pause(&server);
	server_resume(&server);
	claim_and_echo();
	finish();
}

enum giving_up {
	BY_TIMEOUT,
	BEFORE_THE_REPLY,
	HALFWAY,
	HALFWAY_THOUGH_DONE,
	AFTER_TAKING_THE_DESCRIPTOR,
	WAYS_TO_GIVE_UP
};

TEST_EACH(nobody_reads_the_reply_that_another_gave_up_on, SERVER_KINDS *WAYS_TO_GIVE_UP)
{
	const int way = variant / SERVER_KINDS;
	struct weir_lease lease;
	struct weir_conn *conn;
	char part[4];

	gate_close(&peer_gate);
	server.serve = echo_late;
	start(variant % SERVER_KINDS);
	conn = claim(&lease);
	if (way == AFTER_TAKING_THE_DESCRIPTOR)
		ck_assert_int_ge(weir_conn_fd(conn), 0);
	else
		say(conn, "for A alone\n");
	if (way == BY_TIMEOUT)
		assert_fails(weir_conn_recv(conn, part, sizeof(part), BRIEFLY), -ETIMEDOUT,
			     server.address);
	if (way == HALFWAY || way == HALFWAY_THOUGH_DONE) {
		gate_open(&peer_gate);
		assert_ok(weir_conn_recv_exact(conn, part, sizeof(part), HANG_GUARD));
	}
	if (way == BY_TIMEOUT || way == HALFWAY_THOUGH_DONE)
		weir_conn_done(conn);
	assert_ok(weir_release(&lease));
	conn = claim(&lease);
	ck_assert(!weir_conn_is_reused(conn));
	gate_open(&peer_gate);
	echo(conn);
	assert_ok(weir_release(&lease));
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], way == BY_TIMEOUT);
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_UNFINISHED], way != BY_TIMEOUT);
	finish();
}

TEST_EACH(a_finished_connection_is_reused_with_its_data_but_not_its_deadline, SERVER_KINDS)
{
	struct weir_lease lease;
	struct weir_conn *conn;
	void *user = test_calloc(1, 1);

	start(variant);
	conn = claim(&lease);
	ck_assert(!weir_conn_is_reused(conn));
	ck_assert_str_eq(weir_conn_get_address(conn), server.address);
	weir_conn_set_user(conn, user, free);
	echo(conn);
	weir_conn_set_deadline(conn, NO_WAIT);
	assert_ok(weir_release(&lease));
	ck_assert(weir_conn_is_reused(claim(&lease)));
	ck_assert_ptr_eq(weir_conn_get_user(lease.object), user);
	echo(lease.object);
	assert_ok(weir_release(&lease));
	ck_assert_uint_eq(server.accepted, 1);
	finish();
}

TEST_EACH(an_idle_pool_closes_what_the_server_closed, SERVER_KINDS)
{
	config.size = 5;
	start(variant);
	server_end_peers(&server, END_BY_FIN);
	clock_run_for(weir_seconds(61));
	clock_thaw();
	ck_assert_uint_eq(stats().retirements[WEIR_REASON_BROKEN], 5);
	finish();
}

TEST(burst_connections_open_under_load_and_close_when_idle)
{
	struct weir_lease leases[4];

	config.burst = 3;
	start(SERVER_TCP);
	for (size_t i = 0; i < length_of(leases); i++)
		echo(claim(&leases[i]));
	ck_assert_uint_eq(server.open, 4);
	for (size_t i = 0; i < length_of(leases); i++)
		assert_ok(weir_release(&leases[i]));
	clock_run_for(weir_minutes(3));
	wait_until(server.open == 1);
	finish();
}

static bool keep_after_hearing(void *context, struct weir_conn *conn, int error)
{
	assert_contains(weir_error_message(), weir_conn_get_address(conn));
	*(int *)context = error;
	weir_fail(-EIO, "a failure of the hook's own");
	return true;
}

TEST_EACH(the_error_hook_can_keep_a_connection_only_after_a_timeout, SERVER_KINDS)
{
	struct weir_lease lease;
	char line[16];
	int heard = 0;

	config.context = &heard;
	net.on_io_error = keep_after_hearing;
	start(variant);
	say(claim(&lease), "one\nhalf");
	expect_line(lease.object, "one");
	assert_fails(weir_conn_recv_line(lease.object, line, sizeof(line), BRIEFLY), -ETIMEDOUT,
		     "timed out after 20 ms");
	ck_assert_int_eq(heard, -ETIMEDOUT);
	assert_fails(weir_conn_recv_exact(lease.object, line, 5, BRIEFLY), -ETIMEDOUT, "");
	say(lease.object, " and half\n");
	expect_line(lease.object, "half and half");
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	ck_assert(weir_conn_is_reused(claim(&lease)));
	say(lease.object, "ab");
	assert_fails(weir_conn_recv_line(lease.object, line, 1, HANG_GUARD), -EMSGSIZE, "");
	ck_assert_int_eq(heard, -EMSGSIZE);
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	wait_until(stats().retirements[WEIR_REASON_BROKEN] == 1);
	finish();
}

TEST(a_foreign_socket_is_checked_without_being_read)
{
	int pair[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	assert_ok(weir_socket_check(pair[0]));
	ck_assert_int_eq(send(pair[1], "x", 1, 0), 1);
	ck_assert_int_eq(weir_socket_check(pair[0]), 1);
	ck_assert_int_eq(weir_socket_check(pair[0]), 1);
	close(pair[1]);
	assert_fails(weir_socket_check(pair[0]), WEIR_ECLOSED, "has gone");
	close(pair[0]);
	assert_fails(weir_socket_check(pair[0]), -EBADF, "not open");
	assert_fails(weir_socket_check(-1), -EBADF, "not open");
}

TEST_EACH(a_connection_that_passes_straight_to_a_waiter_is_probed_too, SERVER_KINDS)
{
	struct weir_future *waiter;
	struct weir_lease lease;

	start(variant);
	echo(claim(&lease));
	assert_ok(weir_claim_future(pool, HANG_GUARD, NULL, &waiter));
	server_end_peers(&server, END_BY_FIN);
	await_input(lease.object);
	assert_ok(weir_release(&lease));
	assert_ok(weir_future_take_lease(waiter, HANG_GUARD, &lease));
	echo(lease.object);
	assert_ok(weir_release(&lease));
	weir_future_free(waiter);
	finish();
}

TEST(a_record_that_is_half_sent_is_not_left_to_the_next_holder)
{
	static const char data[4096];
	struct weir_lease lease;
	struct weir_conn *conn;
	ssize_t result;

	gate_close(&peer_gate);
	server.serve = ignore_late;
	start(SERVER_TLS);
	conn = claim(&lease);
	do
		result = weir_conn_try_send(conn, data, sizeof(data));
	while (result > 0);
	ck_assert_int_eq(result, WEIR_WANT_WRITE);
	weir_conn_done(conn);
	assert_ok(weir_release(&lease));
	gate_open(&peer_gate);
	ck_assert(!weir_conn_is_reused(claim(&lease)));
	assert_ok(weir_release(&lease));
	finish();
}

static bool try_once_more(void *calls, struct weir_conn *conn, int error)
{
	char byte;

	ck_assert_int_eq(error, -ETIMEDOUT);
	ck_assert_int_eq(++*(int *)calls, 1);
	assert_fails(weir_conn_recv(conn, &byte, 1, NO_WAIT), -ETIMEDOUT, "");
	return true;
}

TEST(a_failure_within_the_error_hook_marks_the_connection_and_does_not_call_it_again)
{
	struct weir_lease lease;
	int calls = 0;
	char byte;

	config.context = &calls;
	net.on_io_error = try_once_more;
	start(SERVER_TCP);
	assert_fails(weir_conn_recv(claim(&lease), &byte, 1, NO_WAIT), -ETIMEDOUT, "");
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	wait_until(stats().retirements[WEIR_REASON_BROKEN] == 1);
	finish();
}

static int refuse_reset(void *context, void *conn)
{
	(void)context;
	return weir_conn_get_user(conn) ? WEIR_EUNFINISHED : 0;
}

static bool is_labelled(void *context, void *conn)
{
	return refuse_reset(context, conn) != 0;
}

static int refresh_nothing(void *context, void **conn)
{
	(void)context;
	weir_conn_set_user(*conn, NULL, NULL);
	return 0;
}

TEST_EACH(a_connection_that_the_user_condemned_is_dialled_anew_and_not_refreshed, 2)
{
	struct weir_lease lease;

	config.reset = variant ? refuse_reset : NULL;
	config.is_broken = variant ? NULL : is_labelled;
	config.reallocate = refresh_nothing;
	start(SERVER_TCP);
	weir_conn_set_user(claim(&lease), &lease, NULL);
	assert_ok(weir_release(&lease));
	claim_and_echo();
	ck_assert_uint_eq(server.accepted, 2);
	finish();
}

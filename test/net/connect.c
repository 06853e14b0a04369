/* Making connections: failures, failover, rotation and socket options. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "fixture.h"

static void greet_all_but_the_first(struct peer *peer)
{
	if (peer->number == 0)
		peer_ignore(peer);
	else if (peer_say(peer, "hello\n"))
		peer_echo(peer);
}

static int hear_greeting(void *context, struct weir_conn *conn)
{
	char line[8];
	ssize_t length;

	(void)context;
	weir_conn_set_deadline(conn, weir_minutes(10));
	length = weir_conn_recv_line(conn, line, sizeof(line), weir_minutes(10));
	return length < 0 ? (int)length : 0;
}

TEST_EACH(a_mute_peer_holds_up_neither_other_connects_nor_shutdown, SERVER_KINDS)
{
	server.serve = greet_all_but_the_first;
	net.on_connect = hear_greeting;
	config.size = 6;
	start_server(variant);
	create_pool();
	wait_until(stats().live == 5);
	claim_and_echo();
	ck_assert_uint_eq(stats().allocation_failures, 0);
	finish();
}

TEST_EACH(a_mute_greeting_or_handshake_ends_at_connect_timeout, 2)
{
	server.serve = peer_ignore;
	net.on_connect = hear_greeting;
	net.connect_timeout = BRIEFLY;
	net.insecure_skip_verify = true;
	start_server(SERVER_TCP);
	set_address("%s://%s", variant ? "tls" : "tcp", server.address);
	expect_no_connection(-ETIMEDOUT, variant ? "handshake timed out" : "deadline has passed");
	finish();
}

/* A busy machine may cost it one attempt. A mute address that took all the time would cost all. */
TEST(an_address_that_accepts_and_stays_mute_leaves_time_for_the_next)
{
	struct server mute = {.serve = peer_ignore};

	server_start(&mute);
	start_server(SERVER_TLS);
	set_address("tls://%s, %s", mute.address, server.address);
	net.connect_timeout = weir_seconds(1);
	net.failover_delay = weir_off();
	config.wait_through_failures = true;
	create_pool();
	claim_and_echo();
	wait_until(mute.accepted > 0 && mute.open == 0);
	finish();
	server_stop(&mute);
}

static int refuse_login(void *context, struct weir_conn *conn)
{
	(void)context;
	(void)conn;
	return weir_fail(-EACCES, "wrong password");
}

static void expect_reason(int cause, const char *address, const char *reason)
{
	set_address("%s:%u", address, server.port);
	expect_no_connection(cause, reason);
	assert_contains(weir_error_message(), net.address);
}

TEST(five_failures_give_five_messages_each_with_the_address)
{
	start_server(SERVER_TLS);
	expect_reason(-ECONNREFUSED, "127.0.0.2", "Connection refused");
	expect_reason(WEIR_ERESOLVE, "unknown.test", "cannot resolve the host: no such host");
	expect_reason(WEIR_ECERTIFICATE, "tls://db.test.other", "hostname mismatch");
	net.on_connect = refuse_login;
	expect_reason(-EACCES, "tls://db.test", "on_connect failed: wrong password");
	net.ca_file = NULL;
	expect_reason(WEIR_ECERTIFICATE, "tls://db.test", "unable to get local issuer");
	finish();
}

TEST_EACH(attempts_stay_paced_and_claims_work_soon_after_the_server_returns, SERVER_KINDS)
{
	struct weir_future *claims[100];
	struct weir_lease lease;

	config.size = length_of(claims);
	config.wait_through_failures = true;
	start_server(variant);
	server_pause(&server);
	clock_freeze();
	create_pool();
	for (size_t i = 0; i < length_of(claims); i++)
		assert_ok(weir_claim_future(pool, weir_minutes(5), NULL, &claims[i]));
	clock_run_for(weir_seconds(1));
	ck_assert_uint_ge(stats().allocation_failures, 10);
	ck_assert_uint_le(stats().allocation_failures, 4 + 21);
	server_resume(&server);
	clock_run_for(weir_ms(100));
	for (size_t i = 0; i < length_of(claims); i++) {
		assert_ok(weir_future_take_lease(claims[i], HANG_GUARD, &lease));
		echo(lease.object);
		assert_ok(weir_release(&lease));
		weir_future_free(claims[i]);
	}
	finish();
}

static struct gate resolver_gate;

static int resolve_slowly(void *context, const char *host, struct sockaddr_storage *found,
			  size_t capacity)
{
	gate_pass(&resolver_gate);
	return resolve_test_names(context, host, found, capacity);
}

TEST(each_connect_resolves_and_tries_every_address_while_claims_keep_their_deadline)
{
	struct weir_lease lease;

	gate_close(&resolver_gate);
	net.resolve = resolve_slowly;
	start_server(SERVER_TCP);
	set_address("two.test:%u", server.port);
	create_pool();
	assert_fails(weir_claim(pool, BRIEFLY, &lease), -ETIMEDOUT, "");
	gate_open(&resolver_gate);
	for (size_t i = 1; i <= 3; i++) {
		echo(claim(&lease));
		ck_assert_uint_eq(resolutions, i);
		assert_ok(weir_discard(&lease));
	}
	finish();
}

/* A listener on the paused server's address, whose backlog is full. */
struct dead_end {
	struct server server;
	int listener, filler;
};

static void block_up(struct dead_end *dead, enum server_kind kind)
{
	const struct sockaddr *bound = (const struct sockaddr *)&dead->server.bound;
	struct pollfd queued = {.events = POLLIN};
	const int yes = 1;

	dead->server = (struct server){.kind = kind};
	server_start(&dead->server);
	server_pause(&dead->server);
	queued.fd = dead->listener = socket(bound->sa_family, SOCK_STREAM, 0);
	dead->filler = socket(bound->sa_family, SOCK_STREAM, 0);
	setsockopt(dead->listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	ck_assert_int_eq(bind(dead->listener, bound, dead->server.bound_length), 0);
	ck_assert_int_eq(listen(dead->listener, 0), 0);
	ck_assert_int_eq(connect(dead->filler, bound, dead->server.bound_length), 0);
	ck_assert_int_eq(poll(&queued, 1, 30000), 1);
}

static void clear_away(struct dead_end *dead)
{
	close(dead->filler);
	close(dead->listener);
	server_stop(&dead->server);
}

TEST_EACH(dead_addresses_do_not_use_up_the_deadline, 2)
{
	struct dead_end dead;
	char list[900];
	int length = 0;

	block_up(&dead, variant ? SERVER_UNIX : SERVER_TCP);
	start_server(SERVER_TCP);
	net.connect_timeout = weir_minutes(60);
	net.failover_delay = variant ? weir_ms(1) : (weir_duration){0};
	for (int i = 0; i < (variant ? 12 : 1); i++)
		length += snprintf(list + length, sizeof(list) - (size_t)length, "%.60s,",
				   dead.server.address);
	set_address("%s%s", list, server.address);
	create_pool();
	claim_and_echo();
	ck_assert_uint_eq(stats().allocation_failures, 0);
	finish();
	clear_away(&dead);
}

TEST_EACH(a_connect_with_no_answer_ends_at_its_timeout_or_at_shutdown, 2)
{
	struct dead_end dead;

	block_up(&dead, variant ? SERVER_UNIX : SERVER_TCP);
	net.address = dead.server.address;
	create_pool();
	ck_assert_int_eq(weir_pool_await_ready(pool, BRIEFLY), -ETIMEDOUT);
	destroy_pool();
	net.connect_timeout = BRIEFLY;
	expect_no_connection(-ETIMEDOUT, "timed out with no answer");
	clear_away(&dead);
}

TEST_EACH(rotation_spreads_connections_and_failover_does_not, 2)
{
	struct server second = {.kind = SERVER_UNIX};

	server_start(&second);
	start_server(SERVER_TCP);
	set_address("%s, %s", server.address, second.address);
	net.rotate = variant;
	net.failover_delay = weir_off();
	config.size = 10;
	create_pool();
	wait_until(server.accepted + second.accepted == 10);
	ck_assert_uint_eq(second.accepted, variant ? 5 : 0);
	server_pause(&server);
	assert_ok(weir_pool_expire_all(pool));
	claim_and_echo();
	finish();
	server_stop(&second);
}

static int choose(void *context, char *address, size_t capacity)
{
	snprintf(address, capacity, "%s", (const char *)context);
	return 0;
}

TEST(a_callback_chooses_the_address_of_each_connect)
{
	char nonsense[] = "nonsense";

	start_server(SERVER_TLS);
	net.address = NULL;
	net.choose_address = choose;
	config.context = nonsense;
	expect_no_connection(-EINVAL, "choose_address failed: bad address \"nonsense\"");
	config.context = server.address;
	create_pool();
	claim_and_echo();
	finish();
}

static int option(int fd, int level, int name)
{
	socklen_t length = sizeof(int);
	int value;

	ck_assert_int_eq(getsockopt(fd, level, name, &value, &length), 0);
	return value;
}

TEST(the_default_options_notice_a_silent_peer_within_a_minute)
{
	struct weir_lease lease;
	int fd;

	start(SERVER_TCP);
	fd = weir_conn_fd(claim(&lease));
	ck_assert(option(fd, IPPROTO_TCP, TCP_NODELAY) && option(fd, SOL_SOCKET, SO_KEEPALIVE));
	ck_assert_int_eq(option(fd, IPPROTO_TCP, TCP_KEEPIDLE), 30);
	ck_assert_int_eq(option(fd, IPPROTO_TCP, TCP_KEEPINTVL), 10);
	ck_assert_int_eq(option(fd, IPPROTO_TCP, TCP_KEEPCNT), 3);
	ck_assert_int_eq(option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT), 60000);
	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_ok(weir_release(&lease));
	finish();
}

static int allow_delay(void *context, int fd, int family)
{
	const int no = 0;

	(void)context;
	ck_assert_int_eq(family, AF_INET);
	return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no, sizeof(no));
}

TEST(the_local_address_and_the_socket_hook_apply_before_connecting)
{
	struct sockaddr_in own = {0};
	socklen_t length = sizeof(own);
	struct weir_lease lease;
	int fd;

	net.local_address = "127.0.0.7";
	net.on_socket = allow_delay;
	start(SERVER_TCP);
	fd = weir_conn_fd(claim(&lease));
	ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&own, &length), 0);
	ck_assert_uint_eq(ntohl(own.sin_addr.s_addr), INADDR_LOOPBACK + 6);
	ck_assert_int_eq(option(fd, IPPROTO_TCP, TCP_NODELAY), 0);
	assert_ok(weir_release(&lease));
	destroy_pool();
	net.local_address = "[::1]";
	net.on_socket = NULL;
	expect_no_connection(-EAFNOSUPPORT, "other IP version");
	finish();
}

TEST(the_systems_resolver_finds_localhost)
{
	start_server(SERVER_TCP);
	net.resolve = NULL;
	set_address("localhost:%u", server.port);
	create_pool();
	claim_and_echo();
	finish();
}

TEST(an_ipv6_address_is_reached)
{
	struct sockaddr_in6 bound = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	const int listener = socket(AF_INET6, SOCK_STREAM, 0);
	socklen_t length = sizeof(bound);
	struct weir_lease lease;
	int accepted;

	if (bind(listener, (struct sockaddr *)&bound, length) != 0) {
		/* A host without IPv6 can only show that the failure names the address. */
		net.address = "[::1]:1";
		create_pool();
		assert_fails(weir_claim(pool, HANG_GUARD, &lease), WEIR_EALLOCATE, net.address);
		destroy_pool();
		close(listener);
		return;
	}
	ck_assert_int_eq(listen(listener, 4), 0);
	ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&bound, &length), 0);
	set_address("[::1]:%u", ntohs(bound.sin6_port));
	net.local_address = "::1";
	create_pool();
	ck_assert_str_eq(weir_conn_get_address(claim(&lease)), net.address);
	accepted = accept(listener, NULL, NULL);
	ck_assert_int_eq(send(accepted, "six\n", 4, 0), 4);
	expect_line(lease.object, "six");
	assert_ok(weir_release(&lease));
	destroy_pool();
	close(accepted);
	close(listener);
}

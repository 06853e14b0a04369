/* The steps that most tests of connections share. */
#include "fixture.h"

#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>

#include "net/conn.h"

struct server server;
struct weir_net_config net = {.resolve = resolve_test_names, .connect_timeout = {WEIR_MINUTE}};
struct weir_pool_config config = {.size = 1};
struct weir_pool *pool;
struct certificate authority, identity;
atomic_size_t resolutions;
struct gate peer_gate;

int resolve_test_names(void *context, const char *host, struct sockaddr_storage *found,
		       size_t capacity)
{
	const uint32_t count = strcmp(host, "two.test") == 0 ? 2 : 1;

	(void)context;
	resolutions++;
	if (count == 1 && strncmp(host, "db.test", strlen("db.test")) != 0)
		return weir_fail(WEIR_ERESOLVE, "no such host");
	ck_assert_uint_ge(capacity, count);
	for (uint32_t i = 0; i < count; i++)
		*(struct sockaddr_in *)&found[i] = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_addr.s_addr = htonl(INADDR_LOOPBACK + count - 1 - i)};
	return (int)count;
}

void echo_late(struct peer *peer)
{
	gate_pass(&peer_gate);
	peer_echo(peer);
}

void ignore_late(struct peer *peer)
{
	gate_pass(&peer_gate);
	peer_ignore(peer);
}

void set_address(const char *format, ...)
{
	static char address[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(address, sizeof(address), format, arguments);
	va_end(arguments);
	net.address = address;
}

void start_server(int kind)
{
	server.kind = (enum server_kind)kind;
	if (kind == SERVER_TLS) {
		authority = certificate_make(NULL, NULL);
		identity = certificate_make(&authority, "DNS:db.test,IP:127.0.0.1");
		server.identity = &identity;
		net.ca_file = authority.path;
	}
	server_start(&server);
	net.address = server.address;
}

void create_pool(void)
{
	assert_ok(weir_net_pool_create(&pool, &net, &config));
}

void start(int kind)
{
	start_server(kind);
	create_pool();
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	wait_until((kind == SERVER_TLS ? server.handshakes : server.accepted) >= config.size);
}

void destroy_pool(void)
{
	if (pool)
		assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	pool = NULL;
}

void finish(void)
{
	destroy_pool();
	server_stop(&server);
	if (server.kind == SERVER_TLS) {
		certificate_free(&identity);
		certificate_free(&authority);
	}
}

struct weir_conn *claim(struct weir_lease *lease)
{
	assert_ok(weir_claim(pool, HANG_GUARD, lease));
	return lease->object;
}

void say(struct weir_conn *conn, const char *text)
{
	assert_ok(weir_conn_send_all(conn, text, strlen(text), HANG_GUARD));
}

void expect_line(struct weir_conn *conn, const char *expected)
{
	char line[256];

	assert_fails(weir_conn_recv_line(conn, line, sizeof(line), HANG_GUARD),
		     (int)strlen(expected), "");
	ck_assert_str_eq(line, expected);
}

void echo(struct weir_conn *conn)
{
	static atomic_size_t exchanges;
	char line[32];
	const int length = snprintf(line, sizeof(line), "exchange %zu\n", exchanges++);

	say(conn, line);
	line[length - 1] = '\0';
	expect_line(conn, line);
	weir_conn_done(conn);
}

void claim_and_echo(void)
{
	struct weir_lease lease;

	echo(claim(&lease));
	assert_ok(weir_release(&lease));
}

void expect_no_connection(int cause, const char *words)
{
	struct weir_lease lease;

	create_pool();
	assert_fails(weir_claim(pool, HANG_GUARD, &lease), WEIR_EALLOCATE, words);
	ck_assert_int_eq(weir_error_cause(), cause);
	destroy_pool();
}

void await_input(struct weir_conn *conn)
{
	wait_until(weir_socket_check(weir__conn_socket(conn)) != 0);
}

struct weir_pool_stats stats(void)
{
	struct weir_pool_stats now;

	assert_ok(weir_pool_get_stats(pool, &now));
	return now;
}

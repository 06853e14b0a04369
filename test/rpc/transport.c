/* Listening, and RPC over each kind of connection. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "net/support/certificate.h"
#include "rpc/raw.h"

enum transport {
	TCP,
	UNIX,
	TLS,
	MUTUAL_TLS,
	TRANSPORTS
};

static struct certificate authority, identity;
static struct weir_rpc_client *client;
static char folder[] = "/tmp/weir-test-XXXXXX";
static char unix_address[64];

static const char *make_path(void)
{
	ck_assert_ptr_nonnull(mkdtemp(folder));
	snprintf(unix_address, sizeof(unix_address), "unix:%s/socket", folder);
	return unix_address + strlen("unix:");
}

static void start_server_over(enum transport transport)
{
	struct weir_rpc_server_config config = {0};

	authority = certificate_make(NULL, "DNS:authority.test");
	identity = certificate_make(&authority, "IP:127.0.0.1");
	make_path();
	if (transport == UNIX)
		config.address = unix_address;
	if (transport >= TLS) {
		config.address = "tls://127.0.0.1:0";
		config.cert_file = identity.path;
		config.ca_file = transport == MUTUAL_TLS ? authority.path : NULL;
	}
	server_start(config);
}

static void start_client(int mode, const char *ca_file, const char *cert_file)
{
	const struct weir_net_config net = {
		.address = server_address(), .ca_file = ca_file, .cert_file = cert_file};
	const struct weir_rpc_client_config config = {.mode = mode_of(mode)};

	assert_ok(weir_rpc_client_create(&client, &net, &config));
}

/* The folder is empty, and can go, only if the server has removed its socket. */
static void stop(void)
{
	client_stop(client);
	server_stop();
	assert_ok(rmdir(folder));
	certificate_free(&identity);
	certificate_free(&authority);
}

static void echo_many_sizes(void *bytes, size_t index)
{
	for (size_t size = 3 * MEBIBYTE + index; size; size /= 5) {
		const struct weir_bytes input = weir_bytes_of(bytes, size);
		struct weir_rpc_result output;

		assert_ok(weir_rpc_call_bytes(client, index ? "bytes" : "bytes_inline", input,
					      HANG_GUARD, &output));
		assert_same_bytes(output.value, input);
		weir_rpc_result_free(&output);
	}
}

TEST_EACH(calls_small_and_large_work_over_every_transport_in_both_modes, TRANSPORTS *MODES)
{
	const enum transport transport = (enum transport)(variant / MODES);
	static struct weir_future *futures[1000];
	char *bytes = random_bytes(4 * MEBIBYTE);

	start_server_over(transport);
	start_client(variant % MODES, transport >= TLS ? authority.path : NULL,
		     transport == MUTUAL_TLS ? identity.path : NULL);
	threads_run(3, echo_many_sizes, bytes);
	for (int i = 0; i < 1000; i++)
		futures[i] = start_call(client, "echo_inline", i);
	for (int i = 0; i < 1000; i++)
		finish_call(futures[i], i);
	stop();
	free(bytes);
}

TEST(a_server_with_a_ca_file_runs_nothing_for_a_client_without_a_certificate)
{
	int error;

	start_server_over(MUTUAL_TLS);
	start_client(WEIR_RPC_MULTIPLEXED, authority.path, NULL);
	/* TLS 1.3 lets the client finish its handshake before the server has judged it. */
	error = weir_rpc_call(client, "echo", packed("[i]", 1), HANG_GUARD, NULL);
	ck_assert_msg(error == WEIR_ECLOSED || error == WEIR_EALLOCATE, "%d: %s", error,
		      weir_error_message());
	ck_assert_uint_eq(service.runs, 0);
	stop();
}

TEST(a_client_calls_no_server_that_it_does_not_trust)
{
	struct certificate stranger = certificate_make(NULL, "DNS:stranger.test");

	start_server_over(TLS);
	start_client(WEIR_RPC_MULTIPLEXED, stranger.path, NULL);
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, HANG_GUARD, NULL), WEIR_EALLOCATE,
		     "certificate");
	ck_assert_int_eq(weir_error_cause(), WEIR_ECERTIFICATE);
	stop();
	certificate_free(&stranger);
}

TEST(plain_text_or_a_stalled_handshake_on_a_tls_port_delays_nobody)
{
	int stalled;

	start_server_over(TLS);
	stalled = raw_connect();
	raw_send(stalled, LITERAL("\x16\x03\x01"));
	client = client_start(server_address() + strlen("tls://"),
			      (struct weir_rpc_client_config){0});
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, HANG_GUARD, NULL), WEIR_ECLOSED,
		     "lost");
	client_stop(client);
	start_client(WEIR_RPC_MULTIPLEXED, authority.path, NULL);
	assert_echoes(client, "echo", 1);
	ck_assert_uint_eq(service.runs, 1);
	stop();
	close(stalled);
}

/* The kernel lets a port be bound twice only on addresses that do not overlap. */
static int try_to_bind(struct sockaddr_in place)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	const int error = bind(fd, (const struct sockaddr *)&place, sizeof(place)) ? errno : 0;

	close(fd);
	return error;
}

TEST(a_server_listens_only_on_the_address_that_it_is_given)
{
	struct sockaddr_in place;

	server_start((struct weir_rpc_server_config){0});
	place = raw_server_place();
	ck_assert_int_eq(try_to_bind(place), EADDRINUSE);
	place.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 77);
	ck_assert_int_eq(try_to_bind(place), 0);
	server_stop();
}

TEST(a_server_listens_on_each_address_of_a_list_and_reports_them_all)
{
	char list[128], *second;

	make_path();
	snprintf(list, sizeof(list), " 127.0.0.1:0, %s ", unix_address);
	server_start((struct weir_rpc_server_config){.address = list});
	snprintf(list, sizeof(list), "%s", server_address());
	second = strchr(list, ',');
	*second++ = '\0';
	ck_assert_str_eq(second, unix_address);
	for (int i = 0; i < 2; i++) {
		client = client_start(i ? second : list, (struct weir_rpc_client_config){0});
		assert_echoes(client, "echo", i);
		client_stop(client);
	}
	server_stop();
	assert_ok(rmdir(folder));
}

TEST(a_unix_path_that_is_a_file_or_a_live_socket_is_left_alone)
{
	const char *path = make_path();
	const struct weir_rpc_server_config config = {.address = unix_address};
	struct weir_rpc_server *second;

	close(creat(path, 0600));
	assert_fails(weir_rpc_server_create(&second, &config), -EADDRINUSE, path);
	assert_ok(unlink(path));
	server_start(config);
	assert_fails(weir_rpc_server_create(&second, &config), -EADDRINUSE, path);
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	assert_echoes(client, "echo", 1);
	client_stop(client);
	server_stop();
	assert_ok(rmdir(folder));
}

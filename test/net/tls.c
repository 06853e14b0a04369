/* TLS, and layers of the user's own. */
#include <openssl/err.h>
#include <weir/transport.h>

#include "fixture.h"

static void tell_server_name(struct peer *peer)
{
	const char *name = SSL_get_servername(peer->ssl, TLSEXT_NAMETYPE_host_name);
	char request;

	while (peer_read(peer, &request, 1) && peer_say(peer, name ? name : "none"))
		peer_say(peer, "\n");
}

static void expect_server_name(const char *host, const char *expected)
{
	struct weir_lease lease;

	set_address("tls://%s:%u", host, server.port);
	create_pool();
	say(claim(&lease), "?");
	expect_line(lease.object, expected);
	assert_ok(weir_release(&lease));
	destroy_pool();
}

TEST(names_are_sent_as_sni_and_ip_addresses_are_not)
{
	server.serve = tell_server_name;
	start_server(SERVER_TLS);
	expect_server_name("db.test", "db.test");
	expect_server_name("db.test.", "db.test");
	expect_server_name("127.0.0.1", "none");
	net.server_name = "db.test";
	expect_server_name("db.test.alias", "db.test");
	net.server_name = "127.0.0.9";
	expect_no_connection(WEIR_ECERTIFICATE, "IP address mismatch");
	net.insecure_skip_verify = true;
	expect_server_name("127.0.0.1", "none");
	finish();
}

TEST(an_ip_address_that_the_certificate_lacks_is_refused)
{
	struct server other = {.kind = SERVER_TLS};
	struct certificate named;

	start_server(SERVER_TLS);
	named = certificate_make(&authority, "DNS:db.test,DNS:127.0.0.1");
	other.identity = &named;
	server_start(&other);
	net.address = other.address;
	expect_no_connection(WEIR_ECERTIFICATE, "IP address mismatch");
	set_address("%s,%s", other.address, server.address);
	create_pool();
	claim_and_echo();
	finish();
	server_stop(&other);
	certificate_free(&named);
}

static atomic_size_t updates;

static void echo_and_update_keys(struct peer *peer)
{
	char data[64];
	size_t size;

	while ((size = peer_read(peer, data, sizeof(data))) && peer_write(peer, data, size)) {
		SSL_key_update(peer->ssl, SSL_KEY_UPDATE_REQUESTED);
		SSL_do_handshake(peer->ssl);
		SSL_new_session_ticket(peer->ssl);
		SSL_do_handshake(peer->ssl);
		updates++;
	}
}

TEST(tickets_and_key_updates_are_not_stray_data)
{
	server.serve = echo_and_update_keys;
	start(SERVER_TLS);
	for (size_t i = 1; i <= 100; i++) {
		claim_and_echo();
		wait_until(updates == i);
	}
	ck_assert_uint_eq(server.accepted, 1);
	finish();
}

TEST_EACH(later_connections_resume_the_session_even_of_a_failed_one, 2)
{
	struct weir_lease lease;
	char byte;

	start_server(SERVER_TLS);
	SSL_CTX_set_max_proto_version(server.tls, variant ? TLS1_2_VERSION : TLS1_3_VERSION);
	create_pool();
	for (size_t i = 0; i < 4; i++) {
		echo(claim(&lease));
		ck_assert_uint_eq(server.resumptions, i);
		assert_fails(weir_conn_recv(lease.object, &byte, 1, NO_WAIT), -ETIMEDOUT, "");
		assert_ok(weir_release(&lease));
	}
	finish();
}

static void corrupt_on_request(struct peer *peer)
{
	char request;

	if (peer_read(peer, &request, 1) && request == '!')
		send(peer->fd, "this is no TLS record", 21, 0);
	else
		peer_write(peer, &request, 1);
	peer_echo(peer);
}

TEST(an_openssl_error_on_one_connection_does_not_fail_the_next)
{
	struct weir_lease bad, good;
	char byte;

	server.serve = corrupt_on_request;
	config.size = 2;
	start(SERVER_TLS);
	claim(&good);
	say(claim(&bad), "!");
	assert_fails(weir_conn_recv(bad.object, &byte, 1, HANG_GUARD), WEIR_ETLS, "TLS failed: ");
	ck_assert_uint_eq(ERR_peek_error(), 0);
	ERR_raise(ERR_LIB_SSL, ERR_R_INTERNAL_ERROR);
	ck_assert_int_eq(weir_conn_try_recv(good.object, &byte, 1), WEIR_WANT_READ);
	echo(good.object);
	assert_ok(weir_release(&bad));
	assert_ok(weir_release(&good));
	finish();
}

TEST(a_close_without_close_notify_is_no_clean_end)
{
	struct weir_lease lease;
	char byte;

	start(SERVER_TLS);
	echo(claim(&lease));
	server_end_peers(&server, END_BY_FIN);
	assert_fails(weir_conn_recv(lease.object, &byte, 1, HANG_GUARD), WEIR_ECLOSED,
		     "without a TLS close_notify");
	assert_ok(weir_release(&lease));
	finish();
}

static int check_echo(void *context, struct weir_conn *conn)
{
	char byte;
	const int error = weir_conn_send_all(conn, "x", 1, HANG_GUARD);

	(void)context;
	return error ? error : weir_conn_recv_exact(conn, &byte, 1, HANG_GUARD);
}

TEST(a_client_certificate_is_presented)
{
	struct certificate client;
	struct weir_lease lease;

	server.client_trust = &authority;
	net.on_connect = check_echo;
	start_server(SERVER_TLS);
	create_pool();
	assert_fails(weir_claim(pool, HANG_GUARD, &lease), WEIR_EALLOCATE, server.address);
	destroy_pool();
	client = certificate_make(&authority, "DNS:client.test");
	net.cert_file = client.path;
	create_pool();
	claim_and_echo();
	finish();
	certificate_free(&client);
}

TEST(a_context_of_the_users_is_used_and_still_verifies)
{
	start_server(SERVER_TLS);
	net.tls_context = SSL_CTX_new(TLS_client_method());
	assert_fails(weir_net_pool_create(&pool, &net, &config), -EINVAL, "one or the other");
	net.ca_file = NULL;
	expect_no_connection(WEIR_ECERTIFICATE, "local issuer");
	X509_STORE_add_cert(SSL_CTX_get_cert_store(net.tls_context), authority.x509);
	create_pool();
	SSL_CTX_free(net.tls_context);
	claim_and_echo();
	finish();
}

static atomic_size_t bytes_beneath, goodbyes, layers_freed;

/* Passes one byte at a time, so that every TLS record is split at every place. */
static ssize_t read_one(void *context, struct weir_transport *below, void *data, size_t capacity)
{
	const ssize_t size = weir_transport_read(below, data, capacity ? 1 : 0);

	(void)context;
	bytes_beneath += size > 0;
	return size;
}

static ssize_t write_shouting(void *context, struct weir_transport *below,
			      const struct iovec *parts, size_t count)
{
	char letter = *(const char *)parts->iov_base;

	(void)context;
	(void)count;
	if (letter >= 'a' && letter <= 'z')
		letter -= 'a' - 'A';
	return weir_transport_write(below, &(struct iovec){&letter, 1}, 1);
}

static void count_goodbye(void *context, struct weir_transport *below)
{
	(void)context;
	(void)below;
	goodbyes++;
}

static void count_free(void *context)
{
	(void)context;
	layers_freed++;
}

static int push_beneath(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_push_layer(
		conn, &(struct weir_layer){.read = read_one, .free_context = count_free});
}

static int push_above(void *context, struct weir_conn *conn)
{
	const struct weir_layer layer = {
		.write = write_shouting, .goodbye = count_goodbye, .free_context = count_free};

	(void)context;
	return weir_conn_push_layer(conn, &layer);
}

TEST_EACH(layers_stack_beneath_and_above_tls, SERVER_KINDS)
{
	struct weir_lease lease;

	net.before_tls = push_beneath;
	net.on_connect = push_above;
	start(variant);
	say(claim(&lease), "quiet\n");
	expect_line(lease.object, "QUIET");
	ck_assert(variant == SERVER_TLS ? bytes_beneath > 500 : bytes_beneath == 6);
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	finish();
	ck_assert_uint_eq(goodbyes, 1);
	ck_assert_uint_eq(layers_freed, 2);
}

static int leave_plain_text_unread(void *context, struct weir_conn *conn)
{
	const int error = weir_conn_send_all(conn, "injected", 8, HANG_GUARD);

	return error ? error : check_echo(context, conn);
}

TEST(plain_text_read_ahead_never_passes_for_tls_data)
{
	start_server(SERVER_TCP);
	set_address("tls://%s", server.address);
	net.insecure_skip_verify = true;
	net.before_tls = leave_plain_text_unread;
	expect_no_connection(-EPROTO, "unread bytes would bypass");
	finish();
}

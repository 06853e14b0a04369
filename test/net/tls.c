/* TLS: verification, sessions, and records that carry no data. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <weir/transport.h>

#include "fixture.h"
#include "net/tls_trust.h"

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

static X509_STORE *store_of_a_new_context(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	X509_STORE *store;

	assert_ok(weir__tls_trust_system(context));
	store = SSL_CTX_get_cert_store(context);
	X509_STORE_up_ref(store);
	SSL_CTX_free(context);
	return store;
}

TEST(pools_share_the_systems_authorities_until_those_change)
{
	struct certificate bundle = certificate_make(NULL, NULL);
	char folder[] = P_tmpdir "/weir-XXXXXX";
	X509_STORE *first, *second;
	BIO *end_of_bundle = BIO_new_fd(bundle.fd, BIO_NOCLOSE);

	/* NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far */
	assert_ok(setenv("SSL_CERT_DIR", mkdtemp(folder), true));
	assert_ok(setenv("SSL_CERT_FILE", bundle.path, true));
	/* NOLINTEND(concurrency-mt-unsafe) */
	first = store_of_a_new_context();
	second = store_of_a_new_context();
	ck_assert_ptr_eq(first, second);
	start_server(SERVER_TLS);
	net.ca_file = NULL;
	expect_no_connection(WEIR_ECERTIFICATE, "local issuer");
	ck_assert(PEM_write_bio_X509(end_of_bundle, authority.x509));
	for (int i = 0; i < 2; i++) {
		create_pool();
		claim_and_echo();
		destroy_pool();
	}
	assert_ok(ftruncate(bundle.fd, 0));
	expect_no_connection(WEIR_ECERTIFICATE, "local issuer");
	finish();
	BIO_free(end_of_bundle);
	X509_STORE_free(first);
	X509_STORE_free(second);
	certificate_free(&bundle);
	assert_ok(rmdir(folder));
}

static void write_authority(const char *path, const struct certificate *certificate)
{
	BIO *file = BIO_new_file(path, "w");

	ck_assert(PEM_write_bio_X509(file, certificate->x509));
	BIO_free(file);
}

TEST(a_new_pool_distrusts_an_authority_that_was_overwritten_in_the_systems_folder)
{
	struct certificate other = certificate_make(NULL, NULL);
	char folder[] = P_tmpdir "/weir-XXXXXX";
	char path[64];

	/* NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far */
	assert_ok(setenv("SSL_CERT_DIR", mkdtemp(folder), true));
	assert_ok(setenv("SSL_CERT_FILE", other.path, true));
	/* NOLINTEND(concurrency-mt-unsafe) */
	start_server(SERVER_TLS);
	net.ca_file = NULL;
	snprintf(path, sizeof(path), "%s/%08lx.0", folder, X509_subject_name_hash(authority.x509));
	write_authority(path, &authority);
	create_pool();
	claim_and_echo();
	destroy_pool();
	write_authority(path, &other);
	expect_no_connection(WEIR_ECERTIFICATE, "not accepted");
	finish();
	certificate_free(&other);
	assert_ok(unlink(path));
	assert_ok(rmdir(folder));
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

/* OpenSSL's servers do so when they ask for certificates and have no session id context. */
TEST_EACH(a_server_that_fails_every_resumption_costs_no_claim, 2)
{
	struct weir_lease lease;

	server.client_trust = &authority;
	start_server(SERVER_TLS);
	SSL_CTX_set_session_id_context(server.tls, (const unsigned char *)"", 0);
	SSL_CTX_set_max_proto_version(server.tls, variant ? TLS1_2_VERSION : TLS1_3_VERSION);
	net.cert_file = identity.path;
	create_pool();
	for (size_t i = 0; i < 4; i++) {
		echo(claim(&lease));
		assert_ok(weir_discard(&lease));
	}
	claim_and_echo();
	ck_assert_uint_eq(stats().allocation_failures, 0);
	ck_assert_uint_le(server.accepted, 6);
	finish();
}

static const char *_Atomic chosen_name = "db.test";

static int choose_shared_name(void *context, char *address, size_t capacity)
{
	const char *name = chosen_name;

	(void)context;
	snprintf(address, capacity, "tls://%s:%u", name, server.port);
	return 0;
}

TEST(a_session_does_not_vouch_for_another_name_of_the_same_server)
{
	struct weir_lease lease;

	start_server(SERVER_TLS);
	net.address = NULL;
	net.choose_address = choose_shared_name;
	create_pool();
	echo(claim(&lease));
	chosen_name = "db.test.other";
	assert_ok(weir_discard(&lease));
	assert_fails(weir_claim(pool, HANG_GUARD, &lease), WEIR_EALLOCATE, "hostname mismatch");
	finish();
}

/* OpenSSL would take it to mean any subdomain. */
TEST(a_name_that_starts_with_a_dot_is_refused)
{
	net.address = "tls://.test:1";
	assert_fails(weir_net_pool_create(&pool, &net, &config), -EINVAL, "starts with a dot");
	net.address = "tls://db.test:1";
	net.server_name = ".test";
	assert_fails(weir_net_pool_create(&pool, &net, &config), -EINVAL, "not a host's name");
}

static void update_keys_without_end(struct peer *peer)
{
	char request;

	peer_read(peer, &request, 1);
	while (SSL_key_update(peer->ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 &&
	       SSL_do_handshake(peer->ssl) == 1)
		;
}

static atomic_bool is_flooded;

/* Stands for a network that is faster than the client: there is always more to read. */
static ssize_t read_unfailingly(void *context, struct weir_transport *below, void *data,
				size_t capacity)
{
	ssize_t size;

	(void)context;
	do
		size = weir_transport_read(below, data, capacity);
	while (size == WEIR_WANT_READ && is_flooded);
	return size;
}

static int push_unfailing(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_push_layer(conn, &(struct weir_layer){.read = read_unfailingly});
}

TEST(endless_key_updates_extend_no_deadline)
{
	struct weir_lease lease;
	char byte;

	server.serve = update_keys_without_end;
	net.before_tls = push_unfailing;
	start(SERVER_TLS);
	say(claim(&lease), "?");
	is_flooded = true;
	assert_fails(weir_conn_recv(lease.object, &byte, 1, BRIEFLY), -ETIMEDOUT, "");
	is_flooded = false;
	assert_ok(weir_release(&lease));
	finish();
}

static struct gate counting_gate;
static atomic_size_t tickets_sent, bytes_counted;

static void send_a_ticket_and_count_late(struct peer *peer)
{
	char data[4096];

	if (!peer_read(peer, data, 1))
		return;
	SSL_new_session_ticket(peer->ssl);
	SSL_do_handshake(peer->ssl);
	tickets_sent++;
	gate_pass(&counting_gate);
	for (size_t size = 1; size; bytes_counted += size)
		size = peer_read(peer, data, sizeof(data));
}

static int widen_send_buffer(void *context, int fd, int family)
{
	(void)context;
	(void)family;
	return setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
}

/* A close with anything unread is a reset, which drops whatever the kernel has yet to send. */
TEST(an_unread_ticket_does_not_cost_the_last_bytes_sent)
{
	static const char data[256 << 10];
	struct weir_lease lease;

	gate_close(&counting_gate);
	server.serve = send_a_ticket_and_count_late;
	net.on_socket = widen_send_buffer;
	start(SERVER_TLS);
	say(claim(&lease), "?");
	wait_until(tickets_sent == 1);
	await_input(lease.object);
	assert_ok(weir_conn_send_all(lease.object, data, sizeof(data), HANG_GUARD));
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	destroy_pool();
	gate_open(&counting_gate);
	wait_until(server.open == 0);
	ck_assert_uint_eq(bytes_counted, sizeof(data));
	finish();
}

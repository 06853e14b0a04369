/* Connection pools across fork(). */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <weir/transport.h>

#include "fixture.h"
#include "net/ports.h"

static void use_and_destroy(void)
{
	struct weir_lease lease;

	ck_assert(!weir_conn_is_reused(claim(&lease)));
	echo(lease.object);
	assert_ok(weir_release(&lease));
	destroy_pool();
}

TEST_EACH(a_child_gets_its_own_connections_and_leaves_the_parents_working, SERVER_KINDS)
{
	start(variant);
	claim_and_echo();
	settle();
	in_child(use_and_destroy);
	settle();
	in_child(destroy_pool);
	claim_and_echo();
	ck_assert_uint_eq(stats().allocations, 1);
	finish();
}

TEST(a_child_that_ignores_the_pool_keeps_no_connection_open)
{
	pid_t child;

	start(SERVER_TCP);
	child = fork();
	if (child == 0) {
		alarm(60);
		pause();
	}
	destroy_pool();
	wait_until(server.open == 0);
	ck_assert_int_eq(kill(child, SIGKILL), 0);
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	finish();
}

static struct weir_lease inherited;

static void use_the_inherited_lease(void)
{
	char byte;

	assert_fails(weir_conn_send_all(inherited.object, "child\n", 6, HANG_GUARD), WEIR_EFORKED,
		     "parent");
	assert_fails(weir_conn_recv(inherited.object, &byte, 1, HANG_GUARD), WEIR_EFORKED, "");
	ck_assert(!weir_conn_has_input(inherited.object));
	weir_release(&inherited);
	destroy_pool();
}

TEST_EACH(a_child_can_neither_write_nor_read_through_an_inherited_lease, SERVER_KINDS)
{
	start(variant);
	echo(claim(&inherited));
	say(inherited.object, "parent\n");
	await_input(inherited.object);
	in_child(use_the_inherited_lease);
	expect_line(inherited.object, "parent");
	echo(inherited.object);
	assert_ok(weir_release(&inherited));
	finish();
}

static char command[64];

static void run_command(void)
{
	execl("/bin/sh", "sh", "-c", command, (char *)NULL);
	_exit(EXIT_FAILURE);
}

TEST_EACH(no_connection_survives_exec, SERVER_KINDS)
{
	struct weir_lease lease;

	start(variant);
	snprintf(command, sizeof(command), "test -d /proc/self/fd -a ! -S /proc/self/fd/%d",
		 weir_conn_fd(claim(&lease)));
	in_child(run_command);
	echo(lease.object);
	assert_ok(weir_release(&lease));
	finish();
}

static struct gate hello_gate;
static atomic_size_t hellos;

static int delay_the_first_hello(SSL *ssl, void *context)
{
	(void)ssl;
	(void)context;
	if (hellos++ == 0)
		gate_pass(&hello_gate);
	return 1;
}

TEST(a_fork_in_mid_handshake_harms_neither_process)
{
	gate_close(&hello_gate);
	start_server(SERVER_TLS);
	SSL_CTX_set_cert_cb(server.tls, delay_the_first_hello, NULL);
	create_pool();
	wait_until(hellos == 1);
	in_child(use_and_destroy);
	gate_open(&hello_gate);
	claim_and_echo();
	ck_assert_uint_eq(stats().allocation_failures, 0);
	ck_assert_uint_eq(server.accepted, 2);
	finish();
}

static void do_nothing(void)
{
}

static int verify_by_a_program(int verdict, X509_STORE_CTX *store)
{
	(void)store;
	in_child(do_nothing);
	return verdict;
}

TEST(a_callback_within_the_handshake_may_fork)
{
	start_server(SERVER_TLS);
	net.ca_file = NULL;
	net.tls_context = SSL_CTX_new(TLS_client_method());
	X509_STORE_add_cert(SSL_CTX_get_cert_store(net.tls_context), authority.x509);
	SSL_CTX_set_verify(net.tls_context, SSL_VERIFY_PEER, verify_by_a_program);
	create_pool();
	claim_and_echo();
	finish();
	SSL_CTX_free(net.tls_context);
}

static struct gate set_up_gate;

/* OpenSSL calls this as it makes a context, or a connection. */
static void delay_set_up(void *parent, void *data, CRYPTO_EX_DATA *all, int index, long number,
			 void *pointer)
{
	(void)parent, (void)data, (void)all, (void)index, (void)number, (void)pointer;
	gate_pass(&set_up_gate);
}

static void listen_and_accept(void *unused)
{
	const struct weir_listen_config over_tls = {.address = "tls://127.0.0.1:0",
						    .silence_timeout = WEIR_MINUTE,
						    .cert_file = identity.path};
	struct weir_conn *conn = NULL;
	struct weir_ports ports;

	(void)unused;
	assert_ok(weir__ports_open(&ports, &over_tls));
	net.address = ports.address + strlen("tls://");
	create_pool();
	wait_until(weir__ports_accept(&ports, 0, &conn) == 0);
	destroy_pool();
	weir__conn_close(conn);
	weir__ports_close(&ports);
}

static void fork_once(void *unused)
{
	(void)unused;
	in_child(do_nothing);
}

static atomic_size_t forks_made;

static void count_fork(void)
{
	forks_made++;
}

TEST_EACH(a_fork_waits_while_a_server_sets_up_its_context_or_a_connection, 2)
{
	struct thread *serving, *forking;

	authority = certificate_make(NULL, NULL);
	identity = certificate_make(&authority, "IP:127.0.0.1");
	CRYPTO_get_ex_new_index(variant ? CRYPTO_EX_INDEX_SSL : CRYPTO_EX_INDEX_SSL_CTX, 0, NULL,
				delay_set_up, NULL, NULL);
	assert_ok(pthread_atfork(NULL, count_fork, NULL));
	gate_close(&set_up_gate);
	serving = thread_start(listen_and_accept, NULL);
	wait_until(set_up_gate.waiting == 1);
	forking = thread_start(fork_once, NULL);
	settle();
	ck_assert_uint_eq(forks_made, 0);
	gate_open(&set_up_gate);
	thread_join(forking);
	thread_join(serving);
	certificate_free(&identity);
	certificate_free(&authority);
}

static atomic_size_t slow_writes;

static ssize_t fail_slowly(void *context, struct weir_transport *below, const struct iovec *parts,
			   size_t count)
{
	(void)context;
	(void)below;
	(void)parts;
	(void)count;
	nanosleep(&(struct timespec){.tv_nsec = (long)(++slow_writes % 7 + 9) * 20000000}, NULL);
	return -EIO;
}

static int push_slow_layer(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_push_layer(conn, &(struct weir_layer){.write = fail_slowly});
}

TEST(handshakes_that_overlap_without_end_do_not_keep_a_fork_waiting)
{
	struct weir_pool *pools[8];
	struct weir_future *claims[length_of(pools)];

	start_server(SERVER_TLS);
	net.before_tls = push_slow_layer;
	config.wait_through_failures = true;
	for (size_t i = 0; i < length_of(pools); i++) {
		assert_ok(weir_net_pool_create(&pools[i], &net, &config));
		assert_ok(weir_claim_future(pools[i], weir_minutes(10), NULL, &claims[i]));
	}
	wait_until(slow_writes >= length_of(pools));
	in_child(do_nothing);
	for (size_t i = 0; i < length_of(pools); i++) {
		weir_future_free(claims[i]);
		assert_ok(weir_pool_destroy(pools[i], HANG_GUARD));
	}
	finish();
}

/* The test's server calls OpenSSL behind Weir's back, so it must not be in a process that forks. */
static pid_t start_server_elsewhere(void)
{
	int channel[2];
	pid_t child;

	authority = certificate_make(NULL, NULL);
	identity = certificate_make(&authority, "IP:127.0.0.1");
	ck_assert_int_eq(pipe(channel), 0);
	child = fork();
	if (child == 0) {
		alarm(90);
		server = (struct server){.kind = SERVER_TLS, .identity = &identity};
		server_start(&server);
		if (write(channel[1], server.address, sizeof(server.address)) > 0)
			pause();
		_exit(EXIT_FAILURE);
	}
	close(channel[1]);
	ck_assert_int_gt(read(channel[0], server.address, sizeof(server.address)), 0);
	close(channel[0]);
	net.address = server.address;
	net.ca_file = authority.path;
	return child;
}

static atomic_bool has_forked_enough;

static void make_and_use_a_pool(void)
{
	struct weir_pool *own;
	struct weir_lease lease;

	assert_ok(weir_net_pool_create(&own, &net, &config));
	assert_ok(weir_claim(own, HANG_GUARD, &lease));
	echo(lease.object);
	assert_ok(weir_release(&lease));
	assert_ok(weir_pool_destroy(own, HANG_GUARD));
}

static void exchange_and_exit(void *unused)
{
	(void)unused;
	claim_and_echo();
}

static void fork_or_churn(void *unused, size_t index)
{
	(void)unused;
	for (size_t i = 0; index == 0 && i < 100; i++)
		in_child(make_and_use_a_pool);
	if (index == 0)
		has_forked_enough = true;
	while (!has_forked_enough && index == 1)
		make_and_use_a_pool();
	while (!has_forked_enough)
		thread_join(thread_start(exchange_and_exit, NULL));
}

TEST(a_child_can_use_tls_whatever_other_threads_were_doing_with_it)
{
	const pid_t elsewhere = start_server_elsewhere();

	create_pool();
	threads_run(3, fork_or_churn, NULL);
	destroy_pool();
	ck_assert_int_eq(kill(elsewhere, SIGKILL), 0);
	ck_assert_int_eq(waitpid(elsewhere, NULL, 0), elsewhere);
	certificate_free(&identity);
	certificate_free(&authority);
}

/* The pool's other features, on connections. */
#include <fcntl.h>
#include <sys/resource.h>
#include <weir/keyed.h>

#include "fixture.h"

static bool revoke_it(void *context, const struct weir_holder *holder)
{
	(void)holder;
	return context == &config;
}

static void read_until_revoked(void *conn)
{
	char byte;

	assert_fails(weir_conn_recv(conn, &byte, 1, weir_minutes(60)), WEIR_EREVOKED, "revoked");
}

TEST_EACH(revoking_wakes_the_reader_and_keeps_the_descriptor_until_the_release, SERVER_KINDS)
{
	struct weir_lease lease;
	struct thread *reader;
	int fd;

	config.context = &config;
	config.hold_limit = weir_minutes(2);
	config.should_revoke = revoke_it;
	start(variant);
	fd = weir_conn_fd(claim(&lease));
	reader = thread_start(read_until_revoked, lease.object);
	clock_run_for(weir_minutes(3));
	thread_join(reader);
	claim_and_echo();
	assert_fails(weir_conn_send_all(lease.object, "x", 1, HANG_GUARD), WEIR_EREVOKED, "");
	assert_fails(weir_socket_check(fd), WEIR_ECLOSED, "");
	weir_release(&lease);
	wait_until(stats().revoked == 0);
	ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
	finish();
}

struct calls {
	atomic_size_t resets, probes, checks, accepts, refreshes, interruptions, frees;
};

static int reset_by_exchange(void *context, void *conn)
{
	((struct calls *)context)->resets++;
	say(conn, "reset\n");
	expect_line(conn, "reset");
	return 0;
}

static bool count_probe(void *context, void *conn)
{
	((struct calls *)context)->probes++;
	return !conn;
}

static bool ping(void *context, const struct weir_slot_info *slot)
{
	((struct calls *)context)->checks++;
	say(weir_slot_object(slot), "ping\n");
	expect_line(weir_slot_object(slot), "ping");
	return false;
}

static bool count_accept(void *context, const struct weir_slot_info *slot)
{
	((struct calls *)context)->accepts++;
	return slot != NULL;
}

static int refresh(void *context, void **conn)
{
	((struct calls *)context)->refreshes++;
	echo(*conn);
	return 0;
}

static void count_interruption(void *context)
{
	((struct calls *)context)->interruptions++;
}

static void count_free(void *context)
{
	((struct calls *)context)->frees++;
}

TEST(the_users_callbacks_get_their_context_and_only_connections_that_work)
{
	static struct calls calls;
	struct weir_lease lease;

	config = (struct weir_pool_config){
		.size = 1,
		.context = &calls,
		.sweep_interval = weir_off(),
		.reset = reset_by_exchange,
		.is_broken = count_probe,
		.has_expired = ping,
		.accept = count_accept,
		.reallocate = refresh,
		.interrupt_allocations = count_interruption,
		.free_context = count_free,
	};
	start(SERVER_TLS);
	claim_and_echo();
	ck_assert(calls.resets == 1 && calls.probes && calls.checks && calls.accepts);
	assert_ok(weir_pool_expire_all(pool));
	claim_and_echo();
	ck_assert(calls.refreshes == 1 && server.accepted == 1);
	server_end_peers(&server, END_BY_FIN);
	say(claim(&lease), "left unfinished\n");
	assert_ok(weir_release(&lease));
	claim_and_echo();
	ck_assert(calls.refreshes == 1 && calls.resets == 3 && server.accepted == 3);
	finish();
	ck_assert(calls.interruptions == 1 && calls.frees == 1);
}

static int pool_for_key(void *context, const struct weir_key *key, struct weir_pool_config *each,
			struct weir_pool **made)
{
	(void)context;
	return weir_net_pool_create(made, &(struct weir_net_config){.address = key->bytes}, each);
}

static void echo_by_key(struct weir_keyed *keyed, const char *key, struct weir_lease *lease)
{
	assert_ok(weir_keyed_claim(keyed, key, strlen(key), HANG_GUARD, lease));
	ck_assert_str_eq(weir_conn_get_address(lease->object), key);
	echo(lease->object);
}

TEST(keys_share_no_connection_hold_a_total_and_are_dropped_when_unused)
{
	const struct weir_keyed_config by_address = {.create_pool = pool_for_key, .max_total = 2};
	struct server other = {.kind = SERVER_UNIX};
	struct weir_lease first, second, third;
	struct weir_keyed *keyed;

	start_server(SERVER_TCP);
	server_start(&other);
	assert_ok(weir_keyed_create(
		&keyed, &by_address,
		&(struct weir_pool_config){.burst = 2, .burst_idle = weir_off()}));
	assert_fails(weir_keyed_claim(keyed, "bad", 3, HANG_GUARD, &first), -EINVAL,
		     "port is missing");
	echo_by_key(keyed, server.address, &first);
	echo_by_key(keyed, server.address, &second);
	assert_fails(weir_keyed_claim(keyed, other.address, strlen(other.address), BRIEFLY, &third),
		     -ETIMEDOUT, "");
	ck_assert_uint_eq(other.accepted, 0);
	assert_ok(weir_release(&second));
	echo_by_key(keyed, other.address, &third);
	wait_until(server.open == 1);
	assert_ok(weir_release(&first));
	assert_ok(weir_release(&third));
	clock_run_for(weir_minutes(9));
	wait_until(server.open + other.open == 0);
	assert_ok(weir_keyed_destroy(keyed, HANG_GUARD));
	server_stop(&other);
	finish();
}

TEST(running_out_of_descriptors_is_reported_and_high_ones_work)
{
	struct rlimit limit;
	struct weir_lease lease;
	int fillers[1100];

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = limit.rlim_max;
	start_server(SERVER_TCP);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (size_t i = 0; i < length_of(fillers); i++)
		fillers[i] = dup(server.reservation);
	config.size = 0;
	config.burst = 1;
	create_pool();
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
	assert_fails(weir_claim(pool, HANG_GUARD, &lease), WEIR_EALLOCATE, "Too many open files");
	ck_assert_int_eq(weir_error_cause(), -EMFILE);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	wait_until(weir_claim(pool, HANG_GUARD, &lease) == 0);
	ck_assert_int_gt(weir_conn_fd(lease.object), 1024);
	echo(lease.object);
	assert_ok(weir_release(&lease));
	for (size_t i = 0; i < length_of(fillers); i++)
		close(fillers[i]);
	finish();
}

static void echo_often(void *replies, size_t index)
{
	for (size_t i = 0; i < 200; i++) {
		const size_t request = index << 16 | i;
		struct weir_lease lease;
		size_t reply = 0;

		if (index == 0 && i % 40 == 20)
			server_end_peers(&server, END_BY_FIN);
		if (weir_claim(pool, HANG_GUARD, &lease) == WEIR_EALLOCATE)
			continue;
		if (weir_conn_send_all(lease.object, &request, sizeof(request), HANG_GUARD) == 0 &&
		    i % 50 != 7 &&
		    weir_conn_recv_exact(lease.object, &reply, sizeof(reply), HANG_GUARD) == 0) {
			ck_assert_uint_eq(reply, request);
			weir_conn_done(lease.object);
			++*(atomic_size_t *)replies;
		}
		assert_ok(weir_release(&lease));
	}
}

TEST_EACH(every_reply_reaches_its_own_caller_amid_closes_and_abandoned_requests, SERVER_KINDS)
{
	atomic_size_t replies = 0;

	config.size = 2;
	config.burst = 2;
	start(variant);
	threads_run(8, echo_often, &replies);
	ck_assert_uint_gt(replies, 1400);
	finish();
}

static void exchange_if_possible(void)
{
	struct weir_lease lease;
	char line[8];
	ssize_t result = weir_claim(pool, HANG_GUARD, &lease);

	if (result == 0) {
		say(lease.object, "x\n");
		result = weir_conn_recv_line(lease.object, line, sizeof(line), HANG_GUARD);
	}
	ck_assert(result == 1 || weir_error_cause() == -ENOMEM);
	assert_ok(weir_release(&lease));
}

TEST(a_lack_of_memory_at_any_step_is_reported_and_leaks_nothing)
{
	size_t nth = 0;

	config.size = 0;
	config.burst = 1;
	start_server(SERVER_TLS);
	do {
		int result;

		faults_fail_nth(FAULT_MEMORY, ++nth);
		result = weir_net_pool_create(&pool, &net, &config);
		ck_assert(result == 0 || result == -ENOMEM);
		if (result == 0)
			exchange_if_possible();
		destroy_pool();
	} while (faults_stop());
	ck_assert_uint_gt(nth, 8);
	finish();
}

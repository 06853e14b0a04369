/* Starting, failing, restarting and stopping. */
#include <stdio.h>
#include <unistd.h>

#include "rpc/raw.h"

static struct weir_rpc_client *client;

static void start(int mode)
{
	server_start((struct weir_rpc_server_config){0});
	client = client_in_mode(mode);
}

TEST_EACH(an_unknown_method_a_failing_handler_and_a_lost_connection_are_three_errors, MODES)
{
	struct weir_future *future;

	start(variant);
	assert_fails(weir_rpc_call(client, "nothing", NO_PARAMS, HANG_GUARD, NULL), WEIR_ENOMETHOD,
		     "unknown method: nothing");
	assert_fails(weir_rpc_call(client, "fail", packed("[s]", "disk full"), HANG_GUARD, NULL),
		     WEIR_EREMOTE, "disk full");
	/* As when a handler passes on the failure of a call of its own. */
	assert_fails(
		weir_rpc_call(client, "fail", packed("[s]", "unknown method: x"), HANG_GUARD, NULL),
		WEIR_EREMOTE, "unknown method: x");
	assert_fails(
		weir_rpc_call(client, "fail", packed("[s]", "busy, retry: x"), HANG_GUARD, NULL),
		WEIR_EREMOTE, "busy");
	future = start_call(client, "defer", 0);
	wait_until(service.deferred_count == 1);
	assert_fails(weir_rpc_server_destroy(server, NO_WAIT), -ETIMEDOUT, "cut off");
	assert_fails(weir_future_wait(future, HANG_GUARD), WEIR_ECLOSED, "lost the connection");
	assert_fails(weir_rpc_reply(await_deferred(0), NO_PARAMS), WEIR_ECLOSED, "shut down");
	weir_future_free(future);
	client_stop(client);
}

TEST(a_deferred_reply_after_its_client_has_gone_is_harmless)
{
	const struct linger reset = {.l_onoff = 1};
	int fds[2];

	server_start((struct weir_rpc_server_config){0});
	for (size_t i = 0; i < 2; i++) {
		fds[i] = raw_connect();
		raw_send(fds[i], packed("[iis[]]", 0, 1, "defer"));
		wait_until(service.deferred_count == i + 1);
	}
	assert_ok(setsockopt(fds[0], SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
	close(fds[0]);
	close(fds[1]);
	wait_until(server_stats().connections == 1);
	/* The newcomer may well get the same descriptor. */
	fds[0] = raw_connect();
	raw_assert_served(fds[0]);
	assert_fails(weir_rpc_reply(await_deferred(0), NO_PARAMS), WEIR_ECLOSED, "lost");
	weir_rpc_reply(await_deferred(1), NO_PARAMS);
	wait_until(server_stats().connections == 1);
	raw_assert_served(fds[0]);
	close(fds[0]);
	server_stop();
}

TEST_EACH(a_deferred_reply_that_is_never_made_does_not_hang_shutdown, 2)
{
	const bool client_has_gone = variant;
	int fd;

	server_start((struct weir_rpc_server_config){0});
	settle(); /* so that the request is in pooled memory */
	fd = raw_connect();
	raw_send(fd, packed("[iis[]]", 0, 1, "defer"));
	wait_until(service.deferred_count == 1);
	if (client_has_gone) {
		close(fd);
		server_stop();
	} else {
		assert_fails(weir_rpc_server_destroy(server, BRIEFLY), -ETIMEDOUT, "over 30 ms");
		raw_assert_closed(fd);
	}
	ck_assert_uint_eq(service.contexts_freed, 1);
	wait_until(count_threads("weir-") == 0);
	assert_fails(weir_rpc_reply(await_deferred(0), NO_PARAMS), WEIR_ECLOSED, "");
}

TEST(a_result_or_a_future_that_is_kept_stays_whole_and_keeps_no_thread_alive)
{
	struct weir_rpc_result result;
	struct weir_future *future;

	start(WEIR_RPC_MULTIPLEXED);
	assert_echoes(client, "echo", 0);
	settle(); /* so that the pools have filled */
	assert_ok(weir_rpc_call(client, "echo", packed("[i]", 1), HANG_GUARD, &result));
	future = start_call(client, "echo", 2);
	client_stop(client);
	server_stop();
	wait_until(count_threads("weir-") == 0);
	assert_same_bytes(result.value, packed("i", 1));
	weir_rpc_result_free(&result);
	finish_call(future, 2);
}

static void free_results(void *results)
{
	for (size_t i = 0; i < 20; i++)
		weir_rpc_result_free((struct weir_rpc_result *)results + i);
}

TEST_EACH(results_may_be_freed_while_the_last_server_is_being_destroyed, 10)
{
	struct weir_rpc_result results[20];
	struct thread *holder;

	start(WEIR_RPC_MULTIPLEXED);
	for (size_t i = 0; i < length_of(results); i++)
		assert_ok(weir_rpc_call(client, "echo", packed("[n]"), HANG_GUARD, &results[i]));
	client_stop(client);
	holder = thread_start(free_results, results);
	server_stop();
	thread_join(holder);
}

static void lose_a_call(void *unused)
{
	(void)unused;
	assert_fails(weir_rpc_call(client, "defer", NO_PARAMS, HANG_GUARD, NULL), WEIR_ECLOSED,
		     "lost");
}

/* A port that is free for a moment could be given to another program, and a path cannot. */
static const char *own_address(void)
{
	static char address[64];

	snprintf(address, sizeof(address), "unix:@weir-test-%d-%llu", getpid(),
		 (unsigned long long)random_run_seed());
	return address;
}

/* An attempt to connect that was refused just before, and is slow to say so, would fail a call. */
static void restart_between_attempts(struct weir_rpc_server_config config)
{
	clock_freeze();
	settle();
	server_start(config);
	clock_thaw();
}

TEST_EACH(when_the_server_dies_each_pending_call_ends_once_and_calls_work_when_it_is_back, MODES)
{
	const struct weir_rpc_server_config config = {.address = own_address()};
	struct ending endings[8] = {0};
	struct thread *callers[4];

	server_start(config);
	client = client_in_mode(variant);
	for (size_t i = 0; i < 8; i++) {
		const struct weir_rpc_call_options options = {record_ending, &endings[i],
							      i % 2 ? WEIR_RPC_INLINE : 0};

		assert_ok(weir_rpc_call_async(client, "defer", NO_PARAMS, HANG_GUARD, &options,
					      NULL));
	}
	for (size_t i = 0; i < 4; i++)
		callers[i] = thread_start(lose_a_call, NULL);
	wait_until(service.deferred_count == 12);
	assert_fails(weir_rpc_server_destroy(server, NO_WAIT), -ETIMEDOUT, "");
	for (size_t i = 0; i < 4; i++)
		thread_join(callers[i]);
	for (size_t i = 0; i < 8; i++)
		wait_until(endings[i].count);
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, HANG_GUARD, NULL), WEIR_EALLOCATE,
		     "refused");
	ck_assert_int_eq(weir_error_cause(), -ECONNREFUSED);
	restart_between_attempts(config);
	assert_echoes(client, "echo", 1);
	client_stop(client);
	server_stop();
	for (size_t i = 0; i < 8; i++)
		ck_assert(endings[i].count == 1 && endings[i].error == WEIR_ECLOSED);
	ck_assert_uint_eq(service.deferred_count, 12);
	for (size_t i = 0; i < 12; i++)
		weir_rpc_reply(await_deferred(i), NO_PARAMS);
}

TEST_EACH(the_first_call_after_a_restart_is_not_lost_on_the_old_connection, MODES)
{
	const struct weir_rpc_server_config config = {.address = own_address()};

	server_start(config);
	client = client_in_mode(variant);
	for (int i = 0; i < 3; i++) {
		assert_echoes(client, "echo", i);
		server_stop();
		restart_between_attempts(config);
	}
	client_stop(client);
	server_stop();
}

static atomic_bool keeps_calling = true;
static atomic_size_t successes;

/* The server's handlers count their runs, and each success needs one of its own. */
static void call_through_restarts(void *unused, size_t index)
{
	static char large[100000];
	const struct weir_rpc_call_options options = {.flags = WEIR_RPC_BYTES};
	const struct weir_bytes input = weir_bytes_of(large, index < 2 ? 10 : sizeof(large));
	struct weir_future *future;

	(void)unused;
	while (keeps_calling) {
		int error;

		if (index % 2) {
			error = weir_rpc_call_bytes(client, "bytes", input, HANG_GUARD, NULL);
		} else {
			assert_ok(weir_rpc_call_async(client, "bytes_inline", input, HANG_GUARD,
						      &options, &future));
			error = weir_future_wait(future, HANG_GUARD);
			weir_future_free(future);
		}
		if (error && error != WEIR_ECLOSED && error != WEIR_EALLOCATE && error != -EAGAIN)
			ck_abort_msg("%d: %s", error, weir_error_message());
		successes += !error;
	}
}

static void call_from_four_threads(void *unused)
{
	threads_run(4, call_through_restarts, unused);
}

TEST_EACH(no_call_hangs_while_servers_are_stopped_or_cut_off_under_load, MODES)
{
	const struct weir_rpc_server_config config = {.address = own_address(), .io_threads = 2};
	struct thread *callers;

	server_start(config);
	client = client_in_mode(variant);
	callers = thread_start(call_from_four_threads, NULL);
	for (size_t round = 1; round <= 10; round++) {
		const size_t before = successes;

		wait_until(successes >= before + 30);
		if (round % 2)
			server_stop();
		else
			weir_rpc_server_destroy(server, NO_WAIT);
		wait_until(service.contexts_freed == round);
		server_start(config);
	}
	keeps_calling = false;
	thread_join(callers);
	client_stop(client);
	server_stop();
	ck_assert_uint_le(successes, service.runs);
}

static void stop_server(void *unused)
{
	(void)unused;
	server_stop();
}

static bool is_told_to_retry(void)
{
	return weir_rpc_call(client, "add", packed("[ii]", 1, 1), HANG_GUARD, NULL) == -EAGAIN;
}

TEST(a_graceful_stop_finishes_the_calls_in_progress_and_takes_no_more)
{
	struct weir_future *running, *queued, *deferred;
	struct thread *stopper;
	int idle;

	server_start((struct weir_rpc_server_config){.workers = 1});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	idle = raw_connect();
	raw_assert_served(idle);
	gate_close(&service.gate);
	running = start_call(client, "gated", 1);
	queued = start_call(client, "echo", 2);
	deferred = start_call(client, "defer", 3);
	wait_until(service.deferred_count == 1);
	stopper = thread_start(stop_server, NULL);
	raw_assert_closed(idle);
	ck_assert(is_told_to_retry());
	gate_open(&service.gate);
	finish_call(running, 1);
	finish_call(queued, 2);
	ck_assert(!thread_is_done(stopper));
	assert_ok(weir_rpc_reply_pack(await_deferred(0), "i", 3));
	finish_call(deferred, 3);
	thread_join(stopper);
	client_stop(client);
}

/* When the stop begins, the rest of the reply is in the kernel, or still in the outbox. */
TEST_EACH(a_graceful_stop_sends_the_whole_of_a_large_reply, 2)
{
	const size_t size = variant ? 12 * MEBIBYTE : MEBIBYTE / 2;
	const int small = 65536;
	struct thread *stopper;
	int fd, idle;

	server_start((struct weir_rpc_server_config){0});
	idle = raw_connect();
	raw_assert_served(idle);
	fd = raw_connect();
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &small, sizeof(small)));
	raw_send(fd, packed("[iis[U]]", 0, 1, "fill", (uint64_t)size));
	raw_skip(fd, sizeof("\x94\x01\x01\xc0\xc6....") - 1);
	settle();
	stopper = thread_start(stop_server, NULL);
	raw_assert_closed(idle);
	/* Input that met a closed socket would reset it, and cost the end of the reply. */
	raw_send(fd, packed("[is[]]", 2, "more"));
	raw_skip(fd, size);
	raw_assert_closed(fd);
	thread_join(stopper);
}

TEST(a_handler_that_outlasts_the_stop_keeps_the_context_until_it_ends)
{
	struct weir_future *futures[2];

	server_start((struct weir_rpc_server_config){.workers = 1});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	gate_close(&service.gate);
	for (int i = 0; i < 2; i++)
		futures[i] = start_call(client, "gated", i);
	wait_until(service.gate.waiting == 1 && server_stats().pending == 2);
	assert_fails(weir_rpc_server_destroy(server, BRIEFLY), -ETIMEDOUT, "cut off");
	client_stop(client);
	settle();
	ck_assert_uint_eq(service.contexts_freed, 0);
	gate_open(&service.gate);
	wait_until(service.contexts_freed == 1);
	ck_assert_uint_eq(service.runs, 1);
	for (int i = 0; i < 2; i++)
		weir_future_free(futures[i]);
}

static int do_nothing(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	(void)context;
	(void)request;
	(void)params;
	return 0;
}

static void assert_server_refused(struct weir_rpc_server_config config, const char *words)
{
	assert_fails(weir_rpc_server_create(&server, &config), -EINVAL, words);
	ck_assert_ptr_null(server);
}

TEST(a_bad_server_config_is_refused_by_name)
{
	const struct weir_rpc_method twins[] = {{"m", do_nothing, 0}, {"m", do_nothing, 0}};
	const struct weir_rpc_method idle = {"m", NULL, 0};
	const char *address = "127.0.0.1:0";

	assert_server_refused((struct weir_rpc_server_config){0}, "needs an address");
	assert_server_refused((struct weir_rpc_server_config){.address = "127.0.0.1"}, "port");
	assert_server_refused((struct weir_rpc_server_config){.address = address,
							      .methods = twins,
							      .method_count = 2},
			      "two methods are named m");
	assert_server_refused((struct weir_rpc_server_config){.address = address,
							      .methods = &idle,
							      .method_count = 1},
			      "no handler");
	assert_server_refused((struct weir_rpc_server_config){.address = address, .methods = twins},
			      "method_count");
	assert_server_refused((struct weir_rpc_server_config){.address = address, .max_message = 5},
			      "max_message");
	assert_server_refused((struct weir_rpc_server_config){.address = "tls://127.0.0.1:0"},
			      "cert_file");
	assert_server_refused((struct weir_rpc_server_config){.address = address, .cert_file = "c"},
			      "no address starts with tls://");
}

TEST(a_bad_client_config_is_refused_by_name)
{
	const struct weir_rpc_client_config backwards = {.connections = 2, .max_connections = 1};
	const struct weir_net_config net = {.address = own_address()}, no_net = {0};

	assert_fails(weir_rpc_client_create(&client, &net, &backwards), -EINVAL, "max_connections");
	assert_fails(weir_rpc_client_create(&client, &no_net, NULL), -EINVAL, "address");
	assert_ok(weir_rpc_client_destroy(NULL, NO_WAIT));
	assert_ok(weir_rpc_server_destroy(NULL, NO_WAIT));
}

/* Any step may fail, but none may hang, crash or leak. */
static void live_a_whole_life(int mode)
{
	const struct weir_rpc_method method = {"m", do_nothing, WEIR_RPC_BYTES};
	const struct weir_rpc_server_config config = {
		.address = own_address(), .methods = &method, .method_count = 1};
	const struct weir_rpc_client_config client_config = {.mode = mode_of(mode)};
	const struct weir_net_config net = {.address = config.address};
	static char large[300000];

	if (weir_rpc_server_create(&server, &config) != 0)
		return;
	if (weir_rpc_client_create(&client, &net, &client_config) == 0) {
		const int error = weir_rpc_call_bytes(
			client, "m", weir_bytes_of(large, sizeof(large)), HANG_GUARD, NULL);

		ck_assert_msg(!error || error == -ENOMEM || error == WEIR_ECLOSED ||
				      error == WEIR_EALLOCATE,
			      "%s", weir_error_message());
		client_stop(client);
	}
	server_stop();
}

TEST_EACH(any_one_failure_of_memory_or_of_a_thread_is_survived, MODES)
{
	size_t nth = 0;

	do {
		faults_fail_nth(FAULT_ANY, ++nth);
		live_a_whole_life(variant);
	} while (faults_stop());
	ck_assert_uint_gt(nth, 20);
}

/* Our client against a server that the test plays by hand. */
#include <stdio.h>
#include <unistd.h>

#include "rpc/raw.h"

static struct raw_listener listener;
static struct weir_rpc_client *client;
static int fd;

static void start(struct weir_rpc_client_config config)
{
	listener = raw_listen();
	config.max_connections = 1;
	client = client_start(listener.address, config);
	fd = raw_accept(&listener);
}

static void start_in_mode(int mode)
{
	start((struct weir_rpc_client_config){.mode = mode_of(mode)});
}

static void stop(void)
{
	client_stop(client);
	close(fd);
	close(listener.fd);
}

static void reply(int id, int number)
{
	raw_send(fd, packed("[iini]", 1, id, number));
}

static void assert_carries_on(void)
{
	struct weir_future *future = start_call(client, "next", 0);

	reply(raw_receive_call(fd), 42);
	finish_call(future, 42);
}

TEST(replies_in_any_order_reach_their_own_callers)
{
	struct random random = random_start(0);
	struct weir_future *futures[500];
	int ids[500], order[500];

	start_in_mode(WEIR_RPC_MULTIPLEXED);
	for (int i = 0; i < 500; i++) {
		const uint64_t place = random_below(&random, (uint64_t)i + 1);

		futures[i] = start_call(client, "m", i);
		ids[i] = raw_receive_call(fd);
		order[i] = i;
		order[i] = order[place];
		order[place] = i;
	}
	for (int i = 0; i < 500; i++)
		reply(ids[order[i]], order[i]);
	for (int i = 0; i < 500; i++)
		finish_call(futures[i], i);
	stop();
}

TEST_EACH(a_reply_after_its_timeout_is_dropped_and_the_connection_carries_on, MODES)
{
	int id;

	start_in_mode(variant);
	assert_carries_on();
	assert_fails(weir_rpc_call(client, "slow", NO_PARAMS, BRIEFLY, NULL), -ETIMEDOUT,
		     "slow timed out after 30 ms: no reply came from");
	id = raw_receive_call(fd);
	reply(id, 1);
	assert_carries_on();
	reply(id, 2);
	reply(0, 3);
	assert_carries_on();
	ck_assert_uint_eq(client_stats(client).allocations, 1);
	stop();
}

TEST_EACH(a_deadline_covers_writing_and_queueing, MODES)
{
	char *bytes = test_calloc(15, MEBIBYTE);
	const struct weir_bytes input = weir_bytes_of(bytes, 15 * MEBIBYTE);
	struct weir_future *future;

	start((struct weir_rpc_client_config){.mode = mode_of(variant), .max_unsent = MEBIBYTE});
	assert_carries_on();
	assert_fails(weir_rpc_call_bytes(client, "big", input, BRIEFLY, NULL), -ETIMEDOUT,
		     "no reply");
	assert_fails(weir_rpc_call(client, "next", NO_PARAMS, BRIEFLY, NULL), -ETIMEDOUT,
		     "is not reading");
	assert_fails(weir_rpc_notify(client, "next", NO_PARAMS, BRIEFLY), -ETIMEDOUT, "not sent");
	assert_fails(weir_rpc_call_async(client, "next", NO_PARAMS, HANG_GUARD, NULL, &future),
		     -EAGAIN, "retry");
	/* The message that was begun is finished, so that the stream stays whole. */
	raw_skip(fd, sizeof("\x94\x00\x02\xa3"
			    "big\x91\xc6....") -
			     1 + input.size);
	wait_until(weir_rpc_notify(client, "n", NO_PARAMS, HANG_GUARD) == 0);
	assert_same_bytes(raw_receive(fd), LITERAL("\x93\x02\xa1n\x90"));
	assert_carries_on();
	stop();
	free(bytes);
}

TEST_EACH(a_deadline_covers_connecting, MODES)
{
	struct weir_future *future;
	struct weir_net_config net = {0};
	const struct weir_rpc_client_config config = {.mode = mode_of(variant)};
	char address[64];

	/* The handshake is never answered. */
	listener = raw_listen();
	snprintf(address, sizeof(address), "tls://%s", listener.address);
	net.address = address;
	net.insecure_skip_verify = true;
	assert_ok(weir_rpc_client_create(&client, &net, &config));
	fd = raw_accept(&listener);
	assert_fails(weir_rpc_call(client, "m", NO_PARAMS, BRIEFLY, NULL), -ETIMEDOUT, "");
	assert_ok(weir_rpc_call_async(client, "m", NO_PARAMS, BRIEFLY, NULL, &future));
	assert_fails(weir_future_wait(future, HANG_GUARD), -ETIMEDOUT, "no connection");
	weir_future_free(future);
	stop();
}

static void assert_error_reads_as(struct weir_bytes object, int code, const char *words)
{
	struct weir_future *future = start_call(client, "m", 0);
	struct weir_bytes value;

	raw_send(fd, packed("[iion]", 1, raw_receive_call(fd), object));
	assert_fails(weir_future_get_value(future, HANG_GUARD, &value), code, words);
	assert_same_bytes(value, object);
	weir_future_free(future);
}

TEST(an_error_may_be_any_object)
{
	start_in_mode(WEIR_RPC_MULTIPLEXED);
	assert_error_reads_as(LITERAL("\xa4oops"), WEIR_EREMOTE, "the call to m failed: oops");
	assert_error_reads_as(LITERAL("\xc4\x03x\ny"), WEIR_EREMOTE, "failed: x y");
	assert_error_reads_as(LITERAL("\xfb"), WEIR_EREMOTE, "failed: -5");
	assert_error_reads_as(LITERAL("\xc2"), WEIR_EREMOTE, "failed: false");
	assert_error_reads_as(LITERAL("\x82\xa1k\x92\x01\x90\xa1m\xc0"), WEIR_EREMOTE,
			      "{\"k\": [1, []], \"m\": nil}");
	assert_error_reads_as(LITERAL("\x92\x00\xb1Invalid method: m"), WEIR_ENOMETHOD, "Invalid");
	stop();
}

TEST_EACH(garbage_from_a_server_fails_its_calls_and_the_next_call_reconnects, MODES)
{
	struct weir_future *future;

	start_in_mode(variant);
	future = start_call(client, "m", 0);
	raw_receive_call(fd);
	raw_send(fd, LITERAL("\x94\x01\x01\xc0\xdd\xff\xff\xff\xff"));
	assert_fails(weir_future_wait(future, HANG_GUARD), WEIR_ECLOSED, "bad message");
	ck_assert_int_eq(weir_error_cause(), -EMSGSIZE);
	weir_future_free(future);
	raw_assert_closed(fd);
	future = start_call(client, "m", 0);
	fd = raw_accept(&listener);
	reply(raw_receive_call(fd), 1);
	finish_call(future, 1);
	stop();
}

static void lose_a_call(void *unused)
{
	(void)unused;
	assert_fails(weir_rpc_call(client, "once", NO_PARAMS, HANG_GUARD, NULL), WEIR_ECLOSED,
		     "lost the connection with");
}

TEST_EACH(a_call_that_was_written_is_never_sent_again, MODES)
{
	struct thread *caller;

	start_in_mode(variant);
	assert_carries_on();
	caller = thread_start(lose_a_call, NULL);
	raw_receive_call(fd);
	close(fd);
	thread_join(caller);
	assert_ok(weir_rpc_notify(client, "n", NO_PARAMS, HANG_GUARD));
	fd = raw_accept(&listener);
	client_stop(client);
	assert_same_bytes(raw_receive(fd), LITERAL("\x93\x02\xa1n\x90"));
	raw_assert_closed(fd);
	close(listener.fd);
}

static void call_and_wait(void *unused)
{
	(void)unused;
	assert_echoes(client, "m", 5);
}

/* After blocking calls, no thread is watching the connection. */
TEST_EACH(a_call_is_not_sent_on_a_connection_that_closed_while_it_was_idle, MODES)
{
	start_in_mode(variant);
	for (int i = 0; i < 2; i++) {
		struct thread *caller = thread_start(call_and_wait, NULL);

		if (i)
			fd = raw_accept(&listener);
		reply(raw_receive_call(fd), 5);
		thread_join(caller);
		if (!i)
			close(fd);
		settle();
	}
	stop();
}

TEST(a_reply_just_before_the_server_closes_still_arrives)
{
	struct weir_future *answered, *lost;
	int id;

	start_in_mode(WEIR_RPC_MULTIPLEXED);
	answered = start_call(client, "m", 0);
	lost = start_call(client, "m", 0);
	id = raw_receive_call(fd);
	/* A call that was not yet written would rightly go to the next connection. */
	raw_receive_call(fd);
	reply(id, 7);
	shutdown(fd, SHUT_RDWR);
	finish_call(answered, 7);
	assert_fails(weir_future_wait(lost, HANG_GUARD), WEIR_ECLOSED, "lost");
	weir_future_free(lost);
	stop();
}

TEST(a_client_ignores_unknown_notifications_and_refuses_unknown_calls)
{
	struct weir_future *future;
	int id;

	start_in_mode(WEIR_RPC_MULTIPLEXED);
	future = start_call(client, "m", 0);
	id = raw_receive_call(fd);
	raw_send(fd, packed("[is[]] [iis[]]", 2, "news", 0, 9, "ask"));
	assert_same_bytes(raw_receive(fd), packed("[iisn]", 1, 9, "unknown method: ask"));
	reply(id, 1);
	finish_call(future, 1);
	stop();
}

TEST_EACH(past_its_own_limit_of_pending_calls_a_client_says_to_retry, MODES)
{
	struct weir_future *futures[3];

	start((struct weir_rpc_client_config){.mode = mode_of(variant), .max_pending = 3});
	for (int i = 0; i < 3; i++)
		futures[i] = start_call(client, "m", i);
	assert_fails(weir_rpc_call(client, "m", NO_PARAMS, HANG_GUARD, NULL), -EAGAIN, "retry");
	for (int i = 0; i < 3; i++) {
		reply(raw_receive_call(fd), i);
		finish_call(futures[i], i);
	}
	assert_carries_on();
	stop();
}

static void be_cut_off(void *unused)
{
	(void)unused;
	assert_fails(weir_rpc_call(client, "m", NO_PARAMS, HANG_GUARD, NULL), -ESHUTDOWN, "");
}

TEST_EACH(destroying_a_client_ends_the_calls_that_outlast_its_timeout, MODES)
{
	struct ending ending = {0};
	const struct weir_rpc_call_options options = {record_ending, &ending, 0};
	struct weir_future *future;
	struct thread *caller;

	start_in_mode(variant);
	caller = thread_start(be_cut_off, NULL);
	raw_receive_call(fd);
	future = start_call(client, "m", 0);
	assert_ok(weir_rpc_call_async(client, "m", NO_PARAMS, HANG_GUARD, &options, NULL));
	assert_fails(weir_rpc_client_destroy(client, BRIEFLY), -ETIMEDOUT, "cut off");
	thread_join(caller);
	assert_fails(weir_future_wait(future, NO_WAIT), -ESHUTDOWN, "destroyed");
	weir_future_free(future);
	wait_until(ending.count == 1);
	ck_assert_int_eq(ending.error, -ESHUTDOWN);
	close(fd);
	close(listener.fd);
}

static int hear_slowly(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	(void)context;
	(void)request;
	(void)params;
	gate_pass(&service.gate);
	service.runs++;
	return 0;
}

static void subscribe_in_mode(int mode)
{
	static const struct weir_rpc_method method = {"news", hear_slowly, 0};

	start((struct weir_rpc_client_config){
		.mode = mode_of(mode), .methods = &method, .method_count = 1});
}

static void stop_client(void *unused)
{
	(void)unused;
	client_stop(client);
}

/* If it read on for as long as a handler was busy, a steady stream would never let it stop. */
TEST_EACH(a_client_that_is_being_destroyed_takes_no_more_notifications, MODES)
{
	struct thread *stopper;

	gate_close(&service.gate);
	subscribe_in_mode(variant);
	raw_send(fd, packed("[is[]] [is[]]", 2, "news", 2, "news"));
	wait_until(service.gate.waiting == 1);
	stopper = thread_start(stop_client, NULL);
	raw_assert_closed(fd);
	ck_assert(!thread_is_done(stopper));
	gate_open(&service.gate);
	thread_join(stopper);
	ck_assert_uint_eq(service.runs, 2);
	close(listener.fd);
}

TEST_EACH(a_client_that_only_listens_replaces_a_lost_connection_within_seconds, MODES)
{
	clock_freeze();
	subscribe_in_mode(variant);
	assert_ok(weir_pool_await_ready(weir_rpc_client_get_pool(client), HANG_GUARD));
	assert_ok(shutdown(fd, SHUT_WR));
	raw_assert_closed(fd);
	clock_run_for(weir_seconds(2));
	fd = raw_accept(&listener);
	clock_thaw();
	raw_send(fd, packed("[is[]]", 2, "news"));
	wait_until(service.runs == 1);
	stop();
}

TEST_EACH(only_a_client_that_batches_leaves_a_burst_of_notifications_to_its_io_thread, 2 * MODES)
{
	const bool batches = variant >= MODES;
	uint64_t switches;

	start((struct weir_rpc_client_config){.mode = mode_of(variant),
					      .batch_notifications = batches});
	assert_carries_on();
	clock_freeze();
	for (int is_burst = 0; is_burst < 2; is_burst++) {
		settle();
		switches = count_context_switches("weir-rpc-client");
		assert_ok(weir_rpc_notify(client, "n", NO_PARAMS, HANG_GUARD));
		assert_same_bytes(raw_receive(fd), LITERAL("\x93\x02\xa1n\x90"));
		settle();
		ck_assert_int_eq(count_context_switches("weir-rpc-client") > switches,
				 batches && is_burst);
	}
	clock_thaw();
	stop();
}

TEST_EACH(batched_notifications_are_bounded_and_a_destroy_sends_them_all_in_order, MODES)
{
	static const char filler[3000];
	const struct weir_bytes bytes = weir_bytes_of(filler, sizeof(filler));
	struct thread *stopper;
	int count = 0, error;

	start((struct weir_rpc_client_config){
		.mode = mode_of(variant), .batch_notifications = true, .max_unsent = MEBIBYTE});
	assert_carries_on();
	clock_freeze();
	settle();
	while (!(error = weir_rpc_notify(client, "n", packed("[iB]", count, bytes), NO_WAIT)))
		assert_that(++count < 20000);
	ck_assert_int_eq(error, -EAGAIN);
	clock_thaw();
	stopper = thread_start(stop_client, NULL);
	for (int i = 0; i < count; i++) {
		const struct weir_bytes expected = packed("[is[iB]]", 2, "n", i, bytes);
		char got[2 * sizeof(filler)];

		assert_that(recv(fd, got, expected.size, MSG_WAITALL) == (ssize_t)expected.size);
		assert_same_bytes(weir_bytes_of(got, expected.size), expected);
	}
	raw_assert_closed(fd);
	thread_join(stopper);
	close(listener.fd);
}

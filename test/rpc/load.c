/* Slow calls, large calls, too many calls, and every kind at once. */
#include "rpc/fixture.h"

static struct weir_rpc_client *client;

TEST(with_one_call_in_a_hundred_stuck_the_rest_go_through_on_any_connection)
{
	struct weir_future *futures[1000];
	struct weir_rpc_client *other;

	server_start((struct weir_rpc_server_config){.io_threads = 1});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	other = client_in_mode(WEIR_RPC_EXCLUSIVE);
	gate_close(&service.gate);
	for (int i = 0; i < 1000; i++)
		futures[i] = start_call(client, i % 100 ? "echo" : "gated", i);
	for (int i = 0; i < 1000; i++)
		if (i % 100)
			finish_call(futures[i], i);
	assert_echoes(client, "echo", 1);
	assert_echoes(other, "echo", 2);
	wait_until(service.gate.waiting == 10);
	gate_open(&service.gate);
	for (int i = 0; i < 1000; i += 100)
		finish_call(futures[i], i);
	client_stop(client);
	client_stop(other);
	server_stop();
}

TEST(one_clients_backlog_does_not_queue_ahead_of_anothers_call)
{
	struct weir_future *futures[50], *future;
	struct weir_rpc_client *other;

	server_start((struct weir_rpc_server_config){.workers = 1});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	other = client_in_mode(WEIR_RPC_MULTIPLEXED);
	gate_close(&service.gate);
	for (int i = 0; i < 50; i++)
		futures[i] = start_call(client, "gated", i);
	wait_until(server_stats().pending == 50 && service.gate.waiting == 1);
	future = start_call(other, "echo", 7);
	wait_until(server_stats().pending == 51);
	settle();
	ck_assert_uint_eq(service.gate.waiting, 1);
	gate_admit(&service.gate, 2);
	finish_call(future, 7);
	gate_open(&service.gate);
	for (int i = 0; i < 50; i++)
		finish_call(futures[i], i);
	client_stop(client);
	client_stop(other);
	server_stop();
}

static void echo_large(void *bytes, size_t index)
{
	const struct weir_bytes input = weir_bytes_of((char *)bytes + index, 6 * MEBIBYTE);
	struct weir_rpc_result output;

	for (int i = 0; i < 2; i++) {
		assert_ok(weir_rpc_call_bytes(client, index % 2 ? "bytes" : "bytes_inline", input,
					      HANG_GUARD, &output));
		assert_same_bytes(output.value, input);
		weir_rpc_result_free(&output);
	}
}

TEST(both_ends_sending_large_messages_at_once_do_not_deadlock)
{
	char *bytes = random_bytes(7 * MEBIBYTE);

	/* Limits that every message passes, so that each end keeps having to wait for the other. */
	server_start((struct weir_rpc_server_config){.max_unsent = 1000, .max_unhandled = 1000});
	client =
		client_start(server_address(), (struct weir_rpc_client_config){.max_unsent = 1000});
	threads_run(4, echo_large, bytes);
	client_stop(client);
	server_stop();
	free(bytes);
}

TEST(past_the_servers_limit_of_pending_calls_callers_are_told_to_retry)
{
	struct weir_future *futures[4];
	struct weir_rpc_client *other;

	server_start((struct weir_rpc_server_config){.max_pending = 4});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	other = client_in_mode(WEIR_RPC_MULTIPLEXED);
	for (int i = 0; i < 4; i++)
		futures[i] = start_call(client, "defer", i);
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, HANG_GUARD, NULL), -EAGAIN, "retry");
	ck_assert(service.runs == 0 && server_stats().refusals == 1);
	assert_echoes(other, "echo", 1);
	for (int i = 0; i < 4; i++) {
		assert_ok(weir_rpc_reply_pack(await_deferred((size_t)i), "i", i));
		finish_call(futures[i], i);
		assert_echoes(client, "echo", i);
	}
	client_stop(client);
	client_stop(other);
	server_stop();
}

static atomic_size_t started, ended;

static bool is_fair_failure(int error)
{
	return error == -ETIMEDOUT || error == -ECANCELED || error == WEIR_ECLOSED;
}

static void check_ending(void *expected, int error, struct weir_bytes value)
{
	int number = -1;

	if (error ? !is_fair_failure(error)
		  : weir_unpack(&value, "i", &number) || number != (intptr_t)expected)
		ck_abort_msg("call %d got %d: %s", (int)(intptr_t)expected, number,
			     weir_error_message());
	ended++;
}

static void act_at_random(struct random *random, int number)
{
	const weir_duration timeout = random_below(random, 4)
					      ? HANG_GUARD
					      : weir_us((double)random_below(random, 300) + 1);
	const char *method = random_below(random, 2) ? "echo" : "echo_inline";
	const struct weir_rpc_call_options options = {check_ending, (void *)(intptr_t)number,
						      random_below(random, 2) ? WEIR_RPC_INLINE
									      : 0};
	const uint64_t style = random_below(random, 8);
	struct weir_future *future = NULL;
	struct weir_rpc_result result;
	int error;

	started++;
	if (style < 4) {
		error = weir_rpc_call(client, method, packed("[i]", number), timeout, &result);
		if (error == -ETIMEDOUT)
			ck_assert_int_lt(timeout.ns, HANG_GUARD.ns);
		check_ending(options.user, error, result.value);
		weir_rpc_result_free(&result);
		return;
	}
	assert_ok(weir_rpc_call_async(client, method, packed("[i]", number), timeout, &options,
				      style < 6 ? &future : NULL));
	if (style == 4)
		weir_future_cancel(future);
	weir_future_free(future);
}

static void act(void *unused, size_t index)
{
	struct random random = random_start(index);
	char filler[2000] = {0};

	(void)unused;
	for (int i = 0; i < 1500; i++) {
		act_at_random(&random, (int)index * 100000 + i);
		/* Over the server's max_message, which costs a connection and the calls on it. */
		if (random_below(&random, 500) == 0)
			assert_ok(weir_rpc_notify(
				client, "m", packed("[B]", weir_bytes_of(filler, sizeof(filler))),
				HANG_GUARD));
	}
}

TEST_EACH(calls_of_every_style_each_end_once_amid_timeouts_cancels_and_lost_connections, MODES)
{
	server_start((struct weir_rpc_server_config){
		.io_threads = 2, .max_message = 1024, .max_pending = 100000});
	client = client_start(
		server_address(),
		(struct weir_rpc_client_config){.mode = mode_of(variant), .max_connections = 3});
	threads_run(6, act, NULL);
	client_stop(client);
	ck_assert_uint_eq(ended, started);
	server_stop();
}

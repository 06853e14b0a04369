/* Calls between our client and our server, in each mode and style. */
#include <stdio.h>

#include "rpc/fixture.h"

static struct weir_rpc_client *client;

static void start(int mode)
{
	server_start((struct weir_rpc_server_config){0});
	client = client_in_mode(mode);
}

static void stop(void)
{
	client_stop(client);
	server_stop();
}

static int call_back(const char *method, int number, weir_duration timeout, unsigned flags,
		     struct ending *ending, struct weir_future **future)
{
	const struct weir_rpc_call_options options = {record_ending, ending, flags};

	return weir_rpc_call_async(client, method, packed("[i]", number), timeout, &options,
				   future);
}

TEST_EACH(a_call_returns_its_result_from_a_worker_or_inline, MODES)
{
	struct weir_rpc_result result;

	start(variant);
	assert_echoes(client, "echo", 1);
	assert_echoes(client, "echo_inline", 2);
	assert_ok(weir_rpc_call(client, "add", packed("[ii]", 40, 2), HANG_GUARD, &result));
	stop();
	assert_same_bytes(result.value, LITERAL("\x2a"));
	weir_rpc_result_free(&result);
	weir_rpc_result_free(&result);
	ck_assert_uint_eq(service.contexts_freed, 1);
}

TEST_EACH(plain_bytes_of_any_size_come_back_the_same, MODES)
{
	static const size_t sizes[] = {0, 1, 255, 256, 4000, 4075, 4096, 65536, 3 * MEBIBYTE};
	char *bytes = random_bytes(3 * MEBIBYTE);

	start(variant);
	for (size_t i = 0; i < 2 * length_of(sizes); i++) {
		const struct weir_bytes input = weir_bytes_of(bytes, sizes[i / 2]);
		struct weir_rpc_result output;

		assert_ok(weir_rpc_call_bytes(client, i % 2 ? "bytes" : "bytes_inline", input,
					      HANG_GUARD, &output));
		assert_same_bytes(output.value, input);
		weir_rpc_result_free(&output);
	}
	assert_fails(weir_rpc_call(client, "bytes", packed("[i]", 1), HANG_GUARD, NULL),
		     WEIR_EREMOTE, "one parameter, which is binary");
	assert_fails(weir_rpc_call_bytes(client, "subscribe", NO_PARAMS, HANG_GUARD, NULL),
		     -EBADMSG, "not binary");
	weir_rpc_peer_free(service.peer);
	stop();
	free(bytes);
}

TEST_EACH(futures_get_their_own_results, MODES)
{
	struct weir_future *futures[300];

	start(variant);
	for (int i = 0; i < 300; i++)
		futures[i] = start_call(client, i % 2 ? "echo" : "echo_inline", i);
	for (int i = 299; i >= 0; i--)
		finish_call(futures[i], i);
	ck_assert_uint_le(client_stats(client).live, variant == WEIR_RPC_EXCLUSIVE ? 16 : 1);
	stop();
}

TEST_EACH(a_callback_runs_once_on_a_worker_or_inline_with_or_without_a_future, MODES)
{
	struct ending endings[4] = {0};
	struct weir_future *futures[2];

	start(variant);
	for (int i = 0; i < 4; i++)
		assert_ok(call_back("echo", i, HANG_GUARD, i % 2 ? WEIR_RPC_INLINE : 0, &endings[i],
				    i < 2 ? &futures[i] : NULL));
	weir_future_free(futures[0]);
	finish_call(futures[1], 1);
	stop();
	for (int i = 0; i < 4; i++)
		ck_assert(endings[i].count == 1 && !endings[i].error && endings[i].number == i);
	ck_assert(pthread_equal(endings[1].thread, endings[3].thread));
	ck_assert(!pthread_equal(endings[0].thread, endings[1].thread));
}

TEST_EACH(a_future_or_callback_times_out_at_its_deadline_and_not_before, MODES)
{
	struct ending ending = {0};
	struct weir_future *future;

	start(variant);
	assert_ok(weir_pool_await_ready(weir_rpc_client_get_pool(client), HANG_GUARD));
	clock_freeze();
	assert_ok(call_back("defer", 0, weir_seconds(5), WEIR_RPC_INLINE, &ending, &future));
	wait_until(service.deferred_count == 1);
	clock_run_for(weir_ms(4999));
	ck_assert(!weir_future_is_done(future));
	clock_run_for(weir_ms(1));
	assert_fails(weir_future_wait(future, NO_WAIT), -ETIMEDOUT, "defer timed out after 5 s");
	clock_thaw();
	assert_ok(weir_rpc_reply(await_deferred(0), NO_PARAMS));
	assert_echoes(client, "echo", 1);
	stop();
	ck_assert(ending.count == 1 && ending.error == -ETIMEDOUT);
	weir_future_free(future);
}

TEST_EACH(a_cancelled_call_ends_at_once_and_its_reply_is_dropped, MODES)
{
	struct ending ending = {0};
	struct weir_future *future;

	start(variant);
	assert_ok(call_back("defer", 0, HANG_GUARD, 0, &ending, &future));
	wait_until(service.deferred_count == 1);
	assert_ok(weir_future_cancel(future));
	wait_until(ending.count == 1);
	ck_assert_int_eq(ending.error, -ECANCELED);
	assert_ok(weir_rpc_reply_pack(await_deferred(0), "i", 9));
	weir_future_free(future);
	weir_future_free(start_call(client, "echo", 1));
	assert_echoes(client, "echo", 2);
	stop();
	ck_assert_int_eq(ending.count, 1);
}

static void call_with_own_number(void *unused, size_t index)
{
	(void)unused;
	assert_echoes(client, "gated", (int)index);
}

static void call_from_eight_threads(void *unused)
{
	threads_run(8, call_with_own_number, unused);
}

TEST_EACH(waiting_callers_share_one_connection_or_have_one_each, MODES)
{
	struct thread *callers;

	start(variant);
	gate_close(&service.gate);
	callers = thread_start(call_from_eight_threads, NULL);
	wait_until(service.gate.waiting == 8);
	if (variant == WEIR_RPC_EXCLUSIVE)
		ck_assert_uint_eq(client_stats(client).claimed, 8);
	else
		ck_assert_uint_eq(server_stats().connections, 1);
	/* One at a time, so that the reader's own call ends while others still wait. */
	for (size_t left = 8; left; left--) {
		gate_admit(&service.gate, 1);
		wait_until(service.runs == 9 - left);
	}
	thread_join(callers);
	stop();
}

TEST_EACH(a_lone_call_wakes_no_other_thread_of_the_client_and_calls_no_malloc, MODES)
{
	uint64_t switches;
	size_t memory_calls;

	start(variant);
	assert_echoes(client, "echo_inline", 0);
	settle();
	switches =
		count_context_switches("weir-rpc-client") + count_context_switches("weir-worker");
	memory_calls = faults_memory_calls_here();
	for (int i = 0; i < 500; i++)
		assert_echoes(client, "echo_inline", i);
	ck_assert_uint_le(faults_memory_calls_here() - memory_calls, 2);
	ck_assert_uint_le(count_context_switches("weir-rpc-client") +
				  count_context_switches("weir-worker"),
			  switches + 20);
	stop();
}

TEST_EACH(small_calls_work_on_both_ends_while_malloc_fails, MODES)
{
	start(variant);
	assert_echoes(client, "echo", 0);
	settle();
	faults_fail_all(FAULT_MEMORY);
	for (int i = 0; i < 200; i++) {
		assert_echoes(client, i % 2 ? "echo" : "echo_inline", i);
		finish_call(start_call(client, "echo_inline", i), i);
	}
	faults_stop();
	stop();
}

TEST(a_multiplexed_pool_grows_with_load_and_shrinks_without_it)
{
	const struct weir_rpc_client_config config = {.max_connections = 3,
						      .idle_timeout = weir_seconds(2)};
	struct weir_future *futures[200];

	server_start((struct weir_rpc_server_config){0});
	client = client_start(server_address(), config);
	for (int i = 0; i < 200; i++) {
		futures[i] = start_call(client, "defer", i);
		wait_until(service.deferred_count == (size_t)i + 1);
		if (i == 30)
			ck_assert_uint_eq(server_stats().connections, 1);
		/* This call found every connection full. */
		if (i == 32 || i == 65) {
			wait_until(client_stats(client).claimed == (size_t)i / 32 + 1);
			settle();
		}
	}
	ck_assert_uint_eq(server_stats().connections, 3);
	for (int i = 0; i < 200; i++) {
		assert_ok(weir_rpc_reply_pack(await_deferred((size_t)i), "i", i));
		finish_call(futures[i], i);
	}
	clock_run_for(weir_seconds(10));
	wait_until(server_stats().connections == 1);
	clock_thaw();
	assert_echoes(client, "echo", 1);
	stop();
}

TEST_EACH(notifications_reach_the_server_in_order_and_destroy_sends_the_last, MODES)
{
	server_start((struct weir_rpc_server_config){0});
	client = client_start(
		server_address(),
		(struct weir_rpc_client_config){.mode = mode_of(variant), .max_connections = 1});
	for (int i = 0; i < 2000; i++) {
		assert_ok(weir_rpc_notify(client, "count", packed("[i]", i), HANG_GUARD));
		assert_ok(weir_rpc_notify(client, "no such method", NO_PARAMS, HANG_GUARD));
	}
	client_stop(client);
	wait_until(service.counted == 2000);
	server_stop();
}

static int hear(void *heard, struct weir_rpc_request *request, struct weir_bytes params)
{
	uint64_t number;

	(void)request;
	assert_ok(weir_unpack(&params, "[U]", &number));
	ck_assert_uint_eq(number, *(atomic_size_t *)heard);
	++*(atomic_size_t *)heard;
	return 0;
}

TEST_EACH(notifications_reach_an_idle_client_in_order, 2 * MODES)
{
	const struct weir_rpc_method method = {"news", hear, variant / MODES ? WEIR_RPC_INLINE : 0};
	static atomic_size_t heard;
	const struct weir_rpc_client_config config = {
		.mode = mode_of(variant), .methods = &method, .method_count = 1, .context = &heard};

	server_start((struct weir_rpc_server_config){0});
	client = client_start(server_address(), config);
	assert_ok(weir_rpc_call(client, "subscribe", NO_PARAMS, HANG_GUARD, NULL));
	assert_contains(weir_rpc_peer_get_address(service.peer), "127.0.0.1:");
	for (int i = 0; i < 5000; i++)
		assert_ok(weir_rpc_peer_notify(service.peer, "news", packed("[i]", i)));
	wait_until(heard == 5000);
	stop();
	assert_fails(weir_rpc_peer_notify(service.peer, "news", NO_PARAMS), WEIR_ECLOSED, "lost");
	weir_rpc_peer_free(service.peer);
}

static void try_to_wait(void *ending, int error, struct weir_bytes value)
{
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, HANG_GUARD, NULL), -EDEADLK,
		     "inline");
	assert_fails(weir_rpc_client_destroy(client, HANG_GUARD), -EDEADLK, "cannot wait");
	assert_ok(weir_rpc_notify(client, "count", packed("[i]", 0), HANG_GUARD));
	record_ending(ending, error, value);
}

static void call_again(void *ending, int error, struct weir_bytes value)
{
	assert_echoes(client, "echo", 5);
	assert_fails(weir_rpc_client_destroy(client, HANG_GUARD), -EDEADLK, "cannot wait");
	record_ending(ending, error, value);
}

TEST_EACH(a_callback_may_wait_for_a_call_unless_it_is_inline, MODES)
{
	struct ending ending = {0};
	const struct weir_rpc_call_options options[] = {{try_to_wait, &ending, WEIR_RPC_INLINE},
							{call_again, &ending, 0}};

	start(variant);
	for (int i = 0; i < 2; i++) {
		assert_ok(weir_rpc_call_async(client, "echo", packed("[i]", i), HANG_GUARD,
					      &options[i], NULL));
		wait_until(ending.count == i + 1);
	}
	wait_until(service.counted == 1);
	stop();
}

TEST(a_bad_call_is_refused_before_anything_is_sent)
{
	const struct weir_rpc_call_options inline_nothing = {.flags = WEIR_RPC_INLINE};
	char *huge = test_calloc(16, MEBIBYTE);
	struct weir_future *future;

	start(WEIR_RPC_MULTIPLEXED);
	assert_fails(weir_rpc_call(client, "echo", LITERAL("\x01"), HANG_GUARD, NULL), -EINVAL,
		     "expected an array, found an integer");
	assert_fails(weir_rpc_call(client, "echo", LITERAL("\x92\x01"), HANG_GUARD, NULL), -EINVAL,
		     "middle of an object");
	assert_fails(weir_rpc_call(client, "echo", LITERAL("\x90\x01"), HANG_GUARD, NULL), -EINVAL,
		     "1 bytes follow");
	assert_fails(weir_rpc_call_bytes(client, "bytes", weir_bytes_of(huge, 16 * MEBIBYTE),
					 HANG_GUARD, NULL),
		     -EMSGSIZE, "max_message");
	assert_fails(weir_rpc_call(client, "echo", NO_PARAMS, NO_WAIT, NULL), -ETIMEDOUT,
		     "not sent");
	assert_fails(weir_rpc_call(client, NULL, NO_PARAMS, HANG_GUARD, NULL), -EINVAL, "method");
	assert_fails(weir_rpc_call(NULL, "echo", NO_PARAMS, HANG_GUARD, NULL), -EINVAL, "client");
	assert_fails(weir_rpc_call_async(client, "echo", NO_PARAMS, HANG_GUARD, NULL, NULL),
		     -EINVAL, "a callback or a future");
	assert_fails(weir_rpc_call_async(client, "echo", NO_PARAMS, HANG_GUARD, &inline_nothing,
					 &future),
		     -EINVAL, "need a callback");
	assert_echoes(client, "echo", 1);
	ck_assert_uint_eq(service.runs, 1);
	stop();
	free(huge);
}

TEST(a_result_that_cannot_be_sent_reaches_the_caller_as_an_error)
{
	struct weir_future *future;

	start(WEIR_RPC_MULTIPLEXED);
	assert_fails(weir_rpc_call(client, "fill", packed("[U]", (uint64_t)16 * MEBIBYTE),
				   HANG_GUARD, NULL),
		     WEIR_EREMOTE, "over max_message");
	future = start_call(client, "defer", 0);
	assert_fails(weir_rpc_reply(await_deferred(0), LITERAL("\x92")), -EINVAL, "bad result");
	assert_fails(weir_future_wait(future, HANG_GUARD), WEIR_EREMOTE, "bad result");
	weir_future_free(future);
	stop();
}

static int reply_twice(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	(void)context;
	(void)params;
	assert_ok(weir_rpc_reply_error(request, "no %s", "thanks"));
	assert_fails(weir_rpc_reply(request, NO_PARAMS), -EALREADY, "answered");
	assert_fails(weir_rpc_server_destroy(server, HANG_GUARD), -EDEADLK, "cannot wait");
	return -EIO;
}

TEST(a_handler_answers_once_and_cannot_destroy_its_own_server)
{
	const struct weir_rpc_method method = {"twice", reply_twice, 0};

	server_start((struct weir_rpc_server_config){.methods = &method, .method_count = 1});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	assert_fails(weir_rpc_call(client, "twice", NO_PARAMS, HANG_GUARD, NULL), WEIR_EREMOTE,
		     "the call to twice failed: no thanks");
	stop();
}

/* Batches and async commands: order, depth, limits and cancellation. */
#include "fixture.h"

TEST(a_batch_of_100000_does_not_deadlock)
{
	const size_t count = 100000;
	struct weir_beanstalk_command *commands = test_calloc(count, sizeof(*commands));
	struct weir_beanstalk_reply *replies = test_calloc(count, sizeof(*replies));
	size_t calls;

	start(NULL);
	for (size_t i = 0; i < count; i++)
		commands[i] = *PUT("t", "a job that is about as long as many real ones are, or so");
	calls = faults_memory_calls_here();
	assert_ok(weir_beanstalk_batch(client, commands, count, weir_seconds(80), replies));
	ck_assert_uint_lt(faults_memory_calls_here() - calls, 50);
	for (size_t i = 0; i < count; i++)
		assert_ok(replies[i].id != i + 1);
	free(commands);
	free(replies);
	stop();
}

/* Either direction alone is more than the sockets hold, so not reading while writing would hang. */
TEST(a_batch_that_is_large_in_both_directions_does_not_deadlock)
{
	static struct weir_beanstalk_command commands[1000];
	static struct weir_beanstalk_reply replies[length_of(commands)];
	static const char body[60000];

	start(NULL);
	for (size_t i = 0; i < length_of(commands); i++)
		commands[i] = i % 2 ? *COMMAND(PEEK, .id = 1)
				    : *COMMAND(PUT, .body = body, .size = sizeof(body));
	assert_ok(weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies));
	for (size_t i = 1; i < length_of(commands); i += 2) {
		assert_ok(replies[i].job->size != sizeof(body));
		weir_beanstalk_reply_clear(&replies[i]);
	}
	stop();
}

TEST(a_batch_is_pipelined_and_goes_on_past_a_refusal)
{
	const struct weir_beanstalk_command commands[] = {*PUT(NULL, "1"), *PUT(NULL, "2"),
							  *PUT(NULL, "3")};
	struct weir_beanstalk_reply replies[length_of(commands)];

	start_script(SCRIPT({"put 0 0 60 1\r\n1\r\nput 0 0 60 1\r\n2\r\nput 0 0 60 1\r\n3\r\n",
			     "JOB_TOO_BIG\r\nDRAINING\r\nINSERTED 5\r\n"}),
		     NULL);
	assert_fails(
		weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies),
		WEIR_BEANSTALK_ETOOBIG, "JOB_TOO_BIG");
	ck_assert_int_eq(replies[1].result, WEIR_BEANSTALK_EDRAINING);
	ck_assert_uint_eq(replies[2].id, 5);
	assert_ok(weir_beanstalk_batch(client, NULL, 0, HANG_GUARD, NULL));
	stop();
}

TEST(one_invalid_command_keeps_a_whole_batch_from_being_sent)
{
	const struct weir_beanstalk_command commands[] = {*PUT("a", "1"), *PUT("a b", "2")};
	struct weir_beanstalk_reply replies[length_of(commands)];

	start(NULL);
	assert_fails(
		weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies),
		-EINVAL, "0x20");
	ck_assert_int_eq(replies[0].result, -ECANCELED);
	ck_assert_int_eq(replies[1].result, -EINVAL);
	ck_assert_uint_eq(server_stat("cmd-put"), 0);
	stop();
}

TEST(a_batch_finishes_each_job_on_its_own_connection)
{
	struct weir_beanstalk_command commands[4];
	struct weir_beanstalk_reply reserved[length_of(commands)], replies[length_of(commands)];

	start(NULL);
	for (size_t i = 0; i < length_of(commands); i++) {
		put("t", "x");
		commands[i] = *COMMAND(RESERVE, .tube = "t", .wait = LONG_WAIT);
	}
	assert_ok(weir_beanstalk_batch(client, commands, 2, HANG_GUARD, reserved));
	assert_ok(weir_beanstalk_batch(client, commands, 2, HANG_GUARD, reserved + 2));
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).claimed, 2);
	for (size_t i = 0; i < length_of(commands); i++)
		commands[i] = *COMMAND(BURY, .job = reserved[(i + 1) % length_of(commands)].job);
	assert_ok(weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies));
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).claimed, 0);
	for (size_t i = 0; i < length_of(commands); i++)
		weir_beanstalk_reply_clear(&reserved[i]);
	stop();
}

static atomic_size_t heard;
static struct gate gate;

static void start_put(struct weir_beanstalk *handle, const char *tube,
		      weir_beanstalk_callback *callback, void *user)
{
	assert_ok(weir_beanstalk_call_async(handle, PUT(tube, "x"), HANG_GUARD, callback, user,
					    NULL));
}

static void count_success(void *unused, struct weir_beanstalk_reply *reply)
{
	(void)unused;
	assert_ok(reply->result);
	heard++;
}

/* Unsynchronised, so that two callbacks at once would also show as a race. */
static void check_order(void *last_id, struct weir_beanstalk_reply *reply)
{
	char name[16];

	pthread_getname_np(pthread_self(), name, sizeof(name));
	ck_assert_str_ne(name, "weir-beanstalk");
	ck_assert_uint_eq(reply->id, ++*(uint64_t *)last_id);
	heard++;
}

TEST(one_threads_callbacks_come_in_order_and_off_the_io_thread)
{
	uint64_t last_id = 0;

	start(NULL);
	for (size_t i = 0; i < 10000; i++)
		start_put(client, i / 1000 % 2 ? "a" : "b", check_order, &last_id);
	wait_until(heard == 10000);
	ck_assert_uint_eq(tube_stat("a", "total-jobs"), 5000);
	stop();
}

TEST(async_commands_are_pipelined)
{
	start_script(SCRIPT({"put 0 0 60 1\r\nx\r\nput 0 0 60 1\r\nx\r\n",
			     "INSERTED 1\r\nINSERTED 2\r\n"}),
		     NULL);
	start_put(client, NULL, count_success, NULL);
	start_put(client, NULL, count_success, NULL);
	wait_until(heard == 2);
	stop();
}

static void block(void *unused, struct weir_beanstalk_reply *reply)
{
	gate_pass(&gate);
	count_success(unused, reply);
}

static void put_by_callback(void *unused)
{
	(void)unused;
	form = BY_CALLBACK;
	put("t", "from another thread, and so on another pipeline");
	take("t", "x");
}

TEST(a_callback_that_blocks_delays_neither_io_nor_other_connections)
{
	start(NULL);
	gate_close(&gate);
	start_put(client, "t", block, NULL);
	wait_until(gate.waiting == 1);
	start_put(client, "t", count_success, NULL);
	form = BY_FUTURE;
	ck_assert_uint_eq(put("t", "behind it on the same connection"), 3);
	thread_join(thread_start(put_by_callback, NULL));
	ck_assert_uint_eq(heard, 0);
	gate_open(&gate);
	wait_until(heard == 2);
	stop();
}

static atomic_size_t accepted;

static void flood(void *size)
{
	static const char body[60000];

	for (; accepted < 3000; accepted++)
		assert_ok(weir_beanstalk_call_async(
			client,
			COMMAND(PUT, .body = body, .size = accepted < 1500 ? *(size_t *)size : 1),
			HANG_GUARD, count_success, NULL, NULL));
}

TEST_EACH(a_caller_that_is_faster_than_the_server_waits_at_the_limits, 2)
{
	size_t size = variant ? 10000 : 1;
	const size_t limit = variant ? ((size_t)4 << 20) / size + 1 : 1024;
	struct thread *thread;

	start(NULL);
	daemon_freeze(&real);
	thread = thread_start(flood, &size);
	wait_until(accepted >= limit);
	settle();
	ck_assert_uint_eq(accepted, limit);
	daemon_thaw(&real);
	thread_join(thread);
	wait_until(heard == 3000);
	stop();
}

TEST_EACH(callbacks_that_have_yet_to_run_count_against_the_limit, 2)
{
	start(CONFIG(.max_pending = 4, .fail_when_full = variant));
	gate_close(&gate);
	for (int i = 0; i < 4; i++)
		start_put(client, NULL, block, NULL);
	assert_fails(
		weir_beanstalk_call_async(client, PUT(NULL, "x"), weir_ms(10), block, NULL, NULL),
		variant ? -EAGAIN : -ETIMEDOUT, "4 callbacks have yet to run");
	gate_open(&gate);
	stop();
	ck_assert_uint_eq(heard, 4);
}

TEST(a_body_counts_against_the_limit_until_its_callback_has_returned)
{
	start(CONFIG(.max_pending_bytes = 2));
	gate_close(&gate);
	start_put(client, NULL, block, NULL);
	start_put(client, NULL, block, NULL);
	wait_until(gate.waiting == 1 && pool_stats(WEIR_BEANSTALK_COMMANDS).claimed == 0);
	assert_fails(
		weir_beanstalk_call_async(client, PUT(NULL, "x"), weir_ms(10), block, NULL, NULL),
		-ETIMEDOUT, "2 callbacks have yet to run");
	gate_open(&gate);
	start_put(client, NULL, block, NULL);
	stop();
	ck_assert_uint_eq(heard, 3);
}

static void put_two_more(void *unused, struct weir_beanstalk_reply *reply)
{
	if (reply->id < 100) {
		start_put(client, NULL, put_two_more, NULL);
		start_put(client, NULL, put_two_more, NULL);
	}
	count_success(unused, reply);
}

TEST(a_callback_can_start_commands_on_its_own_full_pipeline)
{
	start(CONFIG(.max_pending = 1, .max_pending_bytes = 1, .pipelines = 1));
	start_put(client, NULL, put_two_more, NULL);
	wait_until(heard == 199);
	stop();
}

static void keep_the_pipeline_busy(void *should_stop)
{
	while (!*(atomic_bool *)should_stop)
		start_put(client, NULL, count_success, NULL);
}

TEST(a_busy_pipeline_shares_its_connection_with_blocking_calls)
{
	atomic_bool should_stop = false;
	struct thread *thread;

	start(CONFIG(.max_commands = 1));
	thread = thread_start(keep_the_pipeline_busy, &should_stop);
	wait_until(heard > 500);
	put("t", "squeezed in");
	should_stop = true;
	thread_join(thread);
	stop();
}

static struct weir_future *start_future(const struct weir_beanstalk_command *command)
{
	struct weir_future *future;

	assert_ok(weir_beanstalk_call_async(client, command, HANG_GUARD, NULL, NULL, &future));
	return future;
}

TEST(a_put_can_be_cancelled_only_until_it_is_sent)
{
	struct weir_future *sent, *unsent;
	struct weir_beanstalk_reply reply;

	start(NULL);
	daemon_freeze(&real);
	sent = start_future(PUT(NULL, "sent"));
	unsent = start_future(PUT("t", "behind a use"));
	wait_until(daemon_has_unread(&real));
	assert_fails(weir_future_cancel(sent), -EALREADY, "too late");
	assert_ok(weir_future_cancel(unsent));
	assert_fails(weir_beanstalk_take_reply(sent, weir_ms(1), &reply), -EINPROGRESS, "pending");
	ck_assert_int_eq(weir_beanstalk_get_outcome(reply.result), WEIR_BEANSTALK_UNKNOWN);
	daemon_thaw(&real);
	assert_fails(weir_beanstalk_take_reply(unsent, NO_WAIT, &reply), -ECANCELED, "cancelled");
	assert_ok(weir_beanstalk_take_reply(sent, HANG_GUARD, &reply));
	assert_fails(weir_beanstalk_take_reply(sent, NO_WAIT, &reply), -EALREADY, "taken before");
	form = BY_FUTURE;
	ck_assert_uint_eq(put("t", "next"), 2);
	stop();
	weir_future_free(sent);
	weir_future_free(unsent);
}

TEST(a_waiting_reserve_can_be_cancelled)
{
	struct weir_future *future;

	start(NULL);
	future = start_future(COMMAND(RESERVE, .wait = LONG_WAIT));
	wait_until(server_stat("current-waiting") == 1);
	assert_ok(weir_future_cancel(future));
	wait_until(server_stat("current-waiting") == 0);
	weir_future_free(future);
	stop();
}

TEST(a_cancelled_reserve_leaves_the_queue_for_a_connection)
{
	struct weir_beanstalk *held;
	struct weir_future *future;

	start(CONFIG(.max_reserves = 1));
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	clock_freeze();
	future = start_future(COMMAND(RESERVE, .wait = LONG_WAIT));
	settle();
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).waiting, 1);
	weir_future_free(future);
	settle();
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).waiting, 0);
	weir_beanstalk_let_go(held);
	stop();
}

TEST(a_reserve_that_is_given_up_at_any_moment_loses_no_job)
{
	struct random random = random_start(0);

	start(NULL);
	for (int i = 0; i < 100; i++) {
		const int64_t until = clock_real() + (int64_t)random_below(&random, 600000);
		struct weir_future *future;

		put("t", "x");
		future = start_future(COMMAND(RESERVE, .tube = "t", .wait = LONG_WAIT));
		while (clock_real() < until)
			;
		weir_future_free(future);
		take("t", "x");
	}
	stop();
}

TEST(a_reserve_job_that_is_sent_cannot_be_cancelled_as_closing_would_not_undo_it)
{
	struct weir_beanstalk_reply reply;
	struct weir_future *future;

	start(NULL);
	put(NULL, "x");
	daemon_freeze(&real);
	future = start_future(COMMAND(RESERVE_JOB, .id = 1));
	wait_until(daemon_has_unread(&real));
	assert_fails(weir_future_cancel(future), -EALREADY, "too late");
	daemon_thaw(&real);
	assert_ok(weir_beanstalk_take_reply(future, HANG_GUARD, &reply));
	weir_beanstalk_reply_clear(&reply);
	weir_future_free(future);
	stop();
}

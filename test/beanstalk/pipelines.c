/* Async commands: order, depth and limits. */
#include "fixture.h"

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

/* Reserves that wait, timeouts, and a server that goes silent. */
#include <weir/transport.h>

#include "fixture.h"

TEST_EACH(waiting_reserves_never_starve_the_puts_that_wake_them, FORMS)
{
	struct errand errands[4];

	form = variant;
	start(CONFIG(.max_commands = 1, .max_reserves = length_of(errands), .pipelines = 1));
	for (size_t i = 0; i < length_of(errands); i++)
		errand_start(&errands[i], COMMAND(RESERVE, .wait = LONG_WAIT));
	wait_until(server_stat("current-waiting") == length_of(errands));
	for (size_t i = 0; i < length_of(errands); i++)
		put(NULL, "x");
	for (size_t i = 0; i < length_of(errands); i++)
		assert_ok(errand_end(&errands[i]));
	ck_assert_uint_eq(server_stat("current-jobs-reserved"), length_of(errands));
	for (size_t i = 0; i < length_of(errands); i++)
		weir_beanstalk_reply_clear(&errands[i].reply);
	stop();
}

static void await_slices(uint64_t count)
{
	wait_until(server_stat("cmd-reserve-with-timeout") >= count);
}

/* One blocking form and one async, as each second of the server's is a real one. */
TEST_EACH(a_long_reserve_outlives_its_timeout_and_the_io_timeout, 2)
{
	struct errand errand;

	form = variant ? BY_FUTURE : BLOCKING;
	patience = weir_ms(100);
	clock_freeze();
	start(CONFIG(.io_timeout = weir_ms(100)));
	errand_start(&errand, COMMAND(RESERVE, .wait = weir_minutes(1e9)));
	await_slices(1);
	settle();
	clock_advance(weir_seconds(1));
	await_slices(2);
	put(NULL, "late");
	assert_ok(errand_end(&errand));
	ck_assert_str_eq(errand.reply.job->body, "late");
	weir_beanstalk_reply_clear(&errand.reply);
	stop();
}

TEST_EACH(a_wait_is_asked_for_in_slices_that_add_up_to_it, FORMS)
{
	form = variant;
	start_script(SCRIPT({"reserve-with-timeout 30\r\n", "TIMED_OUT\r\n"},
			    {"reserve-with-timeout 30\r\n", "TIMED_OUT\r\n"},
			    {"reserve-with-timeout 6\r\n", "TIMED_OUT\r\n"}),
		     NULL);
	assert_fails(run(client, COMMAND(RESERVE, .wait = weir_seconds(65.5)), NULL),
		     WEIR_BEANSTALK_ENOJOB, "");
	stop();
}

TEST(no_slice_reaches_2_to_the_31_seconds)
{
	start_script(SCRIPT({"reserve-with-timeout 2147483647\r\n", "DEADLINE_SOON\r\n"}),
		     CONFIG(.io_timeout = weir_off()));
	assert_fails(run(client, COMMAND(RESERVE, .wait = {INT64_MAX}), NULL),
		     WEIR_BEANSTALK_EDEADLINE, "");
	stop();
}

TEST_EACH(a_server_gone_silent_ends_a_long_reserve, 2)
{
	struct errand errand;

	form = variant ? BY_FUTURE : BLOCKING;
	clock_freeze();
	start(CONFIG(.io_timeout = weir_ms(100)));
	errand_start(&errand, COMMAND(RESERVE, .wait = LONG_WAIT));
	await_slices(1);
	daemon_freeze(&real);
	settle();
	clock_advance(weir_ms(1100));
	assert_fails(errand_end(&errand), WEIR_BEANSTALK_EUNKNOWN, "silent for 100 ms");
	ck_assert_int_eq(weir_error_cause(), -EHOSTUNREACH);
	stop();
}

TEST_EACH(a_shutdown_ends_reserves_that_wait_for_a_job_or_a_connection, FORMS)
{
	struct errand errands[3];

	form = variant;
	start(CONFIG(.max_reserves = 2));
	clock_freeze();
	for (size_t i = 0; i < length_of(errands); i++)
		errand_start(&errands[i], COMMAND(RESERVE, .wait = LONG_WAIT));
	wait_until(server_stat("current-waiting") == 2 &&
		   pool_stats(WEIR_BEANSTALK_RESERVES).waiting == 1);
	assert_ok(weir_beanstalk_shutdown(client, HANG_GUARD));
	for (size_t i = 0; i < length_of(errands); i++)
		assert_fails(errand_end(&errands[i]), -ESHUTDOWN, "shut");
	assert_fails(run(client, PUT(NULL, "x"), NULL), -ESHUTDOWN, "put was not sent");
	stop();
}

TEST_EACH(an_unanswered_put_is_unknown_after_either_timeout_and_is_not_sent_again, 2 * FORMS)
{
	const bool is_callers = variant >= FORMS;
	struct errand errand;

	form = variant % FORMS;
	patience = is_callers ? weir_ms(50) : HANG_GUARD;
	clock_freeze();
	start(CONFIG(.max_commands = 1, .io_timeout = is_callers ? HANG_GUARD : weir_ms(50)));
	put(NULL, "first");
	daemon_freeze(&real);
	errand_start(&errand, PUT(NULL, "second"));
	wait_until(daemon_has_unread(&real));
	settle();
	clock_advance(weir_ms(50));
	assert_fails(errand_end(&errand), WEIR_BEANSTALK_EUNKNOWN, "the outcome of put is unknown");
	ck_assert_int_eq(weir_error_cause(), is_callers ? -ETIMEDOUT : -EHOSTUNREACH);
	daemon_thaw(&real);
	clock_thaw();
	patience = HANG_GUARD;
	put("other", "third");
	wait_until(tube_stat("default", "total-jobs") == 2);
	ck_assert_uint_eq(server_stat("cmd-put"), 3);
	stop();
}

TEST_EACH(a_command_that_gets_no_connection_in_time_is_unsent, FORMS)
{
	struct weir_beanstalk *held;

	form = variant;
	start(CONFIG(.max_reserves = 1));
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	patience = weir_ms(10);
	assert_fails(run(client, COMMAND(RESERVE, .wait = LONG_WAIT), NULL), -ETIMEDOUT,
		     "was not sent");
	ck_assert_int_eq(weir_beanstalk_get_outcome(-ETIMEDOUT), WEIR_BEANSTALK_UNSENT);
	weir_beanstalk_let_go(held);
	stop();
}

TEST(each_async_command_times_out_at_its_own_deadline)
{
	struct weir_future *futures[3];
	struct weir_beanstalk_reply reply;

	clock_freeze();
	start(NULL);
	daemon_freeze(&real);
	for (size_t i = 0; i < length_of(futures); i++)
		assert_ok(weir_beanstalk_call_async(client, PUT(i == 1 ? "t" : NULL, "x"),
						    weir_seconds(3 - (double)i), NULL, NULL,
						    &futures[i]));
	wait_until(daemon_has_unread(&real));
	for (size_t i = length_of(futures); i--;) {
		settle();
		ck_assert(!weir_future_is_done(futures[i]));
		clock_advance(weir_seconds(1));
		assert_fails(weir_beanstalk_take_reply(futures[i], HANG_GUARD, &reply),
			     i ? -ETIMEDOUT : WEIR_BEANSTALK_EUNKNOWN, "in time");
		weir_future_free(futures[i]);
	}
	daemon_thaw(&real);
	form = BY_FUTURE;
	ck_assert_uint_eq(put(NULL, "gets its own answer, and not the late one"), 2);
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_COMMANDS).retirements[WEIR_REASON_DISCARDED],
			  0);
	stop();
}

static void reserve_and_free(void *held)
{
	weir_beanstalk_job_free(reserve(held, NULL));
}

TEST(an_async_command_times_out_behind_a_blocking_one_on_a_held_connection)
{
	struct weir_future *futures[3];
	struct weir_beanstalk_reply reply;
	struct weir_beanstalk *held;
	struct thread *thread;

	clock_freeze();
	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	thread = thread_start(reserve_and_free, held);
	wait_until(server_stat("current-waiting") == 1);
	for (size_t i = 0; i < length_of(futures); i++)
		assert_ok(weir_beanstalk_call_async(
			held, PUT("t", "x"), weir_seconds(3 - (double)i), NULL, NULL, &futures[i]));
	for (size_t i = length_of(futures); --i;) {
		settle();
		ck_assert(!weir_future_is_done(futures[i]));
		clock_advance(weir_seconds(1));
		wait_until(weir_future_is_done(futures[i]));
		assert_fails(weir_beanstalk_take_reply(futures[i], NO_WAIT, &reply), -ETIMEDOUT,
			     "put was not sent");
	}
	put(NULL, "ends the reserve");
	thread_join(thread);
	assert_ok(weir_beanstalk_take_reply(futures[0], HANG_GUARD, &reply));
	ck_assert_uint_eq(tube_stat("t", "total-jobs"), 1);
	for (size_t i = 0; i < length_of(futures); i++)
		weir_future_free(futures[i]);
	weir_beanstalk_let_go(held);
	stop();
}

/* What a layer has read, and keeps until it is asked again. */
static char withheld[64];
static size_t withheld_size;

static ssize_t read_after_writing(void *unused, struct weir_transport *below, void *data,
				  size_t capacity)
{
	ssize_t size = (ssize_t)withheld_size;

	(void)unused;
	if (size) {
		ck_assert_uint_ge(capacity, withheld_size);
		memcpy(data, withheld, withheld_size);
		withheld_size = 0;
		return size;
	}
	size = weir_transport_read(below, withheld, sizeof(withheld));
	if (size <= 0)
		return size;
	withheld_size = (size_t)size;
	return WEIR_WANT_WRITE;
}

static int push_layer(void *unused, struct weir_conn *conn)
{
	(void)unused;
	return weir_conn_push_layer(conn, &(struct weir_layer){.read = read_after_writing});
}

/* As TLS may. The clock stands still, so no deadline comes to the rescue. */
TEST_EACH(a_receive_that_has_to_write_goes_on_once_the_socket_is_writable, FORMS)
{
	form = variant;
	clock_freeze();
	daemon_start(&real);
	assert_ok(weir_beanstalk_create(
		&client,
		&(struct weir_net_config){.address = real.address, .on_connect = push_layer},
		CONFIG(.max_commands = 1)));
	ck_assert_uint_eq(put("t", "x"), 1);
	stop();
}

/* Ends every slice at once, and takes a second of the client's time over each. */
static void dawdle_over_slices(struct peer *peer)
{
	char byte;

	while (peer_read(peer, &byte, 1)) {
		if (byte != '\n')
			continue;
		settle();
		clock_advance(weir_seconds(1));
		peer_say(peer, "TIMED_OUT\r\n");
	}
}

TEST(what_is_behind_a_waiting_reserve_in_a_batch_gets_its_time_too)
{
	const struct weir_beanstalk_command commands[] = {
		*COMMAND(RESERVE, .wait = weir_seconds(90)),
		*COMMAND(RESERVE, .wait = weir_seconds(90))};
	struct weir_beanstalk_reply replies[length_of(commands)];

	clock_freeze();
	scripted.serve = dawdle_over_slices;
	server_start(&scripted);
	open_client(scripted.address, NULL);
	assert_fails(
		weir_beanstalk_batch(client, commands, length_of(commands), weir_ms(10), replies),
		WEIR_BEANSTALK_ENOJOB, "");
	ck_assert_int_eq(replies[1].result, WEIR_BEANSTALK_ENOJOB);
	stop();
}

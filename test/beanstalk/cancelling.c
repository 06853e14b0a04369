/* Cancelling async commands. */
#include "fixture.h"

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

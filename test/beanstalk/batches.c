/* Batches: depth, order, and what one failure does to the rest. */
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
		assert_that(replies[i].id == i + 1);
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
		assert_that(replies[i].job->size == sizeof(body));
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

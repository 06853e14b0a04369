/* Servers that are down, killed or wrong, and what each command's outcome is then said to be. */
#include <fcntl.h>
#include <unistd.h>

#include "fixture.h"

TEST_EACH(with_the_server_down_a_put_is_unsent_until_it_returns, FORMS)
{
	struct weir_beanstalk *held;

	form = variant;
	daemon_start(&real);
	daemon_kill(&real);
	open_client(real.address, NULL);
	assert_fails(run(client, PUT("t", "x"), NULL), WEIR_BEANSTALK_EUNSENT, "refused");
	ck_assert_int_eq(weir_error_cause(), -ECONNREFUSED);
	assert_fails(weir_beanstalk_hold(client, HANG_GUARD, &held), WEIR_BEANSTALK_EUNSENT,
		     "refused");
	daemon_revive(&real);
	wait_until(run(client, PUT("t", "x"), NULL) != WEIR_BEANSTALK_EUNSENT);
	ck_assert_uint_eq(tube_stat("t", "total-jobs"), 1);
	stop();
}

#define SENDERS 4
#define MOST_PUTS 4000000

/* A put's body is its index here. */
static struct record {
	atomic_int endings;
	int result;
	uint64_t id;
	bool is_on_server;
} records[MOST_PUTS];

static atomic_size_t started, ended, acknowledged[SENDERS], failed;
static atomic_bool should_stop;

static void note(int sender, struct record *record, const struct weir_beanstalk_reply *reply)
{
	record->result = reply->result;
	record->id = reply->id;
	record->endings++;
	++*(reply->result ? &failed : &acknowledged[sender]);
	ended++;
}

static void hear_put(void *record, struct weir_beanstalk_reply *reply)
{
	note(BY_CALLBACK, record, reply);
}

static void send_some(int sender)
{
	struct weir_beanstalk_command commands[16];
	struct weir_beanstalk_reply replies[length_of(commands)];
	struct weir_future *futures[length_of(commands)];
	const size_t count = sender == BLOCKING ? 1 : length_of(commands);
	const size_t first = atomic_fetch_add(&started, count);
	size_t bodies[length_of(commands)];

	ck_assert_uint_le(first + count, MOST_PUTS);
	for (size_t i = 0; i < count; i++) {
		bodies[i] = first + i;
		commands[i] =
			*COMMAND(PUT, .tube = "t", .body = &bodies[i], .size = sizeof(size_t));
		if (sender == BY_CALLBACK)
			assert_ok(weir_beanstalk_call_async(client, &commands[i], HANG_GUARD,
							    hear_put, &records[first + i], NULL));
		if (sender == BY_FUTURE)
			assert_ok(weir_beanstalk_call_async(client, &commands[i], HANG_GUARD, NULL,
							    NULL, &futures[i]));
	}
	if (sender == BY_CALLBACK) {
		wait_until(records[first].endings);
		return;
	}
	if (sender != BY_FUTURE &&
	    weir_beanstalk_batch(client, commands, count, HANG_GUARD, replies))
		assert_contains(weir_error_message(), "put");
	for (size_t i = 0; i < count; i++) {
		if (sender == BY_FUTURE) {
			const int result =
				weir_beanstalk_take_reply(futures[i], HANG_GUARD, &replies[i]);

			ck_assert_int_eq(result, replies[i].result);
			weir_future_free(futures[i]);
		}
		note(sender, &records[first + i], &replies[i]);
	}
}

static void keep_sending(void *sender)
{
	while (!should_stop)
		send_some(*(int *)sender);
}

static void await_progress_by_all(void)
{
	for (size_t i = 0; i < SENDERS; i++) {
		const size_t before = acknowledged[i];

		wait_until(acknowledged[i] >= before + 40);
	}
}

static void mark_jobs_on_server(void)
{
	const size_t count = tube_stat("t", "current-jobs-ready");
	struct weir_beanstalk_command *commands = test_calloc(count, sizeof(*commands));
	struct weir_beanstalk_reply *replies = test_calloc(count, sizeof(*replies));

	for (size_t i = 0; i < count; i++)
		commands[i] = *COMMAND(RESERVE, .tube = "t");
	if (weir_beanstalk_batch(client, commands, count, HANG_GUARD, replies))
		assert_contains(weir_error_message(), "lost the body");
	for (size_t i = 0; i < count; i++) {
		struct record *record;
		size_t index;

		/* Its put cannot be told, and has to be one of the unknown. */
		if (replies[i].result == WEIR_BEANSTALK_ETORN)
			continue;
		assert_ok(replies[i].result);

		memcpy(&index, replies[i].job->body, sizeof(index));
		record = &records[index];
		if (record->is_on_server || (!record->result && record->id != replies[i].id))
			ck_abort_msg("put %zu is there twice, or under another id", index);
		record->is_on_server = true;
		weir_beanstalk_reply_clear(&replies[i]);
	}
	free(commands);
	free(replies);
}

TEST(through_kill_9_each_put_ends_once_and_none_is_lost_or_doubled)
{
	static int senders[SENDERS] = {BLOCKING, BATCHED, BY_FUTURE, BY_CALLBACK};
	struct thread *threads[SENDERS];
	size_t unknown = 0;

	real.has_binlog = true;
	start(NULL);
	for (size_t i = 0; i < SENDERS; i++)
		threads[i] = thread_start(keep_sending, &senders[i]);
	for (int kills = 0; kills < 4; kills++) {
		const size_t failed_before = failed;

		await_progress_by_all();
		/* Every other time, make sure of puts that are sent and unanswered. */
		if (kills % 2) {
			daemon_freeze(&real);
			settle();
		}
		daemon_kill(&real);
		wait_until(failed > failed_before);
		daemon_revive(&real);
	}
	await_progress_by_all();
	should_stop = true;
	for (size_t i = 0; i < SENDERS; i++)
		thread_join(threads[i]);
	wait_until(ended == started);
	mark_jobs_on_server();
	stop();
	for (size_t i = 0; i < started; i++) {
		const struct record *record = &records[i];
		const int expected = record->is_on_server ? 0 : WEIR_BEANSTALK_EUNSENT;

		unknown += record->result == WEIR_BEANSTALK_EUNKNOWN;
		if (record->endings != 1 ||
		    (record->result != expected && record->result != WEIR_BEANSTALK_EUNKNOWN))
			ck_abort_msg("put %zu ended %d times, with %d", i, record->endings,
				     record->result);
	}
	ck_assert_uint_gt(unknown, 0);
}

/* Leaves the binlog as a kill does between the writes of a job's header and of its body. */
static void tear_body(const char *text)
{
	static const char zeros[64];
	char path[128], log[4096];
	const char *body;
	int fd;

	snprintf(path, sizeof(path), "%s/binlog.1", real.folder);
	fd = open(path, O_RDWR | O_CLOEXEC);
	ck_assert_int_eq(read(fd, log, sizeof(log)), sizeof(log));
	body = memmem(log, sizeof(log), text, strlen(text));
	ck_assert(body && pwrite(fd, zeros, strlen(text) + 2, body - log) > 0);
	close(fd);
}

TEST_EACH(a_job_that_a_crash_has_torn_is_buried_and_holds_up_no_other, FORMS)
{
	struct weir_beanstalk_reply reply;

	form = variant;
	real.has_binlog = true;
	start(CONFIG(.max_reserves = 1));
	put("t", "to be torn");
	settle();
	daemon_kill(&real);
	tear_body("to be torn");
	daemon_revive(&real);
	put("t", "whole");
	assert_fails(run(client, COMMAND(PEEK, .id = 1), NULL), WEIR_BEANSTALK_ETORN, "job 1");
	assert_fails(run(client, COMMAND(RESERVE, .tube = "t", .wait = LONG_WAIT), &reply),
		     WEIR_BEANSTALK_ETORN, "now buried");
	ck_assert_uint_eq(reply.id, 1);
	ck_assert_uint_eq(job_stat(1, "buries"), 1);
	take("t", "whole");
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).allocations, 1);
	stop();
}

static const struct {
	const char *answer;
	const char *words;
} untrustworthy[] = {
	{"BAD_FORMAT\r\n", "BAD_FORMAT"},
	{"EXPECTED_CRLF\r\n", "EXPECTED_CRLF"},
	{"UNKNOWN_COMMAND\r\n", "UNKNOWN_COMMAND"},
	{"INTERNAL_ERROR\r\n", "INTERNAL_ERROR"},
	{"DELETED\r\n", "answered put with DELETED"},
	{"HTTP/1.1 400 Bad\x1b Request\r\n", "\"HTTP/1.1 400 Bad? Request\" is no answer"},
	{"RESERVED 1 99999999999999\r\n", "announced 99999999999999 bytes"},
	{NULL, "closed the connection"},
};

TEST_EACH(an_answer_that_cannot_be_trusted_closes_the_connection, FORMS *length_of(untrustworthy))
{
	form = variant % FORMS;
	start_script(SCRIPT({"put 0 0 60 1\r\n1\r\n", untrustworthy[variant / FORMS].answer},
			    {"put 0 0 60 1\r\n2\r\n", "INSERTED 2\r\n"}),
		     CONFIG(.max_commands = 1));
	assert_fails(run(client, PUT(NULL, "1"), NULL), WEIR_BEANSTALK_EUNKNOWN,
		     untrustworthy[variant / FORMS].words);
	put(NULL, "2");
	ck_assert_uint_eq(scripted.accepted, 2);
	stop();
}

TEST_EACH(bytes_that_nobody_asked_for_never_reach_the_next_caller, 2 * FORMS)
{
	form = variant % FORMS;
	start_script(
		SCRIPT({"put 0 0 60 1\r\n1\r\n", variant < FORMS ? "INSERTED 1\r\nINSERTED 9\r\n"
								 : "INSERTED 1\r\nINSERTED 9"},
		       {"put 0 0 60 1\r\n2\r\n", "INSERTED 2\r\n"}),
		CONFIG(.max_commands = 1));
	ck_assert_uint_eq(put(NULL, "1"), 1);
	wait_until(scripted.accepted == 2);
	ck_assert_uint_eq(put(NULL, "2"), 2);
	stop();
}

TEST_EACH(buried_means_that_the_job_exists_and_out_of_memory_keeps_the_connection, FORMS)
{
	struct weir_beanstalk_reply reply;

	form = variant;
	start_script(SCRIPT({"put 0 0 60 1\r\n1\r\n", "OUT_OF_MEMORY\r\n"},
			    {"put 0 0 60 1\r\n2\r\n", "BURIED 18446744073709551615\r\n"}),
		     CONFIG(.max_commands = 1));
	assert_fails(run(client, PUT(NULL, "1"), NULL), WEIR_BEANSTALK_ESERVER, "out of memory");
	assert_ok(run(client, PUT(NULL, "2"), &reply));
	ck_assert(reply.buried && reply.id == UINT64_MAX);
	ck_assert_uint_eq(scripted.accepted, 1);
	stop();
}

TEST(a_failure_in_a_batch_sorts_it_into_done_unknown_and_unsent)
{
	const struct weir_beanstalk_command commands[] = {*PUT(NULL, "1"), *PUT(NULL, "2"),
							  *PUT("a", "3")};
	struct weir_beanstalk_reply replies[length_of(commands)];

	start_script(SCRIPT({"put 0 0 60 1\r\n1\r\n", "INSERTED 1\r\n"},
			    {"put 0 0 60 1\r\n2\r\nuse a\r\n", NULL}),
		     NULL);
	assert_fails(
		weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies),
		WEIR_BEANSTALK_EUNKNOWN, "unknown");
	ck_assert_int_eq(weir_beanstalk_get_outcome(replies[0].result), WEIR_BEANSTALK_DONE);
	ck_assert_int_eq(weir_beanstalk_get_outcome(replies[1].result), WEIR_BEANSTALK_UNKNOWN);
	ck_assert_int_eq(weir_beanstalk_get_outcome(replies[2].result), WEIR_BEANSTALK_UNSENT);
	stop();
}

TEST_EACH(a_put_whose_body_did_not_all_go_out_is_unsent, FORMS)
{
	const size_t size = (size_t)32 << 20; /* more than a socket holds */
	char *body = test_calloc(size, 1);
	struct errand errand;

	form = variant;
	start(NULL);
	put(NULL, "first");
	daemon_freeze(&real);
	errand_start(&errand, COMMAND(PUT, .body = body, .size = size));
	wait_until(daemon_has_unread(&real));
	daemon_kill(&real);
	assert_fails(errand_end(&errand), WEIR_BEANSTALK_EUNSENT, "put was not sent");
	free(body);
	stop();
}

TEST(puts_fail_over_to_the_next_address)
{
	struct daemon spare = {0};
	char addresses[80];

	daemon_start(&real);
	daemon_start(&spare);
	snprintf(addresses, sizeof(addresses), "%s,%s", real.address, spare.address);
	open_client(addresses, CONFIG(.max_commands = 1));
	put("t", "first");
	ck_assert_uint_eq(server_stat("total-jobs"), 1);
	daemon_kill(&real);
	put("t", "second");
	ck_assert_uint_eq(daemon_read(&spare, "stats-tube t", "total-jobs"), 1);
	stop();
	daemon_stop(&spare);
}

TEST(with_rotate_puts_that_run_at_once_spread_over_the_addresses)
{
	struct daemon spare = {0};
	struct errand errands[2];
	char addresses[80];

	daemon_start(&real);
	daemon_start(&spare);
	snprintf(addresses, sizeof(addresses), "%s,%s", real.address, spare.address);
	assert_ok(weir_beanstalk_create(
		&client,
		&(struct weir_net_config){
			.address = addresses, .rotate = true, .failover_delay = HANG_GUARD},
		CONFIG(.size = 2, .max_commands = 2, .io_timeout = HANG_GUARD)));
	daemon_freeze(&real);
	daemon_freeze(&spare);
	errand_start(&errands[0], PUT(NULL, "x"));
	errand_start(&errands[1], PUT(NULL, "x"));
	wait_until(daemon_has_unread(&real) && daemon_has_unread(&spare));
	daemon_thaw(&real);
	daemon_thaw(&spare);
	assert_ok(errand_end(&errands[0]));
	assert_ok(errand_end(&errands[1]));
	ck_assert_uint_eq(server_stat("total-jobs"), 1);
	stop();
	daemon_stop(&spare);
}

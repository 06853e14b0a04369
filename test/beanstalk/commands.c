/* Every verb, in every form, against the real server. */
#include <signal.h>
#include <sys/utsname.h>

#include "fixture.h"

static void assert_found(const struct weir_beanstalk_command *command, uint64_t id,
			 const char *text)
{
	struct weir_beanstalk_reply reply;

	assert_ok(run(client, command, &reply));
	ck_assert_uint_eq(reply.job->id, id);
	ck_assert_uint_eq(reply.job->size, strlen(text));
	ck_assert_str_eq(reply.job->body, text);
	weir_beanstalk_reply_clear(&reply);
}

static void assert_field(struct weir_beanstalk *handle,
			 const struct weir_beanstalk_command *command, const char *name,
			 const char *text)
{
	struct weir_beanstalk_reply reply;

	assert_ok(run(handle, command, &reply));
	ck_assert_pstr_eq(weir_beanstalk_report_get_text(reply.report, name), text);
	weir_beanstalk_reply_clear(&reply);
}

TEST_EACH(a_put_carries_its_priority_delay_and_time_to_run, FORMS)
{
	const weir_duration longest = {UINT32_MAX * WEIR_SECOND};

	form = variant;
	start(NULL);
	ck_assert_uint_eq(put(NULL, "plain"), 1);
	ck_assert_uint_eq(job_stat(1, "ttr"), 60);
	assert_ok(run(client,
		      COMMAND(PUT, .priority = UINT32_MAX, .delay = weir_ms(90001), .ttr = longest),
		      NULL));
	ck_assert_uint_eq(job_stat(2, "pri"), UINT32_MAX);
	ck_assert_uint_eq(job_stat(2, "delay"), 91);
	ck_assert_uint_eq(job_stat(2, "ttr"), UINT32_MAX);
	take("default", "plain");
	stop();
}

TEST_EACH(jobs_are_released_buried_peeked_kicked_and_deleted, FORMS)
{
	struct weir_beanstalk_reply reply;
	struct weir_beanstalk_job *job;

	form = variant;
	start(NULL);
	put("t", "one");
	assert_found(COMMAND(PEEK_READY, .tube = "t"), 1, "one");
	job = reserve(client, "t");
	assert_ok(run(client, COMMAND(TOUCH, .job = job), NULL));
	assert_field(client, COMMAND(STATS_JOB, .job = job), "state", "reserved");
	assert_ok(
		run(client, COMMAND(RELEASE, .job = job, .priority = 7, .delay = LONG_WAIT), NULL));
	weir_beanstalk_job_free(job);
	ck_assert_uint_eq(job_stat(1, "pri"), 7);
	assert_found(COMMAND(PEEK_DELAYED, .tube = "t"), 1, "one");
	assert_ok(run(client, COMMAND(KICK_JOB, .id = 1), NULL));

	assert_ok(run(client, COMMAND(RESERVE_JOB, .id = 1), &reply));
	assert_ok(run(client, COMMAND(BURY, .job = reply.job, .priority = 9), NULL));
	weir_beanstalk_reply_clear(&reply);
	ck_assert_uint_eq(job_stat(1, "pri"), 9);
	assert_found(COMMAND(PEEK_BURIED, .tube = "t"), 1, "one");
	assert_ok(run(client, COMMAND(KICK, .tube = "t", .count = 5), &reply));
	ck_assert_uint_eq(reply.count, 1);

	assert_found(COMMAND(PEEK, .id = 1), 1, "one");
	assert_ok(run(client, COMMAND(DELETE, .id = 1), NULL));
	assert_fails(run(client, COMMAND(PEEK, .id = 1), NULL), WEIR_BEANSTALK_ENOTFOUND, "peek");
	ck_assert_uint_eq(server_stat("cmd-touch"), 1);
	stop();
}

TEST(the_short_calls_do_what_their_commands_do)
{
	struct weir_beanstalk_job *job;
	uint64_t id;

	start(NULL);
	assert_ok(weir_beanstalk_put(client, "t", "abc", 3, HANG_GUARD, &id));
	assert_ok(weir_beanstalk_reserve(client, "t", NO_WAIT, HANG_GUARD, &job));
	assert_ok(weir_beanstalk_job_touch(job, HANG_GUARD));
	assert_ok(weir_beanstalk_job_release(job, 3, NO_WAIT, HANG_GUARD));
	weir_beanstalk_job_free(job);
	ck_assert_uint_eq(job_stat(id, "pri"), 3);
	job = reserve(client, "t");
	assert_ok(weir_beanstalk_job_bury(job, 4, HANG_GUARD));
	weir_beanstalk_job_free(job);
	ck_assert_uint_eq(job_stat(id, "buries"), 1);
	assert_fails(weir_beanstalk_reserve(client, "t", NO_WAIT, HANG_GUARD, &job),
		     WEIR_BEANSTALK_ENOJOB, "no job");
	ck_assert_ptr_null(job);
	stop();
}

TEST_EACH(a_paused_tube_gives_no_job, FORMS)
{
	form = variant;
	start(NULL);
	put("t", "one");
	assert_ok(run(client, COMMAND(PAUSE_TUBE, .tube = "t", .delay = LONG_WAIT), NULL));
	assert_fails(run(client, COMMAND(RESERVE, .tube = "t"), NULL), WEIR_BEANSTALK_ENOJOB, "");
	assert_ok(run(client, COMMAND(PAUSE_TUBE, .tube = "t"), NULL));
	take("t", "one");
	stop();
}

TEST_EACH(statistics_and_lists_are_text_and_not_yaml, FORMS)
{
	struct weir_beanstalk_reply reply;
	struct weir_beanstalk *held;
	struct utsname system;
	uint64_t number;

	form = variant;
	start(NULL);
	put("true", "one");
	uname(&system);
	assert_field(client, COMMAND(STATS), "os", system.version);
	assert_field(client, COMMAND(STATS_TUBE, .tube = "true"), "name", "true");
	assert_field(client, COMMAND(STATS_JOB, .id = 1), "tube", "true");
	assert_field(client, COMMAND(LIST_TUBES), "true", "true");

	assert_ok(run(client, COMMAND(STATS), &reply));
	assert_ok(weir_beanstalk_report_get_number(reply.report, "pid", &number));
	ck_assert_uint_eq(number, (uint64_t)real.pid);
	assert_fails(weir_beanstalk_report_get_number(reply.report, "version", &number), -EINVAL,
		     "not a whole number");
	assert_fails(weir_beanstalk_report_get_number(reply.report, "none", &number), -ENOENT,
		     "none");
	weir_beanstalk_reply_clear(&reply);

	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	assert_ok(run(held, PUT("u", "two"), NULL));
	assert_fails(run(held, COMMAND(RESERVE, .tube = "w"), NULL), WEIR_BEANSTALK_ENOJOB, "");
	assert_field(held, COMMAND(LIST_TUBE_USED), "u", "u");
	assert_field(held, COMMAND(LIST_TUBES_WATCHED), "w", "w");
	assert_field(held, COMMAND(LIST_TUBES_WATCHED), "default", NULL);
	weir_beanstalk_let_go(held);
	stop();
}

TEST_EACH(a_refusal_keeps_the_connection, FORMS)
{
	static const char large[70000];

	form = variant;
	start(CONFIG(.max_commands = 1));
	assert_fails(run(client, COMMAND(PUT, .body = large, .size = sizeof(large)), NULL),
		     WEIR_BEANSTALK_ETOOBIG, "JOB_TOO_BIG");
	assert_fails(run(client, COMMAND(DELETE, .id = UINT64_MAX), NULL), WEIR_BEANSTALK_ENOTFOUND,
		     "");
	ck_assert_int_eq(kill(real.pid, SIGUSR1), 0);
	server_stat("pid"); /* it has had the signal by the time that it answers */
	assert_fails(run(client, PUT(NULL, "x"), NULL), WEIR_BEANSTALK_EDRAINING, "draining");
	assert_ok(run(client, COMMAND(STATS), NULL));
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_COMMANDS).allocations, 1);
	for (int code = WEIR_BEANSTALK_ENOTFOUND; code >= WEIR_BEANSTALK_ELOST; code--)
		ck_assert_int_eq(weir_beanstalk_get_outcome(code), WEIR_BEANSTALK_REFUSED);
	stop();
}

TEST_EACH(a_body_of_commands_nuls_or_nothing_stays_a_body, FORMS)
{
	static const char hostile[] = "\r\nuse x\r\nput 0 0 1 1\r\n\0\r\ndelete 1\r\nquit\r\n";
	static const size_t sizes[] = {0, 1, 2, sizeof(hostile), 8191, 8192, 8193, 16384, 65535};
	static char body[65535];

	form = variant;
	start(NULL);
	for (size_t i = 0; i < sizeof(body); i++)
		body[i] = hostile[i % sizeof(hostile)];
	for (size_t i = 0; i < length_of(sizes); i++) {
		struct weir_beanstalk_job *job;

		assert_ok(
			run(client, COMMAND(PUT, .body = i ? body : NULL, .size = sizes[i]), NULL));
		job = reserve(client, NULL);
		ck_assert_uint_eq(job->size, sizes[i]);
		ck_assert(memcmp(job->body, body, sizes[i]) == 0 && job->body[sizes[i]] == '\0');
		assert_ok(weir_beanstalk_job_delete(job, HANG_GUARD));
		weir_beanstalk_job_free(job);
	}
	ck_assert_uint_eq(server_stat("total-jobs"), length_of(sizes));
	ck_assert_uint_eq(server_stat("cmd-use"), 0);
	stop();
}

TEST_EACH(a_bad_name_or_number_is_refused_before_anything_is_sent, FORMS)
{
	static const char *many[WEIR_BEANSTALK_MAX_TUBES + 2];
	char too_long[WEIR_BEANSTALK_MAX_NAME + 2] = "";
	const char *const names[] = {"a\r\nuse b", "a b", "", "-a", "a,b", "caf\xc3\xa9", too_long};

	memset(too_long, 'a', sizeof(too_long) - 1);
	for (size_t i = 0; i + 1 < length_of(many); i++)
		many[i] = "t";
	form = variant;
	start_script(&(struct step){NULL, NULL}, CONFIG(.max_job_size = 3));
	for (size_t i = 0; i < length_of(names); i++) {
		assert_fails(run(client, PUT(names[i], "x"), NULL), -EINVAL, "a tube's name");
		ck_assert_ptr_null(strpbrk(weir_error_message(), "\r\n"));
		assert_fails(run(client, COMMAND(STATS_TUBE, .tube = names[i]), NULL), -EINVAL,
			     "name");
		assert_fails(run(client, COMMAND(RESERVE, .tubes = TUBES("a", names[i])), NULL),
			     -EINVAL, "name");
	}
	assert_fails(run(client, PUT(NULL, "four"), NULL), -EMSGSIZE, "max_job_size is 3");
	assert_fails(run(client, COMMAND(PUT, .size = 1), NULL), -EINVAL, "body");
	assert_fails(run(client, COMMAND(PUT, .delay = {-1}), NULL), -EINVAL, "delay");
	assert_fails(run(client, COMMAND(PUT, .ttr = weir_seconds(4294967296.0)), NULL), -EINVAL,
		     "ttr");
	assert_fails(run(client, COMMAND(PUT, .tubes = TUBES("a")), NULL), -EINVAL,
		     "only for a reserve");
	assert_fails(run(client, COMMAND(RESERVE, .tubes = many), NULL), -EINVAL, "at most 1024");
	assert_fails(run(client, COMMAND(RESERVE, .tubes = TUBES(NULL)), NULL), -EINVAL, "empty");
	assert_fails(run(client, COMMAND(TOUCH, .id = 1), NULL), -EINVAL, "needs a reserved job");
	assert_fails(run(client, &(struct weir_beanstalk_command){0}, NULL), -EINVAL, "no verb");
	assert_fails(run(client, NULL, NULL), -EINVAL, "command");
	assert_fails(run(NULL, COMMAND(STATS), NULL), -EINVAL, "client");
	patience = NO_WAIT;
	assert_fails(run(client, COMMAND(STATS), NULL), -EINVAL, "positive");
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_COMMANDS).claims, 0);
	stop();
}

TEST_EACH(a_name_of_200_bytes_works_in_every_line, FORMS)
{
	char name[WEIR_BEANSTALK_MAX_NAME + 1] = "";

	memset(name, '-', WEIR_BEANSTALK_MAX_NAME);
	memcpy(name, "Az09+/;.$_()", sizeof("Az09+/;.$_()") - 1);
	form = variant;
	start(NULL);
	put(name, "one");
	assert_field(client, COMMAND(STATS_TUBE, .tube = name), "name", name);
	take(name, "one");
	assert_ok(run(client, COMMAND(PAUSE_TUBE, .tube = name, .delay = weir_seconds(UINT32_MAX)),
		      NULL));
	stop();
}

/* The tube is an argument of each call, whatever state its connection is in. */
#include "fixture.h"

TEST_EACH(use_watch_and_ignore_are_sent_only_where_the_state_differs, FORMS)
{
	form = variant;
	start(CONFIG(.max_commands = 1, .max_reserves = 1));
	put(NULL, "0");
	take("default", "0");
	ck_assert_uint_eq(server_stat("cmd-use") + server_stat("cmd-watch"), 0);
	put("a", "1");
	put("a", "2");
	put("b", "3");
	ck_assert_uint_eq(server_stat("cmd-use"), 2);
	take("a", "1");
	take("a", "2");
	take("b", "3");
	ck_assert_uint_eq(server_stat("cmd-watch"), 2);
	ck_assert_uint_eq(server_stat("cmd-ignore"), 2);
	assert_fails(run(client, COMMAND(RESERVE, .tubes = TUBES("c", "b", "c")), NULL),
		     WEIR_BEANSTALK_ENOJOB, "");
	assert_fails(run(client, COMMAND(RESERVE, .tubes = TUBES("b", "c")), NULL),
		     WEIR_BEANSTALK_ENOJOB, "");
	ck_assert_uint_eq(server_stat("cmd-watch"), 3);
	ck_assert_uint_eq(server_stat("cmd-ignore"), 2);
	stop();
}

static void keep_to_own_tube(void *unused, size_t index)
{
	char tube[32];

	(void)unused;
	snprintf(tube, sizeof(tube), "tube-%zu", index);
	for (int i = 0; i < 40; i++) {
		put(tube, tube);
		take(tube, tube);
	}
}

TEST_EACH(one_callers_tubes_never_affect_anothers, FORMS)
{
	form = variant;
	start(CONFIG(.max_commands = 2, .max_reserves = 2));
	put(NULL, "a decoy, more urgent than any other");
	threads_run(6, keep_to_own_tube, NULL);
	ck_assert_uint_eq(server_stat("current-jobs-ready"), 1);
	ck_assert_uint_eq(job_stat(1, "reserves"), 0);
	stop();
}

TEST_EACH(tubes_are_not_lost_on_a_reconnect, FORMS)
{
	form = variant;
	start(NULL);
	put("a", "before");
	take("a", "before");
	settle();
	daemon_kill(&real);
	daemon_revive(&real);
	put("a", "after");
	ck_assert_uint_eq(tube_stat("a", "current-jobs-ready"), 1);
	take("a", "after");
	stop();
}

TEST(the_server_watches_just_what_each_of_many_random_lists_names)
{
	static const char *const names[] = {"default", "a", "b", "c", "d", "e", "f", "g"};
	struct random random = random_start(0);
	struct weir_beanstalk *held;

	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	for (int round = 0; round < 200; round++) {
		const char *tubes[7] = {0};
		struct weir_beanstalk_reply reply;
		unsigned chosen = 0;

		for (size_t i = 0, count = 1 + random_below(&random, 6); i < count; i++) {
			const uint64_t pick = random_below(&random, length_of(names));

			tubes[i] = names[pick];
			chosen |= 1U << pick;
		}
		assert_fails(run(held, COMMAND(RESERVE, .tubes = tubes), NULL),
			     WEIR_BEANSTALK_ENOJOB, "");
		assert_ok(run(held, COMMAND(LIST_TUBES_WATCHED), &reply));
		ck_assert_uint_eq(reply.report->count, (size_t)__builtin_popcount(chosen));
		for (size_t i = 0; tubes[i]; i++)
			ck_assert(weir_beanstalk_report_get_text(reply.report, tubes[i]));
		weir_beanstalk_reply_clear(&reply);
	}
	weir_beanstalk_let_go(held);
	stop();
}

TEST_EACH(no_put_goes_out_behind_a_refused_use, FORMS)
{
	form = variant;
	start_script(SCRIPT({"use a\r\n", "OUT_OF_MEMORY\r\n"}, {"use a\r\n", "USING a\r\n"},
			    {"put 0 0 60 1\r\n2\r\n", "INSERTED 1\r\n"}),
		     CONFIG(.max_commands = 1));
	assert_fails(run(client, PUT("a", "1"), NULL), WEIR_BEANSTALK_ESERVER,
		     "use: the server is out");
	put("a", "2");
	ck_assert_uint_eq(scripted.accepted, 1);
	stop();
}

TEST_EACH(after_a_refused_watch_nothing_is_assumed_of_the_list, FORMS)
{
	form = variant;
	start_script(SCRIPT({"watch a\r\nwatch b\r\nignore default\r\n",
			     "WATCHING 2\r\nOUT_OF_MEMORY\r\nWATCHING 1\r\n"},
			    {"watch default\r\nignore a\r\nignore b\r\n",
			     "WATCHING 2\r\nWATCHING 1\r\nWATCHING 1\r\n"},
			    {"reserve-with-timeout 0\r\n", "TIMED_OUT\r\n"}),
		     CONFIG(.max_reserves = 1));
	assert_fails(run(client, COMMAND(RESERVE, .tubes = TUBES("a", "b")), NULL),
		     WEIR_BEANSTALK_ESERVER, "watch");
	assert_fails(run(client, COMMAND(RESERVE), NULL), WEIR_BEANSTALK_ENOJOB, "");
	stop();
}

TEST_EACH(puts_pass_those_to_other_tubes_only_if_the_client_groups_them, 2)
{
	const struct weir_beanstalk_command commands[] = {*PUT("a", "1"),
							  *PUT("b", "2"),
							  *PUT("a", "3"),
							  *PUT("b", "4"),
							  *COMMAND(PEEK_READY, .tube = "a"),
							  *PUT("b", "5"),
							  *PUT("a", "6")};
	static const uint64_t ids[][length_of(commands)] = {{1, 2, 3, 4, 1, 5, 6},
							    {1, 3, 2, 4, 1, 5, 6}};
	struct weir_beanstalk_reply replies[length_of(commands)];

	start(CONFIG(.group_puts = variant));
	assert_ok(weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies));
	for (size_t i = 0; i < length_of(commands); i++) {
		ck_assert_uint_eq(replies[i].id, ids[variant][i]);
		weir_beanstalk_reply_clear(&replies[i]);
	}
	ck_assert_uint_eq(server_stat("cmd-use"), variant ? 5 : 7);
	stop();
}

TEST(grouped_async_puts_reach_their_tubes_in_each_tubes_order)
{
	static const char *const names[] = {"default", "a", "b"};
	static struct weir_future *futures[900];
	const char *tubes[length_of(futures)];
	struct random random = random_start(0);
	char body[24];

	start(CONFIG(.group_puts = true));
	daemon_freeze(&real);
	for (size_t i = 0; i < length_of(futures); i++) {
		tubes[i] = names[random_below(&random, length_of(names))];
		snprintf(body, sizeof(body), "%zu", i);
		assert_ok(weir_beanstalk_call_async(client, PUT(tubes[i], body), HANG_GUARD, NULL,
						    NULL, &futures[i]));
	}
	settle();
	daemon_thaw(&real);
	for (size_t i = 0; i < length_of(futures); i++) {
		assert_ok(weir_future_wait(futures[i], HANG_GUARD));
		weir_future_free(futures[i]);
	}
	ck_assert_uint_le(server_stat("cmd-use"), length_of(names));
	for (size_t i = 0; i < length_of(futures); i++) {
		snprintf(body, sizeof(body), "%zu", i);
		take(tubes[i], body);
	}
	stop();
}

TEST(no_grouped_put_goes_out_behind_a_refused_use)
{
	const struct weir_beanstalk_command commands[] = {*PUT("a", "1"), *PUT("b", "2"),
							  *PUT("a", "3")};
	struct weir_beanstalk_reply replies[length_of(commands)];

	start_script(SCRIPT({"use a\r\n", "OUT_OF_MEMORY\r\n"}, {"use b\r\n", "USING b\r\n"},
			    {"put 0 0 60 1\r\n2\r\nuse a\r\n", "INSERTED 1\r\nUSING a\r\n"},
			    {"put 0 0 60 1\r\n3\r\n", "INSERTED 2\r\n"}),
		     CONFIG(.group_puts = true));
	assert_fails(
		weir_beanstalk_batch(client, commands, length_of(commands), HANG_GUARD, replies),
		WEIR_BEANSTALK_ESERVER, "use");
	ck_assert_uint_eq(replies[2].id, 2);
	stop();
}

/* A reserved job, and a held handle, keep their connection. */
#include "fixture.h"

TEST_EACH(a_reserved_job_keeps_its_connection_through_expiry_and_shrinking, FORMS)
{
	struct weir_beanstalk_job *job;
	struct weir_pool *pool;

	form = variant;
	start(NULL);
	pool = weir_beanstalk_get_pool(client, WEIR_BEANSTALK_RESERVES);
	assert_ok(weir_pool_set_target_size(pool, 2));
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	put("t", "one");
	job = reserve(client, "t");
	assert_ok(weir_pool_expire_all(pool));
	assert_ok(weir_pool_set_target_size(pool, 0));
	clock_advance(weir_minutes(30));
	clock_thaw();
	wait_until(pool_stats(WEIR_BEANSTALK_RESERVES).live == 1);
	ck_assert_uint_eq(tube_stat("t", "current-jobs-reserved"), 1);
	assert_ok(run(client, COMMAND(BURY, .job = job), NULL));
	wait_until(pool_stats(WEIR_BEANSTALK_RESERVES).live == 0);
	ck_assert_str_eq(job->body, "one");
	weir_beanstalk_job_free(job);
	stop();
}

TEST_EACH(a_job_whose_connection_died_is_lost_and_nothing_is_sent_on_another, FORMS)
{
	struct weir_beanstalk_job *job;

	form = variant;
	start(NULL);
	put("t", "old");
	job = reserve(client, "t");
	settle();
	daemon_kill(&real);
	daemon_revive(&real);
	ck_assert_uint_eq(put("t", "new, with the same id"), job->id);
	assert_fails(run(client, COMMAND(DELETE, .job = job), NULL), WEIR_BEANSTALK_ELOST,
		     "the reservation of job 1 is lost");
	assert_fails(run(client, COMMAND(DELETE, .job = job), NULL), WEIR_BEANSTALK_ELOST, "lost");
	weir_beanstalk_job_free(job);
	ck_assert_uint_eq(server_stat("cmd-delete"), 0);
	stop();
}

TEST(a_job_that_has_run_out_of_time_is_lost_after_a_warning)
{
	struct weir_beanstalk_job *job;
	struct weir_beanstalk *held;
	int result;

	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	/* The warning lasts for the job's one second, which a busy machine may sleep through. */
	assert_ok(run(held, COMMAND(PUT, .ttr = weir_seconds(1)), NULL));
	do {
		job = reserve(held, NULL);
		result = run(held, COMMAND(RESERVE, .tube = "empty"), NULL);
		if (result == WEIR_BEANSTALK_ENOJOB)
			weir_beanstalk_job_free(job);
	} while (result == WEIR_BEANSTALK_ENOJOB);
	assert_fails(result, WEIR_BEANSTALK_EDEADLINE, "DEADLINE_SOON");
	/* 1.12 can miss a job's deadline until its connection is next used. */
	wait_until(run(held, COMMAND(STATS), NULL) == 0 && server_stat("current-jobs-ready") == 1);
	assert_fails(weir_beanstalk_job_touch(job, HANG_GUARD), WEIR_BEANSTALK_ELOST,
		     "time to run");
	assert_ok(run(held, COMMAND(STATS), NULL));
	weir_beanstalk_job_free(job);
	weir_beanstalk_let_go(held);
	stop();
}

TEST_EACH(a_job_that_is_freed_unfinished_is_ready_again, FORMS)
{
	form = variant;
	start(NULL);
	put("t", "one");
	weir_beanstalk_job_free(reserve(client, "t"));
	take("t", "one");
	ck_assert_uint_eq(server_stat("job-timeouts"), 0);
	stop();
}

TEST(only_a_job_that_is_reserved_can_be_finished)
{
	struct weir_beanstalk_reply peeked;
	struct weir_beanstalk_job *job;

	start(NULL);
	put(NULL, "one");
	assert_ok(run(client, COMMAND(PEEK, .id = 1), &peeked));
	assert_fails(weir_beanstalk_job_delete(peeked.job, HANG_GUARD), -EINVAL, "peeked");
	assert_fails(run(client, COMMAND(DELETE, .job = peeked.job), NULL), -EINVAL,
		     "not reserved");
	assert_fails(weir_beanstalk_job_delete(NULL, HANG_GUARD), -EINVAL, "job");
	weir_beanstalk_reply_clear(&peeked);
	job = reserve(client, NULL);
	assert_fails(weir_beanstalk_job_touch(job, NO_WAIT), -EINVAL, "weir_beanstalk_job_touch");
	assert_ok(weir_beanstalk_job_release(job, 0, NO_WAIT, HANG_GUARD));
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).claimed, 0);
	assert_fails(weir_beanstalk_job_delete(job, HANG_GUARD), -ESTALE, "finished before");
	weir_beanstalk_job_free(job);
	ck_assert_uint_eq(server_stat("cmd-delete"), 0);
	stop();
}

TEST_EACH(a_held_connection_goes_back_after_its_last_job, FORMS)
{
	struct weir_beanstalk_job *jobs[2];
	struct weir_beanstalk *held;

	form = variant;
	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	for (size_t i = 0; i < length_of(jobs); i++) {
		assert_ok(run(held, PUT("t", "x"), NULL));
		jobs[i] = reserve(held, "t");
	}
	weir_beanstalk_let_go(held);
	for (size_t i = 0; i < length_of(jobs); i++) {
		ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).claimed, 1);
		assert_ok(run(client, COMMAND(DELETE, .job = jobs[i]), NULL));
		weir_beanstalk_job_free(jobs[i]);
	}
	wait_until(pool_stats(WEIR_BEANSTALK_RESERVES).idle == 1);
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_RESERVES).claims, 1);
	ck_assert_uint_eq(pool_stats(WEIR_BEANSTALK_COMMANDS).claims, 0);
	stop();
}

TEST_EACH(a_held_connection_never_reconnects, FORMS)
{
	struct weir_beanstalk *held, *nested;

	form = variant;
	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	assert_fails(weir_beanstalk_hold(held, HANG_GUARD, &nested), -EINVAL, "needs a client");
	server_stat("pid");
	daemon_kill(&real);
	daemon_revive(&real);
	for (int i = 0; i < 2; i++)
		assert_fails(run(held, PUT(NULL, "x"), NULL), WEIR_BEANSTALK_EUNSENT, "closed");
	weir_beanstalk_let_go(held);
	stop();
}

static void count_success(void *user, struct weir_beanstalk_reply *reply)
{
	assert_ok(reply->result);
	++*(atomic_size_t *)user;
}

static void mix_forms(void *held, size_t index)
{
	atomic_size_t done = 0;

	(void)index;
	for (size_t i = 0; i < 100; i++) {
		struct weir_beanstalk_job *job;

		assert_ok(weir_beanstalk_call_async(held, PUT("t", "x"), HANG_GUARD, count_success,
						    &done, NULL));
		assert_ok(weir_beanstalk_reserve(held, "t", NO_WAIT, HANG_GUARD, &job));
		assert_ok(weir_beanstalk_call_async(held, COMMAND(DELETE, .job = job), HANG_GUARD,
						    count_success, &done, NULL));
		weir_beanstalk_job_free(job);
	}
	wait_until(atomic_load(&done) == 200);
}

TEST(blocking_and_async_commands_share_a_held_connection_in_order)
{
	struct weir_beanstalk *held;

	start(NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	threads_run(3, mix_forms, held);
	weir_beanstalk_let_go(held);
	ck_assert_uint_eq(server_stat("cmd-delete"), 300);
	wait_until(pool_stats(WEIR_BEANSTALK_RESERVES).idle == 1);
	stop();
}

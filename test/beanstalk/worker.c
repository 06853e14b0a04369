/* The worker helper. */
#include "fixture.h"

#define WORKER(...) (&(struct weir_beanstalk_worker_config){__VA_ARGS__})

static struct weir_beanstalk_worker *worker;
static struct gate gate;
static atomic_size_t handled, errors;
static atomic_int latest_error;

/* The body says what to do. */
static int obey(void *context, struct weir_beanstalk_job *job)
{
	ck_assert_ptr_eq(context, &gate);
	gate_pass(&gate);
	handled++;
	if (strcmp(job->body, "finish it") == 0)
		assert_ok(weir_beanstalk_job_bury(job, 77, HANG_GUARD));
	if (strcmp(job->body, "stop") == 0)
		assert_fails(weir_beanstalk_worker_stop(worker, NO_WAIT), -ETIMEDOUT, "stopping");
	return (int)strtol(job->body, NULL, 10);
}

static void hear_error(void *context, int error)
{
	(void)context;
	ck_assert_str_ne(weir_error_message(), "");
	latest_error = error;
	errors++;
}

static void start_worker(struct weir_beanstalk_worker_config *config)
{
	config->handler = obey;
	config->on_error = hear_error;
	config->context = &gate;
	assert_ok(weir_beanstalk_worker_start(&worker, client, config));
}

static void stop_all(void)
{
	assert_ok(weir_beanstalk_worker_destroy(worker, HANG_GUARD));
	stop();
}

TEST(a_worker_handles_just_n_jobs_at_a_time_from_its_tubes)
{
	start(NULL);
	put(NULL, "not for it");
	for (int i = 0; i < 200; i++)
		put(i % 2 ? "a" : "b", "0");
	gate_close(&gate);
	start_worker(WORKER(.tubes = TUBES("a", "b"), .concurrency = 4));
	wait_until(gate.waiting == 4);
	ck_assert_uint_eq(server_stat("current-jobs-reserved"), 4);
	gate_open(&gate);
	wait_until(server_stat("current-waiting") == 4);
	ck_assert_uint_eq(handled, 200);
	ck_assert_uint_eq(server_stat("cmd-delete"), 200);
	ck_assert_uint_eq(server_stat("current-jobs-ready"), 1);
	stop_all();
	ck_assert_uint_eq(errors, 0);
}

TEST(a_job_is_buried_at_once_or_after_its_attempts_and_keeps_its_priority)
{
	static const char *const verdicts[] = {"2", "1", "-5", "finish it"};
	static const uint64_t releases[] = {0, 2, 2, 0};

	start(NULL);
	for (size_t i = 0; i < length_of(verdicts); i++)
		assert_ok(run(client,
			      COMMAND(PUT, .body = verdicts[i], .size = strlen(verdicts[i]),
				      .priority = 77),
			      NULL));
	start_worker(WORKER(.max_attempts = 3, .retry_delay = weir_off()));
	wait_until(server_stat("current-jobs-buried") == length_of(verdicts));
	for (size_t i = 0; i < length_of(verdicts); i++) {
		ck_assert_uint_eq(job_stat(i + 1, "releases"), releases[i]);
		ck_assert_uint_eq(job_stat(i + 1, "pri"), 77);
	}
	stop_all();
	ck_assert_uint_eq(errors, 0);
}

TEST(the_retry_delay_doubles_up_to_an_hour)
{
	static const uint64_t delays[] = {1000, 2000, 3600, 3600};

	start(NULL);
	put(NULL, "1");
	start_worker(WORKER(.retry_delay = weir_seconds(1000)));
	for (size_t i = 0; i < length_of(delays); i++) {
		wait_until(job_stat(1, "releases") == i + 1);
		ck_assert_uint_eq(job_stat(1, "delay"), delays[i]);
		assert_ok(run(client, COMMAND(KICK_JOB, .id = 1), NULL));
	}
	wait_until(job_stat(1, "buries") == 1);
	stop_all();
}

TEST(a_long_job_is_touched_and_a_short_one_is_not)
{
	start(NULL);
	clock_freeze();
	put(NULL, "0");
	start_worker(WORKER(0));
	wait_until(server_stat("cmd-delete") == 1);
	gate_close(&gate);
	put(NULL, "0");
	wait_until(gate.waiting == 1);
	for (uint64_t touches = 0; touches < 3; touches++) {
		ck_assert_uint_eq(server_stat("cmd-touch"), touches);
		settle();
		clock_advance(weir_ms(300));
		wait_until(server_stat("cmd-touch") > touches);
	}
	gate_open(&gate);
	wait_until(server_stat("cmd-delete") == 2);
	stop_all();
}

TEST(touches_can_meet_the_end_of_a_job_at_any_moment)
{
	start(NULL);
	for (int i = 0; i < 500; i++)
		put(NULL, i % 2 ? "0" : "finish it");
	start_worker(WORKER(.concurrency = 3, .touch_interval = weir_us(20)));
	wait_until(server_stat("cmd-delete") == 250 && server_stat("cmd-bury") == 250);
	stop_all();
	ck_assert_uint_eq(errors, 0);
}

TEST(a_worker_reports_a_lost_job_and_reconnects)
{
	start(NULL);
	gate_close(&gate);
	put("t", "0");
	start_worker(WORKER(.tube = "t", .touch_interval = weir_off()));
	wait_until(gate.waiting == 1);
	daemon_kill(&real);
	gate_open(&gate);
	wait_until(errors >= 3);
	ck_assert_int_eq(latest_error, WEIR_BEANSTALK_EUNSENT);
	daemon_revive(&real);
	wait_until(run(client, PUT("t", "0"), NULL) == 0);
	wait_until(server_stat("cmd-delete") == 1);
	ck_assert_uint_eq(handled, 2);
	stop_all();
}

TEST(a_stop_finishes_the_job_in_hand_and_takes_no_other)
{
	start(NULL);
	gate_close(&gate);
	put(NULL, "0");
	start_worker(WORKER(.concurrency = 3));
	wait_until(gate.waiting == 1 && server_stat("current-waiting") == 2);
	assert_fails(weir_beanstalk_worker_stop(worker, NO_WAIT), -ETIMEDOUT, "stopping");
	wait_until(server_stat("current-waiting") == 0);
	put(NULL, "0");
	gate_open(&gate);
	assert_ok(weir_beanstalk_worker_stop(worker, HANG_GUARD));
	ck_assert_uint_eq(server_stat("cmd-delete"), 1);
	ck_assert_uint_eq(job_stat(2, "reserves"), 0);
	stop_all();
	ck_assert_uint_eq(errors, 0);
}

TEST(a_handler_can_stop_its_worker)
{
	start(NULL);
	put(NULL, "stop");
	put(NULL, "0");
	start_worker(WORKER(0));
	wait_until(server_stat("cmd-delete") == 1);
	stop_all();
	ck_assert_uint_eq(handled, 1);
}

TEST(a_running_handler_outlives_the_worker_and_the_client)
{
	start(NULL);
	gate_close(&gate);
	put(NULL, "0");
	start_worker(WORKER(.concurrency = 2));
	wait_until(gate.waiting == 1);
	assert_fails(weir_beanstalk_destroy(client, NO_WAIT), -ETIMEDOUT, "closed");
	client = NULL;
	assert_fails(weir_beanstalk_worker_destroy(worker, NO_WAIT), -ETIMEDOUT, "busy");
	gate_open(&gate);
	wait_until(latest_error == WEIR_BEANSTALK_ELOST);
	wait_until(server_stat("current-jobs-ready") == 1);
	stop();
}

TEST(a_bad_worker_config_is_refused)
{
	start(CONFIG(.max_reserves = 2));
	assert_fails(weir_beanstalk_worker_start(&worker, client, WORKER(0)), -EINVAL, "handler");
	assert_fails(weir_beanstalk_worker_start(&worker, client,
						 WORKER(.handler = obey, .tube = "a b")),
		     -EINVAL, "name");
	assert_fails(weir_beanstalk_worker_start(&worker, client,
						 WORKER(.handler = obey, .concurrency = 3)),
		     -EINVAL, "max_reserves is 2");
	stop();
}

/* Making a client, shutting it down, and running out of memory. */
#include "beanstalk/client.h"
#include "fixture.h"

static int create(const char *address, const struct weir_beanstalk_config *config)
{
	return weir_beanstalk_create(&client, &(struct weir_net_config){.address = address},
				     config);
}

TEST(a_bad_config_is_refused)
{
	assert_fails(create("no port", NULL), -EINVAL, "address");
	assert_fails(create("unix:@unused", CONFIG(.size = 3, .max_commands = 2)), -EINVAL,
		     "max_commands");
	assert_fails(create("unix:@unused", CONFIG(.max_job_size = SIZE_MAX)), -EINVAL,
		     "max_job_size");
	assert_fails(create("unix:@unused", CONFIG(.pipelines = SIZE_MAX)), -EINVAL, "pipelines");
	assert_fails(weir_beanstalk_create(&client, NULL, NULL), -EINVAL, "net");
	ck_assert_ptr_null(client);
	ck_assert_uint_eq(count_threads("weir-"), 0);
}

TEST(clients_without_a_name_have_pools_that_metrics_can_tell_apart)
{
	daemon_start(&real);
	for (int i = 0; i < 2; i++) {
		open_client(real.address, CONFIG(.name = i ? "" : NULL));
		ck_assert_str_eq(weir_pool_get_name(
					 weir_beanstalk_get_pool(client, WEIR_BEANSTALK_COMMANDS)),
				 i ? "beanstalk-2-commands" : "beanstalk-1-commands");
		assert_ok(weir_beanstalk_destroy(client, HANG_GUARD));
		client = NULL;
	}
	stop();
}

TEST(an_idle_client_wakes_no_thread)
{
	uint64_t switches;

	form = BY_CALLBACK;
	start(CONFIG(.name = "mail"));
	ck_assert_str_eq(
		weir_pool_get_name(weir_beanstalk_get_pool(client, WEIR_BEANSTALK_RESERVES)),
		"mail-reserves");
	put(NULL, "x");
	clock_freeze();
	settle();
	switches = count_context_switches("weir-beanstalk");
	clock_run_for(weir_minutes(2));
	ck_assert_uint_eq(count_context_switches("weir-beanstalk"), switches);
	stop();
}

TEST(the_io_thread_starts_with_the_first_async_command_that_can_start_it)
{
	start(NULL);
	put(NULL, "blocking");
	settle();
	ck_assert_uint_eq(count_threads("weir-beanstalk"), 0);
	form = BY_FUTURE;
	faults_fail_all(FAULT_THREAD);
	assert_fails(run(client, PUT(NULL, "never sent"), NULL), -EAGAIN, "weir-beanstalk");
	faults_stop();
	ck_assert_uint_eq(put(NULL, "async"), 2);
	ck_assert_uint_eq(count_threads("weir-beanstalk"), 1);
	stop();
}

TEST(the_io_thread_may_use_the_cores_of_the_clients_maker_and_not_just_its_first_users)
{
	cpu_set_t all, one, its;

	assert_ok(sched_getaffinity(0, sizeof(all), &all));
	start(NULL);
	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	form = BY_FUTURE;
	put(NULL, "async");
	assert_ok(pthread_getaffinity_np(client->client->loop.thread, sizeof(its), &its));
	ck_assert(CPU_EQUAL(&its, &all));
	stop();
}

static atomic_size_t successes, endings;

static void count(void *unused, struct weir_beanstalk_reply *reply)
{
	(void)unused;
	successes += !reply->result;
	endings++;
}

TEST(destroying_waits_for_accepted_commands_and_their_callbacks)
{
	start(NULL);
	for (int i = 0; i < 1000; i++)
		assert_ok(weir_beanstalk_call_async(client, PUT("t", "x"), HANG_GUARD, count, NULL,
						    NULL));
	stop();
	ck_assert_uint_eq(successes, 1000);
}

static void shut_down(void *unused)
{
	(void)unused;
	assert_ok(weir_beanstalk_shutdown(client, HANG_GUARD));
}

TEST_EACH(a_shutdown_waits_for_a_reserved_job_to_be_finished, FORMS)
{
	struct weir_beanstalk_job *job;
	struct thread *thread;

	form = variant;
	start(NULL);
	put(NULL, "x");
	job = reserve(client, NULL);
	thread = thread_start(shut_down, NULL);
	wait_until(run(client, COMMAND(STATS), NULL) == -ESHUTDOWN);
	settle();
	ck_assert(!thread_is_done(thread));
	assert_ok(run(client, COMMAND(DELETE, .job = job), NULL));
	thread_join(thread);
	stop();
	weir_beanstalk_job_free(job);
}

TEST(a_job_and_a_held_connection_outlive_their_client)
{
	struct weir_beanstalk_job *job;
	struct weir_beanstalk *held;

	start(NULL);
	put(NULL, "x");
	job = reserve(client, NULL);
	assert_ok(weir_beanstalk_hold(client, HANG_GUARD, &held));
	assert_fails(weir_beanstalk_destroy(client, weir_ms(1)), -ETIMEDOUT, "2 connections");
	client = NULL;
	wait_until(server_stat("current-jobs-ready") == 1);
	for (form = 0; form < FORMS; form++)
		assert_fails(run(held, PUT(NULL, "x"), NULL), -ESHUTDOWN, "shutting down");
	assert_fails(weir_beanstalk_job_delete(job, HANG_GUARD), WEIR_BEANSTALK_ELOST,
		     "shutting down");
	weir_beanstalk_let_go(held);
	weir_beanstalk_job_free(job);
	stop();
}

TEST_EACH(a_shutdown_that_times_out_ends_the_commands_in_flight, FORMS)
{
	struct errand errand;

	form = variant;
	start(NULL);
	daemon_freeze(&real);
	errand_start(&errand, PUT(NULL, "x"));
	wait_until(daemon_has_unread(&real));
	assert_fails(weir_beanstalk_shutdown(client, NO_WAIT), -ETIMEDOUT, "1 connections");
	assert_fails(errand_end(&errand), WEIR_BEANSTALK_EUNKNOWN, "shutting down");
	stop();
}

static void destroy_client(void *unused, struct weir_beanstalk_reply *reply)
{
	wait_until(endings == 1);
	assert_ok(weir_beanstalk_destroy(client, HANG_GUARD));
	count(unused, reply);
}

TEST(a_callback_can_destroy_the_client)
{
	start(NULL);
	assert_ok(weir_beanstalk_call_async(client, PUT(NULL, "x"), HANG_GUARD, destroy_client,
					    NULL, NULL));
	endings = 1;
	wait_until(endings == 2);
	client = NULL;
	stop();
}

static atomic_size_t starts;

static void call_until_shut_down(void *is_abrupt, size_t index)
{
	int result = 0;

	if (index == 0) {
		wait_until(starts > 20);
		ck_assert(weir_beanstalk_shutdown(client, is_abrupt ? NO_WAIT : HANG_GUARD) == 0 ||
			  is_abrupt);
		return;
	}
	while (result != -ESHUTDOWN) {
		struct weir_beanstalk_command *command =
			index % 2 ? PUT("t", "x")
				  : COMMAND(RESERVE, .tube = "t", .wait = LONG_WAIT);

		if (index < 3) {
			result = weir_beanstalk_call(client, command, HANG_GUARD, NULL);
			continue;
		}
		result = weir_beanstalk_call_async(client, PUT("t", "x"), HANG_GUARD, count, NULL,
						   NULL);
		starts += !result;
	}
}

TEST_EACH(a_shutdown_in_mid_traffic_ends_every_call_once, 10)
{
	start(CONFIG(.max_pending = 16));
	threads_run(5, call_until_shut_down, variant % 2 ? &variant : NULL);
	stop();
	ck_assert_uint_eq(endings, starts);
}

static size_t unsent_puts, other_puts;

static bool try_a_round_trip(void)
{
	struct weir_beanstalk_reply reply = {0};
	int result = create(real.address, CONFIG(.io_timeout = HANG_GUARD));

	if (result) {
		ck_assert(result == -ENOMEM || result == -EAGAIN);
		return false;
	}
	result = run(client, PUT("t", "x"), NULL);
	++*(weir_beanstalk_get_outcome(result) == WEIR_BEANSTALK_UNSENT ? &unsent_puts
									: &other_puts);
	if (!result)
		result = run(client, COMMAND(RESERVE, .tubes = TUBES("t", "u")), &reply);
	if (!result)
		result = run(client, COMMAND(STATS_JOB, .job = reply.job), NULL);
	if (!result)
		result = run(client, COMMAND(DELETE, .job = reply.job), NULL);
	weir_beanstalk_reply_clear(&reply);
	assert_ok(weir_beanstalk_destroy(client, HANG_GUARD));
	client = NULL;
	return !result;
}

TEST_EACH(any_one_failure_of_memory_or_a_thread_is_survived_and_told_truly, FORMS)
{
	bool has_failed = true;

	form = variant;
	daemon_start(&real);
	for (size_t nth = 1; has_failed; nth++) {
		bool has_worked;

		faults_fail_nth(FAULT_ANY, nth);
		has_worked = try_a_round_trip();
		has_failed = faults_stop();
		ck_assert(has_worked || has_failed);
		ck_assert_uint_eq(server_stat("total-jobs"), other_puts);
	}
	ck_assert_uint_gt(unsent_puts, 0);
	stop();
}

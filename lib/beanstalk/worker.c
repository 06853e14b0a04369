/*
 * The worker helper. It has a hand for each job that it may run at once: a long
 * task on one of Weir's threads, which reserves, handles and finishes jobs with
 * blocking calls. While the handler runs, a timer touches the job with async ones.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/sized.h"
#include "base/threads.h"
#include "base/worker.h"
#include "beanstalk/async.h"
#include "beanstalk/line.h"

#define DEFAULT_ATTEMPTS 5
#define DEFAULT_TOUCH_INTERVAL (300 * WEIR_MILLISECOND)
#define LONGEST_RETRY_DELAY (60 * WEIR_MINUTE)
/* The pause after a failure to reserve doubles from the one to the other. */
#define FIRST_PAUSE (50 * WEIR_MILLISECOND)
#define LONGEST_PAUSE (2 * WEIR_SECOND)
/* A claim cannot be interrupted, so it is made in slices, with a look for a stop between them. */
#define CLAIM_SLICE (250 * WEIR_MILLISECOND)
/* An idle hand gives its connection back this often, which lets that expire. */
#define RESERVE_WAIT WEIR_MINUTE

struct hand {
	struct weir_task task;
	struct weir_beanstalk_worker *worker;
	struct line *reserving; /* under the worker's lock */

	/* The timer's, from when it is armed until it is cancelled. */
	struct weir_timer timer;
	struct weir_beanstalk_job *job;
	struct weir_future *touch;
};

struct weir_beanstalk_worker {
	struct weir_ref ref;
	struct client *client;
	struct weir_beanstalk_worker_config config; /* with the defaults, and without the tubes */
	struct weir_beanstalk_command reserve;
	struct hand *hands;
	bool uses_threads;

	pthread_mutex_t lock; /* comes before any line's */
	struct weir_bell changed;
	bool is_stopping;
	size_t working;
	const char *memory[];
};

static weir_duration timeout_of(const struct weir_beanstalk_worker *worker)
{
	return worker->client->config.io_timeout;
}

static void tell_error(const struct weir_beanstalk_worker *worker, int error)
{
	if (error && worker->config.on_error)
		worker->config.on_error(worker->config.context, error);
}

/* Waits until the deadline, unless the worker stops first; and says whether it is stopping. */
static bool stops_by(struct weir_beanstalk_worker *worker, int64_t deadline)
{
	bool in_time = deadline != 0;
	bool is_stopping;

	pthread_mutex_lock(&worker->lock);
	while (!worker->is_stopping && in_time)
		in_time = weir__bell_wait_outside(&worker->changed, &worker->lock, deadline);
	is_stopping = worker->is_stopping;
	pthread_mutex_unlock(&worker->lock);
	return is_stopping;
}

/* Reserving. */

static int hold(struct weir_beanstalk_worker *worker, struct weir_beanstalk **held)
{
	const int64_t deadline = weir__deadline(timeout_of(worker));

	for (;;) {
		const int error = weir_beanstalk_hold(&worker->client->handle,
						      (weir_duration){CLAIM_SLICE}, held);

		if (error != -ETIMEDOUT || weir__clock_now() >= deadline)
			return error;
		if (stops_by(worker, 0))
			return -ESHUTDOWN;
	}
}

/* Shows a stop which line to end. False if the worker is stopping already. */
static bool expose_to_stop(struct hand *hand, struct line *line)
{
	struct weir_beanstalk_worker *worker = hand->worker;
	bool goes_on;

	pthread_mutex_lock(&worker->lock);
	goes_on = !worker->is_stopping;
	hand->reserving = goes_on ? line : NULL;
	pthread_mutex_unlock(&worker->lock);
	return goes_on;
}

static int reserve(struct hand *hand, struct weir_beanstalk_job **job)
{
	struct weir_beanstalk_worker *worker = hand->worker;
	struct weir_beanstalk_reply reply = {0};
	struct weir_beanstalk *held;
	int error = hold(worker, &held);

	if (error)
		return error;
	error = expose_to_stop(hand, held->held)
			? weir_beanstalk_call(held, &worker->reserve, timeout_of(worker), &reply)
			: -ESHUTDOWN;
	expose_to_stop(hand, NULL);
	weir_beanstalk_let_go(held);
	*job = reply.job;
	return error;
}

/* Handling. */

/* On the timer thread. At most one touch is in flight. */
static void touch(struct weir_timer *timer)
{
	struct hand *hand = container_of(timer, struct hand, timer);
	const struct weir_beanstalk_worker *worker = hand->worker;
	const struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_TOUCH,
						       .job = hand->job};

	if (!hand->touch || weir_future_is_done(hand->touch)) {
		weir_future_free(hand->touch);
		/* A failure that matters will also meet the command that finishes the job. */
		weir__call_without_waiting(&worker->client->handle, &command, timeout_of(worker),
					   &hand->touch);
	}
	weir__timer_arm(timer, weir__deadline(worker->config.touch_interval));
}

static int run_handler(struct hand *hand, struct weir_beanstalk_job *job)
{
	const struct weir_beanstalk_worker_config *config = &hand->worker->config;
	int verdict;

	hand->job = job;
	weir__timer_arm(&hand->timer, weir__deadline(config->touch_interval));
	verdict = config->handler(config->context, job);
	weir__timer_cancel(&hand->timer);
	weir_future_free(hand->touch);
	hand->touch = NULL;
	return verdict;
}

static weir_duration retry_delay(const struct weir_beanstalk_worker *worker, uint64_t retries)
{
	weir_duration delay = worker->config.retry_delay;

	for (; retries && delay.ns && delay.ns < LONGEST_RETRY_DELAY; retries--)
		delay.ns = weir__earlier(2 * delay.ns, LONGEST_RETRY_DELAY);
	return delay;
}

/* The server remembers the job's priority, and how often it was released. */
static int retry_or_bury(const struct weir_beanstalk_worker *worker, struct weir_beanstalk_job *job,
			 bool buries)
{
	const struct weir_beanstalk_command stats = {.verb = WEIR_BEANSTALK_STATS_JOB, .job = job};
	const weir_duration timeout = timeout_of(worker);
	struct weir_beanstalk_reply reply;
	uint64_t priority = 0, retries = 0;
	int error = weir_beanstalk_call(&worker->client->handle, &stats, timeout, &reply);

	if (!error)
		error = weir_beanstalk_report_get_number(reply.report, "pri", &priority);
	if (!error)
		error = weir_beanstalk_report_get_number(reply.report, "releases", &retries);
	weir_beanstalk_reply_clear(&reply);
	if (error)
		return error;
	if (buries || retries >= worker->config.max_attempts - 1)
		return weir_beanstalk_job_bury(job, (uint32_t)priority, timeout);
	return weir_beanstalk_job_release(job, (uint32_t)priority, retry_delay(worker, retries),
					  timeout);
}

static void handle(struct hand *hand, struct weir_beanstalk_job *job)
{
	const struct weir_beanstalk_worker *worker = hand->worker;
	const int verdict = run_handler(hand, job);
	const int error = verdict == WEIR_BEANSTALK_JOB_DONE
				  ? weir_beanstalk_job_delete(job, timeout_of(worker))
				  : retry_or_bury(worker, job, verdict == WEIR_BEANSTALK_JOB_BURY);

	weir_beanstalk_job_free(job);
	/* -ESTALE says that the handler has finished it. */
	if (error != -ESTALE)
		tell_error(worker, error);
}

static void work(struct weir_task *task)
{
	struct hand *hand = container_of(task, struct hand, task);
	struct weir_beanstalk_worker *worker = hand->worker;
	int64_t pause = 0;

	while (!stops_by(worker, pause ? weir__clock_now() + pause : 0)) {
		struct weir_beanstalk_job *job = NULL;
		const int error = reserve(hand, &job);

		if (error == -ESHUTDOWN)
			break;
		if (error && error != WEIR_BEANSTALK_ENOJOB) {
			tell_error(worker, error);
			pause = pause ? weir__earlier(2 * pause, LONGEST_PAUSE) : FIRST_PAUSE;
			continue;
		}
		pause = 0;
		if (job)
			handle(hand, job);
	}
	pthread_mutex_lock(&worker->lock);
	worker->working--;
	pthread_mutex_unlock(&worker->lock);
	weir__bell_ring(&worker->changed);
	weir__ref_drop(&worker->ref);
}

/* Starting and stopping. */

static void free_worker(struct weir_ref *ref)
{
	struct weir_beanstalk_worker *worker = container_of(ref, struct weir_beanstalk_worker, ref);

	if (worker->uses_threads)
		weir__threads_release_by(0);
	weir__ref_drop(&worker->client->ref);
	pthread_mutex_destroy(&worker->lock);
	free(worker->hands);
	free(worker);
}

static int complete_config(struct weir_beanstalk_worker_config *config, const struct client *client)
{
	if (!config->concurrency)
		config->concurrency = 1;
	if (!config->max_attempts)
		config->max_attempts = DEFAULT_ATTEMPTS;
	if (config->retry_delay.ns <= 0)
		config->retry_delay.ns = config->retry_delay.ns ? 0 : WEIR_SECOND;
	config->retry_delay.ns = weir__earlier(config->retry_delay.ns, UINT32_MAX * WEIR_SECOND);
	config->touch_interval.ns = weir__setting(config->touch_interval, DEFAULT_TOUCH_INTERVAL);
	config->tube = NULL;
	config->tubes = NULL;
	if (!config->handler)
		return weir_fail(-EINVAL, "a worker needs a handler");
	if (config->concurrency > client->config.max_reserves)
		return weir_fail(
			-EINVAL,
			"a concurrency of %zu needs as many connections, and max_reserves is %zu",
			config->concurrency, client->config.max_reserves);
	return 0;
}

static int create(struct weir_beanstalk_worker **made, struct client *client,
		  const struct weir_beanstalk_worker_config *config,
		  const struct weir_beanstalk_command *command)
{
	struct weir_beanstalk_worker *worker =
		malloc(sizeof(*worker) + weir__command_extent(command));
	struct hand *hands = calloc(config->concurrency, sizeof(*hands));

	if (!worker || !hands) {
		free(worker);
		free(hands);
		return weir__fail_memory("a worker");
	}
	/* This cannot fail while the client has its own use. */
	weir__threads_acquire();
	*worker = (struct weir_beanstalk_worker){.client = client,
						 .config = *config,
						 .hands = hands,
						 .uses_threads = true,
						 .lock = PTHREAD_MUTEX_INITIALIZER,
						 .working = config->concurrency};
	weir__command_copy(&worker->reserve, command, worker->memory);
	weir__ref_init(&worker->ref, config->concurrency + 1, free_worker);
	weir__ref_take(&client->ref);
	*made = worker;
	for (size_t i = 0; i < config->concurrency; i++)
		hands[i] = (struct hand){
			.task = {.run = work}, .worker = worker, .timer = {.fire = touch}};
	for (size_t i = 0; i < config->concurrency; i++)
		weir__worker_post(&hands[i].task);
	return 0;
}

int weir_beanstalk_worker_start_sized(struct weir_beanstalk_worker **worker,
				      struct weir_beanstalk *client,
				      const struct weir_beanstalk_worker_config *config,
				      size_t config_size)
{
	const char *function = "weir_beanstalk_worker_start";
	struct weir_beanstalk_command command = {.verb = WEIR_BEANSTALK_RESERVE,
						 .wait = {RESERVE_WAIT}};
	struct weir_beanstalk_worker_config ours;
	int error;

	if (!worker)
		return weir__fail_null(function, "worker");
	*worker = NULL;
	if (!config)
		return weir__fail_null(function, "config");
	error = weir__client_check_own(client, function);
	if (!error)
		error = weir__sized_import(&ours, sizeof(ours), config, config_size,
					   "struct weir_beanstalk_worker_config");
	if (error)
		return error;
	command.tube = ours.tube;
	command.tubes = ours.tubes;
	error = weir__client_check_command(client->client, &command);
	if (!error)
		error = complete_config(&ours, client->client);
	/* Here, where a failure can be told, and not at the first touch. */
	if (!error)
		error = weir__client_need_loop(client->client);
	return error ? error : create(worker, client->client, &ours, &command);
}

int weir_beanstalk_worker_stop(struct weir_beanstalk_worker *worker, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	bool in_time = true;
	size_t working;
	int error;

	if (!worker)
		return weir__fail_null(__func__, "worker");
	error = weir__client_check(&worker->client->handle, __func__);
	if (error)
		return error;
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	for (size_t i = 0; i < worker->config.concurrency; i++)
		if (worker->hands[i].reserving)
			weir__line_end_waits(worker->hands[i].reserving);
	weir__bell_ring(&worker->changed);
	while (worker->working && in_time)
		in_time = weir__bell_wait_outside(&worker->changed, &worker->lock, deadline);
	working = worker->working;
	pthread_mutex_unlock(&worker->lock);
	if (!working)
		return 0;
	return weir_fail(-ETIMEDOUT,
			 "the worker is stopping, but %zu of its threads are busy after %s",
			 working, weir__span_text(timeout.ns).text);
}

int weir_beanstalk_worker_destroy(struct weir_beanstalk_worker *worker, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	const int error = weir_beanstalk_worker_stop(worker, timeout);

	if (!worker || error == WEIR_EFORKED)
		return error;
	/* Released here, the last use joins Weir's threads. Otherwise the last hand releases it. */
	if (!error) {
		worker->uses_threads = false;
		weir__threads_release_by(deadline);
	}
	weir__ref_drop(&worker->ref);
	return error;
}

/*
 * Weir's client through each of its interfaces, with its defaults but for `weir-grouped`.
 * `weir` makes blocking calls, or async ones with a callback where puts are pipelined.
 */
#include <semaphore.h>
#include <stdlib.h>
#include <weir/beanstalk.h>

#include "plan.h"

#define TIMEOUT weir_seconds(30)

static struct weir_beanstalk *create_client(const struct beanstalk_stage *stage,
					    const struct weir_beanstalk_config *config)
{
	const struct weir_net_config net = {.address = stage->daemon.address};
	struct weir_beanstalk *client;

	bench_check(weir_beanstalk_create(&client, &net, config), "create a client");
	return client;
}

static void destroy_client(struct weir_beanstalk *client)
{
	bench_check(weir_beanstalk_destroy(client, TIMEOUT), "destroy a client");
}

static void open_client(struct beanstalk_stage *stage)
{
	if (!stage->plan->connects_anew)
		stage->client = create_client(stage, NULL);
}

static void open_grouping_client(struct beanstalk_stage *stage)
{
	stage->client = create_client(stage, &(struct weir_beanstalk_config){.group_puts = true});
}

static void close_client(struct beanstalk_stage *stage)
{
	if (stage->client)
		destroy_client(stage->client);
}

static struct weir_beanstalk_command put_of(const struct bench_thread *thread, uint64_t operation)
{
	const struct beanstalk_stage *stage = thread->trial->state;

	return (struct weir_beanstalk_command){.verb = WEIR_BEANSTALK_PUT,
					       .tube = beanstalk_tube(thread, operation),
					       .body = stage->body,
					       .size = thread->trial->settings.payload};
}

/* One command, from its start to its end. */
typedef void call_function(struct weir_beanstalk *handle,
			   const struct weir_beanstalk_command *command,
			   struct weir_beanstalk_reply *reply);

static void call_blocking(struct weir_beanstalk *handle,
			  const struct weir_beanstalk_command *command,
			  struct weir_beanstalk_reply *reply)
{
	bench_check(weir_beanstalk_call(handle, command, TIMEOUT, reply), "call");
}

static void call_and_await(struct weir_beanstalk *handle,
			   const struct weir_beanstalk_command *command,
			   struct weir_beanstalk_reply *reply)
{
	struct weir_future *future;

	bench_check(weir_beanstalk_call_async(handle, command, TIMEOUT, NULL, NULL, &future),
		    "call");
	bench_check(weir_beanstalk_take_reply(future, TIMEOUT, reply), "call");
	weir_future_free(future);
}

static void work_one_at_a_time(struct bench_thread *thread, struct weir_beanstalk *handle,
			       call_function *call)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	const struct weir_beanstalk_command reserve = {.verb = WEIR_BEANSTALK_RESERVE,
						       .tubes = stage->tubes};

	while (beanstalk_goes_on(thread, 1)) {
		const struct weir_beanstalk_command put = put_of(thread, thread->operations);
		struct weir_beanstalk *own = handle ? NULL : create_client(stage, NULL);
		struct weir_beanstalk_reply reply, deleted;

		call(own ? own : handle, stage->plan->takes_jobs ? &reserve : &put, &reply);
		if (reply.job)
			call(handle,
			     &(struct weir_beanstalk_command){.verb = WEIR_BEANSTALK_DELETE,
							      .job = reply.job},
			     &deleted);
		weir_beanstalk_reply_clear(&reply);
		if (own)
			destroy_client(own);
	}
}

static void work_on_held_connection(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	struct weir_beanstalk *held;

	bench_check(weir_beanstalk_hold(stage->client, TIMEOUT, &held), "hold");
	work_one_at_a_time(thread, held, call_blocking);
	weir_beanstalk_let_go(held);
}

static void hear_put(void *answers, struct weir_beanstalk_reply *reply)
{
	bench_check(reply->result, "put");
	sem_post(answers);
}

static void call_with_callbacks(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	sem_t answers;

	sem_init(&answers, 0, 0);
	while (beanstalk_goes_on(thread, stage->depth)) {
		for (size_t i = 0; i < stage->depth; i++) {
			const struct weir_beanstalk_command put = put_of(thread, i);

			bench_check(weir_beanstalk_call_async(stage->client, &put, TIMEOUT,
							      hear_put, &answers, NULL),
				    "put");
		}
	}
	for (uint64_t i = 0; i < thread->operations; i++)
		sem_wait(&answers);
	sem_destroy(&answers);
}

static void call_plainly(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;

	if (thread->trial->settings.size)
		call_with_callbacks(thread);
	else
		work_one_at_a_time(thread, stage->client, call_blocking);
}

static void take_reply(struct weir_future **future)
{
	struct weir_beanstalk_reply reply;

	if (*future)
		bench_check(weir_beanstalk_take_reply(*future, TIMEOUT, &reply), "put");
	weir_future_free(*future);
}

static void keep_futures_in_flight(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	struct weir_future **window = bench_allocate(stage->depth, sizeof(void *));

	while (beanstalk_goes_on(thread, 1)) {
		const struct weir_beanstalk_command put = put_of(thread, thread->operations);
		struct weir_future **future = &window[thread->operations % stage->depth];

		take_reply(future);
		bench_check(
			weir_beanstalk_call_async(stage->client, &put, TIMEOUT, NULL, NULL, future),
			"put");
	}
	for (size_t i = 0; i < stage->depth; i++)
		take_reply(&window[i]);
	free(window);
}

static void call_with_futures(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;

	if (thread->trial->settings.size)
		keep_futures_in_flight(thread);
	else
		work_one_at_a_time(thread, stage->client, call_and_await);
}

static void call_in_batches(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	struct weir_beanstalk_command *puts = bench_allocate(stage->depth, sizeof(*puts));
	struct weir_beanstalk_reply *replies = bench_allocate(stage->depth, sizeof(*replies));

	for (size_t i = 0; i < stage->depth; i++)
		puts[i] = put_of(thread, i);
	while (beanstalk_goes_on(thread, stage->depth))
		bench_check(
			weir_beanstalk_batch(stage->client, puts, stage->depth, TIMEOUT, replies),
			"put");
	free(puts);
	free(replies);
}

/* One worker for each thread. A job beyond the count is buried, and ends the shift. */
struct shift {
	struct bench_thread *thread;
	sem_t is_over;
};

static int count_job(void *context, struct weir_beanstalk_job *job)
{
	struct shift *shift = context;

	(void)job;
	if (beanstalk_goes_on(shift->thread, 1))
		return WEIR_BEANSTALK_JOB_DONE;
	sem_post(&shift->is_over);
	return WEIR_BEANSTALK_JOB_BURY;
}

static void run_worker(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	struct shift shift = {.thread = thread};
	const struct weir_beanstalk_worker_config config = {
		.handler = count_job, .context = &shift, .tubes = stage->tubes};
	struct weir_beanstalk_worker *worker;

	sem_init(&shift.is_over, 0, 0);
	bench_check(weir_beanstalk_worker_start(&worker, stage->client, &config), "start a worker");
	sem_wait(&shift.is_over);
	bench_check(weir_beanstalk_worker_destroy(worker, TIMEOUT), "stop a worker");
	sem_destroy(&shift.is_over);
}

static bool takes(const struct bench_workload *workload)
{
	return ((const struct beanstalk_plan *)workload->detail)->takes_jobs;
}

static bool is_pipelined(const struct bench_workload *workload)
{
	return workload->defaults.size;
}

static bool keeps_one_in_flight(const struct bench_workload *workload)
{
	return !is_pipelined(workload) &&
	       !((const struct beanstalk_plan *)workload->detail)->connects_anew;
}

#define CONTENDER(its_name, its_open, its_work, its_workloads)                                     \
	{                                                                                          \
		.name = (its_name), .family = "beanstalk", .enters = (its_workloads),              \
		.run = beanstalk_run, .detail = &(const struct beanstalk_way)                      \
		{                                                                                  \
			(its_open), (its_work), close_client                                       \
		}                                                                                  \
	}

static const struct bench_contender contenders[] = {
	CONTENDER("weir", open_client, call_plainly, NULL),
	CONTENDER("weir-batch", open_client, call_in_batches, is_pipelined),
	CONTENDER("weir-future", open_client, call_with_futures, NULL),
	CONTENDER("weir-held", open_client, work_on_held_connection, keeps_one_in_flight),
	CONTENDER("weir-worker", open_client, run_worker, takes),
	CONTENDER("weir-grouped", open_grouping_client, call_with_callbacks,
		  beanstalk_switches_tubes),
	CONTENDER("weir-grouped-batch", open_grouping_client, call_in_batches,
		  beanstalk_switches_tubes),
};

BENCH_REGISTER(contenders, contenders);

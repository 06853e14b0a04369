/* The beanstalkd workloads: each round has a new server on core 1, and its clients on core 0. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan.h"

#define LARGEST_JOB ((size_t)64 << 20)
#define MOST_BYTES ((int64_t)256 << 20)
#define NAME_CAPACITY 32
#define BYTES_PER_JOB 200 /* the server's own, roughly */
/* No client takes a job in less time, so a round's stock lasts. */
#define FASTEST_TAKE (12 * WEIR_MICROSECOND)

bool beanstalk_goes_on(struct bench_thread *thread, size_t count)
{
	struct beanstalk_stage *stage = thread->trial->state;

	if ((thread->operations && !bench_running(thread)) ||
	    atomic_fetch_sub_explicit(&stage->allowance, (int64_t)count, memory_order_relaxed) <
		    (int64_t)count)
		return false;
	thread->operations += count;
	return true;
}

const char *beanstalk_tube(const struct bench_thread *thread, uint64_t operation)
{
	const struct beanstalk_stage *stage = thread->trial->state;

	return stage->plan->switches_tubes && operation % 2 ? "other" : "bench";
}

static int64_t allowance_of(const struct bench_trial *trial, const struct beanstalk_plan *plan)
{
	const int64_t most = MOST_BYTES / ((int64_t)trial->settings.payload + BYTES_PER_JOB);
	const int64_t enough = trial->duration / FASTEST_TAKE + (int64_t)trial->settings.threads;

	return plan->takes_jobs && enough < most ? enough : most;
}

/* One block, for free(). The first tube is the one that has the jobs. */
static const char **name_tubes(size_t count)
{
	const char **tubes = bench_allocate(count + 1, sizeof(char *) + NAME_CAPACITY);
	char *name = (char *)&tubes[count + 1];

	tubes[0] = "bench";
	for (size_t i = 1; i < count; i++, name += NAME_CAPACITY) {
		snprintf(name, NAME_CAPACITY, "empty-%zu", i);
		tubes[i] = name;
	}
	return tubes;
}

void beanstalk_run(struct bench_trial *trial, struct bench_round *round)
{
	const struct beanstalk_way *way = trial->contender->detail;
	const struct beanstalk_plan *plan = trial->workload->detail;
	char *body =
		memset(bench_allocate(trial->settings.payload, 1), 'x', trial->settings.payload);
	struct beanstalk_stage stage = {
		.daemon = {.max_job_size = LARGEST_JOB},
		.plan = plan,
		.tubes = name_tubes(plan->tubes_watched ? plan->tubes_watched : 1),
		.body = body,
		.depth = trial->settings.size ? trial->settings.size : 1,
		.allowance = allowance_of(trial, plan)};
	int64_t server_cpu;

	trial->state = &stage;
	bench_pin(1);
	daemon_start(&stage.daemon);
	bench_pin(0);
	if (plan->takes_jobs)
		beanstalk_stock(&stage, &trial->settings);
	if (way->open)
		way->open(&stage);
	bench_unpin();
	server_cpu = bench_cpu_time(stage.daemon.pid);
	bench_run_threads(trial, trial->settings.threads, BENCH_FIRST_CORE, way->work, round);
	round->cpu += bench_cpu_time(stage.daemon.pid) - server_cpu;
	if (daemon_read(&stage.daemon, "stats", plan->takes_jobs ? "cmd-delete" : "total-jobs") !=
	    round->operations)
		bench_die("beanstalkd's count of operations is not %s's", trial->contender->name);
	if (way->close)
		way->close(&stage);
	daemon_stop(&stage.daemon);
	trial->state = NULL;
	free(stage.tubes);
	free(body);
}

static const char *refuse(const struct bench_settings *settings)
{
	if (settings->payload > LARGEST_JOB)
		return "a client takes jobs of up to 64 MiB";
	if ((settings->payload + BYTES_PER_JOB) * settings->threads *
		    (settings->size ? settings->size : 1) >
	    MOST_BYTES)
		return "the jobs in flight would come to more than 256 MiB";
	if (settings->size > 1024)
		return "raw would deadlock with more than 1,024 puts in flight";
	return settings->threads > 256 ? "a client has up to 256 connections for reserves" : NULL;
}

static const struct beanstalk_plan putting = {0};
static const struct beanstalk_plan switching = {.switches_tubes = true};
static const struct beanstalk_plan connecting = {.connects_anew = true};
static const struct beanstalk_plan watching = {.takes_jobs = true, .tubes_watched = 1000};
static const struct beanstalk_plan taking = {.takes_jobs = true};

#define WORKLOAD(its_name, plan, ...)                                                              \
	{                                                                                          \
		.name = (its_name), .family = "beanstalk", .unit = "jobs", .peer = "raw",          \
		.refuse = refuse, .detail = &(plan), __VA_ARGS__                                   \
	}

static const struct bench_workload workloads[] = {
	WORKLOAD("put-single", putting, .summary = "beanstalkd put, one at a time",
		 .defaults = {.threads = 1, .payload = 64},
		 .targets = {{BENCH_RATE, .peer = "raw", .at_least = 0.95}}),
	WORKLOAD(
		"put-pipelined", putting, .summary = "beanstalkd put, async or batched",
		.defaults = {.threads = 1, .size = 64, .payload = 64},
		.targets = {{BENCH_RATE, .peer = "raw", .at_least = 0.9},
			    {BENCH_RATE, .contender = "weir-batch", .peer = "raw", .at_least = 0.9},
			    {BENCH_RATE, .contender = "weir-future", .peer = "raw",
			     .at_least = 0.9}}),
	WORKLOAD("put-large", putting, .summary = "beanstalkd put of 60 KB, one at a time",
		 .defaults = {.threads = 1, .payload = 60000}),
	WORKLOAD("put-large-pipelined", putting,
		 .summary = "beanstalkd put of 60 KB, async or batched",
		 .defaults = {.threads = 1, .size = 64, .payload = 60000}),
	WORKLOAD("put-threads", putting,
		 .summary = "beanstalkd put, one at a time on each of many threads",
		 .defaults = {.threads = 16, .payload = 64}),
	WORKLOAD("put-two-tubes", switching,
		 .summary = "pipelined beanstalkd puts that alternate between two tubes",
		 .defaults = {.threads = 1, .size = 64, .payload = 64}),
	WORKLOAD("put-anew", connecting, .summary = "a new beanstalkd client for each put",
		 .defaults = {.threads = 1, .payload = 64}),
	WORKLOAD("take-single", taking, .summary = "beanstalkd reserve and delete",
		 .defaults = {.threads = 1, .payload = 64}),
	WORKLOAD("take-large", taking, .summary = "beanstalkd reserve and delete of 60 KB",
		 .defaults = {.threads = 1, .payload = 60000}),
	WORKLOAD("take-many-tubes", watching,
		 .summary = "beanstalkd reserve and delete, watching 1,000 tubes",
		 .defaults = {.threads = 1, .payload = 64}),
	WORKLOAD("take-threads", taking, .summary = "beanstalkd reserve and delete on many threads",
		 .defaults = {.threads = 16, .payload = 64}),
};

BENCH_REGISTER(workloads, workloads);

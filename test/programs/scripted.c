/* Contenders whose rounds are scripted, so that every figure of the harness has a known answer. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

static void set_up(struct bench_trial *trial)
{
	trial->state = bench_allocate(1, sizeof(size_t));
}

static void tear_down(struct bench_trial *trial)
{
	free(trial->state);
}

/* Half a second on two cores. The first in the script is the warm-up. */
static void run(struct bench_trial *trial, struct bench_round *round)
{
	static const uint64_t script[] = {999999, 300, 100, 1000, 200, 400};
	const uint64_t speed = *(const uint64_t *)trial->contender->detail;
	size_t *rounds = trial->state;

	fprintf(stderr, "running %s\n", trial->contender->name);
	round->operations = speed * script[(*rounds)++ % BENCH_LENGTH(script)];
	round->elapsed = WEIR_SECOND / 2;
	round->cpu = WEIR_SECOND;
	round->least_served = 1;
	round->most_served = 4;
	for (int64_t wait = 1; wait <= 1000; wait++)
		bench_waits_record(&round->waits, wait * WEIR_MICROSECOND * 6 / (int64_t)speed);
}

/* Reports the settings and the environment that reached it. */
static void echo(struct bench_trial *trial, struct bench_round *round)
{
	const struct bench_settings *settings = &trial->settings;

	round->operations = settings->threads + settings->size + settings->payload;
	round->elapsed = WEIR_SECOND;
	/* NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment. */
	round->bytes = getenv("SCRIPTED_VARIANT") ? (double)settings->hold : 0;
}

static void count_cores(struct bench_thread *thread)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores) != 0)
		bench_die("cannot tell which cores are allowed");
	thread->operations = (uint64_t)CPU_COUNT(&cores);
}

/* Reports how many cores a new thread may use, after a server has been placed. */
static void survey(struct bench_trial *trial, struct bench_round *round)
{
	bench_pin(1);
	bench_unpin();
	trial->duration = 0;
	bench_run_threads(trial, 1, BENCH_UNPINNED, count_cores, round);
	round->elapsed = WEIR_SECOND;
}

static void give_up(struct bench_trial *trial, struct bench_round *round)
{
	(void)trial;
	(void)round;
	bench_die("as scripted");
}

static const char *lacks_a_part(void)
{
	return "a part";
}

static const struct bench_workload workloads[] = {
	{
		.name = "known",
		.family = "scripted",
		.summary = "figures known in advance",
		.unit = "steps",
		.defaults = {.threads = 1},
		.peer = "slow,fair",
		.targets = {{BENCH_RATE, .peer = "slow,fair", .at_least = 3},
			    {BENCH_RATE_PER_CPU, .peer = "slow", .at_least = 7},
			    {BENCH_WORST_WAIT, .peer = "slow,fair", .at_most = 0.5},
			    {BENCH_WORST_WAIT, .at_most = 1000}},
	},
	{"echo/one", "settings", "the settings", "units", .defaults = {1, 10, 100, 1000, 0}},
	{"echo/two", "settings", "the settings", "units", .defaults = {2, 20, 200, 2000, 0}},
	{"empty", "settings", "no payload", "units", .defaults = {.size = 5},
	 .takes_payload = true},
	{"cores/one", "cores", "one core", "cores", .defaults = {.cores = 1}},
	{"cores/every", "cores", "every core", "cores", .defaults = {.cores = 0}},
	{"failing", "broken", "a round that fails", "units", .isolated = true},
};

#define SCRIPTED(speed)                                                                            \
	.family = "scripted", .set_up = set_up, .run = run, .tear_down = tear_down,                \
	.detail = &(const uint64_t)                                                                \
	{                                                                                          \
		speed                                                                              \
	}

static const struct bench_contender contenders[] = {
	{.name = "slow", SCRIPTED(1)},
	{.name = "fair", SCRIPTED(2)},
	{.name = "weir", SCRIPTED(6)},
	{.name = "absent", SCRIPTED(1), .lacks = lacks_a_part},
	{.name = "here", .family = "settings", .run = echo},
	{"apart", "settings", .variant_of = "here", .environment = "SCRIPTED_VARIANT=1"},
	{.name = "here", .family = "cores", .run = survey},
	{"apart", "cores", .variant_of = "here"},
	{.name = "quitter", .family = "broken", .run = give_up},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

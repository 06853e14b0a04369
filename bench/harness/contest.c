/* Runs a workload's contenders in interleaved rounds, so that a busy host slows them all alike. */
#include <stdlib.h>
#include <unistd.h>

#include "harness/harness.h"

static void enter_contenders(struct contest *contest, const struct options *options)
{
	const struct bench_workload *workload = contest->workload;
	const struct bench_contender *contenders[MAX_REGISTERED];
	const size_t count = contenders_of(workload, contenders);

	contest->entries = bench_allocate(count, sizeof(*contest->entries));
	for (size_t i = 0; i < count; i++) {
		const struct bench_contender *contender = contenders[i];
		const char *lack;

		if (options->contenders && !list_has(options->contenders, contender->name))
			continue;
		lack = contender->lacks ? contender->lacks() : NULL;
		if (lack) {
			fprintf(stderr, "%s: leaving out %s, which lacks %s\n", workload->name,
				contender->name, lack);
			continue;
		}
		contest->entries[contest->entry_count++] = (struct entry){
			.trial = {workload, contender, contest->settings, 0, NULL},
			.rounds = bench_allocate(contest->rounds, sizeof(struct bench_round)),
		};
	}
}

static void plan(struct contest *contest, const struct options *options,
		 const struct bench_workload *workload)
{
	*contest = (struct contest){
		.workload = workload,
		.settings = options_settings(options, workload),
		.rounds = options->rounds,
	};
	cores_limit(contest->settings.cores);
	enter_contenders(contest, options);
	if (contest->entry_count)
		contest->round_duration =
			options->duration / (int64_t)(contest->rounds * contest->entry_count);
	if (contest->round_duration < WEIR_MILLISECOND)
		contest->round_duration = WEIR_MILLISECOND;
}

static bool runs_here(const struct bench_trial *trial)
{
	return !trial->contender->variant_of && !trial->workload->isolated;
}

/* A short round that is thrown away warms caches, connections and lazy bindings. */
static void set_up(struct bench_trial *trial, int64_t round_duration)
{
	if (trial->contender->set_up)
		trial->contender->set_up(trial);
	if (!trial->workload->isolated) {
		struct bench_round warm_up = {0};

		trial->duration = round_duration / 10;
		trial->contender->run(trial, &warm_up);
	}
}

static void tear_down(struct bench_trial *trial)
{
	if (trial->contender->tear_down)
		trial->contender->tear_down(trial);
}

/* A terminal gets one line that is rewritten, and a log gets a line for each round. */
static void show_progress(const struct contest *contest, size_t round, size_t turn,
			  const struct entry *entry)
{
	const char *name = contest->workload->name;

	if (isatty(STDERR_FILENO))
		fprintf(stderr, "%s: round %zu of %zu, %s\033[K\r", name, round + 1,
			contest->rounds, entry->trial.contender->name);
	else if (turn == 0)
		fprintf(stderr, "%s: round %zu of %zu\n", name, round + 1, contest->rounds);
}

static void run_round(struct contest *contest, size_t round)
{
	for (size_t turn = 0; turn < contest->entry_count; turn++) {
		/* Each round starts with another contender. */
		struct entry *entry = &contest->entries[(round + turn) % contest->entry_count];
		struct bench_trial *trial = &entry->trial;

		show_progress(contest, round, turn, entry);
		trial->duration = contest->round_duration;
		if (runs_here(trial))
			trial->contender->run(trial, &entry->rounds[round]);
		else
			child_round(trial, &entry->rounds[round]);
		if (entry->rounds[round].elapsed <= 0)
			bench_die("%s did not time its round of %s", trial->contender->name,
				  contest->workload->name);
	}
}

void contest_run(struct contest *contest, const struct options *options,
		 const struct bench_workload *workload)
{
	plan(contest, options, workload);
	for (size_t i = 0; i < contest->entry_count; i++)
		if (runs_here(&contest->entries[i].trial))
			set_up(&contest->entries[i].trial, contest->round_duration);
	for (size_t round = 0; round < contest->rounds; round++)
		run_round(contest, round);
	for (size_t i = 0; i < contest->entry_count; i++)
		if (runs_here(&contest->entries[i].trial))
			tear_down(&contest->entries[i].trial);
	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
	figures_compute(contest);
}

void contest_serve_round(const struct options *options)
{
	struct contest contest;
	struct entry *entry;

	plan(&contest, options, options->workloads[0]);
	entry = contest.entries;
	if (contest.entry_count != 1 || entry->trial.contender->variant_of)
		bench_die("--one-round is for weir-bench's own use");
	set_up(&entry->trial, options->duration);
	entry->trial.duration = options->duration;
	entry->trial.contender->run(&entry->trial, entry->rounds);
	tear_down(&entry->trial);
	fwrite(entry->rounds, sizeof(*entry->rounds), 1, stdout);
	contest_free(&contest);
}

void contest_free(struct contest *contest)
{
	for (size_t i = 0; i < contest->entry_count; i++)
		free(contest->entries[i].rounds);
	free(contest->entries);
}

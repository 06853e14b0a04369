/* From rounds to figures, and from figures to a verdict on each target. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/harness.h"

static struct text format_percent(double share)
{
	struct text result;

	snprintf(result.text, sizeof(result.text), "%.0f%%", share * 100);
	return result;
}

static struct text format_ratio(double ratio)
{
	struct text result;

	snprintf(result.text, sizeof(result.text), ratio < 0.1 ? "%.2g" : "%.2f", ratio);
	return result;
}

const struct metric metrics[BENCH_METRICS] = {
	[BENCH_RATE] = {"per_second", "median", "median rate", format_count, false},
	[BENCH_BEST_RATE] = {"best_per_second", "best", "best rate", format_count, false},
	[BENCH_SPREAD] = {"spread", "spread", "spread", format_percent, true},
	[BENCH_RATIO] = {"ratio", "ratio", "ratio", format_ratio, false},
	[BENCH_CPU_PER_OPERATION] = {"cpu_ns_per_operation", "CPU each", "CPU time for each",
				     format_span, true},
	[BENCH_RATE_PER_CPU] = {"per_cpu_second", NULL, "rate per CPU second", format_count, false},
	[BENCH_CORES] = {"cores", "cores", "cores used", format_ratio, true},
	[BENCH_WAIT_P50] = {"wait_p50_ns", "wait p50", "median wait", format_span, true},
	[BENCH_WAIT_P99] = {"wait_p99_ns", "p99", "p99 wait", format_span, true},
	[BENCH_WAIT_P999] = {"wait_p999_ns", "p99.9", "p99.9 wait", format_span, true},
	[BENCH_ROUND_WORST_WAIT] = {"round_worst_wait_ns", NULL, "worst wait of the median round",
				    format_span, true},
	[BENCH_WORST_WAIT] = {"worst_wait_ns", "worst", "worst wait", format_span, true},
	[BENCH_FAIRNESS] = {"fairness", "fairness", "fairness", format_ratio, false},
	[BENCH_BYTES] = {"bytes_each", "bytes", "bytes each", format_count, true},
};

/* What one round shows, or NaN. */

double round_rate(const struct bench_round *round)
{
	return (double)round->operations * 1e9 / (double)round->elapsed;
}

static double round_cpu_each(const struct bench_round *round)
{
	return round->cpu && round->operations ? (double)round->cpu / (double)round->operations
					       : NAN;
}

static double round_cores(const struct bench_round *round)
{
	return round->cpu ? (double)round->cpu / (double)round->elapsed : NAN;
}

static double round_worst_wait(const struct bench_round *round)
{
	return round->waits.worst ? (double)round->waits.worst : NAN;
}

static double round_fairness(const struct bench_round *round)
{
	return round->most_served ? (double)round->least_served / (double)round->most_served : NAN;
}

static double round_bytes(const struct bench_round *round)
{
	return round->bytes > 0 ? round->bytes : NAN;
}

struct summary {
	double least, median, most;
};

static int compare(const void *one, const void *other)
{
	const double left = *(const double *)one, right = *(const double *)other;

	return (left > right) - (left < right);
}

static struct summary summarise(const struct entry *entry, size_t rounds,
				double (*measure)(const struct bench_round *round))
{
	double values[MAX_ROUNDS];
	size_t count = 0;

	for (size_t i = 0; i < rounds; i++) {
		values[count] = measure(&entry->rounds[i]);
		if (!isnan(values[count]))
			count++;
	}
	if (!count)
		return (struct summary){NAN, NAN, NAN};
	qsort(values, count, sizeof(*values), compare);
	return (struct summary){values[0], (values[(count - 1) / 2] + values[count / 2]) / 2,
				values[count - 1]};
}

static void compute_entry(struct entry *entry, size_t rounds)
{
	const struct summary rate = summarise(entry, rounds, round_rate);
	const struct summary worst = summarise(entry, rounds, round_worst_wait);
	struct bench_waits waits = {0};
	double *figures = entry->figures;

	for (size_t i = 0; i < rounds; i++)
		bench_waits_merge(&waits, &entry->rounds[i].waits);
	figures[BENCH_RATE] = rate.median;
	figures[BENCH_BEST_RATE] = rate.most;
	figures[BENCH_SPREAD] = (rate.most - rate.least) / rate.median;
	figures[BENCH_CPU_PER_OPERATION] = summarise(entry, rounds, round_cpu_each).median;
	figures[BENCH_RATE_PER_CPU] = 1e9 / figures[BENCH_CPU_PER_OPERATION];
	figures[BENCH_CORES] = summarise(entry, rounds, round_cores).median;
	figures[BENCH_WAIT_P50] = bench_waits_percentile(&waits, 0.5);
	figures[BENCH_WAIT_P99] = bench_waits_percentile(&waits, 0.99);
	figures[BENCH_WAIT_P999] = bench_waits_percentile(&waits, 0.999);
	figures[BENCH_ROUND_WORST_WAIT] = worst.median;
	figures[BENCH_WORST_WAIT] = worst.most;
	figures[BENCH_FAIRNESS] = summarise(entry, rounds, round_fairness).median;
	figures[BENCH_BYTES] = summarise(entry, rounds, round_bytes).median;
}

/* The best figure among those of `peers` that ran, or NaN. */
static double peer_figure(const struct contest *contest, const char *peers,
			  enum bench_metric metric)
{
	double best = NAN;

	for (size_t i = 0; peers && i < contest->entry_count; i++) {
		const struct entry *entry = &contest->entries[i];

		if (list_has(peers, entry->trial.contender->name))
			best = (metrics[metric].lower_is_better ? fmin : fmax)(
				best, entry->figures[metric]);
	}
	return best;
}

void figures_compute(struct contest *contest)
{
	const struct bench_workload *workload = contest->workload;

	for (size_t i = 0; i < contest->entry_count; i++)
		compute_entry(&contest->entries[i], contest->rounds);
	for (size_t i = 0; i < contest->entry_count; i++) {
		double *figures = contest->entries[i].figures;

		figures[BENCH_RATIO] = figures[workload->ratio] /
				       peer_figure(contest, workload->peer, workload->ratio);
	}
}

static bool can_judge(const struct contest *contest)
{
	const struct bench_settings *used = &contest->settings, *own = &contest->workload->defaults;

	return contest->rounds >= ROUNDS_TO_JUDGE && used->threads == own->threads &&
	       used->size == own->size && used->payload == own->payload &&
	       used->hold == own->hold && used->cores == own->cores;
}

static bool judge(const struct contest *contest, const struct bench_target *target,
		  struct verdict *verdict)
{
	const char *name = target->contender ? target->contender : "weir";

	*verdict = (struct verdict){.target = target, .value = NAN, .judged = can_judge(contest)};
	for (size_t i = 0; i < contest->entry_count; i++) {
		if (strcmp(contest->entries[i].trial.contender->name, name) == 0) {
			verdict->entry = &contest->entries[i];
			verdict->value = verdict->entry->figures[target->metric];
		}
	}
	if (target->peer)
		verdict->value /= peer_figure(contest, target->peer, target->metric);
	verdict->met = target->at_most > 0 ? verdict->value <= target->at_most
					   : verdict->value >= target->at_least;
	return isfinite(verdict->value);
}

size_t figures_judge(const struct contest *contest, struct verdict *verdicts)
{
	size_t count = 0;

	for (size_t i = 0; i < MAX_TARGETS; i++) {
		const struct bench_target *target = &contest->workload->targets[i];

		if (target->at_least > 0 || target->at_most > 0)
			count += judge(contest, target, &verdicts[count]);
	}
	return count;
}

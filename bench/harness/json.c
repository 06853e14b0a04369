/* Results for programs to read: one row for each contender of each workload. */
#include <jansson.h>
#include <math.h>

#include "harness/harness.h"

static json_t *rows;

/* jansson's setters fail when given the NULL of a failed constructor, so this checks both. */
static void check(int result)
{
	if (result != 0)
		bench_die("cannot build the JSON output");
}

static json_t *targets_of(const struct contest *contest, const struct entry *entry)
{
	struct verdict verdicts[MAX_TARGETS];
	const size_t count = figures_judge(contest, verdicts);
	json_t *targets = json_array();

	for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
		const struct bench_target *target = verdict->target;
		const bool ceiling = target->at_most > 0;

		if (verdict->entry != entry)
			continue;
		check(json_array_append_new(
			targets,
			json_pack("{ss ss? sf sf so}", "metric", metrics[target->metric].key,
				  "peer", target->peer, ceiling ? "at_most" : "at_least",
				  ceiling ? target->at_most : target->at_least, "value",
				  verdict->value, "met",
				  verdict->judged ? json_boolean(verdict->met) : json_null())));
	}
	return targets;
}

static json_t *rates_of(const struct contest *contest, const struct entry *entry)
{
	json_t *rates = json_array();

	for (size_t i = 0; i < contest->rounds; i++)
		check(json_array_append_new(rates, json_real(round_rate(&entry->rounds[i]))));
	return rates;
}

static json_t *row_of(const struct contest *contest, const struct entry *entry)
{
	const struct bench_workload *workload = contest->workload;
	const struct bench_settings *settings = &contest->settings;
	json_t *row = json_pack(
		"{ss ss ss ss? sI sI sI sI sI}", "workload", workload->name, "contender",
		entry->trial.contender->name, "unit", workload->unit, "peer", workload->peer,
		"threads", (json_int_t)settings->threads, "size", (json_int_t)settings->size,
		"payload", (json_int_t)settings->payload, "hold_ns", (json_int_t)settings->hold,
		"allowed_cores", (json_int_t)bench_cores());

	for (size_t metric = 0; metric < BENCH_METRICS; metric++)
		if (isfinite(entry->figures[metric]))
			check(json_object_set_new(row, metrics[metric].key,
						  json_real(entry->figures[metric])));
	check(json_object_set_new(row, "rounds", rates_of(contest, entry)));
	check(json_object_set_new(row, "targets", targets_of(contest, entry)));
	return row;
}

void json_add_rows(const struct contest *contest)
{
	if (!rows)
		rows = json_array();
	for (size_t i = 0; i < contest->entry_count; i++)
		check(json_array_append_new(rows, row_of(contest, &contest->entries[i])));
}

void json_print_rows(void)
{
	check(json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)));
	putchar('\n');
	json_decref(rows);
}

/* Results and the list of workloads, for people to read. */
#include <math.h>
#include <string.h>

#include "harness/harness.h"

#define COLUMN 9

static void print_settings(const struct bench_workload *workload,
			   const struct bench_settings *settings)
{
	if (settings->threads)
		printf("threads %zu; ", settings->threads);
	if (settings->size)
		printf("size %zu; ", settings->size);
	if (has_payload(workload))
		printf("payload %zu B; ", settings->payload);
	if (settings->hold)
		printf("hold %s; ", format_span((double)settings->hold).text);
	if (settings->cores)
		printf("cores %zu; ", settings->cores);
}

static void list_workload(const struct bench_workload *workload)
{
	const struct bench_contender *contenders[MAX_REGISTERED];
	const size_t count = contenders_of(workload, contenders);

	printf("  %-20s %s\n  %-20s ", workload->name, workload->summary, "");
	print_settings(workload, &workload->defaults);
	for (size_t i = 0; i < count; i++)
		printf("%s%s", i ? ", " : "", contenders[i]->name);
	putchar('\n');
}

void table_list_workloads(void)
{
	const char *family = "";

	for (size_t i = 0; i < registry.workload_count; i++) {
		if (strcmp(family, registry.workloads[i]->family) != 0) {
			family = registry.workloads[i]->family;
			printf("%s:\n", family);
		}
		list_workload(registry.workloads[i]);
	}
}

static bool has_column(const struct contest *contest, size_t metric)
{
	for (size_t i = 0; i < contest->entry_count; i++)
		if (isfinite(contest->entries[i].figures[metric]))
			return metrics[metric].heading;
	return false;
}

static void print_rows(const struct contest *contest)
{
	int width = snprintf(NULL, 0, "%s/s", contest->workload->unit);

	for (size_t i = 0; i < contest->entry_count; i++) {
		const int length = (int)strlen(contest->entries[i].trial.contender->name);

		width = length > width ? length : width;
	}
	printf("  %s%-*s", contest->workload->unit, width - (int)strlen(contest->workload->unit),
	       "/s");
	for (size_t metric = 0; metric < BENCH_METRICS; metric++)
		if (has_column(contest, metric))
			printf("%*s", COLUMN, metrics[metric].heading);
	putchar('\n');

	for (size_t i = 0; i < contest->entry_count; i++) {
		const struct entry *entry = &contest->entries[i];

		printf("  %-*s", width, entry->trial.contender->name);
		for (size_t metric = 0; metric < BENCH_METRICS; metric++) {
			const double figure = entry->figures[metric];

			if (has_column(contest, metric))
				printf("%*s", COLUMN,
				       isfinite(figure) ? metrics[metric].format(figure).text
							: "-");
		}
		putchar('\n');
	}
}

static void print_verdict(const struct verdict *verdict)
{
	const struct bench_target *target = verdict->target;
	const struct metric *metric = &metrics[target->metric];
	const bool ceiling = target->at_most > 0;
	const double limit = ceiling ? target->at_most : target->at_least;
	const char *outcome = verdict->met ? "met" : "MISSED";

	printf("  target: %s, %s at %s ", verdict->entry->trial.contender->name, metric->phrase,
	       ceiling ? "most" : "least");
	if (target->peer)
		printf("%g x %s: %.3f", limit, target->peer, verdict->value);
	else
		printf("%s: %s", metric->format(limit).text, metric->format(verdict->value).text);
	printf(", %s\n", verdict->judged ? outcome : "not judged with these options");
}

void table_print(const struct contest *contest)
{
	const struct bench_workload *workload = contest->workload;
	struct verdict verdicts[MAX_TARGETS];
	const size_t count = figures_judge(contest, verdicts);

	printf("%s: %s\n  ", workload->name, workload->summary);
	print_settings(workload, &contest->settings);
	printf("rounds %zu", contest->rounds);
	if (has_column(contest, BENCH_RATIO))
		printf("; ratio of %s to %s", metrics[workload->ratio].phrase, workload->peer);
	putchar('\n');
	print_rows(contest);
	for (size_t i = 0; i < count; i++)
		print_verdict(&verdicts[i]);
	putchar('\n');
	fflush(stdout);
}

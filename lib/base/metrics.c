/* The Prometheus text format. Only integers are printed, so the locale changes nothing. */
#include "base/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/pool.h>

#include "base/error.h"
#include "base/utf8.h"

struct source {
	void *handle;
	size_t place;  /* in the user's array */
	size_t number; /* among the sources of its name, from 1 */
	char *name;    /* escaped */
	void *stats;
};

/* A memory stream does not flag a write that found no memory, so this does. */
struct page {
	FILE *stream;
	struct weir_utf8 utf8;
	bool failed;
};

struct weir_series {
	struct page *page;
	const struct weir_metric *metric;
	const char *label;
	const struct source *source;
};

#define print(page, ...) ((page)->failed |= fprintf((page)->stream, __VA_ARGS__) < 0)

static void print_escaped(struct page *page, const char *text)
{
	const char *end = text + strlen(text);

	while (text < end) {
		const unsigned char byte = (unsigned char)*text;
		const size_t length = weir__utf8_measure(&page->utf8, text, (size_t)(end - text));

		if (byte == '\n')
			print(page, "\\n");
		else if (byte == '\\' || byte == '"')
			print(page, "\\%c", byte);
		else if (!length || (byte < ' ' && byte != '\t'))
			print(page, WEIR_REPLACEMENT_CHARACTER);
		else
			print(page, "%.*s", (int)length, text);
		text += length ? length : 1;
	}
}

/* Everything on a line before the value. `labels` may be NULL. */
static void print_series(const struct weir_series *series, const char *suffix,
			 const char *const *labels)
{
	struct page *page = series->page;

	print(page, "%s%s{%s=\"%s\"", series->metric->name, suffix, series->label,
	      series->source->name);
	if (series->source->number > 1)
		print(page, ",duplicate=\"%zu\"", series->source->number);
	for (; labels && *labels; labels += 2) {
		print(page, ",%s=\"", labels[0]);
		print_escaped(page, labels[1]);
		print(page, "\"");
	}
	print(page, "} ");
}

static void print_seconds(struct page *page, weir_duration span)
{
	print(page, "%" PRId64 ".%09" PRId64 "\n", span.ns / WEIR_SECOND, span.ns % WEIR_SECOND);
}

static void print_summary(const struct weir_series *series, const struct weir_timings *timings)
{
	static const char *const quantiles[] = {"0.5", "0.9", "0.99", "1"};
	const weir_duration spans[] = {timings->p50, timings->p90, timings->p99, timings->max};

	for (size_t i = 0; i < length_of(quantiles); i++) {
		print_series(series, "", (const char *[]){"quantile", quantiles[i], NULL});
		if (timings->count)
			print_seconds(series->page, spans[i]);
		else
			print(series->page, "NaN\n");
	}
	print_series(series, "_sum", NULL);
	print_seconds(series->page, timings->total);
	print_series(series, "_count", NULL);
	print(series->page, "%" PRIu64 "\n", timings->count);
}

void weir__metrics_write(const struct weir_series *series, const char *const *labels,
			 const void *record)
{
	const void *field = (const char *)record + series->metric->offset;

	print_series(series, "", labels);
	if (series->metric->type == WEIR_METRIC_COUNTER)
		print(series->page, "%" PRIu64 "\n", *(const uint64_t *)field);
	else
		print(series->page, "%zu\n", *(const size_t *)field);
}

static void print_family(struct page *page, const char *label, const struct weir_metric *metric,
			 const struct source *sources, size_t count)
{
	static const char *const types[] = {
		[WEIR_METRIC_GAUGE] = "gauge",
		[WEIR_METRIC_COUNTER] = "counter",
		[WEIR_METRIC_SUMMARY] = "summary",
	};

	print(page, "# HELP %s %s\n", metric->name, metric->help);
	print(page, "# TYPE %s %s\n", metric->name, types[metric->type]);
	for (size_t i = 0; i < count; i++) {
		const struct weir_series series = {page, metric, label, &sources[i]};
		const char *stats = sources[i].stats;

		if (metric->write)
			metric->write(&series, stats);
		else if (metric->type == WEIR_METRIC_SUMMARY)
			print_summary(&series, (const void *)(stats + metric->offset));
		else
			weir__metrics_write(&series, NULL, stats);
	}
}

static int open_page(struct page *page, char **text, size_t *length)
{
	page->stream = open_memstream(text, length);
	return page->stream ? 0 : weir__fail_memory("metrics");
}

static int close_page(struct page *page, char **text)
{
	if (fclose(page->stream) == 0 && !page->failed && !page->utf8.has_failed && *text)
		return 0;
	free(*text);
	*text = NULL;
	return weir__fail_memory("metrics");
}

static int read_source(const struct weir_metrics_kind *kind, struct page *page,
		       struct source *source)
{
	const char *name;
	size_t length;
	int error;

	source->stats = calloc(1, kind->stats_size);
	if (!source->stats)
		return weir__fail_memory("metrics");
	error = kind->read(source->handle, source->stats, &name);
	if (!error)
		error = open_page(page, &source->name, &length);
	if (error)
		return error;
	print_escaped(page, name);
	return close_page(page, &source->name);
}

static int compare_numbers(uintptr_t one, uintptr_t other)
{
	return (one > other) - (one < other);
}

static int by_handle(const void *left, const void *right)
{
	const struct source *one = left, *other = right;
	const int order = compare_numbers((uintptr_t)one->handle, (uintptr_t)other->handle);

	return order ? order : compare_numbers(one->place, other->place);
}

static int by_name(const void *left, const void *right)
{
	const struct source *one = left, *other = right;
	const int order = strcmp(one->name, other->name);

	return order ? order : compare_numbers(one->place, other->place);
}

/* Returns how many are left. */
static size_t drop_repeats(struct source *sources, size_t count)
{
	size_t kept = 0;

	qsort(sources, count, sizeof(*sources), by_handle);
	for (size_t i = 0; i < count; i++)
		if (!kept || sources[i].handle != sources[kept - 1].handle)
			sources[kept++] = sources[i];
	return kept;
}

/* Names are compared as they are written: two that are not UTF-8 can come out the same. */
static void number_namesakes(struct source *sources, size_t count)
{
	qsort(sources, count, sizeof(*sources), by_name);
	for (size_t i = 0; i < count; i++) {
		const bool repeats = i && strcmp(sources[i].name, sources[i - 1].name) == 0;

		sources[i].number = repeats ? sources[i - 1].number + 1 : 1;
	}
}

static int read_and_print(const struct weir_metrics_kind *kind, struct page *page,
			  struct source *sources, size_t count, char **text)
{
	size_t length;
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = read_source(kind, page, &sources[i]);
	if (!error)
		error = open_page(page, text, &length);
	if (error)
		return error;
	number_namesakes(sources, count);
	for (size_t i = 0; i < kind->metric_count; i++)
		print_family(page, kind->label, &kind->metrics[i], sources, count);
	return close_page(page, text);
}

static int render(const struct weir_metrics_kind *kind, struct source *sources, size_t count,
		  char **text)
{
	struct page page = {0};
	const int error = read_and_print(kind, &page, sources, count, text);

	weir__utf8_close(&page.utf8);
	for (size_t i = 0; i < count; i++) {
		if (sources[i].stats && kind->forget)
			kind->forget(sources[i].stats);
		free(sources[i].stats);
		free(sources[i].name);
	}
	return error;
}

int weir__metrics_render(const struct weir_metrics_kind *kind, const void *sources, size_t count,
			 char **text)
{
	struct source *list;
	int error;

	if (!text)
		return weir__fail_null(kind->function, "text");
	*text = NULL;
	for (size_t i = 0; i < count; i++)
		if (!sources || !kind->source_at(sources, i))
			return weir_fail(-EINVAL, "%s: %s %zu of %zu is NULL", kind->function,
					 kind->label, i + 1, count);
	list = calloc(count ? count : 1, sizeof(*list));
	if (!list)
		return weir__fail_memory("metrics");
	for (size_t i = 0; i < count; i++)
		list[i] = (struct source){.handle = kind->source_at(sources, i), .place = i};
	error = render(kind, list, drop_repeats(list, count), text);
	free(list);
	return error;
}

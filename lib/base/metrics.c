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
	char *label;   /* how its series begin: a brace, and the label with its name */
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
	const struct source *source;
};

#define print(page, ...) ((page)->failed |= fprintf((page)->stream, __VA_ARGS__) < 0)

/* Far cheaper than a format, and the stream is this thread's alone. */
static void put_bytes(struct page *page, const char *bytes, size_t size)
{
	page->failed |= fwrite_unlocked(bytes, 1, size, page->stream) < size;
}

static void put(struct page *page, const char *text)
{
	put_bytes(page, text, strlen(text));
}

/* The last is NULL. */
static void put_all(struct page *page, const char *const *texts)
{
	while (*texts)
		put(page, *texts++);
}

/* What stands for the character that starts the text, or NULL if it stands for itself. */
static const char *find_escape(char first, size_t length)
{
	if (first == '\n')
		return "\\n";
	if (first == '\\' || first == '"')
		return first == '"' ? "\\\"" : "\\\\";
	if (!length || ((unsigned char)first < ' ' && first != '\t'))
		return WEIR_REPLACEMENT_CHARACTER;
	return NULL;
}

static void put_escaped(struct page *page, const char *text)
{
	const char *end = text + strlen(text), *unwritten = text;

	while (text < end) {
		const size_t length = weir__utf8_measure(&page->utf8, text, (size_t)(end - text));
		const char *escape = find_escape(*text, length);

		if (escape) {
			put_bytes(page, unwritten, (size_t)(text - unwritten));
			put(page, escape);
			unwritten = text + 1;
		}
		text += length ? length : 1;
	}
	put_bytes(page, unwritten, (size_t)(end - unwritten));
}

/* Everything on a line before the brace that closes its labels. `labels` may be NULL. */
static void print_series(const struct weir_series *series, const char *suffix,
			 const char *const *labels)
{
	struct page *page = series->page;

	put(page, series->metric->name);
	put(page, suffix);
	put(page, series->source->label);
	if (series->source->number > 1)
		print(page, ",duplicate=\"%zu\"", series->source->number);
	for (; labels && *labels; labels += 2) {
		put_all(page, (const char *[]){",", labels[0], "=\"", NULL});
		put_escaped(page, labels[1]);
		put(page, "\"");
	}
}

static void print_seconds(struct page *page, weir_duration span)
{
	print(page, "} %" PRId64 ".%09" PRId64 "\n", span.ns / WEIR_SECOND, span.ns % WEIR_SECOND);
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
			put(series->page, "} NaN\n");
	}
	print_series(series, "_sum", NULL);
	print_seconds(series->page, timings->total);
	print_series(series, "_count", NULL);
	print(series->page, "} %" PRIu64 "\n", timings->count);
}

void weir__metrics_write(const struct weir_series *series, const char *const *labels,
			 const void *record)
{
	const void *field = (const char *)record + series->metric->offset;

	print_series(series, "", labels);
	if (series->metric->type == WEIR_METRIC_COUNTER)
		print(series->page, "} %" PRIu64 "\n", *(const uint64_t *)field);
	else
		print(series->page, "} %zu\n", *(const size_t *)field);
}

static void print_family(struct page *page, const struct weir_metric *metric,
			 const struct source *sources, size_t count)
{
	static const char *const types[] = {
		[WEIR_METRIC_GAUGE] = "gauge",
		[WEIR_METRIC_COUNTER] = "counter",
		[WEIR_METRIC_SUMMARY] = "summary",
	};

	put_all(page, (const char *[]){"# HELP ", metric->name, " ", metric->help, "\n# TYPE ",
				       metric->name, " ", types[metric->type], "\n", NULL});
	for (size_t i = 0; i < count; i++) {
		const struct weir_series series = {page, metric, &sources[i]};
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
		error = open_page(page, &source->label, &length);
	if (error)
		return error;
	print(page, "{%s=\"", kind->label);
	put_escaped(page, name);
	put(page, "\"");
	return close_page(page, &source->label);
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
	const int order = strcmp(one->label, other->label);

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
		const bool repeats = i && strcmp(sources[i].label, sources[i - 1].label) == 0;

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
		print_family(page, &kind->metrics[i], sources, count);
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
		free(sources[i].label);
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

/*
 * Statistics and lists. They look like YAML, but a YAML parser misreads them:
 * 1.12 leaves values such as "#1 SMP" and "true" bare, and 1.13 quotes without
 * escaping. So each line is split at its first ": ", and a value stays text.
 */
#include "beanstalk/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "beanstalk/parser.h"

/* One block: this, the fields, and the text that they point into. */
struct stored_report {
	struct weir_beanstalk_report report;
	struct weir_beanstalk_field fields[];
};

static char *unquote(char *text)
{
	const size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static bool read_field(char *line, struct weir_beanstalk_field *field)
{
	char *colon = strstr(line, ": ");

	if (strncmp(line, "- ", 2) == 0) {
		field->name = field->text = unquote(line + 2);
		return true;
	}
	if (!colon)
		return false;
	*colon = '\0';
	*field = (struct weir_beanstalk_field){.name = line, .text = unquote(colon + 2)};
	return true;
}

static bool read_fields(struct stored_report *stored, char *text)
{
	stored->report = (struct weir_beanstalk_report){.fields = stored->fields};
	while (text) {
		char *line = strsep(&text, "\n");

		if (*line && strcmp(line, "---") != 0 &&
		    !read_field(line, &stored->fields[stored->report.count++]))
			return false;
	}
	return true;
}

/* Of those that are not empty, so that the count is at most half of the size. */
static size_t count_lines(const char *text, size_t size)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += text[i] != '\n' && (i == 0 || text[i - 1] == '\n');
	return count;
}

int weir__report_parse(struct weir_beanstalk_report **report, const char *text, size_t size)
{
	const size_t lines = count_lines(text, size);
	struct stored_report *stored =
		malloc(sizeof(*stored) + lines * sizeof(stored->fields[0]) + size + 1);
	char *copy;

	if (!stored)
		return weir__fail_memory("a report");
	copy = memcpy(&stored->fields[lines], text, size);
	copy[size] = '\0';
	if (strlen(copy) != size || !read_fields(stored, copy)) {
		free(stored);
		return weir_fail(-EPROTO, "the server's report is neither statistics nor a list");
	}
	*report = &stored->report;
	return 0;
}

const char *weir_beanstalk_report_get_text(const struct weir_beanstalk_report *report,
					   const char *name)
{
	for (size_t i = 0; report && name && i < report->count; i++)
		if (strcmp(report->fields[i].name, name) == 0)
			return report->fields[i].text;
	return NULL;
}

int weir_beanstalk_report_get_number(const struct weir_beanstalk_report *report, const char *name,
				     uint64_t *number)
{
	const char *text = weir_beanstalk_report_get_text(report, name);
	const char *end;

	if (!number)
		return weir__fail_null(__func__, "number");
	*number = 0;
	if (!report || !name)
		return weir__fail_null(__func__, report ? "name" : "report");
	if (!text)
		return weir_fail(-ENOENT, "the report has no field \"%s\"", name);
	end = weir__parse_number(text, number);
	if (end && !*end)
		return 0;
	*number = 0;
	return weir_fail(-EINVAL, "the field \"%s\" is not a whole number", name);
}

void weir_beanstalk_report_free(struct weir_beanstalk_report *report)
{
	free(report);
}

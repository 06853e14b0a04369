/* Any bytes give the same answers and refusal, whole or in pieces; and reports are sound. */
#include <stdlib.h>
#include <string.h>

#include "beanstalk/parser.h"
#include "beanstalk/report.h"

#define MAX_JOB_SIZE 300

int LLVMFuzzerTestOneInput(const char *data, size_t size);

struct reader {
	struct parser parser;
	const char *data;
	size_t left;
	size_t piece;
};

static void require(bool holds)
{
	if (!holds)
		abort();
}

/* Reads one answer, or to the end of the input. Pieces of a body go through the parser's room. */
static ssize_t read_answer(struct reader *reader)
{
	weir__parser_reset(&reader->parser);
	while (reader->left && !reader->parser.is_complete) {
		const size_t size = reader->left < reader->piece ? reader->left : reader->piece;
		size_t room_size;
		char *room = weir__parser_room(&reader->parser, &room_size);
		const char *bytes =
			size <= room_size ? memcpy(room, reader->data, size) : reader->data;
		const ssize_t taken = weir__parser_feed(&reader->parser, bytes, size);

		if (taken < 0)
			return taken;
		require(taken > 0 && (size_t)taken <= size);
		reader->data += taken;
		reader->left -= (size_t)taken;
	}
	return reader->parser.is_complete;
}

static void check_report(const char *text, size_t size)
{
	struct weir_beanstalk_report *report;
	uint64_t number;

	if (weir__report_parse(&report, text, size))
		return;
	for (size_t i = 0; i < report->count; i++) {
		const char *name = report->fields[i].name;
		const char *value = weir_beanstalk_report_get_text(report, name);

		require(value && !strchr(value, '\n') && memmem(text, size, value, strlen(value)));
		if (weir_beanstalk_report_get_number(report, name, &number) == 0)
			require(number == strtoull(value, NULL, 10));
	}
	weir_beanstalk_report_free(report);
}

static void compare(const struct answer *one, const struct answer *other)
{
	require(one->word == other->word && one->number == other->number &&
		one->size == other->size && one->is_torn == other->is_torn &&
		!one->body == !other->body);
	if (one->word == WORD_USING)
		require(strcmp(one->name, other->name) == 0);
	if (one->body && other->body) {
		require(memcmp(one->body, other->body, one->size + 1) == 0 &&
			!one->body[one->size]);
		require(one->word == WORD_OK || one->size <= MAX_JOB_SIZE);
	}
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	struct reader whole = {{.max_job_size = MAX_JOB_SIZE}, data, size, size};
	struct reader cut = {{.max_job_size = MAX_JOB_SIZE}, data, size, 1 + size % 7};

	for (;;) {
		const ssize_t result = read_answer(&whole);

		require(read_answer(&cut) == result);
		if (result <= 0)
			break;
		require(whole.left == cut.left);
		compare(&whole.parser.answer, &cut.parser.answer);
	}
	weir__parser_reset(&whole.parser);
	weir__parser_reset(&cut.parser);
	check_report(data, size);
	return 0;
}

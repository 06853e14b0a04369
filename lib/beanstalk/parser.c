/* The framing of answers: a line, and for some a body of the size that the line announces. */
#include "beanstalk/parser.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define MOST_QUOTED 60

static const struct word {
	const char *text;
	size_t length;
	enum answer_shape shape;
} words[] = {
#define WORD_ENTRY(constant, text, shape) [constant] = {text, sizeof(text) - 1, shape},
	ANSWER_WORDS(WORD_ENTRY)
#undef WORD_ENTRY
};

const char *weir__word_text(enum answer_word word)
{
	return words[word].text;
}

/* strtoull() would also take spaces and a sign. */
const char *weir__parse_number(const char *text, uint64_t *number)
{
	const char *end = text;

	for (*number = 0; *end >= '0' && *end <= '9'; end++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *end - '0', number))
			return NULL;
	return end == text ? NULL : end;
}

static const char *skip_number(const char *text, uint64_t *number)
{
	return text && *text == ' ' ? weir__parse_number(text + 1, number) : NULL;
}

/* Returns where the arguments end, or NULL if they are not of this shape. */
static const char *read_arguments(struct answer *answer, enum answer_shape shape, const char *text,
				  uint64_t *size)
{
	switch (shape) {
	case SHAPE_NUMBER:
		return skip_number(text, &answer->number);
	case SHAPE_NAME:
		answer->name = text + 1;
		return *text == ' ' && text[1] ? text + strlen(text) : NULL;
	case SHAPE_JOB:
		return skip_number(skip_number(text, &answer->number), size);
	case SHAPE_REPORT:
		return skip_number(text, size);
	default:
		return text;
	}
}

/* Quotes the line in printable characters alone, as the message may go to a log. */
static int refuse_line(struct parser *parser, size_t length)
{
	const int shown = length < MOST_QUOTED ? (int)length : MOST_QUOTED;

	for (int i = 0; i < shown; i++)
		if (parser->line[i] < ' ' || parser->line[i] > '~')
			parser->line[i] = '?';
	return weir_fail(-EPROTO, "\"%.*s\" is no answer of beanstalkd's", shown, parser->line);
}

static int expect_body(struct parser *parser, uint64_t size, size_t limit)
{
	if (size > limit)
		return weir_fail(-EMSGSIZE,
				 "the server announced %" PRIu64 " bytes, and the limit is %zu",
				 size, limit);
	parser->answer.size = (size_t)size;
	parser->answer.body = malloc((size_t)size + 2);
	return parser->answer.body ? 0 : weir__fail_memory("the body of a reply");
}

static int read_line(struct parser *parser, size_t length)
{
	for (size_t i = 0; i < length_of(words); i++) {
		const struct word *word = &words[i];
		uint64_t size = 0;

		if (length < word->length || memcmp(parser->line, word->text, word->length) != 0 ||
		    read_arguments(&parser->answer, word->shape, parser->line + word->length,
				   &size) != parser->line + length)
			continue;
		parser->answer.word = (enum answer_word)i;
		if (word->shape == SHAPE_JOB)
			return expect_body(parser, size, parser->max_job_size);
		if (word->shape == SHAPE_REPORT)
			return expect_body(parser, size, MAX_REPORT_SIZE);
		parser->is_complete = true;
		return 0;
	}
	return refuse_line(parser, length);
}

static ssize_t feed_line(struct parser *parser, const char *data, size_t size)
{
	const size_t room = sizeof(parser->line) - parser->line_length;
	const size_t offered = size < room ? size : room;
	const char *newline = memchr(data, '\n', offered);
	const size_t taken = newline ? (size_t)(newline - data) + 1 : offered;
	size_t length;
	int error;

	memcpy(parser->line + parser->line_length, data, taken);
	parser->line_length += taken;
	length = parser->line_length;
	if (!newline)
		return taken < room ? (ssize_t)taken : refuse_line(parser, length);
	if (length < 2 || parser->line[length - 2] != '\r')
		return refuse_line(parser, length);
	parser->line[length - 2] = '\0';
	error = read_line(parser, length - 2);
	return error ? error : (ssize_t)taken;
}

static ssize_t feed_body(struct parser *parser, const char *data, size_t size)
{
	struct answer *answer = &parser->answer;
	size_t missing;
	char *room = weir__parser_room(parser, &missing);
	const size_t taken = size < missing ? size : missing;
	const char *end;

	if (data != room)
		memcpy(room, data, taken);
	parser->body_filled += taken;
	if (taken < missing)
		return (ssize_t)taken;
	end = answer->body + answer->size;
	answer->is_torn = answer->word != WORD_OK && (end[0] == '\r' || !end[0]) && !end[1];
	if (memcmp(end, "\r\n", 2) != 0 && !answer->is_torn)
		return weir_fail(-EPROTO, "a body of %zu bytes does not end in CRLF", answer->size);
	answer->body[answer->size] = '\0';
	parser->is_complete = true;
	return (ssize_t)taken;
}

ssize_t weir__parser_feed(struct parser *parser, const char *data, size_t size)
{
	return parser->answer.body ? feed_body(parser, data, size) : feed_line(parser, data, size);
}

void weir__parser_reset(struct parser *parser)
{
	free(parser->answer.body);
	parser->answer = (struct answer){0};
	parser->is_complete = false;
	parser->body_filled = 0;
	parser->line_length = 0;
}

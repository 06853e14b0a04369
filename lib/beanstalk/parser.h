/* Cuts the server's bytes into answers, however they arrive. It knows nothing of commands. */
#ifndef WEIR_BEANSTALK_PARSER_H
#define WEIR_BEANSTALK_PARSER_H

#include <sys/types.h>
#include <weir/beanstalk.h>

/* The largest text of statistics or of a list: room for 80,000 of the longest names. */
#define MAX_REPORT_SIZE ((size_t)16 << 20)
/* The longest line, which is USING and a name. */
#define MAX_ANSWER_LINE (sizeof("USING \r\n") - 1 + WEIR_BEANSTALK_MAX_NAME)

/* What follows an answer's first word. */
enum answer_shape {
	SHAPE_BARE,
	SHAPE_NUMBER,
	SHAPE_NAME,
	SHAPE_JOB,    /* an id and a size, then a body */
	SHAPE_REPORT, /* a size, then a body */
};

/* X(constant, first word, shape), the most frequent first. */
#define ANSWER_WORDS(X)                                                                            \
	X(WORD_INSERTED, "INSERTED", SHAPE_NUMBER)                                                 \
	X(WORD_RESERVED, "RESERVED", SHAPE_JOB)                                                    \
	X(WORD_DELETED, "DELETED", SHAPE_BARE)                                                     \
	X(WORD_USING, "USING", SHAPE_NAME)                                                         \
	X(WORD_WATCHING, "WATCHING", SHAPE_NUMBER)                                                 \
	X(WORD_RELEASED, "RELEASED", SHAPE_BARE)                                                   \
	X(WORD_TOUCHED, "TOUCHED", SHAPE_BARE)                                                     \
	X(WORD_TIMED_OUT, "TIMED_OUT", SHAPE_BARE)                                                 \
	X(WORD_FOUND, "FOUND", SHAPE_JOB)                                                          \
	X(WORD_OK, "OK", SHAPE_REPORT)                                                             \
	X(WORD_NOT_FOUND, "NOT_FOUND", SHAPE_BARE)                                                 \
	X(WORD_BURIED, "BURIED", SHAPE_BARE)                                                       \
	X(WORD_BURIED_AS, "BURIED", SHAPE_NUMBER)                                                  \
	X(WORD_KICKED, "KICKED", SHAPE_BARE)                                                       \
	X(WORD_KICKED_COUNT, "KICKED", SHAPE_NUMBER)                                               \
	X(WORD_PAUSED, "PAUSED", SHAPE_BARE)                                                       \
	X(WORD_DEADLINE_SOON, "DEADLINE_SOON", SHAPE_BARE)                                         \
	X(WORD_JOB_TOO_BIG, "JOB_TOO_BIG", SHAPE_BARE)                                             \
	X(WORD_DRAINING, "DRAINING", SHAPE_BARE)                                                   \
	X(WORD_NOT_IGNORED, "NOT_IGNORED", SHAPE_BARE)                                             \
	X(WORD_OUT_OF_MEMORY, "OUT_OF_MEMORY", SHAPE_BARE)                                         \
	X(WORD_UNKNOWN_COMMAND, "UNKNOWN_COMMAND", SHAPE_BARE)                                     \
	X(WORD_INTERNAL_ERROR, "INTERNAL_ERROR", SHAPE_BARE)                                       \
	X(WORD_BAD_FORMAT, "BAD_FORMAT", SHAPE_BARE)                                               \
	X(WORD_EXPECTED_CRLF, "EXPECTED_CRLF", SHAPE_BARE)

enum answer_word {
#define WORD_CONSTANT(constant, text, shape) constant,
	ANSWER_WORDS(WORD_CONSTANT)
#undef WORD_CONSTANT
};

struct answer {
	enum answer_word word;
	uint64_t number;  /* an id or a count */
	const char *name; /* of a tube, inside the parser */
	char *body;	  /* NUL-terminated; set it to NULL to keep it past the reset */
	size_t size;
	/* A server killed as it logs a job comes back with NULs for the rest, CRLF included. */
	bool is_torn;
};

/* Set max_job_size; the rest starts as zero. */
struct parser {
	size_t max_job_size;
	struct answer answer;
	bool is_complete;
	size_t body_filled; /* counting its CRLF */
	size_t line_length;
	char line[MAX_ANSWER_LINE];
};

/*
 * Takes bytes, up to the end of one answer, and returns how many. It fails with
 * -EPROTO, -EMSGSIZE or -ENOMEM. Reset it after a failure or a complete answer.
 */
ssize_t weir__parser_feed(struct parser *parser, const char *data, size_t size);

/* Where the rest of a body belongs. Bytes that are read to there are fed without a copy. */
static inline char *weir__parser_room(const struct parser *parser, size_t *size)
{
	const struct answer *answer = &parser->answer;

	*size = answer->body ? answer->size + 2 - parser->body_filled : 0;
	return answer->body ? answer->body + parser->body_filled : NULL;
}

void weir__parser_reset(struct parser *parser);

const char *weir__word_text(enum answer_word word);

/* Reads the digits at `text`, and returns their end. NULL if there are none, or too many. */
const char *weir__parse_number(const char *text, uint64_t *number);

#endif

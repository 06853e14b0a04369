/* The framing of answers, and the reading of reports. */
#include "beanstalk/parser.h"

#include "beanstalk/report.h"
#include "fixture.h"

static const char stream[] = "INSERTED 18446744073709551615\r\n"
			     "RESERVED 7 12\r\nDELETED\r\n\0\r\n\r\n"
			     "FOUND 8 0\r\n\r\n"
			     "USING a-b\r\n"
			     "BURIED\r\nBURIED 3\r\nKICKED\r\nKICKED 0\r\n"
			     "OK 8\r\n---\n- a\n\r\n";

static const struct expected {
	enum answer_word word;
	uint64_t number;
	const char *body;
	size_t size;
} expected[] = {
	{WORD_INSERTED, UINT64_MAX, NULL, 0},
	{WORD_RESERVED, 7, "DELETED\r\n\0\r\n", 12},
	{WORD_FOUND, 8, "", 0},
	{WORD_USING, 0, NULL, 0},
	{WORD_BURIED, 0, NULL, 0},
	{WORD_BURIED_AS, 3, NULL, 0},
	{WORD_KICKED, 0, NULL, 0},
	{WORD_KICKED_COUNT, 0, NULL, 0},
	{WORD_OK, 0, "---\n- a\n", 8},
};

static bool is_as_expected(const struct answer *answer, const struct expected *wanted)
{
	return answer->word == wanted->word && answer->number == wanted->number &&
	       answer->size == wanted->size && !answer->body == !wanted->body &&
	       (!answer->body || memcmp(answer->body, wanted->body, wanted->size + 1) == 0) &&
	       (answer->word != WORD_USING || strcmp(answer->name, "a-b") == 0);
}

/* Cuts it at `first`, and then after every `step` bytes. */
static void parse_stream(size_t first, size_t step)
{
	struct parser parser = {.max_job_size = 12};
	size_t at = 0, answers = 0;

	for (size_t cut = first; at < sizeof(stream) - 1; cut += at == cut ? step : 0) {
		const size_t end = cut < sizeof(stream) ? cut : sizeof(stream) - 1;
		const ssize_t taken = weir__parser_feed(&parser, stream + at, end - at);

		if (taken <= 0 ||
		    (parser.is_complete && !is_as_expected(&parser.answer, &expected[answers++])))
			ck_abort_msg("wrong at byte %zu, when cut at %zu and every %zu", at, first,
				     step);
		if (parser.is_complete)
			weir__parser_reset(&parser);
		at += (size_t)taken;
	}
	assert_that(answers == length_of(expected));
}

TEST(answers_split_at_every_byte_parse_the_same)
{
	for (size_t first = 1; first < sizeof(stream); first++)
		for (size_t step = 1; step < sizeof(stream); step++)
			parse_stream(first, step);
}

static ssize_t parse(const char *text)
{
	struct parser parser = {.max_job_size = 100};
	ssize_t taken = 0;

	for (; *text && taken >= 0; text += taken > 0 ? taken : 0)
		taken = weir__parser_feed(&parser, text, strlen(text));
	weir__parser_reset(&parser);
	return taken;
}

TEST(an_absurd_size_is_refused_before_any_allocation)
{
	size_t calls;

	weir_fail(-1, "the first message may need memory");
	calls = faults_memory_calls_here();
	assert_fails(parse("RESERVED 1 101\r\n"), -EMSGSIZE, "101 bytes, and the limit is 100");
	assert_fails(parse("FOUND 1 18446744073709551615\r\n"), -EMSGSIZE, "limit");
	assert_fails(parse("OK 16777217\r\n"), -EMSGSIZE, "limit");
	assert_fails(parse("OK 18446744073709551616\r\n"), -EPROTO, "no answer");
	ck_assert_uint_eq(faults_memory_calls_here(), calls);
	ck_assert_int_gt(parse("RESERVED 1 100\r\n"), 0);
	ck_assert_uint_eq(faults_memory_calls_here(), calls + 1);
}

TEST(a_malformed_answer_is_refused)
{
	static const char *const lines[] = {
		"\n",		"\r\n",		"DELETED\n",	   "DELETED \r\n",
		"DELETEDX\r\n", "INSERTED\r\n", "INSERTED -1\r\n", "INSERTED  1\r\n",
		"USING \r\n",	"FOUND 1\r\n",	"OK 1\r\nab\r\n",
	};
	char endless[MAX_ANSWER_LINE + 1] = "";

	for (size_t i = 0; i < length_of(lines); i++)
		assert_fails(parse(lines[i]), -EPROTO, "");
	memset(endless, 'A', MAX_ANSWER_LINE);
	assert_fails(parse(endless), -EPROTO, "AAAA");
}

TEST(the_reports_of_1_12_and_1_13_read_the_same)
{
	static const char *const texts[] = {
		"---\nname: true\nos: #1 SMP \"x\": y\nversion: \"1.12\"\nempty: \n",
		"---\nname: \"true\"\nos: \"#1 SMP \"x\": y\"\nversion: \"1.12\"\nempty: \"\"\n",
	};
	struct weir_beanstalk_report *report;

	for (size_t i = 0; i < length_of(texts); i++) {
		assert_ok(weir__report_parse(&report, texts[i], strlen(texts[i])));
		ck_assert_uint_eq(report->count, 4);
		ck_assert_str_eq(report->fields[0].text, "true");
		ck_assert_str_eq(report->fields[1].text, "#1 SMP \"x\": y");
		ck_assert_str_eq(report->fields[2].text, "1.12");
		ck_assert_str_eq(report->fields[3].text, "");
		weir_beanstalk_report_free(report);
	}
	assert_fails(weir__report_parse(&report, "words\n", 6), -EPROTO, "neither");
	assert_fails(weir__report_parse(&report, "a: \0\n", 5), -EPROTO, "neither");
}

/* Turns the server's answer to a command into the caller's reply. */
#include "beanstalk/reply.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "beanstalk/job.h"
#include "beanstalk/report.h"

static const struct refusal {
	enum answer_word word;
	int code;
	const char *meaning;
} refusals[] = {
	{WORD_NOT_FOUND, WEIR_BEANSTALK_ENOTFOUND, "the server has no such job or tube"},
	{WORD_TIMED_OUT, WEIR_BEANSTALK_ENOJOB, "no job became ready in time"},
	{WORD_DEADLINE_SOON, WEIR_BEANSTALK_EDEADLINE,
	 "a job on this connection is about to time out; finish or touch it first"},
	{WORD_JOB_TOO_BIG, WEIR_BEANSTALK_ETOOBIG, "the job is larger than the server accepts"},
	{WORD_DRAINING, WEIR_BEANSTALK_EDRAINING, "the server is draining, and accepts no jobs"},
	{WORD_OUT_OF_MEMORY, WEIR_BEANSTALK_ESERVER, "the server is out of memory"},
	{WORD_UNKNOWN_COMMAND, WEIR_BEANSTALK_ESERVER, "the server lacks this command"},
	{WORD_NOT_IGNORED, WEIR_BEANSTALK_ESERVER, "the server would not stop watching a tube"},
};

static int refuse(const char *verb, enum answer_word word)
{
	size_t i = 0;

	while (refusals[i].word != word)
		i++;
	return weir_fail(refusals[i].code, "%s: %s (%s)", verb, refusals[i].meaning,
			 weir__word_text(word));
}

static int distrust(const char *verb, enum answer_word word)
{
	return weir_fail(-EPROTO, "the server answered %s with %s", verb, weir__word_text(word));
}

int weir__answer_refusal(const char *verb, enum answer_word word)
{
	if (word == WORD_OUT_OF_MEMORY || word == WORD_UNKNOWN_COMMAND || word == WORD_NOT_IGNORED)
		return refuse(verb, word);
	return distrust(verb, word);
}

static int report_name(struct weir_beanstalk_report **report, const char *name)
{
	char list[MAX_ANSWER_LINE];

	return weir__report_parse(report, list, (size_t)snprintf(list, sizeof(list), "- %s", name));
}

static int refuse_torn(uint64_t id, const char *remedy, struct weir_beanstalk_reply *reply)
{
	*reply = (struct weir_beanstalk_reply){
		.id = id,
		.result = weir_fail(WEIR_BEANSTALK_ETORN,
				    "the server lost the body of job %" PRIu64
				    " in a crash, before it had acknowledged it%s",
				    id, remedy),
	};
	return 0;
}

int weir__burial_interpret(uint64_t id, const struct answer *answer,
			   struct weir_beanstalk_reply *reply)
{
	if (answer->word != WORD_BURIED)
		return distrust("bury", answer->word);
	return refuse_torn(id, "; the job is now buried", reply);
}

static int accept_answer(struct answer *answer, struct weir_beanstalk_reply *reply)
{
	if (answer->is_torn)
		return refuse_torn(answer->number, "", reply);
	switch (answer->word) {
	case WORD_RESERVED:
	case WORD_FOUND:
		reply->id = answer->number;
		return weir__job_make(&reply->job, answer);
	case WORD_OK:
		return weir__report_parse(&reply->report, answer->body, answer->size);
	case WORD_USING:
		return report_name(&reply->report, answer->name);
	case WORD_KICKED_COUNT:
		reply->count = answer->number;
		return 0;
	default:
		reply->id = answer->number;
		return 0;
	}
}

static bool is_expected(const struct verb *verb, enum answer_word word)
{
	/* A server that does not know a command runs its body as commands, as after BAD_FORMAT. */
	if (word == WORD_UNKNOWN_COMMAND)
		return !(verb->traits & SENDS_BODY);
	return word == WORD_OUT_OF_MEMORY || verb->other_words & 1U << word;
}

int weir__command_interpret(const struct weir_beanstalk_command *command, struct answer *answer,
			    struct weir_beanstalk_reply *reply)
{
	const struct verb *verb = weir__verb_of(command);

	*reply = (struct weir_beanstalk_reply){0};
	if (answer->word == verb->success)
		return accept_answer(answer, reply);
	if (!is_expected(verb, answer->word))
		return distrust(verb->name, answer->word);
	if (answer->word == WORD_BURIED || answer->word == WORD_BURIED_AS)
		*reply = (struct weir_beanstalk_reply){.buried = true, .id = answer->number};
	else if (answer->word == WORD_NOT_FOUND && command->job)
		reply->result = weir__job_fail_lost(command, "its time to run has passed");
	else
		reply->result = refuse(verb->name, answer->word);
	return 0;
}

void weir_beanstalk_reply_clear(struct weir_beanstalk_reply *reply)
{
	if (!reply)
		return;
	weir_beanstalk_job_free(reply->job);
	weir_beanstalk_report_free(reply->report);
	reply->job = NULL;
	reply->report = NULL;
}

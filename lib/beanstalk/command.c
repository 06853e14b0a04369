/* The table of verbs, and the checking, copying and writing of commands by it. */
#include "beanstalk/command.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

#define DEFAULT_TTR 60
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-+/;.$_()"

#define OR(word) (1U << WORD_##word)
#define ON_JOB (SENDS_ID | TAKES_JOB)

static const struct verb verbs[] = {
	[WEIR_BEANSTALK_PUT] = {"put", USES_TUBE | SENDS_PRIORITY | SENDS_DELAY | SENDS_BODY,
				WORD_INSERTED, OR(BURIED_AS) | OR(JOB_TOO_BIG) | OR(DRAINING)},
	[WEIR_BEANSTALK_RESERVE] = {"reserve-with-timeout", WATCHES_TUBES | SENDS_WAIT | RESERVES,
				    WORD_RESERVED, OR(TIMED_OUT) | OR(DEADLINE_SOON)},
	[WEIR_BEANSTALK_RESERVE_JOB] = {"reserve-job", SENDS_ID | RESERVES, WORD_RESERVED,
					OR(NOT_FOUND)},
	[WEIR_BEANSTALK_DELETE] = {"delete", ON_JOB | FINISHES_JOB, WORD_DELETED, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_RELEASE] = {"release",
				    ON_JOB | NEEDS_JOB | FINISHES_JOB | SENDS_PRIORITY |
					    SENDS_DELAY,
				    WORD_RELEASED, OR(BURIED) | OR(NOT_FOUND)},
	[WEIR_BEANSTALK_BURY] = {"bury", ON_JOB | NEEDS_JOB | FINISHES_JOB | SENDS_PRIORITY,
				 WORD_BURIED, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_TOUCH] = {"touch", ON_JOB | NEEDS_JOB, WORD_TOUCHED, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_PEEK] = {"peek", SENDS_ID, WORD_FOUND, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_PEEK_READY] = {"peek-ready", USES_TUBE, WORD_FOUND, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_PEEK_DELAYED] = {"peek-delayed", USES_TUBE, WORD_FOUND, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_PEEK_BURIED] = {"peek-buried", USES_TUBE, WORD_FOUND, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_KICK] = {"kick", USES_TUBE | SENDS_COUNT, WORD_KICKED_COUNT, 0},
	[WEIR_BEANSTALK_KICK_JOB] = {"kick-job", SENDS_ID, WORD_KICKED, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_PAUSE_TUBE] = {"pause-tube", SENDS_TUBE | SENDS_DELAY, WORD_PAUSED,
				       OR(NOT_FOUND)},
	[WEIR_BEANSTALK_STATS] = {"stats", 0, WORD_OK, 0},
	[WEIR_BEANSTALK_STATS_TUBE] = {"stats-tube", SENDS_TUBE, WORD_OK, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_STATS_JOB] = {"stats-job", ON_JOB, WORD_OK, OR(NOT_FOUND)},
	[WEIR_BEANSTALK_LIST_TUBES] = {"list-tubes", 0, WORD_OK, 0},
	[WEIR_BEANSTALK_LIST_TUBE_USED] = {"list-tube-used", 0, WORD_USING, 0},
	[WEIR_BEANSTALK_LIST_TUBES_WATCHED] = {"list-tubes-watched", 0, WORD_OK, 0},
};

const struct verb *weir__verb_of(const struct weir_beanstalk_command *command)
{
	return &verbs[command->verb];
}

static int check_name(const char *name)
{
	const size_t length = strnlen(name, WEIR_BEANSTALK_MAX_NAME + 1);
	size_t good;

	if (!length || length > WEIR_BEANSTALK_MAX_NAME)
		return weir_fail(-EINVAL, "a tube's name has 1 to %d bytes, and this one is %s",
				 WEIR_BEANSTALK_MAX_NAME, length ? "longer" : "empty");
	good = strspn(name, NAME_BYTES);
	if (good < length)
		return weir_fail(-EINVAL,
				 "a tube's name has only letters, digits and -+/;.$_(), but this "
				 "one has the byte 0x%02x after \"%.*s\"",
				 (unsigned char)name[good], (int)good, name);
	if (name[0] == '-')
		return weir_fail(-EINVAL, "a tube's name cannot start with '-', as \"%s\" does",
				 name);
	return 0;
}

static int check_tubes(const struct weir_beanstalk_command *command)
{
	int error = 0;

	if (!command->tubes)
		return command->tube ? check_name(command->tube) : 0;
	if (command->tube || !weir__command_has(command, WATCHES_TUBES))
		return weir_fail(-EINVAL, "`tubes` is only for a reserve, in place of `tube`");
	if (!command->tubes[0])
		return weir_fail(-EINVAL, "the list of tubes is empty");
	for (size_t i = 0; !error && command->tubes[i]; i++)
		error = i < WEIR_BEANSTALK_MAX_TUBES
				? check_name(command->tubes[i])
				: weir_fail(-EINVAL, "a reserve watches at most %d tubes",
					    WEIR_BEANSTALK_MAX_TUBES);
	return error;
}

static int check_seconds(weir_duration span, const char *field)
{
	if (span.ns < 0 || weir__whole_seconds(span) > UINT32_MAX)
		return weir_fail(-EINVAL, "`%s` must be from 0 to %u seconds", field, UINT32_MAX);
	return 0;
}

int weir__command_check(const struct weir_beanstalk_command *command, size_t max_job_size)
{
	const struct verb *verb;
	int error;

	if (command->verb < WEIR_BEANSTALK_PUT || (size_t)command->verb >= length_of(verbs))
		return weir_fail(-EINVAL, "%d is no verb of a command", (int)command->verb);
	verb = weir__verb_of(command);
	if (command->job ? !(verb->traits & TAKES_JOB) : verb->traits & NEEDS_JOB)
		return weir_fail(-EINVAL, "%s %s a reserved job", verb->name,
				 command->job ? "does not take" : "needs");
	if (command->size > max_job_size)
		return weir_fail(-EMSGSIZE, "the body has %zu bytes, and max_job_size is %zu",
				 command->size, max_job_size);
	if (command->size && !command->body)
		return weir__fail_null(verb->name, "body");
	error = check_seconds(command->delay, "delay");
	if (!error)
		error = check_seconds(command->ttr, "ttr");
	return error ? error : check_tubes(command);
}

/* With the NULL that ends them. */
static size_t count_pointers(const char *const *tubes)
{
	size_t count = 0;

	while (tubes && tubes[count++])
		;
	return count;
}

size_t weir__command_extent(const struct weir_beanstalk_command *command)
{
	const size_t pointers = count_pointers(command->tubes);
	size_t extent = pointers * sizeof(char *) + command->size;

	for (size_t i = 0; i + 1 < pointers; i++)
		extent += strlen(command->tubes[i]) + 1;
	return extent + (command->tube ? strlen(command->tube) + 1 : 0);
}

static const char *copy_name(char **to, const char *name)
{
	const char *copy = *to;

	if (!name)
		return NULL;
	*to = stpcpy(*to, name) + 1;
	return copy;
}

void weir__command_copy(struct weir_beanstalk_command *copy,
			const struct weir_beanstalk_command *command, const char **memory)
{
	const size_t pointers = count_pointers(command->tubes);
	char *bytes = (char *)(memory + pointers);

	*copy = *command;
	for (size_t i = 0; i < pointers; i++)
		memory[i] = copy_name(&bytes, command->tubes[i]);
	copy->tubes = pointers ? memory : NULL;
	copy->tube = copy_name(&bytes, command->tube);
	copy->body = command->size ? memcpy(bytes, command->body, command->size) : NULL;
}

static char *append_number(char *end, uint64_t number)
{
	char digits[20];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + number % 10);
	while (number /= 10);
	*end++ = ' ';
	return mempcpy(end, digits + first, sizeof(digits) - first);
}

static char *append_seconds(char *end, weir_duration span, uint64_t fallback)
{
	return append_number(end, span.ns ? (uint64_t)weir__whole_seconds(span) : fallback);
}

size_t weir__command_write(const struct weir_beanstalk_command *command, int64_t wait,
			   char line[COMMAND_LINE_CAPACITY])
{
	const struct verb *verb = weir__verb_of(command);
	char *end = stpcpy(line, verb->name);

	if (verb->traits & SENDS_ID)
		end = append_number(end, command->job ? command->job->id : command->id);
	if (verb->traits & SENDS_TUBE)
		end = stpcpy(stpcpy(end, " "), weir__command_tube(command));
	if (verb->traits & SENDS_PRIORITY)
		end = append_number(end, command->priority);
	if (verb->traits & SENDS_DELAY)
		end = append_seconds(end, command->delay, 0);
	if (verb->traits & SENDS_BODY)
		end = append_number(append_seconds(end, command->ttr, DEFAULT_TTR), command->size);
	if (verb->traits & SENDS_COUNT)
		end = append_number(end, command->count);
	if (verb->traits & SENDS_WAIT)
		end = append_number(end, (uint64_t)wait);
	return (size_t)(stpcpy(end, "\r\n") - line);
}

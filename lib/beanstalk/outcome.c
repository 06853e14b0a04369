/* Sorts failures into refused, unsent and unknown, and words the last two. */
#include "beanstalk/outcome.h"

#include <errno.h>

#include "base/error.h"
#include "beanstalk/command.h"
#include "beanstalk/job.h"

int weir__unsent_code(int cause)
{
	return cause == -ETIMEDOUT || cause == -ESHUTDOWN || cause == -ENOMEM
		       ? cause
		       : WEIR_BEANSTALK_EUNSENT;
}

int weir__fail_unsent(const struct weir_beanstalk_command *command, int cause, const char *reason)
{
	if (command->job && cause != -ETIMEDOUT)
		return weir__job_fail_lost(command, reason);
	return weir__fail_because(weir__unsent_code(cause), cause, "%s was not sent: %s",
				  weir__verb_of(command)->name, reason);
}

int weir__fail_unknown(const struct weir_beanstalk_command *command, int cause, const char *reason)
{
	const char *verb = weir__verb_of(command)->name;

	if (cause == -ESHUTDOWN && weir__command_is_undone_by_closing(command))
		return weir_fail(cause, "%s was ended: %s", verb, reason);
	return weir__fail_because(WEIR_BEANSTALK_EUNKNOWN, cause,
				  "the outcome of %s is unknown: %s", verb, reason);
}

int weir__claim_cause(int result)
{
	const int cause = result == WEIR_EALLOCATE ? weir_error_cause() : result;

	/* connect_timeout is not the caller's, nor is a callback's -ESHUTDOWN the client's. */
	return cause != result && weir__unsent_code(cause) == cause ? result : cause;
}

int weir__fail_ended(int ended)
{
	return weir_fail(ended, "%s",
			 ended == -ESHUTDOWN ? "the client is shutting down"
					     : "its connection has been closed");
}

enum weir_beanstalk_outcome weir_beanstalk_get_outcome(int result)
{
	if (result >= 0)
		return WEIR_BEANSTALK_DONE;
	if (result <= WEIR_BEANSTALK_ENOTFOUND && result >= WEIR_BEANSTALK_ELOST)
		return WEIR_BEANSTALK_REFUSED;
	/* The last two are weir_beanstalk_take_reply()'s, and say nothing of the command. */
	if (result == WEIR_BEANSTALK_EUNKNOWN || result == -EINPROGRESS || result == -EALREADY)
		return WEIR_BEANSTALK_UNKNOWN;
	return WEIR_BEANSTALK_UNSENT;
}

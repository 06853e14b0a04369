/* The failures of commands that got no answer, each of which says if a retry is safe. */
#ifndef WEIR_BEANSTALK_OUTCOME_H
#define WEIR_BEANSTALK_OUTCOME_H

#include <weir/beanstalk.h>

/* The result of a call that `cause` stopped before anything went out. */
int weir__unsent_code(int cause);

/* Sets the error of a command that `cause` stopped before it went out, or after. */
int weir__fail_unsent(const struct weir_beanstalk_command *command, int cause, const char *reason);
int weir__fail_unknown(const struct weir_beanstalk_command *command, int cause, const char *reason);

/* Fails with what a line's `ended` was. */
int weir__fail_ended(int ended);

/* What lies beneath a claim's failure: the allocator's code, if that is to blame. */
int weir__claim_cause(int result);

#endif

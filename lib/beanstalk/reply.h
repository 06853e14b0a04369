/* What the server's answers mean to the caller. */
#ifndef WEIR_BEANSTALK_REPLY_H
#define WEIR_BEANSTALK_REPLY_H

#include "beanstalk/command.h"

/*
 * Sets `reply`, and the thread's error if that is a refusal. A failure of this
 * call itself means that the connection cannot be trusted any more.
 */
int weir__command_interpret(const struct weir_beanstalk_command *command, struct answer *answer,
			    struct weir_beanstalk_reply *reply);

/* The same for the answer to burying a torn job, which ends the reserve that got it. */
int weir__burial_interpret(uint64_t id, const struct answer *answer,
			   struct weir_beanstalk_reply *reply);

/* The refusal that any command may get, with the thread's error set, or else -EPROTO. */
int weir__answer_refusal(const char *verb, enum answer_word word);

#endif

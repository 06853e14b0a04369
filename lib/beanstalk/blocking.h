/* The blocking form of a command. */
#ifndef WEIR_BEANSTALK_BLOCKING_H
#define WEIR_BEANSTALK_BLOCKING_H

#include <weir/beanstalk.h>

/* weir_beanstalk_call(), with the name of the public function for its messages. */
int weir__call(struct weir_beanstalk *handle, const struct weir_beanstalk_command *command,
	       weir_duration timeout, struct weir_beanstalk_reply *reply, const char *function);

#endif

/* The async form of a command. */
#ifndef WEIR_BEANSTALK_ASYNC_H
#define WEIR_BEANSTALK_ASYNC_H

#include <weir/beanstalk.h>

/* weir_beanstalk_call_async() for a future, which gives -EAGAIN rather than wait for room. */
int weir__call_without_waiting(struct weir_beanstalk *handle,
			       const struct weir_beanstalk_command *command, weir_duration timeout,
			       struct weir_future **future);

#endif

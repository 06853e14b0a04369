/* A command on its way over a wire, embedded in whatever awaits its end. */
#ifndef WEIR_BEANSTALK_REQUEST_H
#define WEIR_BEANSTALK_REQUEST_H

#include <sys/queue.h>

#include "beanstalk/command.h"

struct request;

struct request_kind {
	/* Optional. Runs just before the command is written; false ends it unsent. */
	bool (*commit)(struct request *request);
	/* Runs once, with the thread's error set if the reply is a failure. It owns the reply. */
	void (*finish)(struct request *request, struct weir_beanstalk_reply *reply);
};

struct request {
	STAILQ_ENTRY(request) link;
	const struct request_kind *kind;
	const struct weir_beanstalk_command *command;
	int64_t wait_left; /* seconds that the server has not been asked to wait yet */
	int64_t waiting;   /* seconds that it was last asked to wait */
	uint64_t torn_id;  /* a reserve that got a torn job goes round again, to bury it */
	uint64_t end;	   /* how far into the stream its last byte lies */
};

STAILQ_HEAD(request_queue, request);

static inline void weir__request_init(struct request *request, const struct request_kind *kind,
				      const struct weir_beanstalk_command *command)
{
	*request = (struct request){
		.kind = kind,
		.command = command,
		.wait_left = weir__command_waits(command) ? weir__whole_seconds(command->wait) : 0,
	};
}

static inline struct request *weir__request_pop(struct request_queue *queue)
{
	struct request *request = STAILQ_FIRST(queue);

	STAILQ_REMOVE_HEAD(queue, link);
	return request;
}

static inline void weir__request_end(struct request *request, int result)
{
	struct weir_beanstalk_reply reply = {.result = result};

	request->kind->finish(request, &reply);
}

#endif

/* One server and one client for each test, and ways to run a command in each of its forms. */
#ifndef WEIR_TEST_BEANSTALK_FIXTURE_H
#define WEIR_TEST_BEANSTALK_FIXTURE_H

#include <stdio.h>
#include <stdlib.h>
#include <weir/beanstalk.h>

#include "daemon.h"
#include "net/support/server.h"
#include "support/test.h"

#define COMMAND(...) COMMAND_OF(__VA_ARGS__, )
#define COMMAND_OF(name, ...)                                                                      \
	(&(struct weir_beanstalk_command){.verb = WEIR_BEANSTALK_##name, __VA_ARGS__})
#define PUT(tube_name, text) COMMAND(PUT, .tube = (tube_name), .body = (text), .size = strlen(text))
#define CONFIG(...) (&(struct weir_beanstalk_config){__VA_ARGS__})
#define TUBES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LONG_WAIT weir_minutes(60)

extern struct daemon real;
extern struct weir_beanstalk *client;

/* An io_timeout that is not set becomes HANG_GUARD. */
void open_client(const char *address, const struct weir_beanstalk_config *config);
/* Starts `real`, and opens `client` to it. */
void start(const struct weir_beanstalk_config *config);
/* Destroys the client unless it is NULL, and stops whichever server was started. */
void stop(void);

/* One step of a scripted peer. A NULL `says` hangs up. */
struct step {
	const char *hears;
	const char *says;
};

#define SCRIPT(...) ((const struct step[]){__VA_ARGS__, {NULL, NULL}})

extern struct server scripted;

/* The steps go on across connections. Anything else that the peer hears fails the test. */
void start_script(const struct step *steps, const struct weir_beanstalk_config *config);

enum {
	BLOCKING,
	BATCHED,
	BY_FUTURE,
	BY_CALLBACK,
	FORMS
};

/* The form and the timeout of run(); they start as BLOCKING and HANG_GUARD. */
extern int form;
extern weir_duration patience;

/* Runs a command to its end, and leaves the thread's error as a blocking call would. */
int run(struct weir_beanstalk *handle, const struct weir_beanstalk_command *command,
	struct weir_beanstalk_reply *reply);

/* These three go through `client` unless they are given another handle, and must succeed. */
uint64_t put(const char *tube, const char *text);
struct weir_beanstalk_job *reserve(struct weir_beanstalk *handle, const char *tube);
/* Reserves and deletes a job, which has to have this body. */
void take(const char *tube, const char *text);

/* run() on a thread of its own, with a copy of the command. */
struct errand {
	struct weir_beanstalk_command command;
	struct weir_beanstalk_reply reply;
	int cause;
	char message[512];
	struct thread *thread;
};

void errand_start(struct errand *errand, const struct weir_beanstalk_command *command);
/* Joins it, and takes over its result and error. */
int errand_end(struct errand *errand);

/* From `real`, through a socket of the test's own. */
uint64_t server_stat(const char *field);
uint64_t tube_stat(const char *tube, const char *field);
uint64_t job_stat(uint64_t id, const char *field);

struct weir_pool_stats pool_stats(enum weir_beanstalk_pool which);

#endif

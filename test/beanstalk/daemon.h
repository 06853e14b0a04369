/* A real beanstalkd on loopback, and a plain socket to it. It uses nothing of Weir's. */
#ifndef WEIR_TEST_BEANSTALK_DAEMON_H
#define WEIR_TEST_BEANSTALK_DAEMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Set the first group, or leave it zero, and start it. It dies with the thread that started it. */
struct daemon {
	bool has_binlog;
	size_t max_job_size; /* the server's own default, 65,535 */

	char address[32];
	uint16_t port;
	pid_t pid;
	int reservation; /* keeps the port while it is down */
	int probe;
	char folder[64];
};

void daemon_start(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);

/* kill -9, and a new start on the same port and binlog. */
void daemon_kill(struct daemon *daemon);
void daemon_revive(struct daemon *daemon);

/* Returns once it has stopped. Its sockets stay open. */
void daemon_freeze(const struct daemon *daemon);
void daemon_thaw(const struct daemon *daemon);

/* Whether bytes wait in any of its sockets. */
bool daemon_has_unread(const struct daemon *daemon);

/* A new blocking socket with no-delay set, or -1. */
int daemon_connect(const struct daemon *daemon);

/* A number from the answer to a stats command, or 0 if that is NOT_FOUND. For one thread. */
uint64_t daemon_read(const struct daemon *daemon, const char *command, const char *field);

#endif

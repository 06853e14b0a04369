/*
 * The peer: a blocking socket for each thread, with commands that are formatted
 * once. It does not wait for the answer to a use, which a safe client has to.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "plan.h"

#define LONGEST_LINES 64 /* a use and a put */
#define STOCK_AT_ONCE 64
/* A worker learns that the round is over only from a job that it is given. */
#define SPARE_JOBS 256

static void send_all(int fd, const char *data, size_t size)
{
	if (send(fd, data, size, MSG_NOSIGNAL) != (ssize_t)size)
		bench_die_of(errno, "cannot send to beanstalkd");
}

static void receive_lines(int fd, size_t count, char *input, size_t capacity)
{
	while (count) {
		const ssize_t size = recv(fd, input, capacity, 0);

		if (size <= 0)
			bench_die("beanstalkd has gone");
		for (const char *at = input; (at = memchr(at, '\n', (size_t)(input + size - at)));
		     at++)
			count--;
	}
}

static void exchange(int fd, const char *commands, size_t size, size_t answers)
{
	char input[8192];

	send_all(fd, commands, size);
	receive_lines(fd, answers, input, sizeof(input));
}

static int open_socket(const struct beanstalk_stage *stage)
{
	static const char greeting[] = "use bench\r\nwatch bench\r\nignore default\r\n";
	const int fd = daemon_connect(&stage->daemon);

	exchange(fd, greeting, strlen(greeting), 3);
	return fd;
}

static char *write_put(char *end, const struct beanstalk_stage *stage, size_t payload)
{
	end += sprintf(end, "put 0 0 60 %zu\r\n", payload);
	return stpcpy(mempcpy(end, stage->body, payload), "\r\n");
}

void beanstalk_stock(const struct beanstalk_stage *stage, size_t payload)
{
	char *puts = bench_allocate(STOCK_AT_ONCE, payload + LONGEST_LINES), *end = puts;
	const int fd = open_socket(stage);

	for (int i = 0; i < STOCK_AT_ONCE; i++)
		end = write_put(end, stage, payload);
	for (int64_t left = stage->allowance + SPARE_JOBS; left > 0; left -= STOCK_AT_ONCE)
		exchange(fd, puts, (size_t)(end - puts), STOCK_AT_ONCE);
	close(fd);
	free(puts);
}

static void put_jobs(struct bench_thread *thread, int fd)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	const size_t payload = thread->trial->settings.payload;
	const size_t answers = stage->plan->switches_tubes ? 2 * stage->depth : stage->depth;
	char *puts = bench_allocate(stage->depth, payload + LONGEST_LINES), *end = puts;

	for (size_t i = 0; i < stage->depth; i++) {
		if (stage->plan->switches_tubes)
			end += sprintf(end, "use %s\r\n", beanstalk_tube(thread, i));
		end = write_put(end, stage, payload);
	}
	while (beanstalk_goes_on(thread, stage->depth))
		exchange(fd, puts, (size_t)(end - puts), answers);
	free(puts);
}

static void take_jobs(struct bench_thread *thread, int fd)
{
	static const char reserve[] = "reserve-with-timeout 0\r\n";
	const size_t capacity = thread->trial->settings.payload + LONGEST_LINES;
	char *input = bench_allocate(capacity, 1);
	char line[LONGEST_LINES];

	while (beanstalk_goes_on(thread, 1)) {
		ssize_t size;
		uintmax_t id;

		send_all(fd, reserve, strlen(reserve));
		size = recv(fd, input, capacity, 0);
		if (size <= 0 || strncmp(input, "RESERVED ", 9) != 0)
			bench_die("beanstalkd gave no job");
		id = strtoumax(input + 9, NULL, 10);
		if (memchr(input, '\n', (size_t)size) == memrchr(input, '\n', (size_t)size))
			receive_lines(fd, 1, input, capacity);
		exchange(fd, line, (size_t)sprintf(line, "delete %ju\r\n", id), 1);
	}
	free(input);
}

static void work(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	const int fd = open_socket(stage);

	if (stage->plan->takes_jobs)
		take_jobs(thread, fd);
	else
		put_jobs(thread, fd);
	close(fd);
}

static const struct beanstalk_way way = {.work = work};

static const struct bench_contender contenders[] = {
	{.name = "raw", .family = "beanstalk", .run = beanstalk_run, .detail = &way},
};

BENCH_REGISTER(contenders, contenders);

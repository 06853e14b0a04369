/*
 * The peers: a blocking socket for each thread, with commands that are formatted
 * once. `raw` does not wait for the answer to a use; `raw-safe` does, as Weir does.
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
#define LARGE_JOB 65536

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

void beanstalk_stock(const struct beanstalk_stage *stage, const struct bench_settings *settings)
{
	const size_t at_once = settings->payload < LARGE_JOB ? STOCK_AT_ONCE : 1;
	char *puts = bench_allocate(at_once, settings->payload + LONGEST_LINES), *end = puts;
	const int fd = open_socket(stage);

	for (size_t i = 0; i < at_once; i++)
		end = write_put(end, stage, settings->payload);
	/* A worker learns that the round is over only from a job that it is given. */
	for (size_t done = 0; done < (size_t)stage->allowance + settings->threads; done += at_once)
		exchange(fd, puts, (size_t)(end - puts), at_once);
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

/* Each put goes out with the use for the next. */
static void put_jobs_safely(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	const size_t payload = thread->trial->settings.payload;
	char *put = bench_allocate(1, payload + LONGEST_LINES);
	char *use = write_put(put, stage, payload);
	const int fd = open_socket(stage);

	while (beanstalk_goes_on(thread, 1)) {
		const char *next = beanstalk_tube(thread, thread->operations);

		exchange(fd, put, (size_t)(use - put + sprintf(use, "use %s\r\n", next)), 2);
	}
	close(fd);
	free(put);
}

static void connect_for_each_put(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	const size_t payload = thread->trial->settings.payload;
	char *put = bench_allocate(1, payload + LONGEST_LINES);
	const char *end = write_put(stpcpy(put, "use bench\r\n"), stage, payload);

	while (beanstalk_goes_on(thread, 1)) {
		const int fd = daemon_connect(&stage->daemon);

		exchange(fd, put, (size_t)(end - put), 2);
		close(fd);
	}
	free(put);
}

/* Returns its id. */
static uintmax_t receive_job(int fd, char *input, size_t payload)
{
	const ssize_t size = recv(fd, input, payload + LONGEST_LINES, 0);
	const char *line_end = size > 0 ? memchr(input, '\n', (size_t)size) : NULL;
	size_t missing;

	if (!line_end || strncmp(input, "RESERVED ", 9) != 0)
		bench_die("beanstalkd gave no job");
	missing = (size_t)(line_end + 1 - input) + payload + 2 - (size_t)size;
	if (missing && recv(fd, input + size, missing, MSG_WAITALL) != (ssize_t)missing)
		bench_die("beanstalkd has gone");
	return strtoumax(input + 9, NULL, 10);
}

static void take_jobs(struct bench_thread *thread, int fd)
{
	static const char reserve[] = "reserve-with-timeout 0\r\n";
	const struct beanstalk_stage *stage = thread->trial->state;
	const size_t payload = thread->trial->settings.payload;
	char *input = bench_allocate(payload + LONGEST_LINES, 1);
	char line[LONGEST_LINES];
	size_t watches = 0;

	while (stage->tubes[watches + 1])
		send_all(fd, line, (size_t)sprintf(line, "watch %s\r\n", stage->tubes[++watches]));
	receive_lines(fd, watches, line, sizeof(line));
	while (beanstalk_goes_on(thread, 1)) {
		send_all(fd, reserve, strlen(reserve));
		exchange(fd, line,
			 (size_t)sprintf(line, "delete %ju\r\n", receive_job(fd, input, payload)),
			 1);
	}
	free(input);
}

static void work(struct bench_thread *thread)
{
	const struct beanstalk_stage *stage = thread->trial->state;
	int fd;

	if (stage->plan->connects_anew) {
		connect_for_each_put(thread);
		return;
	}
	fd = open_socket(stage);
	if (stage->plan->takes_jobs)
		take_jobs(thread, fd);
	else
		put_jobs(thread, fd);
	close(fd);
}

static const struct beanstalk_way way = {.work = work}, safe_way = {.work = put_jobs_safely};

static const struct bench_contender contenders[] = {
	{.name = "raw", .family = "beanstalk", .run = beanstalk_run, .detail = &way},
	{.name = "raw-safe",
	 .family = "beanstalk",
	 .enters = beanstalk_switches_tubes,
	 .run = beanstalk_run,
	 .detail = &safe_way},
};

BENCH_REGISTER(contenders, contenders);

/*
 * example-beanstalk put ADDRESS TUBE      queues each line of standard input, and prints its id
 * example-beanstalk take ADDRESS TUBE N   prints and deletes N jobs, one a line
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/beanstalk.h>

#define TIMEOUT weir_seconds(30)
#define EXIT_USAGE 2

static int complain(const char *subject, const char *reason)
{
	fprintf(stderr, "example-beanstalk: %s: %s\n", subject, reason);
	return EXIT_FAILURE;
}

static int complain_of_line(size_t number)
{
	char subject[32];

	snprintf(subject, sizeof(subject), "line %zu", number);
	return complain(subject, weir_error_message());
}

static int flush_output(void)
{
	return fflush(stdout) || ferror(stdout) ? complain("standard output", strerror(errno)) : 0;
}

struct progress {
	size_t answered; /* the callbacks' own: they run one at a time, in order */
	atomic_bool has_failed;
};

static void print_id(void *user, struct weir_beanstalk_reply *reply)
{
	struct progress *progress = user;

	progress->answered++;
	if (!reply->result)
		printf("%" PRIu64 "\n", reply->id);
	if (reply->result ? complain_of_line(progress->answered) : flush_output())
		progress->has_failed = true;
}

static size_t without_line_end(const char *line, size_t length)
{
	if (length && line[length - 1] == '\n')
		length--;
	return length && line[length - 1] == '\r' ? length - 1 : length;
}

/* Pipelined: it reads on while earlier lines are on their way, until one has failed. */
static int put(struct weir_beanstalk *held, const char *tube, struct progress *progress)
{
	size_t capacity = 0, number = 0;
	int status = EXIT_SUCCESS;
	char *line = NULL;
	ssize_t length;

	while (!status && !progress->has_failed &&
	       (length = getline(&line, &capacity, stdin)) >= 0) {
		const struct weir_beanstalk_command command = {
			.verb = WEIR_BEANSTALK_PUT,
			.tube = tube,
			.body = line,
			.size = without_line_end(line, (size_t)length),
		};

		number++;
		if (weir_beanstalk_call_async(held, &command, TIMEOUT, print_id, progress, NULL))
			status = complain_of_line(number);
	}
	if (!status && !progress->has_failed && !feof(stdin))
		status = complain("standard input", strerror(errno));
	free(line);
	return status;
}

/* A job is deleted only once it is written, so a failure in between leaves it in its tube. */
static int print_and_delete(struct weir_beanstalk_job *job)
{
	fwrite(job->body, 1, job->size, stdout);
	putchar('\n');
	if (flush_output())
		return EXIT_FAILURE;
	return weir_beanstalk_job_delete(job, TIMEOUT) ? complain("take", weir_error_message()) : 0;
}

static int take(struct weir_beanstalk *held, const char *tube, uintmax_t count)
{
	const weir_duration for_ever = {INT64_MAX};
	int status = EXIT_SUCCESS;

	for (; count && !status; count--) {
		struct weir_beanstalk_job *job;

		if (weir_beanstalk_reserve(held, tube, for_ever, TIMEOUT, &job))
			return complain("take", weir_error_message());
		status = print_and_delete(job);
		weir_beanstalk_job_free(job);
	}
	return status;
}

static bool read_count(const char *text, uintmax_t *count)
{
	char *end;

	errno = 0;
	*count = strtoumax(text, &end, 10);
	if (!errno && end != text && !*end && !strchr(text, '-'))
		return true;
	complain(text, "N must be a whole number, from 0 up");
	return false;
}

int main(int argc, char **argv)
{
	const bool puts_jobs = argc == 4 && strcmp(argv[1], "put") == 0;
	const bool takes_jobs = argc == 5 && strcmp(argv[1], "take") == 0;
	static struct progress progress;
	struct weir_beanstalk *client, *held;
	uintmax_t count = 0;
	int status;

	if (!puts_jobs && !(takes_jobs && read_count(argv[4], &count))) {
		fputs("usage: example-beanstalk put ADDRESS TUBE\n"
		      "       example-beanstalk take ADDRESS TUBE N\n",
		      stderr);
		return EXIT_USAGE;
	}
	signal(SIGPIPE, SIG_IGN);
	if (weir_beanstalk_create(&client, &(struct weir_net_config){.address = argv[2]}, NULL))
		return complain(argv[1], weir_error_message());
	/* One connection for the whole run, so that all the ids are one server's. */
	if (weir_beanstalk_hold(client, TIMEOUT, &held))
		status = complain(argv[1], weir_error_message());
	else
		status = puts_jobs ? put(held, argv[3], &progress) : take(held, argv[3], count);
	weir_beanstalk_let_go(held);
	/* This waits for the callbacks, which go at the pace of whoever reads the ids. */
	if (weir_beanstalk_destroy(client, (weir_duration){INT64_MAX}))
		status = complain(argv[1], weir_error_message());
	return progress.has_failed ? EXIT_FAILURE : status;
}

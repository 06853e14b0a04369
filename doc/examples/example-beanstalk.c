/*
 * example-beanstalk put ADDRESS TUBE      queues each line of standard input, and prints its id
 * example-beanstalk take ADDRESS TUBE N   prints and deletes N jobs, one a line
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/beanstalk.h>

#define TIMEOUT weir_seconds(30)
/* For what depends on other programs. A silent server is still given up, by io_timeout. */
#define FOR_EVER ((weir_duration){INT64_MAX})
#define EXIT_USAGE 2

static int complain(const char *subject, const char *reason)
{
	fprintf(stderr, "example-beanstalk: %s: %s\n", subject, reason);
	return EXIT_FAILURE;
}

static int complain_of_stream(const char *name)
{
	char reason[128];

	return complain(name, strerror_r(errno, reason, sizeof(reason)));
}

static int flush_output(void)
{
	return fflush(stdout) || ferror(stdout) ? complain_of_stream("standard output") : 0;
}

/* A line that is too long is skipped. Any other failure ends the run. */
static atomic_bool has_failed, must_stop;

static void fail_line(uintptr_t number, int error)
{
	char subject[32];

	snprintf(subject, sizeof(subject), "line %" PRIuPTR, number);
	complain(subject, weir_error_message());
	has_failed = true;
	if (error != WEIR_BEANSTALK_ETOOBIG && error != -EMSGSIZE)
		must_stop = true;
}

/* One connection's callbacks run one at a time, and in order. */
static void print_id(void *number, struct weir_beanstalk_reply *reply)
{
	if (reply->result) {
		fail_line((uintptr_t)number, reply->result);
	} else if (!ferror(stdout)) {
		printf("%" PRIu64 "\n", reply->id);
		if (flush_output())
			has_failed = must_stop = true;
	}
}

static size_t without_line_end(const char *line, size_t length)
{
	if (length && line[length - 1] == '\n')
		length--;
	return length && line[length - 1] == '\r' ? length - 1 : length;
}

/* Pipelined: it reads on while earlier lines are on their way. */
static int put(struct weir_beanstalk *held, const char *tube)
{
	size_t capacity = 0;
	char *line = NULL;
	ssize_t length;
	int status;

	for (uintptr_t number = 1; !must_stop && (length = getline(&line, &capacity, stdin)) >= 0;
	     number++) {
		const struct weir_beanstalk_command command = {
			.verb = WEIR_BEANSTALK_PUT,
			.tube = tube,
			.body = line,
			.size = without_line_end(line, (size_t)length),
		};
		const int error = weir_beanstalk_call_async(held, &command, FOR_EVER, print_id,
							    (void *)number, NULL);

		if (error)
			fail_line(number, error);
	}
	status = must_stop || feof(stdin) ? EXIT_SUCCESS : complain_of_stream("standard input");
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
	int status = EXIT_SUCCESS;

	for (; count && !status; count--) {
		struct weir_beanstalk_job *job;

		if (weir_beanstalk_reserve(held, tube, FOR_EVER, TIMEOUT, &job))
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

/*
 * The client's descriptors would take the numbers of closed streams, and a job that was printed to
 * one of those would be deleted unseen. Each is opened the wrong way round, so that using it fails.
 */
static bool fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC) < 0)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	const bool puts_jobs = argc == 4 && strcmp(argv[1], "put") == 0;
	const bool takes_jobs = argc == 5 && strcmp(argv[1], "take") == 0;
	struct weir_beanstalk *client, *held;
	uintmax_t count = 0;
	int status;

	if (!puts_jobs && !(takes_jobs && read_count(argv[4], &count))) {
		fputs("usage: example-beanstalk put ADDRESS TUBE\n"
		      "       example-beanstalk take ADDRESS TUBE N\n",
		      stderr);
		return EXIT_USAGE;
	}
	if (!fill_closed_streams())
		return complain_of_stream("/dev/null");
	signal(SIGPIPE, SIG_IGN);
	if (weir_beanstalk_create(&client, &(struct weir_net_config){.address = argv[2]}, NULL))
		return complain(argv[1], weir_error_message());
	/* One connection for the whole run, so that all the ids are one server's. */
	if (weir_beanstalk_hold(client, TIMEOUT, &held))
		status = complain(argv[1], weir_error_message());
	else
		status = puts_jobs ? put(held, argv[3]) : take(held, argv[3], count);
	weir_beanstalk_let_go(held);
	/* This waits for the callbacks, which go at the pace of whoever reads the ids. */
	if (weir_beanstalk_destroy(client, FOR_EVER))
		status = complain(argv[1], weir_error_message());
	return has_failed ? EXIT_FAILURE : status;
}

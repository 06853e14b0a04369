/* Reads /proc/self, and waits for children. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

#define CHILD_TIMEOUT_SECONDS 60

struct census {
	size_t threads;
	size_t awake;
	uint64_t switches;
	uint64_t id_sum;
};

/* Calls `visit` with the number of each entry in a folder of /proc, and counts them. */
static size_t list_numbers(const char *path, void (*visit)(long number, void *context),
			   void *context)
{
	struct dirent **names;
	const int count = scandir(path, &names, NULL, NULL);
	size_t numbers = 0;

	if (count < 0)
		ck_abort_msg("cannot list %s: errno %d", path, errno);
	for (int i = 0; i < count; i++) {
		if (names[i]->d_name[0] != '.') {
			numbers++;
			if (visit)
				visit(strtol(names[i]->d_name, NULL, 10), context);
		}
		free(names[i]);
	}
	free(names);
	return numbers;
}

size_t count_descriptors(void)
{
	return list_numbers("/proc/self/fd", NULL, NULL) - 1;
}

/* False if the thread has gone. */
static bool read_status(long thread, char *status, size_t capacity)
{
	char path[64];
	ssize_t length;
	int file;

	snprintf(path, sizeof(path), "/proc/self/task/%ld/status", thread);
	file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return false;
	length = read(file, status, capacity - 1);
	close(file);
	status[length > 0 ? length : 0] = '\0';
	return length > 0;
}

static const char *field(const char *status, const char *label)
{
	const char *found = strstr(status, label);

	return found ? found + strlen(label) : "";
}

struct census_taker {
	const char *prefix;
	struct census census;
};

static void count_thread(long thread, void *context)
{
	struct census_taker *taker = context;
	struct census *census = &taker->census;
	char status[8192];

	if (!read_status(thread, status, sizeof(status))) {
		census->awake++;
		return;
	}
	if (strncmp(field(status, "Name:\t"), taker->prefix, strlen(taker->prefix)) != 0)
		return;
	census->threads++;
	if (thread == gettid())
		return;
	census->id_sum += (uint64_t)thread;
	census->awake += *field(status, "\nState:\t") != 'S';
	census->switches += strtoull(field(status, "\nvoluntary_ctxt_switches:"), NULL, 10) +
			    strtoull(field(status, "\nnonvoluntary_ctxt_switches:"), NULL, 10);
}

static struct census take_census(const char *prefix)
{
	struct census_taker taker = {.prefix = prefix};

	list_numbers("/proc/self/task", count_thread, &taker);
	return taker.census;
}

size_t count_threads(const char *prefix)
{
	return take_census(prefix).threads;
}

uint64_t count_context_switches(const char *prefix)
{
	return take_census(prefix).switches;
}

/* One pass is no snapshot. Two that agree show that nobody ran in between. */
static bool all_are_asleep(void)
{
	const struct census first = take_census("");
	struct census second;

	if (first.awake)
		return false;
	second = take_census("");
	return !second.awake && second.switches == first.switches && second.id_sum == first.id_sum;
}

void settle(void)
{
	wait_until(all_are_asleep());
}

void await_child(pid_t child)
{
	int status;

	ck_assert_int_gt(child, 0);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

void in_child(void (*body)(void))
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		alarm(CHILD_TIMEOUT_SECONDS);
		body();
		exit(EXIT_SUCCESS); /* NOLINT(concurrency-mt-unsafe): as a real child would */
	}
	/* Check reports only the last failure, which should be the child's own. */
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		_exit(EXIT_FAILURE);
}

/* Other processes: servers, rounds that run apart, and what a process has used. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/harness.h"

/* exec takes `char *const *` for historical reasons, and changes nothing. */
static char *const *for_exec(const char *const *strings)
{
	return (char *const *)(uintptr_t)strings;
}

int64_t bench_cpu_time(pid_t process)
{
	clockid_t clock;
	const int error = clock_getcpuclockid(process, &clock);

	if (error)
		bench_die_of(error, "cannot read the CPU time of process %d", process);
	return bench_read_clock(clock);
}

/* smaps_rollup walks the page tables, whereas statm's counters lag. */
size_t bench_resident_bytes(pid_t process)
{
	static const char label[] = "Anonymous:";
	char path[64], line[256];
	size_t kibibytes = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", process ? process : getpid());
	file = fopen(path, "re");
	if (!file)
		bench_die_of(errno, "cannot read %s", path);
	while (fgets(line, sizeof(line), file))
		if (strncmp(line, label, strlen(label)) == 0)
			kibibytes = strtoul(line + strlen(label), NULL, 10);
	fclose(file);
	return kibibytes * 1024;
}

static char *own_path(void)
{
	char *path = realpath("/proc/self/exe", NULL);

	if (!path)
		bench_die_of(errno, "cannot find this program's file");
	return path;
}

char *bench_path_beside(const char *name)
{
	char *own = own_path(), *path;

	if (asprintf(&path, "%s/%s", dirname(own), name) < 0)
		bench_die("no memory for a path");
	free(own);
	return path;
}

pid_t bench_start_server(const char *const arguments[], int output)
{
	const pid_t server = fork();

	if (server < 0)
		bench_die_of(errno, "cannot start %s", arguments[0]);
	if (server > 0)
		return server;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(output, STDOUT_FILENO) >= 0)
		execvp(arguments[0], for_exec(arguments));
	bench_die_of(errno, "cannot run %s", arguments[0]);
}

void bench_stop_server(pid_t server)
{
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
}

/* Ours, after an optional setting: of two for one name, getenv() finds the first. */
static const char **environment_with(const char *setting)
{
	size_t count = 0;
	const char **settings;

	while (environ[count])
		count++;
	settings = bench_allocate(count + 2, sizeof(*settings));
	settings[0] = setting;
	memcpy(settings + (setting ? 1 : 0), environ, (count + 1) * sizeof(*settings));
	return settings;
}

/* Not fork(), after which our own next write to each page would fault in a timed round. */
static pid_t spawn_round(const struct bench_trial *trial, int output)
{
	const struct bench_contender *contender = trial->contender;
	const struct bench_settings *settings = &trial->settings;
	char *program = contender->program ? bench_path_beside(contender->program) : own_path();
	char threads[40], size[40], payload[40], hold[40], cores[40], duration[40];
	const char *arguments[16] = {program}, **next = arguments + 1;
	const char **environment = environment_with(contender->environment);
	posix_spawn_file_actions_t actions;
	pid_t child;
	int error;

	snprintf(threads, sizeof(threads), "--threads=%zu", settings->threads);
	snprintf(size, sizeof(size), "--size=%zu", settings->size);
	snprintf(payload, sizeof(payload), "--payload=%zu", settings->payload);
	snprintf(hold, sizeof(hold), "--hold=%" PRId64 "ns", settings->hold);
	snprintf(cores, sizeof(cores), "--cores=%zu", bench_cores());
	snprintf(duration, sizeof(duration), "--duration=%" PRId64 "ns", trial->duration);
	*next++ = "--one-round";
	*next++ = "--contenders";
	*next++ = contender->variant_of ? contender->variant_of : contender->name;
	*next++ = hold;
	*next++ = cores;
	*next++ = duration;
	if (settings->threads)
		*next++ = threads;
	if (settings->size)
		*next++ = size;
	if (has_payload(trial->workload))
		*next++ = payload;
	*next = trial->workload->name;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	error = posix_spawn(&child, program, &actions, NULL, for_exec(arguments),
			    for_exec(environment));
	if (error)
		bench_die_of(error, "cannot run %s", program);
	posix_spawn_file_actions_destroy(&actions);
	free(environment);
	free(program);
	return child;
}

void child_round(const struct bench_trial *trial, struct bench_round *round)
{
	int ends[2], status;
	FILE *results;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) != 0)
		bench_die_of(errno, "cannot make a pipe");
	child = spawn_round(trial, ends[1]);
	close(ends[1]);
	results = fdopen(ends[0], "r");
	if (!results || fread(round, sizeof(*round), 1, results) != 1 ||
	    waitpid(child, &status, 0) < 0 || status != 0)
		bench_die("%s failed in a round of %s", trial->contender->name,
			  trial->workload->name);
	fclose(results);
}

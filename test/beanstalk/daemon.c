/* Starts, kills and questions beanstalkd, for the tests and the benchmarks. */
#include "daemon.h"

#include <ftw.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/support/require.h"

static struct sockaddr_in loopback(uint16_t port)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons(port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int open_socket(int level, int option)
{
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int on = 1;

	require(fd >= 0 && setsockopt(fd, level, option, &on, sizeof(on)) == 0);
	return fd;
}

int daemon_connect(const struct daemon *daemon)
{
	const struct sockaddr_in address = loopback(daemon->port);
	const int fd = open_socket(IPPROTO_TCP, TCP_NODELAY);

	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	close(fd);
	return -1;
}

void daemon_revive(struct daemon *daemon)
{
	char line[256], *rest = line, *arguments[16] = {0};

	snprintf(line, sizeof(line),
		 "setpriv --pdeathsig KILL beanstalkd -l 127.0.0.1 -p %u -z %zu%s%s", daemon->port,
		 daemon->max_job_size ? daemon->max_job_size : 65535,
		 daemon->has_binlog ? " -F -b " : "", daemon->folder);
	for (size_t i = 0; rest; i++)
		arguments[i] = strsep(&rest, " ");
	require(posix_spawnp(&daemon->pid, "setpriv", NULL, NULL, arguments, environ) == 0);
	while ((daemon->probe = daemon_connect(daemon)) < 0) {
		require(waitpid(daemon->pid, NULL, WNOHANG) == 0);
		usleep(500);
	}
	/* It listens before it has read its binlog. */
	require(daemon_read(daemon, "stats", "pid") == (uint64_t)daemon->pid);
}

void daemon_start(struct daemon *daemon)
{
	struct sockaddr_in address = loopback(0);
	socklen_t length = sizeof(address);

	daemon->reservation = open_socket(SOL_SOCKET, SO_REUSEADDR);
	require(bind(daemon->reservation, (struct sockaddr *)&address, length) == 0);
	require(getsockname(daemon->reservation, (struct sockaddr *)&address, &length) == 0);
	daemon->port = ntohs(address.sin_port);
	snprintf(daemon->address, sizeof(daemon->address), "127.0.0.1:%u", daemon->port);
	if (daemon->has_binlog) {
		stpcpy(daemon->folder, P_tmpdir "/weir-binlog-XXXXXX");
		require(mkdtemp(daemon->folder));
	}
	daemon_revive(daemon);
}

void daemon_kill(struct daemon *daemon)
{
	require(kill(daemon->pid, SIGKILL) == 0 && waitpid(daemon->pid, NULL, 0) == daemon->pid);
	close(daemon->probe);
	daemon->pid = 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void daemon_stop(struct daemon *daemon)
{
	if (daemon->pid)
		daemon_kill(daemon);
	close(daemon->reservation);
	if (daemon->has_binlog)
		require(nftw(daemon->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

void daemon_freeze(const struct daemon *daemon)
{
	require(kill(daemon->pid, SIGSTOP) == 0);
	require(waitpid(daemon->pid, NULL, WUNTRACED) == daemon->pid);
}

void daemon_thaw(const struct daemon *daemon)
{
	require(kill(daemon->pid, SIGCONT) == 0);
}

bool daemon_has_unread(const struct daemon *daemon)
{
	FILE *sockets = fopen("/proc/net/tcp", "re");
	char line[256], local[16], state[4], unread[16], ours[16];
	bool has_unread = false;

	require(sockets);
	snprintf(ours, sizeof(ours), "%08X:%04X", htonl(INADDR_LOOPBACK), daemon->port);
	while (!has_unread && fgets(line, sizeof(line), sockets))
		has_unread =
			sscanf(line, "%*s %15s %*s %3s %*[^:]:%15s", local, state, unread) == 3 &&
			strcmp(local, ours) == 0 && strtol(state, NULL, 16) == TCP_ESTABLISHED &&
			strtol(unread, NULL, 16) > 0;
	fclose(sockets);
	return has_unread;
}

uint64_t daemon_read(const struct daemon *daemon, const char *command, const char *field)
{
	char answer[4096] = "", label[64];
	const char *found;
	size_t size = 0;

	require(dprintf(daemon->probe, "%s\r\n", command) > 0);
	while (!strstr(answer, "\n\r\n")) {
		const ssize_t more = read(daemon->probe, answer + size, sizeof(answer) - 1 - size);

		require(more > 0);
		size += (size_t)more;
		if (strcmp(answer, "NOT_FOUND\r\n") == 0)
			return 0;
	}
	snprintf(label, sizeof(label), "\n%s: ", field);
	found = strstr(answer, label);
	require(found);
	return strtoull(found + strlen(label), NULL, 10);
}

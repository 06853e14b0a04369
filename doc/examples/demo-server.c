/* An echo server in a child process, which dies with its parent. */
#include "demo-server.h"

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CLIENTS 64

static _Noreturn void serve(int listener)
{
	struct pollfd polled[MOST_CLIENTS] = {{.fd = listener, .events = POLLIN}};
	nfds_t count = 1;
	char data[256];

	while (poll(polled, count, -1) > 0) {
		for (nfds_t i = count - 1; i > 0; i--) {
			const ssize_t size =
				polled[i].revents ? read(polled[i].fd, data, sizeof(data)) : 0;

			if (size > 0) {
				send(polled[i].fd, data, (size_t)size, MSG_NOSIGNAL);
			} else if (polled[i].revents) {
				close(polled[i].fd);
				polled[i] = polled[--count];
			}
		}
		if (polled[0].revents && count < MOST_CLIENTS)
			polled[count++] = (struct pollfd){accept(listener, NULL, NULL), POLLIN, 0};
	}
	_exit(EXIT_FAILURE);
}

int server_bind(struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t length = sizeof(*address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)address, length) ||
	    getsockname(fd, (struct sockaddr *)address, &length))
		err(EXIT_FAILURE, "cannot bind to a loopback port");
	return fd;
}

pid_t server_start(struct sockaddr_in *address)
{
	const int listener = server_bind(address);
	const pid_t server = listen(listener, MOST_CLIENTS) ? -1 : fork();

	if (server < 0)
		err(EXIT_FAILURE, "cannot start the server");
	if (server == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(listener);
	}
	close(listener);
	return server;
}

void server_kill(pid_t server)
{
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
}

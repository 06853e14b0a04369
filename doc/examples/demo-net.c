/* Pools sockets to an echo server of its own, kills the server, and shows the recovery. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weir/lease.h>
#include <weir/net.h>

#define CONNECTIONS 4
#define MOST_CLIENTS 64
#define REQUESTS 2000
#define TIMEOUT weir_seconds(10)

static _Noreturn void die(const char *what)
{
	fflush(stdout);
	fprintf(stderr, "demo-net: %s\n", what);
	_exit(EXIT_FAILURE);
}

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

/* Fills in the port, if that is zero. */
static int bind_to(struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t length = sizeof(*address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)address, length) ||
	    getsockname(fd, (struct sockaddr *)address, &length))
		die("cannot bind to a loopback port");
	return fd;
}

static pid_t start_server(struct sockaddr_in *address)
{
	const int listener = bind_to(address);
	const pid_t server = listen(listener, MOST_CLIENTS) ? -1 : fork();

	if (server < 0)
		die("cannot start the server");
	if (server == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(listener);
	}
	close(listener);
	return server;
}

static void kill_server(pid_t server)
{
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
}

static int request(struct weir_pool *pool)
{
	WEIR_SCOPED_LEASE(lease);
	char line[16];
	ssize_t result = weir_claim(pool, TIMEOUT, &lease);

	if (result == 0)
		result = weir_conn_send_all(lease.object, "hello\n", 6, TIMEOUT);
	if (result == 0)
		result = weir_conn_recv_line(lease.object, line, sizeof(line), TIMEOUT);
	if (result < 0)
		return (int)result;
	weir_conn_done(lease.object);
	return strcmp(line, "hello") == 0 ? 0 : weir_fail(-EPROTO, "the echo was wrong");
}

static double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void make_requests(struct weir_pool *pool)
{
	const double start = milliseconds();
	struct weir_pool_stats stats;

	for (int i = 0; i < REQUESTS; i++)
		if (request(pool))
			die(weir_error_message());
	weir_pool_get_stats(pool, &stats);
	printf("  %d requests in %.0f ms; connections so far: %llu made, %llu found dead\n",
	       REQUESTS, milliseconds() - start, (unsigned long long)stats.allocations,
	       (unsigned long long)stats.retirements[WEIR_REASON_BROKEN]);
}

int main(void)
{
	struct sockaddr_in bound = {.sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	const int reservation = bind_to(&bound); /* keeps the port ours while the server is down */
	pid_t server = start_server(&bound);
	struct weir_pool *pool;
	char address[32];
	double restart;

	snprintf(address, sizeof(address), "127.0.0.1:%u", ntohs(bound.sin_port));
	printf("\nA pool of %d connections to an echo server at %s\n", CONNECTIONS, address);
	if (weir_net_pool_create(&pool, &(struct weir_net_config){.address = address},
				 &(struct weir_pool_config){.name = "echo", .size = CONNECTIONS}) ||
	    weir_pool_await_ready(pool, TIMEOUT))
		die(weir_error_message());
	make_requests(pool);

	puts("Killing the server with SIGKILL");
	kill_server(server);
	if (request(pool) == 0)
		die("a dead server answered");
	printf("  a request now fails: %s\n", weir_error_message());

	puts("Starting it again");
	server = start_server(&bound);
	restart = milliseconds();
	while (request(pool))
		if (milliseconds() - restart > 10e3)
			die(weir_error_message());
	printf("  recovered after %.0f ms, with no help from the caller\n",
	       milliseconds() - restart);
	make_requests(pool);

	if (weir_pool_destroy(pool, TIMEOUT))
		die(weir_error_message());
	kill_server(server);
	close(reservation);
	return 0;
}

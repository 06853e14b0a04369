/* Pools sockets to an echo server of its own, kills the server, and shows the recovery. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "demo-server.h"
#include "demo.h"

#define CONNECTIONS 4
#define REQUESTS 2000
#define TIMEOUT weir_seconds(10)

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

static void make_requests(struct weir_pool *pool)
{
	const double start = milliseconds();
	struct weir_pool_stats stats;

	for (int i = 0; i < REQUESTS; i++)
		check(request(pool));
	weir_pool_get_stats(pool, &stats);
	printf("  %d requests in %.0f ms; connections so far: %llu made, %llu found dead\n",
	       REQUESTS, milliseconds() - start, (unsigned long long)stats.allocations,
	       (unsigned long long)stats.retirements[WEIR_REASON_BROKEN]);
}

int main(void)
{
	struct sockaddr_in bound = {.sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	/* Keeps the port ours while the server is down. */
	const int reservation = server_bind(&bound);
	pid_t server = server_start(&bound);
	struct weir_pool *pool;
	char address[32];
	double restart;

	setlinebuf(stdout); /* so that a failure is printed in its place */
	snprintf(address, sizeof(address), "127.0.0.1:%u", ntohs(bound.sin_port));
	printf("\nA pool of %d connections to an echo server at %s\n", CONNECTIONS, address);
	check(weir_net_pool_create(
		&pool, &(struct weir_net_config){.address = address},
		&(struct weir_pool_config){.name = "echo", .size = CONNECTIONS}));
	check(weir_pool_await_ready(pool, TIMEOUT));
	make_requests(pool);

	puts("Killing the server with SIGKILL");
	server_kill(server);
	if (request(pool) == 0)
		errx(EXIT_FAILURE, "a dead server answered");
	printf("  a request now fails: %s\n", weir_error_message());

	puts("Starting it again");
	server = server_start(&bound);
	restart = milliseconds();
	while (request(pool))
		if (milliseconds() - restart > 10e3)
			errx(EXIT_FAILURE, "no recovery: %s", weir_error_message());
	printf("  recovered after %.0f ms, with no help from the caller\n",
	       milliseconds() - restart);
	make_requests(pool);

	check(weir_pool_destroy(pool, TIMEOUT));
	server_kill(server);
	close(reservation);
	return 0;
}

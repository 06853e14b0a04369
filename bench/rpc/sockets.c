/* Blocking sockets on loopback, for both the benchmark and its echo server. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>

#include "rpc/common.h"

int rpc_connect(const struct rpc_server *server)
{
	const struct sockaddr_in place = {.sin_family = AF_INET,
					  .sin_port = htons((uint16_t)server->port),
					  .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int yes = 1;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes)) ||
	    connect(fd, (const struct sockaddr *)&place, sizeof(place)))
		bench_die_of(errno, "cannot connect to %s", server->address);
	return fd;
}

void rpc_send_all(int fd, const void *data, size_t size)
{
	if (send(fd, data, size, MSG_NOSIGNAL) != (ssize_t)size)
		bench_die_of(errno, "cannot send");
}

bool rpc_receive_all(int fd, void *data, size_t size)
{
	return recv(fd, data, size, MSG_WAITALL) == (ssize_t)size;
}

/* Plain sockets, with the hang guard as their timeout. */
#include "rpc/raw.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

static int guard(int fd)
{
	const struct timeval limit = {.tv_sec = HANG_GUARD.ns / WEIR_SECOND};
	const int yes = 1;

	ck_assert_int_ge(fd, 0);
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)));
	assert_ok(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes)));
	return fd;
}

struct raw_listener raw_listen(void)
{
	struct raw_listener listener = {.fd = guard(socket(AF_INET, SOCK_STREAM, 0))};
	struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t length = sizeof(place);

	assert_ok(bind(listener.fd, (struct sockaddr *)&place, length));
	assert_ok(listen(listener.fd, 64));
	assert_ok(getsockname(listener.fd, (struct sockaddr *)&place, &length));
	snprintf(listener.address, sizeof(listener.address), "127.0.0.1:%u", ntohs(place.sin_port));
	return listener;
}

int raw_accept(const struct raw_listener *listener)
{
	return guard(accept(listener->fd, NULL, NULL));
}

struct sockaddr_in raw_server_place(void)
{
	const long port = strtol(strrchr(server_address(), ':') + 1, NULL, 10);

	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons((uint16_t)port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int raw_connect(void)
{
	const struct sockaddr_in place = raw_server_place();
	const int fd = guard(socket(AF_INET, SOCK_STREAM, 0));

	assert_ok(connect(fd, (const struct sockaddr *)&place, sizeof(place)));
	return fd;
}

void raw_send(int fd, struct weir_bytes bytes)
{
	if (send(fd, bytes.data, bytes.size, MSG_NOSIGNAL) != (ssize_t)bytes.size)
		ck_abort_msg("cannot send: errno %d", errno);
}

size_t raw_flood(int fd, struct weir_bytes bytes, size_t most)
{
	size_t total = 0;

	for (bool has_settled = false; total < most;) {
		const size_t offset = total % bytes.size;
		const ssize_t sent = send(fd, (const char *)bytes.data + offset,
					  bytes.size - offset, MSG_NOSIGNAL | MSG_DONTWAIT);

		if (sent > 0) {
			total += (size_t)sent;
			has_settled = false;
			continue;
		}
		ck_assert_int_eq(errno, EAGAIN);
		if (has_settled)
			break;
		settle();
		has_settled = true;
	}
	return total;
}

struct weir_bytes raw_receive(int fd)
{
	static char bytes[4096];

	/* A byte at a time, so as to take nothing of the next. */
	for (size_t size = 1; size <= sizeof(bytes); size++) {
		struct weir_bytes rest = weir_bytes_of(bytes, size), message;

		if (recv(fd, &bytes[size - 1], 1, 0) != 1)
			break;
		if (weir_unpack(&rest, "o", &message) == 0)
			return message;
	}
	test_fail_at(__FILE__, __LINE__, "no message came");
}

int raw_receive_call(int fd)
{
	struct weir_bytes message = raw_receive(fd);
	int kind, id;

	assert_ok(weir_unpack(&message, "[iiSo]", &kind, &id, NULL, NULL));
	ck_assert_int_eq(kind, 0);
	ck_assert_int_ne(id, 0);
	return id;
}

void raw_skip(int fd, size_t size)
{
	ck_assert_int_eq(recv(fd, NULL, size, MSG_WAITALL | MSG_TRUNC), (ssize_t)size);
}

void raw_assert_served(int fd)
{
	raw_send(fd, packed("[iis[ii]]", 0, 77, "add", 1, 2));
	assert_same_bytes(raw_receive(fd), LITERAL("\x94\x01\x4d\xc0\x03"));
}

void raw_assert_closed(int fd)
{
	char byte;
	const ssize_t size = recv(fd, &byte, 1, 0);

	ck_assert_msg(size == 0 || (size < 0 && errno == ECONNRESET), "it is open: %zd", size);
	close(fd);
}

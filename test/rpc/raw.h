/* A peer that is only a blocking socket on loopback, and so can say anything, or nothing. */
#ifndef WEIR_TEST_RPC_RAW_H
#define WEIR_TEST_RPC_RAW_H

#include <netinet/in.h>

#include "rpc/fixture.h"

struct raw_listener {
	int fd;
	char address[32];
};

struct raw_listener raw_listen(void);
int raw_accept(const struct raw_listener *listener);

/* Where `server` listens, if that is on 127.0.0.1. */
struct sockaddr_in raw_server_place(void);
int raw_connect(void);

void raw_send(int fd, struct weir_bytes bytes);
/* Sends the bytes over and over, until `most` have gone or the peer has stopped reading. */
size_t raw_flood(int fd, struct weir_bytes bytes, size_t most);

/* One message, of up to 4 KiB. It lasts until the next. */
struct weir_bytes raw_receive(int fd);
/* Receives a call, and gives its id. */
int raw_receive_call(int fd);
void raw_skip(int fd, size_t size);

/* Checks that add() works on this connection. */
void raw_assert_served(int fd);
/* Checks that the peer closes it without another word, and closes this end. */
void raw_assert_closed(int fd);

#endif

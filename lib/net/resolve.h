/* Turns a parsed address into socket addresses, and those back into text. */
#ifndef WEIR_NET_RESOLVE_H
#define WEIR_NET_RESOLVE_H

#include "net/address.h"

/* As weir_net_config.resolve. */
struct weir_resolver {
	int (*resolve)(void *context, const char *host, struct sockaddr_storage *found,
		       size_t capacity);
	void *context;
};

/*
 * Writes 1 to `capacity` socket addresses and returns how many, or fails. Only
 * a name reaches the resolver, which may block; NULL means getaddrinfo().
 */
int weir__resolve(const struct weir_address *address, const struct weir_resolver *resolver,
		  struct sockaddr_storage *found, size_t capacity);

/* The length to pass to bind() or connect() with a resolved address. */
socklen_t weir__sockaddr_length(const struct sockaddr_storage *resolved);

/* The numeric host and the port of an IPv4 or IPv6 socket address. False for any other. */
bool weir__sockaddr_to_address(const struct sockaddr_storage *resolved,
			       struct weir_address *address);

#endif

/* Addresses as text. Parsing touches neither the network nor the file system. */
#ifndef WEIR_NET_ADDRESS_H
#define WEIR_NET_ADDRESS_H

#include <weir/net.h>

#include "base/internal.h"

#define WEIR_MAX_HOST 254
#define WEIR_ADDRESS_CAPACITY (WEIR_MAX_HOST + sizeof("tls://[]:65535"))
#define WEIR_MAX_ADDRESS_LIST 20000

enum weir_scheme {
	WEIR_SCHEME_TCP,
	WEIR_SCHEME_TLS,
	WEIR_SCHEME_UNIX,
};

enum weir_address_use {
	WEIR_TO_CONNECT,
	WEIR_TO_LISTEN, /* allows port 0 */
};

struct weir_address {
	enum weir_scheme scheme;
	uint16_t port;
	/* A name, an IP address without brackets, a path, or '@' and an abstract socket's name. */
	char host[WEIR_MAX_HOST + 1];
};

struct weir_address_list {
	size_t count;
	struct weir_address items[];
};

/* Parses one or more addresses, separated by commas. The caller frees the list. */
int weir__address_parse_list(struct weir_address_list **list, const char *text,
			     enum weir_address_use use);

bool weir__address_list_has_tls(const struct weir_address_list *list);

/* The clean form, which parses to the same address. */
struct weir_address_text {
	char text[WEIR_ADDRESS_CAPACITY];
};

struct weir_address_text weir__address_text(const struct weir_address *address);

/* Parses an IP address that has no port, with or without brackets. */
int weir__address_parse_ip(struct weir_address *address, const char *text);

/* Whether a parsed host is an IP address rather than a name. */
bool weir__host_is_ip(const char *host);

#endif

/* Parses addresses, and writes them back as text. */
#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>

#include "base/error.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define NAME_BYTES DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define MAX_PATH (sizeof(((struct sockaddr_un *)0)->sun_path) - 1)
#define MAX_QUOTED 120

/* The functions that return a string return what is wrong, or NULL. */

static bool consists_of(const char *text, const char *bytes)
{
	return text[strspn(text, bytes)] == '\0';
}

/* Cuts `trailing` bytes off the end, and skips spaces at the start. */
static char *trim(char *text, const char *trailing)
{
	size_t length = strlen(text);

	while (length && strchr(trailing, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, SPACES);
}

static bool skip_prefix(char **text, const char *prefix)
{
	const size_t length = strlen(prefix);

	if (strncasecmp(*text, prefix, length) != 0)
		return false;
	*text += length;
	return true;
}

static bool is_ipv4(const char *host)
{
	struct in_addr ip;

	return inet_pton(AF_INET, host, &ip) == 1;
}

/* With or without a zone, as in fe80::1%eth0. */
static bool is_ipv6(const char *host)
{
	const size_t length = strcspn(host, "%");
	char bare[INET6_ADDRSTRLEN] = "";
	struct in6_addr ip;

	if (length >= sizeof(bare))
		return false;
	if (host[length] && (!host[length + 1] || !consists_of(host + length + 1, NAME_BYTES)))
		return false;
	memcpy(bare, host, length);
	return inet_pton(AF_INET6, bare, &ip) == 1;
}

bool weir__host_is_ip(const char *host)
{
	return is_ipv4(host) || is_ipv6(host);
}

static const char *set_host(struct weir_address *address, const char *host)
{
	const size_t length = strlen(host);

	if (length > WEIR_MAX_HOST)
		return "the host is longer than 254 bytes";
	memcpy(address->host, host, length + 1);
	return NULL;
}

static const char *parse_path(struct weir_address *address, char *path)
{
	path = trim(path, SPACES "/");
	if (skip_prefix(&path, "//"))
		path += strspn(path, SPACES);
	while (path[0] == '/' && path[1] == '/')
		path++;
	if (!*path || strcmp(path, "@") == 0)
		return "the path is missing";
	if (strlen(path) > MAX_PATH)
		return "the path is longer than the 107 bytes that a Unix socket allows";
	address->scheme = WEIR_SCHEME_UNIX;
	return set_host(address, path);
}

static const char *parse_port(struct weir_address *address, const char *text,
			      enum weir_address_use use)
{
	unsigned long port;

	if (!*text)
		return "the port is missing";
	if (strchr(text, '/'))
		return "a path follows the port";
	if (!consists_of(text, DIGITS))
		return "the port is not a number from 1 to 65535";
	port = strtoul(text, NULL, 10);
	if (port > UINT16_MAX || (port == 0 && use == WEIR_TO_CONNECT))
		return "the port is not from 1 to 65535";
	address->port = (uint16_t)port;
	return NULL;
}

static const char *parse_bracketed(struct weir_address *address, char *text,
				   enum weir_address_use use)
{
	char *end = strchr(text, ']');
	const char *problem;

	if (!end)
		return "the closing bracket is missing";
	*end++ = '\0';
	if (!is_ipv6(text))
		return "what is in brackets is not an IPv6 address";
	if (*end != ':')
		return "the port is missing";
	problem = set_host(address, text);
	return problem ? problem : parse_port(address, end + 1, use);
}

static const char *check_name(const char *host)
{
	if (!*host)
		return "the host is missing";
	if (!consists_of(host, NAME_BYTES))
		return "a host has only ASCII letters, digits, dots, hyphens and underscores";
	if (*host == '.')
		return "the host starts with a dot";
	/* getaddrinfo() would take 10.1 for 10.0.0.1, and 010.0.0.1 for 8.0.0.1. */
	if (consists_of(host, DIGITS ".") && !is_ipv4(host))
		return "the host is not a valid IPv4 address";
	return NULL;
}

static const char *parse_host_and_port(struct weir_address *address, char *text,
				       enum weir_address_use use)
{
	char *colon = strchr(text, ':');
	const char *problem;

	if (*text == '[')
		return parse_bracketed(address, text + 1, use);
	if (*text == '/' || skip_prefix(&text, "./"))
		return "a socket's path is written unix:PATH";
	if (!colon && *text && consists_of(text, DIGITS))
		return "the host is missing; write host:port";
	if (!colon)
		return "the port is missing";
	if (strchr(colon + 1, ':'))
		return "it has several colons; an IPv6 address needs brackets, as in [::1]:80";
	*colon = '\0';
	problem = check_name(text);
	if (!problem)
		problem = set_host(address, text);
	return problem ? problem : parse_port(address, colon + 1, use);
}

static const char *parse_one(struct weir_address *address, char *text, enum weir_address_use use)
{
	if (skip_prefix(&text, "unix:"))
		return parse_path(address, text);
	if (skip_prefix(&text, "tls://"))
		address->scheme = WEIR_SCHEME_TLS;
	else if (!skip_prefix(&text, "tcp://") && strstr(text, "://"))
		return "the scheme is unknown; use tcp://, tls:// or unix:";
	return parse_host_and_port(address, trim(text, SPACES "/"), use);
}

static int parse_item(struct weir_address *address, char *text, enum weir_address_use use)
{
	const char *at = strncasecmp(text, "unix:", strlen("unix:")) ? strrchr(text, '@') : NULL;
	char quoted[MAX_QUOTED];
	const char *problem;

	/* What comes before the @ may be a password, so it stays out of the message. */
	snprintf(quoted, sizeof(quoted), "%s%s", at ? "..." : "", at ? at : text);
	problem = at ? "it holds a login, which is for on_connect" : parse_one(address, text, use);
	return problem ? weir_fail(-EINVAL, "bad address \"%s\": %s", quoted, problem) : 0;
}

static int parse_items(struct weir_address_list *list, char *text, enum weir_address_use use)
{
	while (text) {
		char *item = trim(strsep(&text, ","), SPACES);
		int error;

		if (!*item)
			continue;
		if (list->count == WEIR_MAX_ADDRESSES)
			return weir_fail(-EINVAL, "the list has more than %d addresses",
					 WEIR_MAX_ADDRESSES);
		error = parse_item(&list->items[list->count++], item, use);
		if (error)
			return error;
	}
	return list->count ? 0 : weir_fail(-EINVAL, "the address is empty");
}

static size_t count_items(const char *text)
{
	size_t count = 1;

	for (; *text && count < WEIR_MAX_ADDRESSES; text++)
		count += *text == ',';
	return count;
}

int weir__address_parse_list(struct weir_address_list **list, const char *text,
			     enum weir_address_use use)
{
	struct weir_address_list *parsed;
	char *copy;
	int error;

	*list = NULL;
	if (strnlen(text, WEIR_MAX_ADDRESS_LIST + 1) > WEIR_MAX_ADDRESS_LIST)
		return weir_fail(-EINVAL, "the address is longer than %d bytes",
				 WEIR_MAX_ADDRESS_LIST);
	copy = strdup(text);
	parsed = calloc(1, sizeof(*parsed) + count_items(text) * sizeof(parsed->items[0]));
	error = copy && parsed ? parse_items(parsed, copy, use) : weir__fail_memory("an address");
	free(copy);
	if (error)
		free(parsed);
	else
		*list = parsed;
	return error;
}

bool weir__address_list_has_tls(const struct weir_address_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].scheme == WEIR_SCHEME_TLS)
			return true;
	return false;
}

int weir__address_parse_ip(struct weir_address *address, const char *text)
{
	char copy[WEIR_MAX_HOST + 1];
	const int length = snprintf(copy, sizeof(copy), "%s", text);
	char *host = trim(copy, SPACES);

	if (skip_prefix(&host, "["))
		host = trim(host, "]");
	*address = (struct weir_address){.scheme = WEIR_SCHEME_TCP};
	if (length > WEIR_MAX_HOST || !weir__host_is_ip(host) || set_host(address, host))
		return weir_fail(-EINVAL, "\"%.*s\" is not an IP address without a port",
				 MAX_QUOTED, text);
	return 0;
}

struct weir_address_text weir__address_text(const struct weir_address *address)
{
	const bool bracketed = strchr(address->host, ':') != NULL;
	const char *scheme = address->scheme == WEIR_SCHEME_TLS ? "tls://" : "";
	struct weir_address_text result;

	if (!*scheme && strcasecmp(address->host, "unix") == 0)
		scheme = "tcp://";
	if (address->scheme == WEIR_SCHEME_UNIX)
		snprintf(result.text, sizeof(result.text), "unix:%s", address->host);
	else
		snprintf(result.text, sizeof(result.text), bracketed ? "%s[%s]:%u" : "%s%s:%u",
			 scheme, address->host, address->port);
	return result;
}

/* Resolves addresses. Nothing is cached, so each connect sees the current records. */
#include "net/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#include "base/error.h"
#include "net/socket.h"

static int look_up(const char *host, int flags, struct sockaddr_storage *found, size_t capacity)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
	struct addrinfo *results;
	const int error = getaddrinfo(host, NULL, &hints, &results);
	size_t count = 0;

	if (error == EAI_SYSTEM && errno)
		return weir__fail_errno(errno, "cannot resolve the host");
	if (error)
		return weir_fail(WEIR_ERESOLVE, "cannot resolve the host: %s", gai_strerror(error));
	for (const struct addrinfo *one = results; one && count < capacity; one = one->ai_next)
		memcpy(&found[count++], one->ai_addr, one->ai_addrlen);
	freeaddrinfo(results);
	return (int)count;
}

static int ask(const struct weir_resolver *resolver, const char *host,
	       struct sockaddr_storage *found, size_t capacity)
{
	struct weir_error_scope scope;
	int count;

	weir__error_scope_enter(&scope);
	count = resolver->resolve(resolver->context, host, found, capacity);
	weir__error_scope_leave(&scope, count < 0 ? count : 0);
	if (count < 0)
		return weir_fail(count, "cannot resolve the host: %s", scope.caught.message);
	if (count == 0)
		return weir_fail(WEIR_ERESOLVE, "cannot resolve the host: it has no address");
	return (size_t)count < capacity ? count : (int)capacity;
}

static int set_port(struct sockaddr_storage *resolved, uint16_t port)
{
	if (resolved->ss_family == AF_INET)
		((struct sockaddr_in *)resolved)->sin_port = htons(port);
	else if (resolved->ss_family == AF_INET6)
		((struct sockaddr_in6 *)resolved)->sin6_port = htons(port);
	else
		return weir_fail(-EAFNOSUPPORT, "the resolver gave neither IPv4 nor IPv6");
	return 0;
}

static void set_path(struct sockaddr_un *resolved, const char *path)
{
	resolved->sun_family = AF_UNIX;
	memcpy(resolved->sun_path, path, strnlen(path, sizeof(resolved->sun_path) - 1));
	if (path[0] == '@')
		resolved->sun_path[0] = '\0';
}

int weir__resolve(const struct weir_address *address, const struct weir_resolver *resolver,
		  struct sockaddr_storage *found, size_t capacity)
{
	int count;

	memset(found, 0, capacity * sizeof(*found));
	if (address->scheme == WEIR_SCHEME_UNIX) {
		set_path((struct sockaddr_un *)found, address->host);
		return 1;
	}
	if (weir__host_is_ip(address->host))
		count = look_up(address->host, AI_NUMERICHOST, found, capacity);
	else if (resolver && resolver->resolve)
		count = ask(resolver, address->host, found, capacity);
	else
		count = look_up(address->host, 0, found, capacity);
	for (int i = 0; i < count; i++) {
		const int error = set_port(&found[i], address->port);

		if (error)
			return error;
	}
	return count;
}

socklen_t weir__sockaddr_length(const struct sockaddr_storage *resolved)
{
	const struct sockaddr_un *local = (const struct sockaddr_un *)resolved;

	if (resolved->ss_family == AF_INET)
		return sizeof(struct sockaddr_in);
	if (resolved->ss_family == AF_INET6)
		return sizeof(struct sockaddr_in6);
	/* The length is part of an abstract name, whose first byte is NUL. */
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   strlen(local->sun_path + 1));
}

bool weir__sockaddr_to_address(const struct sockaddr_storage *resolved,
			       struct weir_address *address)
{
	*address = (struct weir_address){.scheme = WEIR_SCHEME_TCP};
	if (resolved->ss_family == AF_INET)
		address->port = ntohs(((const struct sockaddr_in *)resolved)->sin_port);
	else if (resolved->ss_family == AF_INET6)
		address->port = ntohs(((const struct sockaddr_in6 *)resolved)->sin6_port);
	else
		return false;
	return getnameinfo((const struct sockaddr *)resolved, weir__sockaddr_length(resolved),
			   address->host, sizeof(address->host), NULL, 0, NI_NUMERICHOST) == 0;
}

/* Binds, listens and accepts. */
#include "net/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "net/resolve.h"
#include "net/socket.h"
#include "net/tls_server.h"

static int set_up_tls(struct weir_ports *ports, const struct weir_address_list *list,
		      const struct weir_listen_config *config)
{
	const struct weir_tls_source source = {config->tls_context, config->ca_file,
					       config->cert_file, config->key_file};

	if (weir__address_list_has_tls(list))
		return weir__tls_server_open(&ports->tls, &source);
	/* Serving in the clear is not what whoever set these had in mind. */
	if (config->cert_file || config->key_file || config->ca_file || config->tls_context)
		return weir_fail(-EINVAL, "TLS is configured, but no address starts with tls://");
	return 0;
}

static int bind_to(int fd, const struct sockaddr_storage *place)
{
	return bind(fd, (const struct sockaddr *)place, weir__sockaddr_length(place)) ? errno : 0;
}

/* Whether the path is a socket that a server left behind when it died. */
static bool is_stale(const char *path, const struct sockaddr_storage *place)
{
	struct stat status;
	bool is_refused;
	int probe;

	if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return false;
	probe = weir__socket_open(AF_UNIX);
	if (probe < 0)
		return false;
	is_refused = connect(probe, (const struct sockaddr *)place, weir__sockaddr_length(place)) &&
		     errno == ECONNREFUSED;
	close(probe);
	return is_refused;
}

static int bind_unix(struct weir_port *port, const char *path, const struct sockaddr_storage *place)
{
	const bool is_file = path[0] != '@';
	int number = bind_to(port->fd, place);
	struct stat status;

	if (number == EADDRINUSE && is_file && is_stale(path, place) && unlink(path) == 0)
		number = bind_to(port->fd, place);
	if (number)
		return weir__fail_errno(number, NULL);
	if (is_file && lstat(path, &status) == 0) {
		port->path = realpath(path, NULL);
		port->device = status.st_dev;
		port->inode = status.st_ino;
	}
	return 0;
}

/* Afterwards `bound` is the numeric address, with its port. */
static int bind_ip(int fd, struct sockaddr_storage *place, int64_t silence_timeout,
		   struct weir_address *bound)
{
	const enum weir_scheme scheme = bound->scheme;
	socklen_t length = sizeof(*place);
	const int yes = 1;
	const int error = weir__socket_tune(fd, silence_timeout);

	if (error)
		return error;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) ||
	    (place->ss_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof(yes))) ||
	    bind_to(fd, place) || getsockname(fd, (struct sockaddr *)place, &length))
		return weir__fail_errno(errno, NULL);
	weir__sockaddr_to_address(place, bound);
	bound->scheme = scheme;
	return 0;
}

static int add_to_address(struct weir_ports *ports, const struct weir_address *bound)
{
	char *longer;

	if (asprintf(&longer, "%s%s%s", ports->address ? ports->address : "",
		     ports->address ? "," : "", weir__address_text(bound).text) < 0)
		return weir__fail_memory("an address");
	free(ports->address);
	ports->address = longer;
	return 0;
}

static void close_port(struct weir_port *port)
{
	struct stat status;

	if (port->path && lstat(port->path, &status) == 0 && status.st_dev == port->device &&
	    status.st_ino == port->inode)
		unlink(port->path);
	free(port->path);
	/* A forked child may have a copy, which must not go on taking clients in. */
	shutdown(port->fd, SHUT_RDWR);
	close(port->fd);
}

static int open_port(struct weir_ports *ports, struct weir_address address,
		     struct sockaddr_storage place, int64_t silence_timeout)
{
	struct weir_port port = {.uses_tls = address.scheme == WEIR_SCHEME_TLS};
	int error;

	if (ports->count == length_of(ports->all))
		return weir_fail(-EINVAL, "that makes more than %d addresses", WEIR_MAX_ADDRESSES);
	port.fd = weir__socket_open(place.ss_family);
	if (port.fd < 0)
		return port.fd;
	error = place.ss_family == AF_UNIX ? bind_unix(&port, address.host, &place)
					   : bind_ip(port.fd, &place, silence_timeout, &address);
	if (!error && listen(port.fd, SOMAXCONN) != 0)
		error = weir__fail_errno(errno, NULL);
	if (!error)
		error = add_to_address(ports, &address);
	if (error)
		close_port(&port);
	else
		ports->all[ports->count++] = port;
	return error;
}

static bool is_repeated(const struct sockaddr_storage *found, int index)
{
	for (int i = 0; i < index; i++)
		if (memcmp(&found[i], &found[index], weir__sockaddr_length(&found[i])) == 0)
			return true;
	return false;
}

/* A name such as localhost may have an IPv6 address on a machine that has no IPv6. */
static int open_address(struct weir_ports *ports, const struct weir_address *address,
			int64_t silence_timeout)
{
	struct sockaddr_storage found[WEIR_MAX_ADDRESSES];
	const size_t count_before = ports->count;
	const int count = weir__resolve(address, NULL, found, length_of(found));
	int error = count < 0 ? count : 0;

	for (int i = 0; i < count; i++) {
		if (!is_repeated(found, i))
			error = open_port(ports, *address, found[i], silence_timeout);
		if (error == -EADDRNOTAVAIL || error == -EAFNOSUPPORT)
			error = ports->count > count_before ? 0 : error;
		else if (error)
			break;
	}
	if (!error)
		return 0;
	return weir_fail(error, "cannot listen on %s: %s", weir__address_text(address).text,
			 weir_error_message());
}

int weir__ports_open(struct weir_ports *ports, const struct weir_listen_config *config)
{
	struct weir_address_list *list;
	int error;

	*ports = (struct weir_ports){0};
	if (!config->address)
		return weir_fail(-EINVAL, "a server needs an address to listen on");
	error = weir__address_parse_list(&list, config->address, WEIR_TO_LISTEN);
	if (error)
		return error;
	error = set_up_tls(ports, list, config);
	for (size_t i = 0; !error && i < list->count; i++)
		error = open_address(ports, &list->items[i], config->silence_timeout);
	free(list);
	if (error)
		weir__ports_close(ports);
	return error;
}

int weir__ports_accept(const struct weir_ports *ports, size_t index, struct weir_conn **conn)
{
	const struct weir_port *port = &ports->all[index];
	struct sockaddr_storage from = {0};
	socklen_t length = sizeof(from);
	struct weir_address address;
	int fd, error;

	do
		fd = accept4(port->fd, (struct sockaddr *)&from, &length,
			     SOCK_NONBLOCK | SOCK_CLOEXEC);
	while (fd < 0 && errno == ECONNABORTED);
	if (fd < 0)
		return errno == EAGAIN ? WEIR_WANT_READ : weir__fail_errno(errno, "cannot accept");
	if (!weir__sockaddr_to_address(&from, &address))
		address.scheme = WEIR_SCHEME_UNIX;
	else if (port->uses_tls)
		address.scheme = WEIR_SCHEME_TLS;
	error = weir__conn_wrap(conn, fd, weir__address_text(&address).text);
	if (error || !port->uses_tls)
		return error;
	error = weir__tls_server_accept(ports->tls, *conn);
	if (error)
		weir__conn_close(*conn);
	return error;
}

void weir__ports_stop(struct weir_ports *ports)
{
	while (ports->count)
		close_port(&ports->all[--ports->count]);
}

void weir__ports_close(struct weir_ports *ports)
{
	weir__ports_stop(ports);
	weir__tls_context_close(ports->tls);
	free(ports->address);
	ports->tls = NULL;
	ports->address = NULL;
}

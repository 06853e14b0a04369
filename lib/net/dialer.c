/* Applies a weir_net_config to one connection: its socket, its TLS and the user's callbacks. */
#include "net/dialer.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "net/socket.h"
#include "net/tls_client.h"

#define DEFAULT_CONNECT_TIMEOUT (10 * WEIR_SECOND)

static int set_local_address(struct weir_dialer *dialer, const char *text)
{
	struct weir_address address;
	int result = weir__address_parse_ip(&address, text);

	if (!result)
		result = weir__resolve(&address, NULL, &dialer->local, 1);
	return result < 0 ? weir_fail(-EINVAL, "bad local_address: %s", weir_error_message()) : 0;
}

static bool needs_tls(const struct weir_dialer *dialer)
{
	const struct weir_net_config *config = &dialer->config;

	return !dialer->addresses || weir__address_list_has_tls(dialer->addresses) ||
	       config->ca_file || config->cert_file || config->key_file;
}

int weir__dialer_init(struct weir_dialer *dialer, const struct weir_net_config *config,
		      void *context)
{
	int error = 0;

	*dialer = (struct weir_dialer){
		.config = *config,
		.context = context,
		.connect_timeout = weir__setting(config->connect_timeout, DEFAULT_CONNECT_TIMEOUT),
	};
	if (!config->address == !config->choose_address)
		return weir_fail(-EINVAL, "set exactly one of address and choose_address");
	if (config->address)
		error = weir__address_parse_list(&dialer->addresses, config->address,
						 WEIR_TO_CONNECT);
	if (!error && config->local_address)
		error = set_local_address(dialer, config->local_address);
	if (!error && needs_tls(dialer))
		error = weir__tls_client_create(&dialer->tls, config);
	if (error)
		weir__dialer_finish(dialer);
	return error;
}

void weir__dialer_finish(struct weir_dialer *dialer)
{
	weir__tls_client_free(dialer->tls);
	free(dialer->addresses);
}

void weir__dialer_stop(struct weir_dialer *dialer)
{
	weir__stopper_stop(&dialer->stopper);
}

/* Leaves the scope of a user's callback, and makes its failure this thread's. */
static int leave_callback(struct weir_error_scope *scope, int result, const char *name)
{
	weir__error_scope_leave(scope, result);
	return result ? weir_fail(result, "%s failed: %s", name, scope->caught.message) : 0;
}

int weir__dialer_choose(const struct weir_dialer *dialer, struct weir_address_list **list)
{
	char text[WEIR_MAX_ADDRESS_LIST + 1];
	struct weir_error_scope scope;
	int error;

	text[0] = '\0';
	weir__error_scope_enter(&scope);
	error = dialer->config.choose_address(dialer->context, text, sizeof(text));
	if (!error)
		error = weir__address_parse_list(list, text, WEIR_TO_CONNECT);
	return leave_callback(&scope, error, "choose_address");
}

static int bind_local(int fd, int family, const struct sockaddr_storage *local)
{
	const int yes = 1;

	if (local->ss_family != family)
		return weir_fail(-EAFNOSUPPORT, "local_address is of the other IP version");
	/* Only saves ports, by leaving their choice to connect(), so it may fail. */
	(void)setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &yes, sizeof(yes));
	if (bind(fd, (const struct sockaddr *)local, weir__sockaddr_length(local)) != 0)
		return weir__fail_errno(errno, "cannot bind to local_address");
	return 0;
}

static int prepare(const struct weir_dialer *dialer, int fd, int family)
{
	const struct weir_net_config *config = &dialer->config;
	struct weir_error_scope scope;
	int error = 0;

	if (family != AF_UNIX)
		error = weir__socket_tune(
			fd, weir__setting(config->silence_timeout, WEIR_DEFAULT_SILENCE_TIMEOUT));
	if (!error && config->on_socket) {
		weir__error_scope_enter(&scope);
		error = config->on_socket(dialer->context, fd, family);
		error = leave_callback(&scope, error, "on_socket");
	}
	if (!error && family != AF_UNIX && dialer->local.ss_family != AF_UNSPEC)
		error = bind_local(fd, family, &dialer->local);
	return error;
}

int weir__dialer_open(const struct weir_dialer *dialer, const struct weir_address *address,
		      int family, struct weir_conn **conn)
{
	const int fd = weir__socket_open(family);
	int error = fd < 0 ? fd : weir__conn_wrap(conn, fd, weir__address_text(address).text);

	if (error)
		return error;
	(*conn)->on_io_error = dialer->config.on_io_error;
	(*conn)->context = dialer->context;
	error = prepare(dialer, fd, family);
	if (error)
		weir__conn_close(*conn);
	return error;
}

static int converse(const struct weir_dialer *dialer, struct weir_conn *conn,
		    int (*callback)(void *context, struct weir_conn *conn), const char *name)
{
	struct weir_error_scope scope;
	int error;

	if (!callback)
		return 0;
	weir__error_scope_enter(&scope);
	error = callback(dialer->context, conn);
	weir__conn_limit(conn, conn->latest_deadline);
	return leave_callback(&scope, error, name);
}

int weir__dialer_greet(const struct weir_dialer *dialer, const struct weir_address *address,
		       struct weir_conn *conn, int64_t deadline)
{
	int error;

	weir__conn_limit(conn, deadline);
	error = converse(dialer, conn, dialer->config.before_tls, "before_tls");
	if (!error && address->scheme == WEIR_SCHEME_TLS)
		error = weir__tls_client_connect(dialer->tls, conn, address);
	if (!error)
		error = converse(dialer, conn, dialer->config.on_connect, "on_connect");
	if (error)
		return error;
	/* on_socket has seen the descriptor, and may rely on its mode. */
	if (!dialer->config.on_socket)
		weir__blocking_allow(&conn->blocking, conn->raw.fd);
	weir_conn_done(conn);
	error = weir__conn_settle(conn);
	if (error == WEIR_EUNFINISHED)
		return weir_fail(error, "the peer sent bytes that on_connect did not read");
	return error ? weir_fail(error, "on_connect returned 0 although its I/O had failed") : 0;
}

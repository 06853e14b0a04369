/* Speaks to Redis through a connection pool: example-redis ADDRESS [CA_FILE] */
#include <errno.h>
#include <stdio.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "load.h"

/* Sends a command, and reads the first line of its reply. */
static int call(struct weir_conn *conn, const char *command, int length, char line[static 128])
{
	ssize_t result = weir_conn_send_all(conn, command, (size_t)length, LOAD_TIMEOUT);

	if (result == 0)
		result = weir_conn_recv_line(conn, line, 128, LOAD_TIMEOUT);
	if (result < 0)
		return (int)result;
	return line[0] == '-' ? weir_fail(-EPROTO, "Redis said %s", line + 1) : 0;
}

/* AUTH and SELECT would go here too. */
static int introduce(void *context, struct weir_conn *conn)
{
	static const char command[] = "CLIENT SETNAME example\r\n";
	char line[128] = "";

	(void)context;
	return call(conn, command, sizeof(command) - 1, line);
}

/* Every early return is safe: without weir_conn_done(), the connection is not lent again. */
static int request(void *pool, unsigned number)
{
	WEIR_SCOPED_LEASE(lease);
	char command[32], line[128] = "";
	int result = weir_claim(pool, LOAD_TIMEOUT, &lease);

	if (result < 0)
		return result;
	result = call(lease.object, command,
		      snprintf(command, sizeof(command), "ECHO %u\r\n", number), line);
	if (result == 0)
		result = (int)weir_conn_recv_line(lease.object, line, sizeof(line), LOAD_TIMEOUT);
	if (result < 0)
		return result;
	weir_conn_done(lease.object);
	load_check_reply(line, number);
	return 0;
}

int main(int argc, char **argv)
{
	const struct weir_net_config net = {
		.address = argc > 1 ? argv[1] : NULL,
		.ca_file = argc > 2 ? argv[2] : NULL,
		.on_connect = introduce,
	};
	struct weir_pool *pool;

	if (argc < 2) {
		fputs("usage: example-redis ADDRESS [CA_FILE]\n", stderr);
		return 2;
	}
	if (weir_net_pool_create(&pool, &net, &(struct weir_pool_config){.size = 2, .burst = 2}))
		return load_give_up();
	load_run(request, pool);
	return weir_pool_destroy(pool, LOAD_TIMEOUT) ? load_give_up() : 0;
}

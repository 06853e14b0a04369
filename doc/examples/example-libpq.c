/* Pools libpq's connections: example-libpq "host=127.0.0.1 dbname=postgres connect_timeout=5" */
#include <errno.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "load.h"

static int open_session(void *conninfo, void **object)
{
	PGconn *conn = PQconnectdb(conninfo);

	if (PQstatus(conn) != CONNECTION_OK) {
		const int error = weir_fail(-ECONNREFUSED, "%s", PQerrorMessage(conn));

		PQfinish(conn);
		return error;
	}
	*object = conn;
	return 0;
}

static void close_session(void *context, void *conn)
{
	(void)context;
	PQfinish(conn);
}

/* PQstatus() knows only what the latest call saw. A server that ends a session first says why. */
static bool is_broken(void *context, void *conn)
{
	(void)context;
	return weir_socket_check(PQsocket(conn)) != 0;
}

/* Closing rolls an open transaction back. If holders SET or LISTEN, run DISCARD ALL here too. */
static int reset(void *context, void *conn)
{
	(void)context;
	if (PQstatus(conn) != CONNECTION_OK)
		return WEIR_EBROKEN;
	return PQtransactionStatus(conn) == PQTRANS_IDLE ? 0 : WEIR_EUNFINISHED;
}

static int request(void *pool, unsigned number)
{
	WEIR_SCOPED_LEASE(lease);
	char text[16];
	PGresult *rows;
	int result = weir_claim(pool, LOAD_TIMEOUT, &lease);

	if (result < 0)
		return result;
	snprintf(text, sizeof(text), "%u", number);
	rows = PQexecParams(lease.object, "SELECT $1::bigint + count(current_setting('x.y', true))",
			    1, NULL, (const char *[]){text}, NULL, NULL, 0);
	if (PQresultStatus(rows) == PGRES_TUPLES_OK)
		load_check_reply(PQgetvalue(rows, 0, 0), number);
	else
		result = weir_fail(-EIO, "%s", PQerrorMessage(lease.object));
	PQclear(rows);
	/* A careless holder. Its setting would spoil the next holder's sum. */
	if (number % 64 == 0)
		PQclear(PQexec(lease.object, "BEGIN; SET LOCAL x.y = 1"));
	return result;
}

int main(int argc, char **argv)
{
	const struct weir_pool_config config = {
		.context = argc > 1 ? argv[1] : NULL,
		.allocate = open_session,
		.deallocate = close_session,
		.is_broken = is_broken,
		.reset = reset,
		.max_allocating = 4,
		.size = 4,
	};
	struct weir_pool *pool;

	if (argc != 2) {
		fputs("usage: example-libpq CONNINFO\n", stderr);
		return 2;
	}
	if (weir_pool_create(&pool, &config))
		return load_give_up();
	load_run(request, pool);
	return weir_pool_destroy(pool, LOAD_TIMEOUT) ? load_give_up() : 0;
}

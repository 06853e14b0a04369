/* Pools hiredis contexts: example-hiredis HOST PORT */
#include <errno.h>
#include <hiredis.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/lease.h>
#include <weir/net.h>

#include "load.h"

static int open_context(void *arguments, void **object)
{
	char *const *argv = arguments;
	const struct timeval limit = {.tv_sec = 5};
	redisContext *redis =
		redisConnectWithTimeout(argv[1], (int)strtol(argv[2], NULL, 10), limit);

	if (!redis || redis->err || redisSetTimeout(redis, limit) != REDIS_OK) {
		const int error =
			weir_fail(-ECONNREFUSED, "%s", redis ? redis->errstr : "out of memory");

		redisFree(redis);
		return error;
	}
	*object = redis;
	return 0;
}

static void close_context(void *context, void *redis)
{
	(void)context;
	redisFree(redis);
}

static bool is_broken(void *context, void *redis)
{
	(void)context;
	return weir_socket_check(((redisContext *)redis)->fd) != 0;
}

/*
 * hiredis tracks neither MULTI nor unread replies. RESET (Redis 6.2) ends the
 * one, and exposes the other. It also undoes AUTH and SELECT: repeat those here.
 */
static int reset(void *context, void *redis)
{
	redisReply *reply = redisCommand(redis, "RESET");
	const bool is_in_step =
		reply && reply->type == REDIS_REPLY_STATUS && !strcmp(reply->str, "RESET");
	const int verdict = reply ? WEIR_EUNFINISHED : WEIR_EBROKEN;

	(void)context;
	freeReplyObject(reply);
	return is_in_step ? 0 : verdict;
}

static int request(void *pool, unsigned number)
{
	WEIR_SCOPED_LEASE(lease);
	redisReply *reply;
	const int result = weir_claim(pool, LOAD_TIMEOUT, &lease);

	if (result < 0)
		return result;
	reply = redisCommand(lease.object, "ECHO %u", number);
	if (!reply)
		return weir_fail(-EIO, "%s", ((redisContext *)lease.object)->errstr);
	load_check_reply(reply->str, number);
	freeReplyObject(reply);
	/* Careless holders: one leaves a transaction open, and one a reply unread. */
	if (number % 64 == 0)
		freeReplyObject(redisCommand(lease.object, "MULTI"));
	if (number % 64 == 32)
		redisAppendCommand(lease.object, "ECHO stale");
	return 0;
}

int main(int argc, char **argv)
{
	const struct weir_pool_config config = {
		.context = argv,
		.allocate = open_context,
		.deallocate = close_context,
		.is_broken = is_broken,
		.reset = reset,
		.max_allocating = 4,
		.size = 4,
	};
	struct weir_pool *pool;

	if (argc != 3) {
		fputs("usage: example-hiredis HOST PORT\n", stderr);
		return 2;
	}
	/* hiredis sends with write(), which raises it on a connection that was reset. */
	signal(SIGPIPE, SIG_IGN);
	if (weir_pool_create(&pool, &config))
		return load_give_up();
	load_run(request, pool);
	return weir_pool_destroy(pool, LOAD_TIMEOUT) ? load_give_up() : 0;
}

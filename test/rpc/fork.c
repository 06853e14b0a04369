/* What a forked child may do with its parent's client and server. */
#include <unistd.h>

#include "rpc/raw.h"

static void be_the_child(struct weir_rpc_client *inherited)
{
	struct weir_rpc_client *own = client_in_mode(WEIR_RPC_MULTIPLEXED);

	assert_fails(weir_rpc_call(inherited, "echo", NO_PARAMS, HANG_GUARD, NULL), WEIR_EFORKED,
		     "fork");
	assert_fails(weir_rpc_reply(await_deferred(0), NO_PARAMS), WEIR_EFORKED, "fork");
	assert_fails(weir_rpc_client_destroy(inherited, HANG_GUARD), WEIR_EFORKED, "client");
	assert_fails(weir_rpc_server_destroy(server, HANG_GUARD), WEIR_EFORKED, "server");
	assert_echoes(own, "echo", 1);
	client_stop(own);
	_exit(0);
}

TEST(a_child_makes_its_own_client_and_cannot_disturb_its_parents)
{
	struct weir_rpc_client *client;
	struct weir_future *future;
	pid_t child;

	server_start((struct weir_rpc_server_config){0});
	client = client_in_mode(WEIR_RPC_MULTIPLEXED);
	future = start_call(client, "defer", 0);
	wait_until(service.deferred[0] != NULL);
	child = fork();
	if (!child)
		be_the_child(client);
	await_child(child);
	assert_ok(weir_rpc_reply_pack(await_deferred(0), "i", 2));
	finish_call(future, 2);
	client_stop(client);
	server_stop();
}

/* The child has a copy of every socket until the pipe closes. */
static pid_t fork_a_bystander(int *release)
{
	int ends[2];
	pid_t child;
	char byte;

	assert_ok(pipe(ends));
	child = fork();
	ck_assert_int_ge(child, 0);
	close(ends[!child]);
	if (!child)
		_exit(read(ends[0], &byte, 1) != 0);
	*release = ends[1];
	return child;
}

TEST(peers_see_the_parent_close_though_a_child_has_copies_of_its_sockets)
{
	const struct raw_listener listener = raw_listen();
	struct weir_rpc_client *client =
		client_start(listener.address, (struct weir_rpc_client_config){0});
	const int from_client = raw_accept(&listener);
	int to_server, release;
	pid_t child;

	server_start((struct weir_rpc_server_config){0});
	to_server = raw_connect();
	raw_assert_served(to_server);
	assert_ok(weir_pool_await_ready(weir_rpc_client_get_pool(client), HANG_GUARD));
	child = fork_a_bystander(&release);
	client_stop(client);
	raw_assert_closed(from_client);
	server_stop();
	raw_assert_closed(to_server);
	close(release);
	await_child(child);
	close(listener.fd);
}

static void notify_and_exit(const char *address, int mode, int count)
{
	struct weir_rpc_client *client =
		client_start(address, (struct weir_rpc_client_config){.mode = mode_of(mode),
								      .max_connections = 1});

	for (int i = 0; i < count; i++)
		assert_ok(weir_rpc_notify(client, "n", packed("[i]", i), HANG_GUARD));
	_exit(0);
}

/* The first has to wait for the connection, and so is written by another thread. */
TEST_EACH(a_process_that_notifies_and_exits_at_once_loses_nothing, 2 * MODES)
{
	const struct raw_listener listener = raw_listen();
	const int count = variant < MODES ? 1 : 100;

	for (int round = 0; round < 20; round++) {
		const pid_t child = fork();
		int fd;

		if (!child)
			notify_and_exit(listener.address, variant, count);
		await_child(child);
		fd = raw_accept(&listener);
		for (int i = 0; i < count; i++)
			assert_same_bytes(raw_receive(fd), packed("[is[i]]", 2, "n", i));
		raw_assert_closed(fd);
	}
	close(listener.fd);
}

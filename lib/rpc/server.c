/* A server's life, and its I/O threads. */
#include "rpc/server.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/threads.h"
#include "net/socket.h"

#define DEFAULT_WORKERS 64
#define DEFAULT_MAX_CONNECTIONS 10000
#define MOST_DEFAULT_IO_THREADS 4
#define MOST_IO_THREADS 1024

static unsigned choose_loop_count(unsigned setting, unsigned cores)
{
	const unsigned half = cores / 2;

	if (setting)
		return setting;
	return half > MOST_DEFAULT_IO_THREADS ? MOST_DEFAULT_IO_THREADS : half + !half;
}

/* An I/O thread must not spin on a core that a worker is waiting for. */
static void choose_spinning(struct weir_loop *loop)
{
	const struct weir_rpc_server *server =
		container_of(loop, struct weir_io_thread, loop)->server;
	const unsigned runners =
		atomic_load_explicit(&server->endpoint.runners.count, memory_order_relaxed);

	loop->spin_tries = runners > server->spare_cores ? 0 : WEIR_RPC_SPIN_TRIES;
}

static int start_loops(struct weir_rpc_server *server, const struct weir_rpc_server_config *config)
{
	const unsigned cores = weir__usable_cores();
	const unsigned count = choose_loop_count(config->io_threads, cores);
	int error = 0;

	if (count > MOST_IO_THREADS)
		return weir_fail(-EINVAL, "io_threads is at most %d", MOST_IO_THREADS);
	server->spare_cores = cores > count ? cores - count : 0;
	server->loops = calloc(count, sizeof(*server->loops));
	if (!server->loops)
		return weir__fail_memory("the I/O threads");
	while (!error && server->loop_count < count) {
		struct weir_loop *loop = &server->loops[server->loop_count].loop;

		server->loops[server->loop_count].server = server;
		loop->after_batch = config->never_spin ? NULL : choose_spinning;
		error = weir__loop_start(loop, "weir-rpc-server");
		server->loop_count += !error;
	}
	return error;
}

/* False if it cut any call off. */
static bool stop(struct weir_endpoint *endpoint, int64_t deadline)
{
	struct weir_rpc_server *server = weir__server_of(endpoint);
	bool has_finished;

	if (server->loop_count)
		weir__doors_close(server);
	has_finished = weir__endpoint_stop(&server->endpoint, deadline);
	/* The first loop goes last, as the others post to it. */
	while (server->loop_count)
		weir__loop_stop(&server->loops[--server->loop_count].loop);
	free(server->loops);
	weir__ports_close(&server->ports);
	return has_finished;
}

static const struct weir_endpoint_kind server_kind = {.is_server = true,
						      .on_closed = weir__doors_on_closed};

static int create(struct weir_rpc_server **made, const struct weir_rpc_server_config *config)
{
	const struct weir_endpoint_config shared = {
		.kind = &server_kind,
		.limits = {config->max_message, config->max_pending, config->max_unhandled,
			   config->max_unsent},
		.methods = config->methods,
		.method_count = config->method_count,
		.workers = config->workers ? config->workers : DEFAULT_WORKERS,
		.context = config->context,
	};
	const struct weir_listen_config listening = {
		.address = config->address,
		.silence_timeout =
			weir__setting(config->silence_timeout, WEIR_DEFAULT_SILENCE_TIMEOUT),
		.cert_file = config->cert_file,
		.key_file = config->key_file,
		.ca_file = config->ca_file,
		.tls_context = config->tls_context,
	};
	struct weir_endpoint *endpoint;
	struct weir_rpc_server *server;
	int error = weir__endpoint_create(&endpoint, sizeof(*server), &shared);

	if (error)
		return error;
	server = weir__server_of(endpoint);
	server->max_connections =
		config->max_connections ? config->max_connections : DEFAULT_MAX_CONNECTIONS;
	weir__doors_init(server);
	error = weir__ports_open(&server->ports, &listening);
	if (!error)
		error = start_loops(server, config);
	/* A handler may run, and use the handle, as soon as a door is open. */
	*made = server;
	if (!error)
		error = weir__doors_open(server);
	if (error) {
		stop(endpoint, WEIR_NEVER);
		*made = NULL;
		weir__endpoint_finish(endpoint);
		return error;
	}
	endpoint->free_context = config->free_context;
	return 0;
}

int weir_rpc_server_create_sized(struct weir_rpc_server **server,
				 const struct weir_rpc_server_config *config, size_t config_size)
{
	struct weir_rpc_server_config ours;
	int error;

	if (server)
		*server = NULL;
	if (!server || !config)
		return weir__fail_null("weir_rpc_server_create", server ? "config" : "server");
	error = weir__sized_import(&ours, sizeof(ours), config, config_size,
				   "struct weir_rpc_server_config");
	return error ? error : create(server, &ours);
}

const char *weir_rpc_server_get_address(const struct weir_rpc_server *server)
{
	return server ? server->ports.address : NULL;
}

int weir_rpc_server_get_stats_sized(struct weir_rpc_server *server,
				    struct weir_rpc_server_stats *stats, size_t stats_size)
{
	struct weir_rpc_server_stats ours = {0};
	struct weir_endpoint *endpoint;
	struct weir_channel *channel;

	if (!server || !stats)
		return weir__fail_null("weir_rpc_server_get_stats", server ? "stats" : "server");
	endpoint = &server->endpoint;
	if (weir__endpoint_check(endpoint, "weir_rpc_server_get_stats"))
		return WEIR_EFORKED;
	pthread_mutex_lock(&endpoint->lock);
	ours.connections = endpoint->channel_count;
	LIST_FOREACH(channel, &endpoint->channels, link) {
		pthread_mutex_lock(&channel->lock);
		ours.pending += weir__count(&channel->pending);
		ours.unsent += channel->outbox.size;
		pthread_mutex_unlock(&channel->lock);
	}
	pthread_mutex_unlock(&endpoint->lock);
	ours.accepted = read_count(&server->accepted);
	ours.rejected = read_count(&endpoint->rejected);
	ours.refusals = read_count(&endpoint->refusals);
	weir__sized_export(stats, stats_size, &ours, sizeof(ours));
	return 0;
}

int weir_rpc_server_destroy(struct weir_rpc_server *server, weir_duration timeout)
{
	return server ? weir__endpoint_destroy(&server->endpoint, __func__, timeout, stop) : 0;
}

/* The server: its I/O threads, and the first one's extra job of accepting. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/threads.h"
#include "base/timer.h"
#include "net/ports.h"
#include "net/socket.h"
#include "rpc/channel.h"

#define DEFAULT_WORKERS 64
#define DEFAULT_MAX_CONNECTIONS 10000
#define MOST_DEFAULT_IO_THREADS 4
#define MOST_IO_THREADS 1024
#define ACCEPTS_IN_A_TURN 32
/* Descriptors and memory may come free without our hearing of it. */
#define ACCEPT_PAUSE (100 * WEIR_MILLISECOND)

struct door {
	struct weir_loop_watch watch;
	struct weir_rpc_server *server;
};

struct io_thread {
	struct weir_loop loop;
	struct weir_rpc_server *server;
};

struct weir_rpc_server {
	struct weir_endpoint endpoint;
	size_t max_connections;
	unsigned loop_count;
	unsigned spare_cores; /* beyond the I/O threads' */
	struct io_thread *loops;
	_Atomic uint64_t accepted;
	struct weir_task reopening, closing;
	struct weir_parker doors_closed;
	struct weir_timer pause;
	atomic_bool is_paused;

	/* The first loop's, once it watches them. */
	struct weir_ports ports;
	size_t door_count;
	struct door doors[WEIR_MAX_ADDRESSES];
};

static struct weir_rpc_server *server_of(struct weir_endpoint *endpoint)
{
	return container_of(endpoint, struct weir_rpc_server, endpoint);
}

static size_t count_connections(struct weir_rpc_server *server)
{
	size_t count;

	pthread_mutex_lock(&server->endpoint.lock);
	count = server->endpoint.channel_count;
	pthread_mutex_unlock(&server->endpoint.lock);
	return count;
}

/* Clients wait in the kernel's backlog while accepting is paused. */
static void set_paused(struct weir_rpc_server *server, bool is_paused)
{
	/* Relaxed: count_connections() follows, whose lock orders it against on_closed(). */
	if (atomic_exchange_explicit(&server->is_paused, is_paused, memory_order_relaxed) ==
	    is_paused)
		return;
	for (size_t i = 0; i < server->door_count; i++)
		weir__loop_change(&server->loops->loop, &server->doors[i].watch,
				  is_paused ? 0 : EPOLLIN);
}

static void reopen(struct weir_task *task)
{
	set_paused(container_of(task, struct weir_rpc_server, reopening), false);
}

static void end_pause(struct weir_timer *timer)
{
	struct weir_rpc_server *server = container_of(timer, struct weir_rpc_server, pause);

	weir__loop_post(&server->loops->loop, &server->reopening);
}

static void on_closed(struct weir_channel *channel)
{
	struct weir_rpc_server *server = server_of(channel->endpoint);

	if (atomic_load_explicit(&server->is_paused, memory_order_relaxed))
		weir__loop_post(&server->loops->loop, &server->reopening);
}

/* A connection that closes during the pausing must not go unnoticed. */
static bool pauses_when_full(struct weir_rpc_server *server)
{
	if (count_connections(server) < server->max_connections)
		return false;
	set_paused(server, true);
	if (count_connections(server) < server->max_connections)
		set_paused(server, false);
	return true;
}

static int accept_one(struct weir_rpc_server *server, size_t port)
{
	struct weir_channel *channel;
	struct weir_conn *conn;
	uint64_t number;
	int error = weir__ports_accept(&server->ports, port, &conn);

	if (error)
		return error;
	number = atomic_fetch_add_explicit(&server->accepted, 1, memory_order_relaxed);
	error = weir__channel_open(&channel, sizeof(*channel), &server->endpoint,
				   &server->loops[number % server->loop_count].loop, conn, NULL);
	if (!error)
		weir__ref_drop(&channel->ref);
	return error;
}

static void on_knock(struct weir_loop_watch *watch, uint32_t events)
{
	const struct door *door = container_of(watch, struct door, watch);
	struct weir_rpc_server *server = door->server;
	int error = 0;

	(void)events;
	for (int i = 0; !error && i < ACCEPTS_IN_A_TURN && !pauses_when_full(server); i++)
		error = accept_one(server, (size_t)(door - server->doors));
	if (error && error != WEIR_WANT_READ) {
		set_paused(server, true);
		weir__timer_arm(&server->pause, weir__clock_now() + ACCEPT_PAUSE);
	}
}

static void close_doors(struct weir_task *task)
{
	struct weir_rpc_server *server = container_of(task, struct weir_rpc_server, closing);

	while (server->door_count)
		weir__loop_remove(&server->loops->loop, &server->doors[--server->door_count].watch);
	weir__ports_stop(&server->ports);
	weir__unpark(&server->doors_closed);
}

static void stop_accepting(struct weir_rpc_server *server)
{
	weir__loop_post(&server->loops->loop, &server->closing);
	weir__park(&server->doors_closed, WEIR_NEVER);
	weir__timer_cancel(&server->pause);
}

static int open_doors(struct weir_rpc_server *server)
{
	int error = 0;

	/* Set before the first is watched. Changing or removing one that never was does no harm. */
	server->door_count = server->ports.count;
	for (size_t i = 0; i < server->ports.count; i++)
		server->doors[i] = (struct door){
			.watch = {.on_ready = on_knock, .fd = server->ports.all[i].fd},
			.server = server,
		};
	for (size_t i = 0, count = server->ports.count; !error && i < count; i++)
		error = weir__loop_add(&server->loops->loop, &server->doors[i].watch,
				       server->doors[i].watch.fd, EPOLLIN);
	return error;
}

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
	const struct weir_rpc_server *server = container_of(loop, struct io_thread, loop)->server;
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
	struct weir_rpc_server *server = server_of(endpoint);
	bool has_finished;

	if (server->loop_count)
		stop_accepting(server);
	has_finished = weir__endpoint_stop(&server->endpoint, deadline);
	/* The first loop goes last, as the others post to it. */
	while (server->loop_count)
		weir__loop_stop(&server->loops[--server->loop_count].loop);
	free(server->loops);
	weir__ports_close(&server->ports);
	return has_finished;
}

static const struct weir_endpoint_kind server_kind = {.is_server = true, .on_closed = on_closed};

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
	server = server_of(endpoint);
	server->max_connections =
		config->max_connections ? config->max_connections : DEFAULT_MAX_CONNECTIONS;
	server->reopening.run = reopen;
	server->closing.run = close_doors;
	server->pause.fire = end_pause;
	error = weir__ports_open(&server->ports, &listening);
	if (!error)
		error = start_loops(server, config);
	/* A handler may run, and use the handle, as soon as a door is open. */
	*made = server;
	if (!error)
		error = open_doors(server);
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
	ours.accepted = atomic_load_explicit(&server->accepted, memory_order_relaxed);
	ours.rejected = atomic_load_explicit(&endpoint->rejected, memory_order_relaxed);
	ours.refusals = atomic_load_explicit(&endpoint->refusals, memory_order_relaxed);
	weir__sized_export(stats, stats_size, &ours, sizeof(ours));
	return 0;
}

int weir_rpc_server_destroy(struct weir_rpc_server *server, weir_duration timeout)
{
	return server ? weir__endpoint_destroy(&server->endpoint, __func__, timeout, stop) : 0;
}

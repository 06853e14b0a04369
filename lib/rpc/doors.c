/* Accepts connections, and pauses while the server has no room or descriptor for more. */
#include "base/clock.h"
#include "rpc/server.h"

#define ACCEPTS_IN_A_TURN 32
/* Descriptors and memory may come free without our hearing of it. */
#define ACCEPT_PAUSE (100 * WEIR_MILLISECOND)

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
	/* Relaxed: count_connections() follows, whose lock orders it against a close. */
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

void weir__doors_on_closed(struct weir_channel *channel)
{
	struct weir_rpc_server *server = weir__server_of(channel->endpoint);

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
	const struct weir_door *door = container_of(watch, struct weir_door, watch);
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

void weir__doors_close(struct weir_rpc_server *server)
{
	weir__loop_post(&server->loops->loop, &server->closing);
	weir__park(&server->doors_closed, WEIR_NEVER);
	weir__timer_cancel(&server->pause);
}

void weir__doors_init(struct weir_rpc_server *server)
{
	server->reopening.run = reopen;
	server->closing.run = close_doors;
	server->pause.fire = end_pause;
}

int weir__doors_open(struct weir_rpc_server *server)
{
	int error = 0;

	/* Set before the first is watched. Changing or removing one that never was does no harm. */
	server->door_count = server->ports.count;
	for (size_t i = 0; i < server->ports.count; i++)
		server->doors[i] = (struct weir_door){
			.watch = {.on_ready = on_knock, .fd = server->ports.all[i].fd},
			.server = server,
		};
	for (size_t i = 0, count = server->ports.count; !error && i < count; i++)
		error = weir__loop_add(&server->loops->loop, &server->doors[i].watch,
				       server->doors[i].watch.fd, EPOLLIN);
	return error;
}

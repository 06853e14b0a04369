/* A client's life, and the allocator that makes its links. */
#include "rpc/client.h"

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/threads.h"

#define DEFAULT_MAX_EXCLUSIVE 16
#define DEFAULT_MAX_PENDING 65536
#define LARGEST_MAX_PENDING ((size_t)1 << 30)
/* Generous, as replies wait behind a notification that cannot be taken. */
#define MOST_INCOMING 65536
#define MAX_CONNECTING 4
/* Only a resolver that hangs takes longer, and then the pool ends by itself. */
#define POOL_TIMEOUT weir_seconds(1)
/* The pool finds a lost link only in a claim or a sweep, and a listener may never claim. */
#define LISTENERS_SWEEP weir_seconds(1)

static struct weir_rpc_client *client_of(struct weir_endpoint *endpoint)
{
	return container_of(endpoint, struct weir_rpc_client, endpoint);
}

static int allocate(void *context, void **object)
{
	struct weir_rpc_client *client = context;
	struct weir_conn *conn;
	struct weir_link *link;
	int error = weir__dial(&client->dialer, &conn);

	if (!error)
		error = weir__link_open(&link, &client->endpoint, &client->loop, conn);
	if (!error)
		*object = link;
	return error;
}

static void deallocate(void *context, void *object)
{
	struct weir_link *link = object;

	(void)context;
	weir__channel_drain(&link->channel);
	weir__ref_drop(&link->channel.ref);
}

/* Unlike a plain connection, a link may have input waiting: a late reply, or a notification. */
static bool is_broken(void *context, void *object)
{
	(void)context;
	return !weir__link_probe(object);
}

static void interrupt_allocations(void *context)
{
	struct weir_rpc_client *client = context;

	weir__dialer_stop(&client->dialer);
}

static void after_pool(void *context)
{
	struct weir_rpc_client *client = context;

	weir__dialer_finish(&client->dialer);
	weir__endpoint_finish(&client->endpoint);
}

static void on_closed(struct weir_channel *channel)
{
	weir__route_forget(client_of(channel->endpoint), weir__link_of(channel));
	weir__link_fail_calls(channel);
}

static bool has_calls(struct weir_endpoint *endpoint)
{
	/* seq_cst: pairs with admit(). We see the call, or it sees us stopping. */
	return atomic_load(&client_of(endpoint)->pending) > 0;
}

/* Ends the calls that wait for a link, before the pool can try to replace those that close. */
static void before_closing(struct weir_endpoint *endpoint)
{
	struct weir_rpc_client *client = client_of(endpoint);
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	weir__route_close(client);
	weir_pool_shutdown(client->pool, (weir_duration){0});
	weir__error_scope_leave(&scope, 0);
}

/* No caller is in a claim any more, so the pool's handle can go. */
static void wind_up(struct weir_endpoint *endpoint)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	weir_pool_destroy(client_of(endpoint)->pool, POOL_TIMEOUT);
	weir__error_scope_leave(&scope, 0);
}

static const struct weir_endpoint_kind client_kind = {
	.on_response = weir__link_on_response,
	.after_reading = weir__link_after_reading,
	.on_vacancy = weir__link_on_vacancy,
	.on_closed = on_closed,
	.free_channel = weir__link_free,
	.has_calls = has_calls,
	.before_closing = before_closing,
	.wind_up = wind_up,
};

static int configure(struct weir_rpc_client *client, const struct weir_rpc_client_config *config,
		     size_t connections)
{
	const unsigned half_the_cores = weir__usable_cores() / 2;

	client->is_exclusive = config->mode == WEIR_RPC_EXCLUSIVE;
	client->batches_notifications = config->batch_notifications;
	client->max_spinners = config->never_spin ? 0 : half_the_cores + !half_the_cores;
	client->max_pending = config->max_pending ? config->max_pending : DEFAULT_MAX_PENDING;
	client->max_connections = config->max_connections;
	if (!config->max_connections)
		client->max_connections =
			client->is_exclusive && connections < DEFAULT_MAX_EXCLUSIVE
				? DEFAULT_MAX_EXCLUSIVE
				: connections;
	client->loop.spin_tries = config->never_spin ? 0 : WEIR_RPC_SPIN_TRIES;
	weir__strand_init(&client->callbacks, &client->endpoint.ref);
	weir__route_init(client, weir__setting(config->idle_timeout, WEIR_MINUTE));
	if (config->mode != WEIR_RPC_MULTIPLEXED && config->mode != WEIR_RPC_EXCLUSIVE)
		return weir_fail(-EINVAL, "there is no mode %d", (int)config->mode);
	if (client->max_connections < connections)
		return weir_fail(-EINVAL, "max_connections is less than connections");
	if (client->max_pending > LARGEST_MAX_PENDING)
		return weir_fail(-EINVAL, "max_pending is at most %zu", LARGEST_MAX_PENDING);
	return 0;
}

static int start(struct weir_rpc_client *client, const struct weir_rpc_client_config *config,
		 size_t connections)
{
	/* No age limit: a server may keep subscriptions, or other state, with a connection. */
	const struct weir_pool_config pool = {
		.context = client,
		.free_context = after_pool,
		.allocate = allocate,
		.deallocate = deallocate,
		.is_broken = is_broken,
		.interrupt_allocations = interrupt_allocations,
		.max_allocating = MAX_CONNECTING,
		.size = connections,
		.burst = client->max_connections - connections,
		.burst_idle = config->idle_timeout,
		.max_age = {WEIR_OFF},
		.sweep_interval = config->method_count ? LISTENERS_SWEEP : (weir_duration){0},
	};
	int error = weir__loop_start(&client->loop, "weir-rpc-client");

	if (error)
		return error;
	error = weir_pool_create(&client->pool, &pool);
	if (error)
		weir__loop_stop(&client->loop);
	return error;
}

static int create(struct weir_rpc_client **made, const struct weir_net_config *net,
		  const struct weir_rpc_client_config *config)
{
	const size_t connections = config->connections ? config->connections : 1;
	const struct weir_endpoint_config shared = {
		.kind = &client_kind,
		.limits = {.max_message = config->max_message,
			   .max_pending = MOST_INCOMING,
			   .max_unsent = config->max_unsent},
		.methods = config->methods,
		.method_count = config->method_count,
		.workers = 1,
		.context = config->context,
	};
	struct weir_endpoint *endpoint;
	struct weir_rpc_client *client;
	int error = weir__endpoint_create(&endpoint, sizeof(*client), &shared);

	if (error)
		return error;
	client = client_of(endpoint);
	error = configure(client, config, connections);
	if (!error)
		error = weir__dialer_init(&client->dialer, net, config->context);
	if (error) {
		weir__endpoint_finish(endpoint);
		return error;
	}
	/* A handler may run, and use the handle, as soon as there is a connection. */
	pthread_mutex_lock(&client->endpoint.lock);
	error = start(client, config, connections);
	if (!error) {
		endpoint->free_context = config->free_context;
		*made = client;
	}
	pthread_mutex_unlock(&client->endpoint.lock);
	if (error)
		after_pool(client);
	return error;
}

int weir_rpc_client_create_sized(struct weir_rpc_client **client, const struct weir_net_config *net,
				 size_t net_size, const struct weir_rpc_client_config *config,
				 size_t config_size)
{
	struct weir_rpc_client_config ours = {0};
	struct weir_net_config our_net;
	int error;

	if (client)
		*client = NULL;
	if (!client || !net)
		return weir__fail_null("weir_rpc_client_create", client ? "net" : "client");
	error = weir__sized_import(&our_net, sizeof(our_net), net, net_size,
				   "struct weir_net_config");
	if (!error && config)
		error = weir__sized_import(&ours, sizeof(ours), config, config_size,
					   "struct weir_rpc_client_config");
	return error ? error : create(client, &our_net, &ours);
}

struct weir_pool *weir_rpc_client_get_pool(const struct weir_rpc_client *client)
{
	return client ? client->pool : NULL;
}

/* False if it cut any call off. */
static bool stop(struct weir_endpoint *endpoint, int64_t deadline)
{
	const bool has_finished = weir__endpoint_stop(endpoint, deadline);

	weir__loop_stop(&client_of(endpoint)->loop);
	return has_finished;
}

int weir_rpc_client_destroy(struct weir_rpc_client *client, weir_duration timeout)
{
	return client ? weir__endpoint_destroy(&client->endpoint, __func__, timeout, stop) : 0;
}

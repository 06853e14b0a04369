/* Makes a client, checks what it is handed, and frees it. */
#include "beanstalk/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/sized.h"
#include "base/threads.h"
#include "beanstalk/job.h"
#include "beanstalk/line.h"

#define MAX_PIPELINES 1024
/* Each async reserve queues for a connection on its own, so this is what bounds them. */
#define MAX_QUEUED_RESERVES 16384

WEIR_THREAD_LOCAL struct weir_frames weir__client_callbacks;

int weir__client_check(const struct weir_beanstalk *handle, const char *function)
{
	if (!handle)
		return weir__fail_null(function, "client");
	return weir__fork_check(handle->client->forks, function, "client");
}

int weir__client_check_own(const struct weir_beanstalk *handle, const char *function)
{
	if (handle && handle->held)
		return weir_fail(-EINVAL, "%s needs a client, not a held connection", function);
	return weir__client_check(handle, function);
}

int weir__check_timeout(weir_duration timeout, const char *function)
{
	if (timeout.ns > 0)
		return 0;
	return weir_fail(-EINVAL, "%s: the timeout must be positive, to allow for an answer",
			 function);
}

int weir__client_check_command(const struct client *client,
			       const struct weir_beanstalk_command *command)
{
	const struct line *line = command->job ? weir__job_of(command->job)->line : NULL;

	if (command->job && (!line || line->handle.client != client))
		return weir_fail(-EINVAL, "the job was not reserved through this client");
	return weir__command_check(command, client->config.max_job_size);
}

static size_t or_default(size_t setting, size_t fallback)
{
	return setting ? setting : fallback;
}

static int complete_config(struct weir_beanstalk_config *config)
{
	config->size = or_default(config->size, 1);
	config->max_commands =
		or_default(config->max_commands, config->size < 16 ? 16 : config->size);
	config->max_reserves = or_default(config->max_reserves, 256);
	config->io_timeout.ns = weir__setting(config->io_timeout, 10 * WEIR_SECOND);
	config->max_job_size = or_default(config->max_job_size, (size_t)64 << 20);
	config->pipelines = or_default(config->pipelines, 2);
	config->max_pending = or_default(config->max_pending, 1024);
	config->max_pending_bytes = or_default(config->max_pending_bytes, (size_t)4 << 20);
	if (config->size > config->max_commands)
		return weir_fail(-EINVAL, "size is %zu, which is more than max_commands, %zu",
				 config->size, config->max_commands);
	if (config->max_job_size > WEIR_BEANSTALK_MAX_JOB_SIZE)
		return weir_fail(-EINVAL, "max_job_size is at most %zu",
				 WEIR_BEANSTALK_MAX_JOB_SIZE);
	if (config->pipelines > MAX_PIPELINES)
		return weir_fail(-EINVAL, "there are at most %d pipelines", MAX_PIPELINES);
	return 0;
}

static int make_pool(struct client *client, enum weir_beanstalk_pool which, const char *prefix,
		     const struct weir_net_config *net)
{
	const struct weir_beanstalk_config *config = &client->config;
	const bool is_for_commands = which == WEIR_BEANSTALK_COMMANDS;
	/* One byte too long, so that the pool refuses a name that was cut off. */
	char name[WEIR_MAX_NAME + 2];
	const struct weir_pool_config pool = {
		.name = name,
		.context = config->context,
		.size = is_for_commands ? config->size : 0,
		.burst = is_for_commands ? config->max_commands - config->size
					 : config->max_reserves,
		.burst_idle = config->burst_idle,
		.max_age = config->max_age,
		.max_waiting = is_for_commands ? 0 : MAX_QUEUED_RESERVES,
	};

	snprintf(name, sizeof(name), "%s-%s", prefix, is_for_commands ? "commands" : "reserves");
	return weir_net_pool_create(&client->pools[which], net, &pool);
}

static int make_pools(struct client *client, const struct weir_net_config *net)
{
	static atomic_ulong unnamed;
	char *name = weir__name_copy(client->config.name, "beanstalk", &unnamed);
	int error = name ? make_pool(client, WEIR_BEANSTALK_RESERVES, name, net)
			 : weir__fail_memory("a client's name");

	if (!error)
		error = make_pool(client, WEIR_BEANSTALK_COMMANDS, name, net);
	free(name);
	return error;
}

static int make_parts(struct client *client, const struct weir_net_config *net)
{
	int error = weir__threads_acquire();

	client->uses_threads = !error;
	for (size_t i = 0; !error && i < client->config.pipelines; i++) {
		error = weir__line_create(&client->pipelines[i], client, WEIR_BEANSTALK_COMMANDS);
		if (!error)
			client->pipelines[i]->is_shared = true;
	}
	if (!error)
		error = make_pools(client, net);
	client->config.name = NULL;
	return error;
}

static bool has_loop(const struct client *client)
{
	/* Acquire: pairs with weir__client_need_loop(). */
	return atomic_load_explicit(&client->has_loop, memory_order_acquire);
}

/* A thread inherits the cores of its starter, which may be any caller that is pinned to one. */
static int start_loop(struct client *client)
{
	const int error = weir__loop_start(&client->loop, "weir-beanstalk");

	/* If none of them is known, or allowed any more, the inherited ones have to do. */
	if (!error)
		(void)pthread_setaffinity_np(client->loop.thread, sizeof(client->loop_cores),
					     &client->loop_cores);
	return error;
}

int weir__client_need_loop(struct client *client)
{
	int error = 0;

	if (likely(has_loop(client)))
		return 0;
	pthread_mutex_lock(&client->loop_lock);
	if (!has_loop(client))
		error = start_loop(client);
	/* Release: pairs with has_loop(). */
	atomic_store_explicit(&client->has_loop, !error, memory_order_release);
	pthread_mutex_unlock(&client->loop_lock);
	return error;
}

static void free_client(struct weir_ref *ref)
{
	struct client *client = container_of(ref, struct client, ref);

	/* Whoever frees the last job or future is not to wait for threads. */
	if (client->uses_threads)
		weir__threads_release_by(0);
	pthread_mutex_destroy(&client->lock);
	pthread_mutex_destroy(&client->loop_lock);
	free(client);
}

/* Returns the first failure. */
static int destroy_pools(struct client *client, int64_t deadline)
{
	int error = 0;

	for (size_t i = 0; i < length_of(client->pools); i++) {
		const weir_duration left = {deadline - weir__clock_now()};
		const int result = client->pools[i] ? weir_pool_destroy(client->pools[i], left) : 0;

		error = error ? error : result;
	}
	return error;
}

/* If `is_quiet`, Weir's threads are joined here. Otherwise they last as long as the memory. */
static void give_up_handle(struct client *client, bool is_quiet, int64_t deadline)
{
	for (size_t i = 0; i < client->config.pipelines && client->pipelines[i]; i++)
		weir__ref_drop(&client->pipelines[i]->ref);
	if (is_quiet && client->uses_threads) {
		client->uses_threads = false;
		weir__threads_release_by(deadline);
	}
	weir__ref_drop(&client->ref);
}

static int create(struct weir_beanstalk **handle, const struct weir_net_config *net,
		  const struct weir_beanstalk_config *config)
{
	struct client *client = calloc(1, sizeof(*client) + config->pipelines * sizeof(void *));
	struct weir_error_scope scope;
	int64_t deadline;
	int error;

	if (!client)
		return weir__fail_memory("a beanstalkd client");
	client->handle.client = client;
	client->config = *config;
	client->forks = weir__fork_count();
	(void)sched_getaffinity(0, sizeof(client->loop_cores), &client->loop_cores);
	pthread_mutex_init(&client->lock, NULL);
	pthread_mutex_init(&client->loop_lock, NULL);
	weir__ref_init(&client->ref, 1, free_client);
	error = make_parts(client, net);
	if (!error) {
		*handle = &client->handle;
		return 0;
	}
	weir__error_scope_enter(&scope);
	deadline = weir__deadline(weir_seconds(1));
	give_up_handle(client, !destroy_pools(client, deadline), deadline);
	weir__error_scope_leave(&scope, 0);
	return error;
}

int weir_beanstalk_create_sized(struct weir_beanstalk **client, const struct weir_net_config *net,
				size_t net_size, const struct weir_beanstalk_config *config,
				size_t config_size)
{
	struct weir_beanstalk_config ours = {0};
	struct weir_net_config our_net;
	int error;

	if (!client)
		return weir__fail_null("weir_beanstalk_create", "client");
	*client = NULL;
	if (!net)
		return weir__fail_null("weir_beanstalk_create", "net");
	error = weir__sized_import(&our_net, sizeof(our_net), net, net_size,
				   "struct weir_net_config");
	if (!error && config)
		error = weir__sized_import(&ours, sizeof(ours), config, config_size,
					   "struct weir_beanstalk_config");
	if (!error)
		error = complete_config(&ours);
	return error ? error : create(client, &our_net, &ours);
}

struct weir_pool *weir_beanstalk_get_pool(struct weir_beanstalk *client,
					  enum weir_beanstalk_pool which)
{
	return client && (size_t)which < length_of(client->client->pools)
		       ? client->client->pools[which]
		       : NULL;
}

int weir_beanstalk_destroy(struct weir_beanstalk *client, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	int error = weir__client_check_own(client, __func__);
	struct weir_error_scope scope;
	struct client *inside;
	int pool_error;

	if (error && error != WEIR_EFORKED)
		return error;
	inside = client->client;
	if (error) {
		/* Its locks may have been held at the fork, so only the descriptors go. */
		if (has_loop(inside))
			weir__loop_abandon(&inside->loop);
		return destroy_pools(inside, deadline);
	}
	error = weir__client_shut_down(inside, timeout, deadline);
	if (has_loop(inside))
		weir__loop_stop(&inside->loop);
	weir__error_scope_enter(&scope);
	pool_error = destroy_pools(inside, deadline);
	weir__error_scope_leave(&scope, pool_error);
	if (!error && pool_error)
		error = weir_fail(pool_error, "%s", scope.caught.message);
	give_up_handle(inside, !error && !weir__client_callbacks.innermost, deadline);
	return error;
}

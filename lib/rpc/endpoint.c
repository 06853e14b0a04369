/* An endpoint's life: its methods, its count of work, and its stop. */
#include "rpc/endpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/threads.h"
#include "base/worker.h"
#include "rpc/channel.h"

#define MEBIBYTE ((size_t)1 << 20)
#define LEAST_MAX_MESSAGE 1024
#define LARGEST_MAX_MESSAGE (1024 * MEBIBYTE)
#define KNOWN_FLAGS ((unsigned)(WEIR_RPC_INLINE | WEIR_RPC_BYTES))
/* The kernel does not say when it has sent a socket's last bytes, so a stop has to look. */
#define STOP_POLL (10 * WEIR_MILLISECOND)

WEIR_THREAD_LOCAL struct weir_rpc_thread weir__rpc_thread;

static size_t or_default(size_t setting, size_t fallback)
{
	return setting ? setting : fallback;
}

static int set_limits(struct weir_limits *limits, const struct weir_limits *given)
{
	*limits = (struct weir_limits){
		.max_message = or_default(given->max_message, 16 * MEBIBYTE),
		.max_pending = or_default(given->max_pending, 1024),
		.max_unhandled = or_default(given->max_unhandled, 64 * MEBIBYTE),
		.max_unsent = or_default(given->max_unsent, 16 * MEBIBYTE),
	};
	if (limits->max_message < LEAST_MAX_MESSAGE || limits->max_message > LARGEST_MAX_MESSAGE)
		return weir_fail(-EINVAL, "max_message is from 1 KiB to 1 GiB, not %zu",
				 limits->max_message);
	return 0;
}

static int add_method(struct weir_table *table, const struct weir_rpc_method *given, size_t index)
{
	struct weir_method *method;
	size_t length;
	int error;

	if (!given->name || !given->handle)
		return weir_fail(-EINVAL, "method %zu has no %s", index,
				 given->name ? "handler" : "name");
	if (given->flags & ~KNOWN_FLAGS)
		return weir_fail(-EINVAL, "the method %s has unknown flags", given->name);
	length = strlen(given->name);
	if (weir__table_find(table, given->name, length))
		return weir_fail(-EINVAL, "two methods are named %s", given->name);
	method = malloc(sizeof(*method) + length + 1);
	if (!method)
		return weir__fail_memory("a method");
	method->entry = (struct weir_table_entry){.key = method->name, .length = length};
	method->handle = given->handle;
	method->flags = given->flags;
	memcpy(method->name, given->name, length + 1);
	error = weir__table_insert(table, &method->entry);
	if (error)
		free(method);
	return error;
}

static void free_endpoint(struct weir_ref *ref)
{
	struct weir_endpoint *endpoint = container_of(ref, struct weir_endpoint, ref);
	struct weir_table_entry *entry;
	size_t cursor = 0;

	while ((entry = weir__table_next(&endpoint->methods, &cursor)))
		free(container_of(entry, struct weir_method, entry));
	weir__table_destroy(&endpoint->methods);
	free(endpoint);
}

static void wind_up(struct weir_task *ending)
{
	struct weir_endpoint *endpoint = container_of(ending, struct weir_endpoint, ending);

	if (endpoint->kind->wind_up)
		endpoint->kind->wind_up(endpoint);
	else
		weir__endpoint_finish(endpoint);
}

static int configure(struct weir_endpoint *endpoint, const struct weir_endpoint_config *config)
{
	int error = set_limits(&endpoint->limits, &config->limits);

	if (!error && config->method_count && !config->methods)
		return weir_fail(-EINVAL, "method_count is set, but methods is NULL");
	if (!error && config->methods && !config->method_count)
		return weir_fail(-EINVAL, "methods is set, but method_count is zero");
	for (size_t i = 0; !error && i < config->method_count; i++)
		error = add_method(&endpoint->methods, &config->methods[i], i);
	return error;
}

int weir__endpoint_create(struct weir_endpoint **endpoint, size_t size,
			  const struct weir_endpoint_config *config)
{
	struct weir_endpoint *made = calloc(1, size);
	int error = made ? weir__stock_acquire() : weir__fail_memory("a client or server");

	if (!made || error) {
		free(made);
		return error;
	}
	made->kind = config->kind;
	made->context = config->context;
	made->forks = weir__fork_count();
	made->ending.run = wind_up;
	pthread_mutex_init(&made->lock, NULL);
	atomic_init(&made->work, 1);
	weir__ref_init(&made->ref, 1, free_endpoint);
	weir__table_init(&made->methods);
	weir__runners_init(&made->runners, config->workers);
	error = configure(made, config);
	if (error)
		weir__endpoint_finish(made);
	else
		*endpoint = made;
	return error;
}

void weir__endpoint_end_work(struct weir_endpoint *endpoint)
{
	/* seq_cst: pairs with weir__endpoint_stop(). It sees the count, or we see it stopping. */
	if (atomic_fetch_sub(&endpoint->work, 1) == 1)
		weir__worker_post(&endpoint->ending);
	else if (weir__endpoint_is_stopping(endpoint))
		weir__bell_ring(&endpoint->changed);
	weir__ref_drop(&endpoint->ref);
}

/* True if any is left with something to do. */
static bool drain_channels(struct weir_endpoint *endpoint)
{
	struct weir_channel *channel;
	bool any_busy = false;

	pthread_mutex_lock(&endpoint->lock);
	LIST_FOREACH(channel, &endpoint->channels, link)
		any_busy |= !weir__channel_drain(channel);
	pthread_mutex_unlock(&endpoint->lock);
	return any_busy;
}

/* The subject points to the endpoint's pointer, as looking closes the channels that are idle. */
static bool has_drained(const void *subject)
{
	struct weir_endpoint *endpoint = *(struct weir_endpoint *const *)subject;

	if (endpoint->kind->has_calls && endpoint->kind->has_calls(endpoint))
		return false;
	/* seq_cst: pairs with weir__endpoint_begin_work() and weir__endpoint_end_work(). */
	return !drain_channels(endpoint) && atomic_load(&endpoint->work) == 1;
}

static bool await_drained(struct weir_endpoint *endpoint, int64_t deadline)
{
	int64_t next_look;

	do {
		next_look = weir__earlier(deadline, weir__clock_now() + STOP_POLL);
		if (weir__bell_await(&endpoint->changed, has_drained, &endpoint, next_look))
			return true;
	} while (next_look < deadline);
	return false;
}

/* It waits only for threads that are reading or writing, which never block. */
static void close_channels(struct weir_endpoint *endpoint)
{
	struct weir_channel *channel;

	pthread_mutex_lock(&endpoint->lock);
	endpoint->is_sealed = true;
	LIST_FOREACH(channel, &endpoint->channels, link)
		weir__channel_close(channel, -ESHUTDOWN, "it was shut down");
	while (endpoint->channel_count)
		weir__bell_wait_outside(&endpoint->changed, &endpoint->lock, WEIR_NEVER);
	pthread_mutex_unlock(&endpoint->lock);
}

bool weir__endpoint_stop(struct weir_endpoint *endpoint, int64_t deadline)
{
	bool has_finished;

	/* seq_cst: pairs with the changes to `work`. */
	atomic_store(&endpoint->stopping, true);
	has_finished = await_drained(endpoint, deadline);
	atomic_store_explicit(&endpoint->abandoned, !has_finished, memory_order_relaxed);
	if (endpoint->kind->before_closing)
		endpoint->kind->before_closing(endpoint);
	close_channels(endpoint);
	/* A reader may have queued notifications just as its channel closed. */
	return has_finished && await_drained(endpoint, deadline);
}

int weir__endpoint_destroy(struct weir_endpoint *endpoint, const char *function,
			   weir_duration timeout,
			   bool (*stop)(struct weir_endpoint *endpoint, int64_t deadline))
{
	const char *name = weir__endpoint_noun(endpoint);
	const int error = weir__endpoint_check(endpoint, function);
	const int64_t deadline = weir__deadline(timeout);
	bool has_finished;

	if (error)
		return error;
	if (weir__rpc_thread.reading || weir__frames_include(&weir__rpc_thread.callbacks, endpoint))
		return weir_fail(-EDEADLK,
				 "this handler or callback cannot wait for the %s to stop", name);
	/* This cannot fail while the stock has its own use. It makes ours the last, which joins. */
	weir__threads_acquire();
	has_finished = stop(endpoint, deadline);
	/* Pairs with weir__endpoint_end_work(): whoever is last sees all the work. */
	if (atomic_fetch_sub(&endpoint->work, 1) == 1)
		wind_up(&endpoint->ending);
	weir__threads_release_by(deadline);
	if (!has_finished)
		return weir_fail(-ETIMEDOUT,
				 "the %s has stopped, and cut off calls that took over %s", name,
				 weir__span_text(timeout.ns).text);
	return 0;
}

void weir__endpoint_finish(struct weir_endpoint *endpoint)
{
	if (endpoint->free_context)
		endpoint->free_context(endpoint->context);
	weir__stock_release();
	weir__ref_drop(&endpoint->ref);
}

/* Making, closing and destroying a bus. */
#include "bus/bus.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/sized.h"
#include "base/threads.h"

#define DEFAULT_MAX_MESSAGE_SIZE ((size_t)16 << 20)
/* So that by default, one stuck handler does not stop the others. */
#define FEWEST_DEFAULT_WORKERS 2

static unsigned default_workers(void)
{
	const unsigned cores = weir__usable_cores();

	if (cores > WEIR_BUS_MAX_WORKERS)
		return WEIR_BUS_MAX_WORKERS;
	return cores < FEWEST_DEFAULT_WORKERS ? FEWEST_DEFAULT_WORKERS : cores;
}

static int check_config(const struct weir_bus_config *config)
{
	if (config->workers > WEIR_BUS_MAX_WORKERS)
		return weir_fail(-EINVAL, "a bus may have %d workers, not %u", WEIR_BUS_MAX_WORKERS,
				 config->workers);
	if (config->max_message_size > WEIR_BUS_MAX_MESSAGE_SIZE)
		return weir_fail(-EINVAL, "a bus's max_message_size may be %zu, not %zu",
				 WEIR_BUS_MAX_MESSAGE_SIZE, config->max_message_size);
	return weir__name_check(config->name, "config");
}

/* The bus's use of the threads outlasts its pools', and waits for them until the deadline. */
static void free_bus(struct weir_bus *bus, int64_t deadline)
{
	weir__chunk_pools_close(&bus->chunks, deadline);
	weir__crew_close(&bus->crew);
	weir__table_destroy(&bus->index.topics);
	weir__table_destroy(&bus->by_id);
	pthread_mutex_destroy(&bus->lock);
	free(bus->name);
	free(bus);
	weir__threads_release_by(deadline);
}

static void on_unused(struct weir_ref *ref)
{
	struct weir_bus *bus = container_of(ref, struct weir_bus, ref);

	if (bus->has_destroyer)
		weir__bell_ring(&bus->unused);
	else
		free_bus(bus, weir__clock_now());
}

static void init_bus(struct weir_bus *bus, const struct weir_bus_config *config)
{
	static atomic_ulong unnamed;

	*bus = (struct weir_bus){
		.max_message_size = config->max_message_size ? config->max_message_size
							     : DEFAULT_MAX_MESSAGE_SIZE,
		.forks = weir__fork_count(),
		.name = weir__name_copy(config->name, "bus", &unnamed),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	weir__ref_init(&bus->ref, 1, on_unused);
	weir__table_init(&bus->index.topics);
	weir__table_init(&bus->by_id);
	TAILQ_INIT(&bus->subscribers);
}

static int open_bus(struct weir_bus **made, const struct weir_bus_config *config)
{
	struct weir_bus *bus = aligned_alloc(alignof(struct weir_bus), sizeof(*bus));
	int error;

	if (!bus)
		return weir__fail_memory("a bus");
	error = weir__threads_acquire();
	if (error) {
		free(bus);
		return error;
	}
	init_bus(bus, config);
	error = weir__crew_open(&bus->crew, config->workers ? config->workers : default_workers(),
				&bus->ref, weir__subscriber_serve);
	if (!error && !bus->name)
		error = weir__fail_memory("a bus's name");
	if (error)
		free_bus(bus, WEIR_NEVER);
	else
		*made = bus;
	return error;
}

int weir_bus_create_sized(struct weir_bus **bus, const struct weir_bus_config *config,
			  size_t config_size)
{
	struct weir_bus_config ours = {0};
	int error = 0;

	if (!bus)
		return weir__fail_null("weir_bus_create", "bus");
	*bus = NULL;
	if (config)
		error = weir__sized_import(&ours, sizeof(ours), config, config_size,
					   "struct weir_bus_config");
	if (!error)
		error = check_config(&ours);
	return error ? error : open_bus(bus, &ours);
}

const char *weir_bus_get_name(const struct weir_bus *bus)
{
	return bus ? bus->name : "";
}

/*
 * A publisher looks at `closed` while it holds all its mailboxes' locks. So it
 * either sees the mark, or has scheduled each of them before this walk gets there.
 */
static void stop_accepting(struct weir_bus *bus)
{
	pthread_mutex_lock(&bus->lock);
	atomic_store_explicit(&bus->closed, true, memory_order_relaxed);
	for (struct weir_subscriber *subscriber = TAILQ_FIRST(&bus->subscribers); subscriber;
	     subscriber = TAILQ_NEXT(subscriber, link)) {
		struct weir_mailbox *mailbox = &subscriber->mailbox;

		weir__lock(&mailbox->lock);
		if (mailbox->scheduled && !mailbox->awaited) {
			mailbox->awaited = true;
			atomic_fetch_add_explicit(&bus->draining, 1, memory_order_relaxed);
		}
		weir__mailbox_unlock_and_wake(mailbox);
	}
	pthread_mutex_unlock(&bus->lock);
}

static bool has_drained(const void *subject)
{
	const struct weir_bus *bus = subject;

	/* Acquire: pairs with weir__subscriber_serve(), to show what handlers did. */
	return !atomic_load_explicit(&bus->draining, memory_order_acquire);
}

int weir_bus_close(struct weir_bus *bus, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	const int error = weir__bus_check_handle(bus, "weir_bus_close");
	struct weir_bus_stats stats;

	if (error)
		return error;
	stop_accepting(bus);
	if (weir__bus_is_calling(bus))
		return weir_fail(-EDEADLK, "%s: closed, but its own callback cannot wait for it",
				 bus->name);
	if (weir__bell_await(&bus->drained, has_drained, bus, deadline))
		return 0;
	weir_bus_get_stats(bus, &stats);
	return weir_fail(-ETIMEDOUT,
			 "%s: closed, but not drained after %s; messages waiting: %zu, "
			 "workers busy: %zu",
			 bus->name, weir__span_text(weir__after(0, timeout.ns)).text, stats.waiting,
			 stats.busy_workers);
}

/* No handler is running, so the other references go soon. */
static void await_unused(struct weir_bus *bus)
{
	const uint32_t heard = weir__bell_listen(&bus->unused);

	bus->has_destroyer = true;
	weir__ref_drop(&bus->ref);
	weir__bell_wait(&bus->unused, heard, WEIR_NEVER);
}

int weir_bus_destroy(struct weir_bus *bus, weir_duration timeout)
{
	const int64_t deadline = weir__deadline(timeout);
	const int error = bus ? weir_bus_close(bus, timeout) : 0;

	if (!bus || error == WEIR_EFORKED)
		return error;
	weir__bus_unsubscribe_all(bus);
	if (error) {
		weir__ref_drop(&bus->ref);
		return error;
	}
	/* Freeing it on this thread lets the last user of Weir's threads join them. */
	await_unused(bus);
	free_bus(bus, deadline);
	return 0;
}

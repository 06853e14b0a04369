/*
 * The inside of a bus. Locks are taken in this order: the bus's, then mailboxes'
 * by rising id. The crew's is taken alone. No callback runs under any of them.
 */
#ifndef WEIR_BUS_BUS_H
#define WEIR_BUS_BUS_H

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/error.h"
#include "base/fork.h"
#include "bus/crew.h"
#include "bus/index.h"

struct weir_subscriber {
	struct weir_mailbox mailbox;
	/*
	 * The bus's reference goes a grace period after it is finished. A scheduled
	 * mailbox has one, and so has each thread that waits for it.
	 */
	struct weir_ref ref;
	struct weir_bus *bus;
	int64_t id;
	struct weir_table_entry by_id;
	TAILQ_ENTRY(weir_subscriber) link;
	struct weir_task disposal;
	void (*free_context)(void *context);
	struct weir_bell finished; /* rings once */
	size_t tag_count;
	char text[]; /* the name, then each tag, as strings */
};

struct weir_bus {
	/* What every publish reads. */
	struct weir_index index;
	size_t max_message_size;
	unsigned forks;
	atomic_bool closed;
	char *name;
	struct weir_chunk_pools chunks;

	struct weir_crew crew;

	/* Held by the handle, each worker, and each call that waits or fetches a worker. */
	alignas(WEIR_CACHE_LINE) struct weir_ref ref;
	bool has_destroyer; /* a thread waits at `unused`, and will free the bus */
	struct weir_bell unused;
	atomic_size_t draining; /* awaited mailboxes */
	struct weir_bell drained;
	_Atomic uint64_t unmatched;
	_Atomic uint64_t refused;

	/* The rest is under the lock, as are changes to the index. */
	alignas(WEIR_CACHE_LINE) pthread_mutex_t lock;
	int64_t last_id;
	struct weir_table by_id;
	/* Those that have ended and are not finished, then the rest, oldest first. */
	TAILQ_HEAD(weir_subscribers, weir_subscriber) subscribers;
	struct weir_bus_stats departed; /* the counts of those that are finished */
};

/* Whether this thread is inside one of the bus's callbacks, however deeply. */
bool weir__bus_is_calling(const struct weir_bus *bus);

static inline struct weir_subscriber *weir__subscriber_of(struct weir_mailbox *mailbox)
{
	return container_of(mailbox, struct weir_subscriber, mailbox);
}

static inline const char *weir__subscriber_name(const struct weir_subscriber *subscriber)
{
	return subscriber->text;
}

/* Such as `subscriber 3` or `subscriber 3 (audit)`. */
struct weir_subscriber_text {
	char text[WEIR_MAX_NAME + 40];
};

struct weir_subscriber_text weir__subscriber_text(const struct weir_subscriber *subscriber);

/* For the crew. */
bool weir__subscriber_serve(struct weir_mailbox *mailbox);

/* Ends every subscription of a closed bus, without waiting. */
void weir__bus_unsubscribe_all(struct weir_bus *bus);

/* Adds in its counts, and its depth to `waiting`. */
void weir__bus_stats_add(struct weir_bus_stats *stats, struct weir_mailbox *mailbox);

static inline int weir__bus_check_handle(const struct weir_bus *bus, const char *function)
{
	if (unlikely(!bus)) {
		weir__fail_null(function, "bus");
		return -EINVAL;
	}
	return weir__fork_check(bus->forks, function, "bus");
}

/* Relaxed is enough where it matters: see stop_accepting() in bus.c. */
static inline int weir__bus_check_open(const struct weir_bus *bus)
{
	if (unlikely(atomic_load_explicit(&bus->closed, memory_order_relaxed)))
		return weir_fail(-ESHUTDOWN, "%s: the bus is closed", bus->name);
	return 0;
}

/* `owner` is "message" or "subscription". */
static inline int weir__bus_check_tag_count(const struct weir_bus *bus, const char *owner,
					    const char *const *tags, size_t count, size_t limit)
{
	if (unlikely(!tags || !count))
		return weir_fail(-EINVAL, "%s: a %s needs at least one tag", bus->name, owner);
	if (unlikely(count > limit))
		return weir_fail(-E2BIG, "%s: a %s may have %zu tags, and this has %zu", bus->name,
				 owner, limit, count);
	return 0;
}

/* The tag's length, or an error. */
static inline int weir__bus_measure_tag(const struct weir_bus *bus, const char *const *tags,
					size_t place)
{
	const size_t length = tags[place] ? strnlen(tags[place], WEIR_BUS_MAX_TAG + 1) : 0;

	if (unlikely(!length))
		return weir_fail(-EINVAL, "%s: tags[%zu] is %s", bus->name, place,
				 tags[place] ? "empty" : "NULL");
	if (unlikely(length > WEIR_BUS_MAX_TAG))
		return weir_fail(-ENAMETOOLONG, "%s: tags[%zu] is longer than %d bytes", bus->name,
				 place, WEIR_BUS_MAX_TAG);
	return (int)length;
}

#endif

/*
 * Stopping shuts the sockets down. An eventfd would cost each pool a descriptor,
 * and let a forked child stop its parent's connects. All stoppers share one
 * list, which a child can forget in one step.
 */
#include "net/stopper.h"

#include <errno.h>

#include "base/fork.h"

static struct entries {
	pthread_mutex_t lock;
	LIST_HEAD(, weir_stoppable) all;
} entries = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_entries(void)
{
	entries = (struct entries){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_entries)

void weir__stopper_add(const struct weir_stopper *stopper, struct weir_stoppable *entry,
		       struct weir_conn *conn)
{
	entry->stopper = stopper;
	entry->conn = conn;
	pthread_mutex_lock(&entries.lock);
	LIST_INSERT_HEAD(&entries.all, entry, link);
	if (weir__stopper_has_stopped(stopper))
		weir__conn_interrupt(conn, -ESHUTDOWN);
	pthread_mutex_unlock(&entries.lock);
}

void weir__stopper_remove(struct weir_stoppable *entry)
{
	pthread_mutex_lock(&entries.lock);
	LIST_REMOVE(entry, link);
	pthread_mutex_unlock(&entries.lock);
	entry->conn = NULL;
}

void weir__stopper_stop(struct weir_stopper *stopper)
{
	struct weir_stoppable *entry;

	pthread_mutex_lock(&entries.lock);
	atomic_store_explicit(&stopper->has_stopped, true, memory_order_relaxed);
	for (entry = LIST_FIRST(&entries.all); entry; entry = LIST_NEXT(entry, link))
		if (entry->stopper == stopper)
			weir__conn_interrupt(entry->conn, -ESHUTDOWN);
	pthread_mutex_unlock(&entries.lock);
}

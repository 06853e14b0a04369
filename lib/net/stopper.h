/* Lets a shutdown interrupt the connections that are being made or refreshed. */
#ifndef WEIR_NET_STOPPER_H
#define WEIR_NET_STOPPER_H

#include <sys/queue.h>

#include "net/conn.h"

/* It starts as zero. */
struct weir_stopper {
	atomic_bool has_stopped; /* relaxed: stopper.c's lock orders it against each addition */
};

/* One connection's entry, for as long as stopping is to interrupt it. */
struct weir_stoppable {
	LIST_ENTRY(weir_stoppable) link;
	const struct weir_stopper *stopper;
	struct weir_conn *conn; /* NULL once it is removed */
};

void weir__stopper_add(const struct weir_stopper *stopper, struct weir_stoppable *entry,
		       struct weir_conn *conn);
void weir__stopper_remove(struct weir_stoppable *entry);

/* Interrupts every connection that was added, and each that is added later. */
void weir__stopper_stop(struct weir_stopper *stopper);

static inline bool weir__stopper_has_stopped(const struct weir_stopper *stopper)
{
	return atomic_load_explicit(&stopper->has_stopped, memory_order_relaxed);
}

#endif

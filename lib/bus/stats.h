/* The figures of every mailbox on a bus, oldest subscriber first. */
#ifndef WEIR_BUS_STATS_H
#define WEIR_BUS_STATS_H

#include <weir/bus.h>

#include "base/ref.h"

struct weir_snapshot {
	size_t count;
	struct weir_snapshot_row {
		struct weir_bus_mailbox mailbox;
		struct weir_ref *ref; /* keeps the name */
	} * rows;
};

/* After a failure it is empty, and may still be freed. */
int weir__snapshot_take(struct weir_snapshot *snapshot, struct weir_bus *bus);
void weir__snapshot_free(struct weir_snapshot *snapshot);

#endif

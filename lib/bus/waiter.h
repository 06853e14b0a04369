/*
 * A publisher that waits for room, with its places in the mailboxes' lines.
 *
 * Only the one at the front of a line listens to the mailbox. Each of the others
 * sleeps until it has come to the front, so room wakes one thread however many wait.
 */
#ifndef WEIR_BUS_WAITER_H
#define WEIR_BUS_WAITER_H

#include "bus/mailbox.h"

/* One more costs the waiter its oldest. */
#define WEIR_MOST_PLACES 32

struct weir_waiter {
	struct weir_bell *bell;
	size_t weight;		   /* of its message */
	const atomic_bool *closed; /* the bus's */
	int64_t deadline;
	struct weir_stand *current;
	size_t stands_taken;
	struct weir_stand {
		struct weir_mailbox *mailbox; /* with a reference */
		struct weir_place place;
	} stands[WEIR_MOST_PLACES];
};

void weir__waiter_init(struct weir_waiter *waiter, size_t weight, const atomic_bool *closed,
		       int64_t deadline);

/*
 * Lines up, and waits until the mailbox is worth another try, it ends, the bus
 * closes or the deadline passes.
 */
void weir__waiter_wait(struct weir_waiter *waiter, struct weir_mailbox *mailbox);

/* Its place in that mailbox's line, or NULL. */
struct weir_place *weir__waiter_place(struct weir_waiter *waiter,
				      const struct weir_mailbox *mailbox);

/* Gives up all its places. */
void weir__waiter_leave(struct weir_waiter *waiter);

#endif

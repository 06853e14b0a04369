/*
 * A publisher that waits for room.
 *
 * It has a place in the mailbox's line, and those behind it count its message as
 * stored already. It keeps that place if it goes on to wait for another mailbox,
 * or the two might never have room at the same moment. But that one may be stuck,
 * so a place whose owner is away keeps nobody out of an empty mailbox.
 */
#ifndef WEIR_BUS_WAITER_H
#define WEIR_BUS_WAITER_H

#include "bus/mailbox.h"

/* One more costs the waiter its oldest. */
#define WEIR_MOST_PLACES 32

struct weir_place {
	struct weir_mailbox *mailbox; /* with a reference */
	const struct weir_waiter *waiter;
	/* Under the mailbox's lock. */
	struct weir_place *next;
	bool is_away;
	bool has_bytes; /* stays true, whatever size of message passes it */
};

/* All zero but for the weight, to begin with. */
struct weir_waiter {
	size_t weight; /* of its message */
	struct weir_place *current;
	size_t places_taken;
	struct weir_place places[WEIR_MOST_PLACES];
};

/* Makes this the mailbox that it waits for. */
void weir__waiter_line_up(struct weir_waiter *waiter, struct weir_mailbox *mailbox);

/* Under the mailbox's lock. False if it has no place there. */
bool weir__waiter_step_out(const struct weir_waiter *waiter, struct weir_mailbox *mailbox);

/* Gives up all its places. */
void weir__waiter_leave(struct weir_waiter *waiter);

#endif

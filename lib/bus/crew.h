/* A bus's share of the workers, and the queue of mailboxes that wait for one. */
#ifndef WEIR_BUS_CREW_H
#define WEIR_BUS_CREW_H

#include "base/task.h"
#include "bus/mailbox.h"

/* Mailboxes linked by next_scheduled. All zero is empty. */
struct weir_lineup {
	struct weir_mailbox *first;
	struct weir_mailbox *last;
};

static inline void weir__lineup_join(struct weir_lineup *lineup, struct weir_lineup others)
{
	if (lineup->first)
		lineup->last->next_scheduled = others.first;
	else
		lineup->first = others.first;
	lineup->last = others.last;
}

static inline void weir__lineup_add(struct weir_lineup *lineup, struct weir_mailbox *mailbox)
{
	weir__lineup_join(lineup, (struct weir_lineup){mailbox, mailbox});
}

struct weir_crew {
	alignas(WEIR_CACHE_LINE) struct weir_lock lock;
	atomic_bool has_work; /* the lineup is not empty; for workers that spin */
	struct weir_lineup lineup;
	struct weir_seat *vacant;
	unsigned seeking; /* workers that will look at the lineup before they call a handler */
	unsigned busy;
	struct weir_spin spin;

	/* One turn. True if the mailbox needs another. */
	bool (*serve)(struct weir_mailbox *mailbox);
	struct weir_ref *owner; /* each worker holds a reference */
	struct weir_seat *seats;
	unsigned size;
};

/* `crew` starts as zero, and must be closed even if this fails. */
int weir__crew_open(struct weir_crew *crew, unsigned size, struct weir_ref *owner,
		    bool (*serve)(struct weir_mailbox *mailbox));
void weir__crew_close(struct weir_crew *crew);

/* Queues at least one mailbox. */
void weir__crew_schedule(struct weir_crew *crew, struct weir_lineup mailboxes);

unsigned weir__crew_count_busy(struct weir_crew *crew);

#endif

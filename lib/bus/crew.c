/*
 * Any handler may be about to hang. So whenever the lineup is not empty, some
 * worker is seeking or every seat is taken; whoever would break that recruits
 * one more. A worker that finds nothing to do gives up its seat.
 */
#include "bus/crew.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/worker.h"

struct weir_seat {
	struct weir_task task;
	struct weir_crew *crew;
	struct weir_seat *next_vacant;
};

static void unlock_and_recruit(struct weir_crew *crew)
{
	struct weir_seat *seat = crew->lineup.first && !crew->seeking ? crew->vacant : NULL;

	atomic_store_explicit(&crew->has_work, crew->lineup.first != NULL, memory_order_relaxed);
	if (seat) {
		crew->vacant = seat->next_vacant;
		crew->seeking++;
	}
	weir__unlock(&crew->lock);
	if (seat) {
		weir__ref_take(crew->owner);
		weir__worker_post(&seat->task);
	}
}

void weir__crew_schedule(struct weir_crew *crew, struct weir_lineup mailboxes)
{
	weir__lock(&crew->lock);
	weir__lineup_join(&crew->lineup, mailboxes);
	unlock_and_recruit(crew);
}

static bool has_work(void *subject)
{
	const struct weir_crew *crew = subject;

	return atomic_load_explicit(&crew->has_work, memory_order_relaxed);
}

/* Under the lock, which it may drop for a while. NULL if there is none. */
static struct weir_mailbox *seek(struct weir_crew *crew)
{
	struct weir_mailbox *mailbox;

	if (!crew->lineup.first) {
		weir__unlock(&crew->lock);
		weir__spin(&crew->spin, WEIR_SPIN_TRIES, has_work, crew);
		weir__lock(&crew->lock);
	}
	mailbox = crew->lineup.first;
	if (mailbox)
		crew->lineup.first = mailbox == crew->lineup.last ? NULL : mailbox->next_scheduled;
	crew->seeking--;
	return mailbox;
}

static void work(struct weir_task *task)
{
	struct weir_seat *seat = container_of(task, struct weir_seat, task);
	struct weir_crew *crew = seat->crew;
	struct weir_mailbox *mailbox;

	weir__lock(&crew->lock);
	while ((mailbox = seek(crew))) {
		bool needs_more;

		crew->busy++;
		unlock_and_recruit(crew);
		needs_more = crew->serve(mailbox);
		weir__lock(&crew->lock);
		crew->busy--;
		crew->seeking++;
		if (needs_more)
			weir__lineup_add(&crew->lineup, mailbox);
	}
	seat->next_vacant = crew->vacant;
	crew->vacant = seat;
	weir__unlock(&crew->lock);
	weir__ref_drop(crew->owner);
}

int weir__crew_open(struct weir_crew *crew, unsigned size, struct weir_ref *owner,
		    bool (*serve)(struct weir_mailbox *mailbox))
{
	crew->seats = calloc(size, sizeof(*crew->seats));
	if (!crew->seats)
		return weir__fail_memory("a bus's workers");
	for (unsigned i = 0; i < size; i++) {
		crew->seats[i] = (struct weir_seat){{.run = work}, crew, crew->vacant};
		crew->vacant = &crew->seats[i];
	}
	crew->size = size;
	crew->owner = owner;
	crew->serve = serve;
	return 0;
}

void weir__crew_close(struct weir_crew *crew)
{
	free(crew->seats);
}

unsigned weir__crew_count_busy(struct weir_crew *crew)
{
	unsigned busy;

	weir__lock(&crew->lock);
	busy = crew->busy;
	weir__unlock(&crew->lock);
	return busy;
}

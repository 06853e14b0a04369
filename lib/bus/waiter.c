/* Lining up at full mailboxes, and sleeping there. */
#include "bus/waiter.h"

#include "base/clock.h"
#include "bus/bus.h"

/* How long the front of a line holds out for a good moment, before it settles for any room. */
#define PATIENCE WEIR_MILLISECOND

/*
 * A bell is rung after the mailbox is unlocked, when its waiter may have gone,
 * so it cannot be the waiter's own. Two that share one only wake each other in vain.
 */
static struct weir_bell bells[1024];

void weir__waiter_init(struct weir_waiter *waiter, size_t weight, const atomic_bool *closed,
		       int64_t deadline)
{
	static atomic_uint waiters;

	waiter->bell = &bells[atomic_fetch_add_explicit(&waiters, 1, memory_order_relaxed) %
			      length_of(bells)];
	waiter->weight = weight;
	waiter->closed = closed;
	waiter->deadline = deadline;
	waiter->current = NULL;
	waiter->stands_taken = 0;
}

static size_t count_stands(const struct weir_waiter *waiter)
{
	return waiter->stands_taken < WEIR_MOST_PLACES ? waiter->stands_taken : WEIR_MOST_PLACES;
}

struct weir_place *weir__waiter_place(struct weir_waiter *waiter,
				      const struct weir_mailbox *mailbox)
{
	for (size_t i = 0; i < count_stands(waiter); i++)
		if (waiter->stands[i].mailbox == mailbox)
			return &waiter->stands[i].place;
	return NULL;
}

/* `frees_room`: whoever was at the front already may now have some. */
static void unlock_and_call_next(struct weir_mailbox *mailbox, bool frees_room)
{
	const struct weir_place *front = weir__line_front(&mailbox->line);
	struct weir_bell *bell = front ? front->bell : NULL;

	weir__unlock(&mailbox->lock);
	if (bell)
		weir__bell_ring(bell);
	if (bell && frees_room)
		weir__bell_ring(&mailbox->room);
}

static void give_up(struct weir_stand *stand)
{
	struct weir_mailbox *mailbox = stand->mailbox;
	bool is_unused;

	weir__lock(&mailbox->lock);
	is_unused = stand->place.is_in_line;
	if (is_unused)
		weir__line_leave(&mailbox->line, &stand->place);
	unlock_and_call_next(mailbox, is_unused);
	weir__ref_drop(&weir__subscriber_of(mailbox)->ref);
}

static void go_away(struct weir_stand *stand)
{
	weir__lock(&stand->mailbox->lock);
	weir__line_go_away(&stand->mailbox->line, &stand->place);
	unlock_and_call_next(stand->mailbox, true);
}

/* Its place is not yet in the line if it is new. */
static struct weir_stand *stand_for(struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	struct weir_place *place = weir__waiter_place(waiter, mailbox);
	struct weir_stand *stand = &waiter->stands[waiter->stands_taken % WEIR_MOST_PLACES];

	if (place)
		return container_of(place, struct weir_stand, place);
	if (waiter->stands_taken++ >= WEIR_MOST_PLACES)
		give_up(stand);
	weir__ref_take(&weir__subscriber_of(mailbox)->ref);
	*stand = (struct weir_stand){mailbox, {.bell = waiter->bell, .weight = waiter->weight}};
	return stand;
}

static void line_up(struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	struct weir_line *line = &mailbox->line;
	bool ends_a_turn;

	if (waiter->current)
		go_away(waiter->current);
	waiter->current = stand_for(waiter, mailbox);
	weir__lock(&mailbox->lock);
	ends_a_turn = line->present != 0;
	weir__line_join(line, &waiter->current->place);
	mailbox->low_water = (weir__mailbox_depth(mailbox) + line->length - 1) / 2;
	weir__unlock(&mailbox->lock);
	if (ends_a_turn)
		weir__bell_ring(&mailbox->room);
}

/* The next three are called under the mailbox's lock, and return with it. */

static bool is_futile(const struct weir_waiter *waiter, const struct weir_mailbox *mailbox)
{
	return weir__mailbox_has_ended(mailbox) ||
	       atomic_load_explicit(waiter->closed, memory_order_relaxed);
}

/* False at the deadline. */
static bool await_front(const struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	bool in_time = true;

	while (in_time && weir__line_front(&mailbox->line) != &waiter->current->place &&
	       !is_futile(waiter, mailbox)) {
		const uint32_t heard = weir__bell_listen(waiter->bell);

		weir__unlock(&mailbox->lock);
		in_time = weir__bell_wait(waiter->bell, heard, waiter->deadline);
		weir__lock(&mailbox->lock);
	}
	return in_time;
}

/*
 * Waits for the turn in progress to end, and for half the mailbox to be free.
 * Waking a publisher for each message taken would cost both threads a system call each time.
 */
static void hold_out(const struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	const int64_t end = weir__earlier(waiter->deadline, weir__clock_now() + PATIENCE);
	struct weir_line *line = &mailbox->line;

	while (!line->is_hurried && !is_futile(waiter, mailbox)) {
		const size_t depth = weir__mailbox_depth(mailbox);
		const bool is_mid_turn = line->passes_left && mailbox->scheduled;

		if (!is_mid_turn && depth <= mailbox->low_water)
			return;
		if (!weir__mailbox_await_taken(
			    mailbox, is_mid_turn ? SIZE_MAX : depth - mailbox->low_water, end))
			line->is_hurried = true;
	}
}

void weir__waiter_wait(struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	if (!waiter->current || waiter->current->mailbox != mailbox)
		line_up(waiter, mailbox);
	weir__lock(&mailbox->lock);
	if (await_front(waiter, mailbox))
		hold_out(waiter, mailbox);
	if (!is_futile(waiter, mailbox) && weir__mailbox_is_full(mailbox, &waiter->current->place))
		weir__mailbox_await_taken(mailbox, 1, waiter->deadline);
	weir__unlock(&mailbox->lock);
}

void weir__waiter_leave(struct weir_waiter *waiter)
{
	for (size_t i = 0; i < count_stands(waiter); i++)
		give_up(&waiter->stands[i]);
}

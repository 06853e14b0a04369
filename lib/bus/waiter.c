/* The lines of publishers at full mailboxes. waiter.h has the rules. */
#include "bus/waiter.h"

#include "bus/bus.h"

/* By the counts from when publishers last looked. */
static bool has_room(struct weir_mailbox *mailbox, const struct weir_waiter *waiter)
{
	size_t depth = weir__mailbox_known_depth(mailbox);
	uint64_t bytes = mailbox->stored_bytes - mailbox->known_taken_bytes;
	const bool is_empty = !depth;

	for (struct weir_place *place = mailbox->line; place; place = place->next) {
		if (is_empty && place->is_away && place->waiter != waiter)
			continue;
		if (!place->has_bytes && bytes < mailbox->capacity_bytes)
			place->has_bytes = true;
		if (depth >= mailbox->capacity || !place->has_bytes)
			return false;
		if (place->waiter == waiter)
			return true;
		depth++;
		bytes += place->waiter->weight;
	}
	return depth < mailbox->capacity && bytes < mailbox->capacity_bytes;
}

bool weir__mailbox_is_full_for(struct weir_mailbox *mailbox, const struct weir_waiter *waiter)
{
	if (weir__mailbox_known_depth(mailbox) < mailbox->peak && has_room(mailbox, waiter))
		return false;
	weir__mailbox_depth(mailbox);
	return !has_room(mailbox, waiter);
}

/* Under the lock. The link to the waiter's place, or else the end of the line. */
static struct weir_place **find_link(const struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	struct weir_place **link = &mailbox->line;

	while (*link && (*link)->waiter != waiter)
		link = &(*link)->next;
	return link;
}

bool weir__waiter_step_out(const struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	struct weir_place **link = find_link(waiter, mailbox);

	if (!*link)
		return false;
	*link = (*link)->next;
	return true;
}

static void give_up(const struct weir_place *place)
{
	struct weir_mailbox *mailbox = place->mailbox;
	bool frees_room;

	if (!mailbox)
		return;
	weir__lock(&mailbox->lock);
	frees_room = weir__waiter_step_out(place->waiter, mailbox);
	weir__unlock(&mailbox->lock);
	if (frees_room)
		weir__bell_ring(&mailbox->room);
	weir__ref_drop(&weir__subscriber_of(mailbox)->ref);
}

static void go_away(struct weir_place *place)
{
	weir__lock(&place->mailbox->lock);
	place->is_away = true;
	weir__unlock(&place->mailbox->lock);
	weir__bell_ring(&place->mailbox->room);
}

/* Its place for this mailbox, which is not yet in the line if it is new. */
static struct weir_place *place_for(struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	struct weir_place *place;

	for (size_t i = 0; i < WEIR_MOST_PLACES; i++)
		if (waiter->places[i].mailbox == mailbox)
			return &waiter->places[i];
	place = &waiter->places[waiter->places_taken++ % WEIR_MOST_PLACES];
	give_up(place);
	weir__ref_take(&weir__subscriber_of(mailbox)->ref);
	*place = (struct weir_place){.mailbox = mailbox, .waiter = waiter};
	return place;
}

void weir__waiter_line_up(struct weir_waiter *waiter, struct weir_mailbox *mailbox)
{
	if (waiter->current && waiter->current->mailbox == mailbox)
		return;
	if (waiter->current)
		go_away(waiter->current);
	waiter->current = place_for(waiter, mailbox);
	weir__lock(&mailbox->lock);
	waiter->current->is_away = false;
	*find_link(waiter, mailbox) = waiter->current;
	weir__unlock(&mailbox->lock);
}

void weir__waiter_leave(struct weir_waiter *waiter)
{
	for (size_t i = 0; i < WEIR_MOST_PLACES; i++)
		give_up(&waiter->places[i]);
}

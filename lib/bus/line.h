/*
 * The line of publishers that wait for room in one mailbox. All of it is under
 * the mailbox's lock.
 *
 * Whoever is behind a place counts its message as stored already, and may pass
 * it if there is room even so. A publisher keeps its place if it goes away to
 * wait for another mailbox, or the two might never have room at the same moment.
 * But that one may be stuck, so such a place keeps nobody out of an empty mailbox.
 *
 * Publishers that never pause take turns. A turn begins when one leaves the line,
 * and ends when one joins it, which they do after WEIR_PASSES_IN_A_TURN at the
 * latest. Otherwise all would run at once, fight for the lock, and get such
 * shares as the scheduler happened to give them.
 */
#ifndef WEIR_BUS_LINE_H
#define WEIR_BUS_LINE_H

#include <sys/queue.h>

#include "base/park.h"

/* Enough to make the cost of waking the next publisher small. */
#define WEIR_PASSES_IN_A_TURN 4096

struct weir_place {
	TAILQ_ENTRY(weir_place) link;
	struct weir_bell *bell; /* rings when it has come to the front, and outlasts it */
	size_t weight;		/* of its message */
	bool is_in_line;
	bool is_away;
	bool has_bytes; /* stays true, whatever size of message passes it */
};

struct weir_line {
	unsigned length;
	unsigned present;	/* places that are not away */
	unsigned lacking_bytes; /* places without `has_bytes` */
	unsigned passes_left;	/* in this turn */
	bool is_hurried;	/* holding out came to nothing, and nobody has joined since */
	uint64_t weight;
	TAILQ_HEAD(, weir_place) places; /* oldest first */
};

/* What a mailbox holds, or may hold. */
struct weir_load {
	size_t messages;
	uint64_t bytes;
};

/* `place` is NULL for a publisher that has none. */
bool weir__line_has_room(struct weir_line *line, const struct weir_place *place,
			 struct weir_load load, struct weir_load capacity);

/* Whether a publisher that has no place, and may wait, should join even if there is room. */
static inline bool weir__line_is_due(const struct weir_line *line)
{
	return line->present && !line->passes_left;
}

/* Takes a new place at the end, or comes back to an old one. */
void weir__line_join(struct weir_line *line, struct weir_place *place);
void weir__line_go_away(struct weir_line *line, struct weir_place *place);
void weir__line_leave(struct weir_line *line, struct weir_place *place);

/* A message has been stored, from a place in the line or else past it. */
void weir__line_note_store(struct weir_line *line, struct weir_place *place);

/* The first place that is not away, or NULL. */
const struct weir_place *weir__line_front(const struct weir_line *line);

void weir__line_ring_all(const struct weir_line *line);

#endif

/*
 * From tags to mailboxes. Publishers match inside an RCU read section, and all
 * changes are made under the bus's lock.
 *
 * Each tag has a roster, in order of id. Ids only grow, so joining is an append.
 * Merging the rosters of a message's tags yields each subscriber once, and in
 * the order in which every publisher locks them.
 */
#ifndef WEIR_BUS_INDEX_H
#define WEIR_BUS_INDEX_H

#include "base/table.h"
#include "bus/mailbox.h"

struct weir_member {
	int64_t id;
	_Atomic(struct weir_mailbox *) mailbox; /* NULL once it has left */
	const char *tag;			/* lasts as long as the mailbox */
};

struct weir_roster {
	atomic_size_t length;
	size_t capacity;
	struct weir_task disposal;
	struct weir_member members[];
};

struct weir_topic {
	struct weir_table_entry entry;
	_Atomic(struct weir_roster *) roster;
	size_t present; /* members that have not left; a topic goes with its last */
	struct weir_task disposal;
	char tag[];
};

struct weir_index {
	struct weir_table topics;
	/*
	 * Matching ignores ids above this. Otherwise it could see a subscriber under
	 * only some of its tags, and report the wrong one as the first.
	 */
	_Atomic int64_t newest;
};

/* `id` is the highest yet. Adding it under one tag twice is harmless. */
int weir__index_add(struct weir_index *index, const char *tag, int64_t id,
		    struct weir_mailbox *mailbox);

/* Lets publishers match `id`, now that it is under all its tags. */
void weir__index_reveal(struct weir_index *index, int64_t id);

/* Does nothing if `id` is not under the tag. End the mailbox first, if it was revealed. */
void weir__index_remove(struct weir_index *index, const char *tag, int64_t id);

/* A merge in progress: a heap of the rosters, by their next id and then by the tag's place. */
struct weir_match {
	int64_t newest;
	int64_t previous;
	size_t count;
	struct weir_cursor {
		const struct weir_member *next;
		const struct weir_member *end;
		size_t place;
	} heap[WEIR_BUS_MAX_MESSAGE_TAGS];
};

static inline void weir__match_begin(struct weir_match *match, const struct weir_index *index)
{
	/* Acquire: pairs with weir__index_reveal(). */
	match->newest = atomic_load_explicit(&index->newest, memory_order_acquire);
	match->previous = 0;
	match->count = 0;
}

/* These restore the heap after its last cursor was added, or its first has moved on. */
void weir__match_sift_up(struct weir_match *match);
void weir__match_sift_down(struct weir_match *match);

/* Give the tags in the publisher's order. */
WEIR_INLINE void weir__match_add(struct weir_match *match, const struct weir_index *index,
				 const char *tag, size_t length)
{
	struct weir_table_entry *entry = weir__table_find(&index->topics, tag, length);
	const struct weir_roster *roster;

	if (!entry)
		return;
	/* Acquire, both: pairs with renew_roster() and append(). A roster is never empty. */
	roster = atomic_load_explicit(&container_of(entry, struct weir_topic, entry)->roster,
				      memory_order_acquire);
	match->heap[match->count] = (struct weir_cursor){
		.next = roster->members,
		.end = roster->members +
		       atomic_load_explicit(&roster->length, memory_order_acquire),
		.place = match->count,
	};
	if (match->count++)
		weir__match_sift_up(match);
}

/* The next subscriber's mailbox, which may have ended, and its first tag; or NULL. */
WEIR_INLINE struct weir_mailbox *weir__match_next(struct weir_match *match, const char **tag)
{
	while (match->count) {
		const struct weir_member *member = match->heap[0].next++;
		struct weir_mailbox *mailbox;

		if (match->heap[0].next == match->heap[0].end && --match->count)
			match->heap[0] = match->heap[match->count];
		if (match->count > 1)
			weir__match_sift_down(match);
		if (member->id == match->previous || member->id > match->newest)
			continue;
		match->previous = member->id;
		mailbox = atomic_load_explicit(&member->mailbox, memory_order_relaxed);
		if (mailbox) {
			*tag = member->tag;
			return mailbox;
		}
	}
	return NULL;
}

#endif

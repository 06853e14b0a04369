/* Changes to the index, and the merge's heap. */
#include "bus/index.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/rcu.h"

static struct weir_topic *find_topic(const struct weir_index *index, const char *tag)
{
	struct weir_table_entry *entry = weir__table_find(&index->topics, tag, strlen(tag));

	return entry ? container_of(entry, struct weir_topic, entry) : NULL;
}

static struct weir_roster *roster_of(const struct weir_topic *topic)
{
	return atomic_load_explicit(&topic->roster, memory_order_relaxed);
}

static size_t length_of_roster(const struct weir_roster *roster)
{
	return roster ? atomic_load_explicit(&roster->length, memory_order_relaxed) : 0;
}

static void append(struct weir_roster *roster, int64_t id, struct weir_mailbox *mailbox,
		   const char *tag)
{
	const size_t length = length_of_roster(roster);

	roster->members[length] = (struct weir_member){id, mailbox, tag};
	/* Release: pairs with weir__match_add(). */
	atomic_store_explicit(&roster->length, length + 1, memory_order_release);
}

static void free_roster(struct weir_task *disposal)
{
	free(container_of(disposal, struct weir_roster, disposal));
}

static void free_topic(struct weir_task *disposal)
{
	struct weir_topic *topic = container_of(disposal, struct weir_topic, disposal);

	free(roster_of(topic));
	free(topic);
}

/* Leaves out those that have left, and makes room for as many again as remain. */
static bool renew_roster(struct weir_topic *topic)
{
	const size_t capacity = topic->present ? 2 * topic->present : 1;
	struct weir_roster *old = roster_of(topic);
	struct weir_roster *roster = calloc(1, sizeof(*roster) + capacity * sizeof(*old->members));

	if (!roster)
		return false;
	roster->capacity = capacity;
	for (size_t i = 0; i < length_of_roster(old); i++) {
		const struct weir_member *member = &old->members[i];
		struct weir_mailbox *mailbox =
			atomic_load_explicit(&member->mailbox, memory_order_relaxed);

		if (mailbox)
			append(roster, member->id, mailbox, member->tag);
	}
	/* Release: pairs with weir__match_add(). */
	atomic_store_explicit(&topic->roster, roster, memory_order_release);
	if (old)
		weir__rcu_defer(&old->disposal, free_roster);
	return true;
}

static bool enrol(struct weir_topic *topic, const char *tag, int64_t id,
		  struct weir_mailbox *mailbox)
{
	const struct weir_roster *roster = roster_of(topic);
	const size_t length = length_of_roster(roster);

	if (length && roster->members[length - 1].id == id)
		return true;
	if ((!roster || length == roster->capacity) && !renew_roster(topic))
		return false;
	append(roster_of(topic), id, mailbox, tag);
	topic->present++;
	return true;
}

static bool add_topic(struct weir_index *index, const char *tag, int64_t id,
		      struct weir_mailbox *mailbox)
{
	const size_t length = strlen(tag);
	struct weir_topic *topic = calloc(1, sizeof(*topic) + length + 1);

	if (!topic)
		return false;
	topic->entry.key = memcpy(topic->tag, tag, length + 1);
	topic->entry.length = length;
	if (enrol(topic, tag, id, mailbox) &&
	    weir__table_insert(&index->topics, &topic->entry) == 0)
		return true;
	free_topic(&topic->disposal);
	return false;
}

int weir__index_add(struct weir_index *index, const char *tag, int64_t id,
		    struct weir_mailbox *mailbox)
{
	struct weir_topic *topic = find_topic(index, tag);

	if (topic ? enrol(topic, tag, id, mailbox) : add_topic(index, tag, id, mailbox))
		return 0;
	return weir__fail_memory("a subscription's tags");
}

void weir__index_reveal(struct weir_index *index, int64_t id)
{
	/* Release: pairs with weir__match_begin(). */
	atomic_store_explicit(&index->newest, id, memory_order_release);
}

static int compare_id(const void *id, const void *member)
{
	const int64_t wanted = *(const int64_t *)id;
	const int64_t found = ((const struct weir_member *)member)->id;

	return (wanted > found) - (wanted < found);
}

void weir__index_remove(struct weir_index *index, const char *tag, int64_t id)
{
	struct weir_topic *topic = find_topic(index, tag);
	struct weir_roster *roster = topic ? roster_of(topic) : NULL;
	const size_t length = length_of_roster(roster);
	struct weir_member *member =
		roster ? bsearch(&id, roster->members, length, sizeof(*member), compare_id) : NULL;

	if (!member || !atomic_exchange_explicit(&member->mailbox, NULL, memory_order_relaxed))
		return;
	if (--topic->present == 0) {
		weir__table_remove(&index->topics, &topic->entry);
		weir__rcu_defer(&topic->disposal, free_topic);
	} else if (topic->present < length / 2) {
		renew_roster(topic); /* without the memory, it keeps its gaps */
	}
}

static bool precedes(const struct weir_cursor *one, const struct weir_cursor *other)
{
	return one->next->id != other->next->id ? one->next->id < other->next->id
						: one->place < other->place;
}

void weir__match_sift_up(struct weir_match *match)
{
	size_t at = match->count - 1;
	const struct weir_cursor cursor = match->heap[at];

	for (; at && precedes(&cursor, &match->heap[(at - 1) / 2]); at = (at - 1) / 2)
		match->heap[at] = match->heap[(at - 1) / 2];
	match->heap[at] = cursor;
}

void weir__match_sift_down(struct weir_match *match)
{
	const struct weir_cursor cursor = match->heap[0];
	size_t at = 0;

	for (size_t child = 1; child < match->count; at = child, child = 2 * at + 1) {
		if (child + 1 < match->count &&
		    precedes(&match->heap[child + 1], &match->heap[child]))
			child++;
		if (!precedes(&match->heap[child], &cursor))
			break;
		match->heap[at] = match->heap[child];
	}
	match->heap[at] = cursor;
}

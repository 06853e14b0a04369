/* A bus's statistics, which are kept in its mailboxes and added up on demand. */
#include <stdlib.h>

#include "base/sized.h"
#include "bus/bus.h"
#include "bus/stats.h"

/* Returns how many publishes it has counted. */
static uint64_t read_mailbox(struct weir_mailbox *mailbox, struct weir_bus_mailbox *figures)
{
	uint64_t publishes;

	weir__lock(&mailbox->lock);
	figures->capacity = mailbox->capacity;
	figures->depth = weir__mailbox_depth(mailbox);
	figures->peak = mailbox->peak;
	figures->delivered = mailbox->known_taken;
	figures->dropped = mailbox->dropped;
	publishes = mailbox->publishes;
	weir__unlock(&mailbox->lock);
	return publishes;
}

void weir__bus_stats_add(struct weir_bus_stats *stats, struct weir_mailbox *mailbox)
{
	struct weir_bus_mailbox figures;

	stats->published += read_mailbox(mailbox, &figures);
	stats->delivered += figures.delivered;
	stats->dropped += figures.dropped;
	if (weir__mailbox_has_ended(mailbox))
		stats->discarded += figures.depth;
	else
		stats->waiting += figures.depth;
}

int weir_bus_get_stats_sized(struct weir_bus *bus, struct weir_bus_stats *stats, size_t stats_size)
{
	const int error = weir__bus_check_handle(bus, "weir_bus_get_stats");
	struct weir_bus_stats ours;

	if (error)
		return error;
	if (!stats)
		return weir__fail_null("weir_bus_get_stats", "stats");
	pthread_mutex_lock(&bus->lock);
	ours = bus->departed;
	ours.subscribers = bus->by_id.count;
	ours.tags = bus->index.topics.count;
	for (struct weir_subscriber *subscriber = TAILQ_FIRST(&bus->subscribers); subscriber;
	     subscriber = TAILQ_NEXT(subscriber, link))
		weir__bus_stats_add(&ours, &subscriber->mailbox);
	pthread_mutex_unlock(&bus->lock);
	ours.workers = bus->crew.size;
	ours.busy_workers = weir__crew_count_busy(&bus->crew);
	ours.unmatched = read_count(&bus->unmatched);
	ours.refused = read_count(&bus->refused);
	ours.published += ours.unmatched;
	weir__sized_export(stats, stats_size, &ours, sizeof(ours));
	return 0;
}

/* Under the bus's lock. */
static void fill_snapshot(struct weir_bus *bus, struct weir_snapshot *snapshot)
{
	struct weir_subscriber *subscriber = TAILQ_LAST(&bus->subscribers, weir_subscribers);

	snapshot->count = bus->by_id.count;
	for (size_t i = snapshot->count; i--;
	     subscriber = TAILQ_PREV(subscriber, weir_subscribers, link)) {
		struct weir_snapshot_row *row = &snapshot->rows[i];

		weir__ref_take(&subscriber->ref);
		row->ref = &subscriber->ref;
		row->mailbox.id = subscriber->id;
		row->mailbox.name = weir__subscriber_name(subscriber);
		read_mailbox(&subscriber->mailbox, &row->mailbox);
	}
}

int weir__snapshot_take(struct weir_snapshot *snapshot, struct weir_bus *bus)
{
	pthread_mutex_lock(&bus->lock);
	*snapshot = (struct weir_snapshot){
		.rows = calloc(bus->by_id.count + 1, sizeof(*snapshot->rows))};
	if (snapshot->rows)
		fill_snapshot(bus, snapshot);
	pthread_mutex_unlock(&bus->lock);
	return snapshot->rows ? 0 : weir__fail_memory("a list of mailboxes");
}

void weir__snapshot_free(struct weir_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		weir__ref_drop(snapshot->rows[i].ref);
	free(snapshot->rows);
}

int weir_bus_list_mailboxes(struct weir_bus *bus,
			    void (*visit)(void *context, const struct weir_bus_mailbox *mailbox),
			    void *context)
{
	int error = weir__bus_check_handle(bus, "weir_bus_list_mailboxes");
	struct weir_snapshot snapshot;

	if (error)
		return error;
	if (!visit)
		return weir__fail_null("weir_bus_list_mailboxes", "visit");
	error = weir__snapshot_take(&snapshot, bus);
	for (size_t i = 0; i < snapshot.count; i++)
		visit(context, &snapshot.rows[i].mailbox);
	weir__snapshot_free(&snapshot);
	return error ? error : (int)snapshot.count;
}

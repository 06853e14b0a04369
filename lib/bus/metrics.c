/* The bus's metric families. */
#include <inttypes.h>
#include <stdio.h>

#include "base/metrics.h"
#include "bus/stats.h"

struct reading {
	struct weir_bus_stats stats;
	struct weir_snapshot snapshot;
};

/* The offset is of a field in struct weir_bus_mailbox. */
static void write_mailboxes(const struct weir_series *series, const void *reading)
{
	const struct weir_snapshot *snapshot = &((const struct reading *)reading)->snapshot;

	for (size_t i = 0; i < snapshot->count; i++) {
		const struct weir_bus_mailbox *mailbox = &snapshot->rows[i].mailbox;
		char id[24];

		snprintf(id, sizeof(id), "%" PRId64, mailbox->id);
		weir__metrics_write(series,
				    (const char *[]){"subscriber", id, "name", mailbox->name, NULL},
				    mailbox);
	}
}

#define OF_BUS(name, type, field, help)                                                            \
	{                                                                                          \
		"weir_bus_" name, WEIR_METRIC_##type, offsetof(struct reading, stats.field), help, \
			NULL                                                                       \
	}
#define OF_MAILBOX(name, type, field, help)                                                        \
	{                                                                                          \
		"weir_bus_mailbox_" name, WEIR_METRIC_##type,                                      \
			offsetof(struct weir_bus_mailbox, field), help, write_mailboxes            \
	}

static const struct weir_metric metrics[] = {
	OF_BUS("subscribers", GAUGE, subscribers, "Subscriptions that have not ended."),
	OF_BUS("tags", GAUGE, tags, "Distinct tags that have a subscriber."),
	OF_BUS("workers", GAUGE, workers, "How many handlers may run at once."),
	OF_BUS("busy_workers", GAUGE, busy_workers, "Workers serving a mailbox."),
	OF_BUS("waiting_messages", GAUGE, waiting, "Messages in all the mailboxes."),
	OF_BUS("published_total", COUNTER, published, "Publishes that succeeded."),
	OF_BUS("unmatched_total", COUNTER, unmatched, "Publishes that matched no subscriber."),
	OF_BUS("refused_total", COUNTER, refused, "Publishes that failed on a full mailbox."),
	OF_BUS("delivered_total", COUNTER, delivered, "Calls to handlers."),
	OF_BUS("dropped_total", COUNTER, dropped, "Messages that full mailboxes dropped."),
	OF_BUS("discarded_total", COUNTER, discarded, "Messages left when a subscription ended."),
	OF_MAILBOX("capacity", GAUGE, capacity, "The most messages that may wait."),
	OF_MAILBOX("depth", GAUGE, depth, "Messages waiting."),
	OF_MAILBOX("peak", GAUGE, peak, "The greatest depth so far."),
	OF_MAILBOX("delivered_total", COUNTER, delivered, "Calls to this subscriber's handler."),
	OF_MAILBOX("dropped_total", COUNTER, dropped, "Messages dropped because it was full."),
};

static void *bus_at(const void *buses, size_t index)
{
	return ((struct weir_bus *const *)buses)[index];
}

static int read_bus(void *bus, void *stats, const char **name)
{
	struct reading *reading = stats;
	const int error = weir_bus_get_stats(bus, &reading->stats);

	*name = weir_bus_get_name(bus);
	return error ? error : weir__snapshot_take(&reading->snapshot, bus);
}

static void forget_reading(void *reading)
{
	weir__snapshot_free(&((struct reading *)reading)->snapshot);
}

int weir_bus_render_metrics(struct weir_bus *const *buses, size_t count, char **text)
{
	static const struct weir_metrics_kind kind = {
		.function = "weir_bus_render_metrics",
		.label = "bus",
		.metrics = metrics,
		.metric_count = length_of(metrics),
		.stats_size = sizeof(struct reading),
		.source_at = bus_at,
		.read = read_bus,
		.forget = forget_reading,
	};

	return weir__metrics_render(&kind, buses, count, text);
}

/* Weir's bus, with every setting at its default. */
#include <weir/bus.h>

#include "bus/common.h"

#define TIMEOUT ((weir_duration){60 * WEIR_SECOND})

static const char *const eight_tags[] = {
	"orders", "europe", "payment.card", "priority", "retail", "mobile", "customer.new", "audit",
};

static void handle(void *reader, const struct weir_bus_delivery *delivery)
{
	bus_receive(reader, delivery->body, delivery->size);
}

static void open_bus(struct bus_rig *rig)
{
	const bool has_eight = rig->plan->has_eight_tags;
	struct weir_bus *bus;

	bench_check(weir_bus_create(&bus, NULL), "making a bus");
	for (size_t i = 0; i < rig->settings.size; i++) {
		const char *const tag = rig->tags[i].text;
		const struct weir_bus_subscription subscription = {
			.tags = has_eight ? &eight_tags[i % 4 * 2] : &tag,
			.tag_count = has_eight ? 2 : 1,
			.handler = handle,
			.context = &rig->readers[i],
		};

		if (weir_bus_subscribe(bus, &subscription) < 0)
			bench_die_of_weir("subscribing");
	}
	rig->state = bus;
}

static void publish(struct bus_rig *rig, size_t writer, size_t target)
{
	const bool has_eight = rig->plan->has_eight_tags;
	const char *const tag = rig->tags[target].text;
	const struct weir_bus_message message = {
		.tags = has_eight ? eight_tags : &tag,
		.tag_count = has_eight ? BENCH_LENGTH(eight_tags) : 1,
		.body = bus_body(rig, writer),
		.size = rig->settings.payload,
	};

	bench_check(weir_bus_publish(rig->state, &message, TIMEOUT), "publishing");
}

static void close_bus(struct bus_rig *rig)
{
	bench_check(weir_bus_destroy(rig->state, TIMEOUT), "destroying a bus");
}

static const struct bench_contender contenders[] = {{
	.name = "weir",
	.family = "bus",
	.set_up = bus_set_up,
	.run = bus_run,
	.tear_down = bus_tear_down,
	.detail = &(const struct bus_contender){open_bus, publish, close_bus},
}};

BENCH_REGISTER(contenders, contenders);

/*
 * Prints the metrics of one bus for each argument, for check.py. The bus for
 * argument N and its two subscribers have that name, and each has had N messages.
 */
#include <stdio.h>
#include <stdlib.h>
#include <weir/bus.h>

#define PATIENCE weir_seconds(30)
#define MOST_BUSES 64

static void must(int64_t result)
{
	if (result < 0) {
		fprintf(stderr, "%s\n", weir_error_message());
		abort();
	}
}

static void ignore(void *context, const struct weir_bus_delivery *delivery)
{
	(void)context;
	(void)delivery;
}

static struct weir_bus *use_bus(const char *name, size_t messages)
{
	const struct weir_bus_subscription subscription = {WEIR_BUS_TAGS("t"), .handler = ignore,
							   .name = name};
	const struct weir_bus_message message = {WEIR_BUS_TAGS("t")};
	struct weir_bus *bus;

	must(weir_bus_create(&bus, &(struct weir_bus_config){.name = name}));
	must(weir_bus_subscribe(bus, &subscription));
	must(weir_bus_subscribe(bus, &subscription));
	for (size_t i = 0; i < messages; i++)
		must(weir_bus_publish(bus, &message, PATIENCE));
	must(weir_bus_close(bus, PATIENCE));
	return bus;
}

int main(int argc, char **argv)
{
	const size_t count = (size_t)argc - 1;
	struct weir_bus *buses[MOST_BUSES] = {0};
	char *text;

	if (count > MOST_BUSES)
		return EXIT_FAILURE;
	for (size_t i = 0; i < count; i++)
		buses[i] = use_bus(argv[i + 1], i + 1);
	must(weir_bus_render_metrics(buses, count, &text));
	fputs(text, stdout);
	free(text);
	for (size_t i = 0; i < count; i++)
		must(weir_bus_destroy(buses[i], PATIENCE));
	return EXIT_SUCCESS;
}

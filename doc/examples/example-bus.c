/* Two cooks listen for orders by tag, and each order reaches whoever can make some of it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/bus.h>

struct cook {
	const char *name;
	int orders; /* needs no lock, as a handler runs one call at a time */
};

static void take_order(void *context, const struct weir_bus_delivery *order)
{
	struct cook *cook = context;

	printf("%s, for %s at table %s: %.*s\n", cook->name, order->tag, order->headers[0].value,
	       (int)order->size, (const char *)order->body);
	cook->orders++;
}

static int open_kitchen(struct weir_bus *bus, struct cook *chef, struct cook *barkeeper)
{
	const struct weir_bus_subscription food = {
		WEIR_BUS_TAGS("#pizza", "#pasta"),
		.handler = take_order,
		.context = chef,
	};
	const struct weir_bus_subscription drink = {
		WEIR_BUS_TAGS("#wine", "#beer"),
		.handler = take_order,
		.context = barkeeper,
	};

	return weir_bus_subscribe(bus, &food) < 0 || weir_bus_subscribe(bus, &drink) < 0 ? -1 : 0;
}

static int place_order(struct weir_bus *bus, const char *table, const char *text, const char *dish,
		       const char *side)
{
	const struct weir_bus_message order = {
		.body = text,
		.size = strlen(text),
		.headers = &(struct weir_bus_header){"table", table},
		.header_count = 1,
		WEIR_BUS_TAGS(dish, side),
	};
	const int reached = weir_bus_publish(bus, &order, weir_seconds(10));

	if (reached == 0)
		printf("nobody can make %s\n", text);
	return reached;
}

int main(void)
{
	struct cook chef = {.name = "chef"}, barkeeper = {.name = "barkeeper"};
	struct weir_bus *bus;
	bool failed = weir_bus_create(&bus, NULL) < 0 || open_kitchen(bus, &chef, &barkeeper) < 0 ||
		      place_order(bus, "4", "carbonara and a red", "#pasta", "#wine") < 0 ||
		      place_order(bus, "2", "a margherita and lasagne", "#pizza", "#pasta") < 0 ||
		      place_order(bus, "7", "sushi and tea", "#sushi", "#tea") < 0;

	/* This waits until everything that was accepted has been handled. */
	failed |= weir_bus_destroy(bus, weir_seconds(30)) < 0;
	if (failed) {
		fprintf(stderr, "%s\n", weir_error_message());
		return EXIT_FAILURE;
	}
	printf("the chef took %d orders and the barkeeper %d\n", chef.orders, barkeeper.orders);
	return chef.orders == 2 && barkeeper.orders == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* One bus for each test, and subscribers that note the numbers that they are sent. */
#ifndef WEIR_TEST_BUS_FIXTURE_H
#define WEIR_TEST_BUS_FIXTURE_H

#include <weir/bus.h>

#include "support/test.h"

#define PROBE_MEMORY 64

extern struct weir_bus *bus;

void open_bus(unsigned workers);
void destroy_bus(void);
struct weir_bus_stats bus_stats(void);

/* All zero is ready. */
struct probe {
	int64_t id;
	struct gate gate; /* each call passes it first */
	/* Optional: runs in each call, after the gate. */
	void (*react)(struct probe *probe, const struct weir_bus_delivery *delivery);
	atomic_size_t calls; /* counted as they end */
	atomic_size_t contexts_freed;
	int numbers[PROBE_MEMORY];	/* with which the first bodies began */
	char tag[WEIR_BUS_MAX_TAG + 1]; /* of the latest */
};

/* Fills in the callbacks and the context, and returns what weir_bus_subscribe() does. */
int64_t try_to_listen(struct probe *probe, struct weir_bus_subscription subscription);
#define listen_with(probe, ...)                                                                    \
	assert_that(try_to_listen(probe, (struct weir_bus_subscription){__VA_ARGS__}) > 0)

int send_number(const char *tag, int number, weir_duration timeout);
#define assert_reaches(call, count) assert_result_at(__FILE__, __LINE__, #call, (call), count, "")

/* Sends 0, which sticks in the handler, and then 1 to `waiting`, which stay in the mailbox. */
void jam(struct probe *probe, const char *tag, int waiting);

/* Waits for as many calls as there are numbers, which look like "0 1 2". */
void assert_got(const struct probe *probe, const char *numbers);

/* A publish on a thread of its own. */
struct sender {
	const char *tag;
	int number;
	weir_duration timeout;
	int result;
	char message[512];
	struct thread *thread;
};

/* Freezes the clock, and returns once the sender is asleep in its publish. */
void start_waiting(struct sender *sender);
int finish_waiting(struct sender *sender);

#endif

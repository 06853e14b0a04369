/* The helpers that the bus's tests share. */
#include "bus/fixture.h"

#include <stdio.h>

struct weir_bus *bus;

void open_bus(unsigned workers)
{
	assert_ok(weir_bus_create(&bus,
				  &(struct weir_bus_config){.name = "news", .workers = workers}));
}

void destroy_bus(void)
{
	assert_ok(weir_bus_destroy(bus, HANG_GUARD));
}

struct weir_bus_stats bus_stats(void)
{
	struct weir_bus_stats stats;

	assert_ok(weir_bus_get_stats(bus, &stats));
	return stats;
}

static void note(void *context, const struct weir_bus_delivery *delivery)
{
	struct probe *probe = context;

	gate_pass(&probe->gate);
	if (probe->calls < PROBE_MEMORY && delivery->size >= sizeof(int))
		probe->numbers[probe->calls] = *(const int *)delivery->body;
	snprintf(probe->tag, sizeof(probe->tag), "%s", delivery->tag);
	if (probe->react)
		probe->react(probe, delivery);
	assert_that(!probe->contexts_freed);
	probe->calls++;
}

static void note_freed(void *context)
{
	struct probe *probe = context;

	probe->contexts_freed++;
}

int64_t try_to_listen(struct probe *probe, struct weir_bus_subscription subscription)
{
	subscription.handler = note;
	subscription.free_context = note_freed;
	subscription.context = probe;
	probe->id = weir_bus_subscribe(bus, &subscription);
	return probe->id;
}

int send_number(const char *tag, int number, weir_duration timeout)
{
	const struct weir_bus_message message = {WEIR_BUS_TAGS(tag), .body = &number,
						 .size = sizeof(number)};

	return weir_bus_publish(bus, &message, timeout);
}

void jam(struct probe *probe, const char *tag, int waiting)
{
	gate_close(&probe->gate);
	assert_reaches(send_number(tag, 0, NO_WAIT), 1);
	wait_until(probe->gate.waiting == 1);
	for (int i = 1; i <= waiting; i++)
		assert_reaches(send_number(tag, i, NO_WAIT), 1);
}

void assert_got(const struct probe *probe, const char *numbers)
{
	char got[PROBE_MEMORY * 12] = " ";
	size_t count = *numbers != '\0';
	int length = 0;

	for (const char *at = numbers; *at; at++)
		count += *at == ' ';
	wait_until(probe->calls >= count);
	for (size_t i = 0; i < probe->calls && i < PROBE_MEMORY; i++)
		length += sprintf(got + length, " %d", probe->numbers[i]);
	ck_assert_str_eq(got + 1, numbers);
}

static void send_and_note(void *argument)
{
	struct sender *sender = argument;

	sender->result = send_number(sender->tag, sender->number, sender->timeout);
	snprintf(sender->message, sizeof(sender->message), "%s", weir_error_message());
}

void start_waiting(struct sender *sender)
{
	clock_freeze();
	sender->thread = thread_start(send_and_note, sender);
	settle();
	ck_assert(!thread_is_done(sender->thread));
}

int finish_waiting(struct sender *sender)
{
	thread_join(sender->thread);
	return sender->result;
}

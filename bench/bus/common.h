/* What the bus workloads share with their contenders. Threads publish; size counts subscribers. */
#ifndef BENCH_BUS_COMMON_H
#define BENCH_BUS_COMMON_H

#include <stdio.h>
#include <string.h>

#include "bench.h"

/* A workload's detail. */
struct bus_plan {
	bool is_routed;	 /* subscribers have a tag each, and messages go to them in turn */
	size_t audience; /* with is_routed, only this many ever get a message; all */
	bool has_eight_tags;
	bool is_from_idle;   /* one message at a time, with a pause before each */
	bool is_short_lived; /* each message has a bus to itself */
};

struct bus_tag {
	char text[16];
};

struct bus_reader {
	_Alignas(BENCH_APART) _Atomic uint64_t received;
	uint64_t sum;
	size_t payload;
	struct bench_waits *latencies; /* NULL unless is_from_idle */
};

/* A trial's state. */
struct bus_rig {
	const struct bus_plan *plan;
	struct bench_settings settings;
	size_t audience;
	struct bus_tag *tags; /* of each subscriber; all are the same length */
	struct bus_reader *readers;
	struct bus_writer {
		_Alignas(BENCH_APART) size_t next_target;
		char *frame; /* room for a tag, and then the body */
	} * writers;
	uint64_t expected; /* deliveries, over all rounds */
	struct bench_waits latencies;
	void *state; /* the contender's */
};

/* A contender's detail. */
struct bus_contender {
	/* Returns once every subscription is live. */
	void (*open)(struct bus_rig *rig);
	/* Sends the writer's body to the tag of subscriber `target`, and drops nothing. */
	void (*publish)(struct bus_rig *rig, size_t writer, size_t target);
	void (*close)(struct bus_rig *rig);
};

void bus_set_up(struct bench_trial *trial);
void bus_run(struct bench_trial *trial, struct bench_round *round);
void bus_tear_down(struct bench_trial *trial);

BENCH_INLINE char *bus_body(const struct bus_rig *rig, size_t writer)
{
	return rig->writers[writer].frame + sizeof(struct bus_tag);
}

/* What every subscriber does with a message: checks its size, and reads both its ends. */
BENCH_INLINE void bus_receive(struct bus_reader *reader, const char *body, size_t size)
{
	int64_t head = 0;

	if (size != reader->payload)
		bench_die("a message of %zu bytes arrived as %zu", reader->payload, size);
	if (size >= sizeof(head))
		memcpy(&head, body, sizeof(head));
	reader->sum += (uint64_t)head + (size ? (unsigned char)body[size - 1] : 0);
	if (reader->latencies)
		bench_waits_record(reader->latencies, bench_now() - head);
	/* Release: pairs with the wait at the end of a round. */
	atomic_store_explicit(&reader->received,
			      atomic_load_explicit(&reader->received, memory_order_relaxed) + 1,
			      memory_order_release);
}

#endif

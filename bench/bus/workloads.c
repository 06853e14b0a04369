/* The bus workloads. A round lasts until everything published has been received. */
#include <sched.h>
#include <stdlib.h>

#include "bus/common.h"

#define IDLE_PAUSE WEIR_MILLISECOND
#define DRAIN_POLL (50 * WEIR_MICROSECOND)
#define DRAIN_LIMIT (60 * WEIR_SECOND)

void bus_set_up(struct bench_trial *trial)
{
	const struct bus_contender *contender = trial->contender->detail;
	const struct bus_plan *plan = trial->workload->detail;
	const struct bench_settings *settings = &trial->settings;
	struct bus_rig *rig = bench_allocate(1, sizeof(*rig));

	rig->plan = plan;
	rig->settings = *settings;
	rig->audience = plan->audience ? plan->audience : settings->size;
	rig->tags = bench_allocate(settings->size, sizeof(*rig->tags));
	rig->readers = bench_allocate(settings->size, sizeof(*rig->readers));
	rig->writers = bench_allocate(settings->threads, sizeof(*rig->writers));
	for (size_t i = 0; i < settings->size; i++) {
		snprintf(rig->tags[i].text, sizeof(rig->tags[i].text), "news.%010u",
			 plan->is_routed ? (unsigned)i : 0);
		rig->readers[i].payload = settings->payload;
		rig->readers[i].latencies = plan->is_from_idle ? &rig->latencies : NULL;
	}
	for (size_t i = 0; i < settings->threads; i++)
		rig->writers[i].frame =
			bench_allocate(1, sizeof(struct bus_tag) + settings->payload);
	trial->state = rig;
	if (!plan->is_short_lived)
		contender->open(rig);
}

void bus_tear_down(struct bench_trial *trial)
{
	const struct bus_contender *contender = trial->contender->detail;
	struct bus_rig *rig = trial->state;

	if (!rig->plan->is_short_lived)
		contender->close(rig);
	for (size_t i = 0; i < rig->settings.threads; i++)
		free(rig->writers[i].frame);
	free(rig->writers);
	free(rig->readers);
	free(rig->tags);
	free(rig);
}

static void publish(struct bench_thread *thread)
{
	const struct bus_contender *contender = thread->trial->contender->detail;
	struct bus_rig *rig = thread->trial->state;
	struct bus_writer *writer = &rig->writers[thread->index];

	do {
		if (rig->plan->is_from_idle) {
			bench_sleep(IDLE_PAUSE);
			memcpy(bus_body(rig, thread->index), &(int64_t){bench_now()},
			       sizeof(int64_t));
		}
		contender->publish(rig, thread->index, writer->next_target);
		if (rig->plan->is_routed && ++writer->next_target == rig->audience)
			writer->next_target = 0;
		thread->operations += rig->plan->is_routed ? 1 : rig->audience;
	} while (bench_running(thread));
}

static uint64_t count_received(const struct bus_rig *rig)
{
	uint64_t received = 0;

	/* Acquire: pairs with bus_receive(). */
	for (size_t i = 0; i < rig->audience; i++)
		received += atomic_load_explicit(&rig->readers[i].received, memory_order_acquire);
	return received;
}

static void live_briefly(struct bench_thread *thread)
{
	const struct bus_contender *contender = thread->trial->contender->detail;
	struct bus_rig *rig = thread->trial->state;

	do {
		contender->open(rig);
		contender->publish(rig, 0, 0);
		thread->operations += rig->audience;
		while (count_received(rig) < rig->expected + thread->operations)
			sched_yield();
		contender->close(rig);
	} while (bench_running(thread));
}

void bus_run(struct bench_trial *trial, struct bench_round *round)
{
	struct bus_rig *rig = trial->state;
	int64_t start, cpu_at_start;

	bench_run_threads(trial, trial->settings.threads, BENCH_UNPINNED,
			  rig->plan->is_short_lived ? live_briefly : publish, round);
	start = bench_now();
	cpu_at_start = bench_cpu_time(0);
	rig->expected += round->operations;
	while (count_received(rig) != rig->expected) {
		if (bench_now() - start > DRAIN_LIMIT)
			bench_die("%s lost or repeated messages", trial->contender->name);
		bench_sleep(DRAIN_POLL);
	}
	round->elapsed += bench_now() - start;
	round->cpu += bench_cpu_time(0) - cpu_at_start;
	bench_waits_merge(&round->waits, &rig->latencies);
	memset(&rig->latencies, 0, sizeof(rig->latencies));
}

static const char *refuse_from_idle(const struct bench_settings *settings)
{
	if (settings->payload < sizeof(int64_t))
		return "a body needs 8 bytes, for the time at which it was sent";
	return settings->size > 1 ? "it has one subscriber" : NULL;
}

static const char *refuse_more_publishers(const struct bench_settings *settings)
{
	return settings->threads > 1 ? "it has one publisher" : NULL;
}

#define BUS(publishers, subscribers, bytes)                                                        \
	.family = "bus", .unit = "deliveries", .peer = "zeromq",                                   \
	.defaults = {.threads = (publishers), .size = (subscribers), .payload = (bytes)}

static const struct bus_plan to_all = {0};

static const struct bench_workload workloads[] = {
	{
		.name = "bus-one",
		.summary = "one publisher and one subscriber, with nothing dropped",
		BUS(1, 1, 64),
		.targets = {{BENCH_RATE, .peer = "zeromq", .at_least = 4}},
		.detail = &to_all,
	},
	{
		.name = "bus-four",
		.summary = "each message goes to four subscribers",
		BUS(1, 4, 64),
		.targets = {{BENCH_RATE, .peer = "zeromq", .at_least = 6}},
		.detail = &to_all,
	},
	{
		.name = "bus-idle",
		.summary = "the time from publish to handler, after 1 ms of quiet",
		BUS(1, 1, 64),
		.ratio = BENCH_WAIT_P50,
		.refuse = refuse_from_idle,
		.detail = &(const struct bus_plan){.is_from_idle = true},
	},
	{
		.name = "bus-publishers",
		.summary = "four publishers and one subscriber",
		BUS(4, 1, 64),
		.targets = {{BENCH_FAIRNESS, .at_least = 0.5}},
		.detail = &to_all,
	},
	{
		.name = "bus-crowd",
		.summary = "256 publishers and one subscriber",
		BUS(256, 1, 64),
		.detail = &to_all,
	},
	{
		.name = "bus-life",
		.summary = "make a bus, subscribe, deliver one message, and destroy it",
		BUS(1, 1, 64),
		.refuse = refuse_more_publishers,
		.detail = &(const struct bus_plan){.is_short_lived = true},
	},
	{
		.name = "bus-tags",
		.summary = "bus-four with eight tags a message, two to each subscriber; ZeroMQ has "
			   "one",
		BUS(1, 4, 64),
		.detail = &(const struct bus_plan){.has_eight_tags = true},
	},
	{
		.name = "bus-large",
		.summary = "bus-four with bodies of 64 KiB",
		BUS(1, 4, 65536),
		.detail = &to_all,
	},
	{
		.name = "bus-many/all",
		.summary = "each message goes to 10,000 subscribers",
		BUS(1, 10000, 64),
		.detail = &to_all,
	},
	{
		.name = "bus-many/each",
		.summary = "messages go to each of 10,000 subscribers in turn",
		BUS(1, 10000, 64),
		.refuse = refuse_more_publishers, /* ZeroMQ's readers count on the order */
		.detail = &(const struct bus_plan){.is_routed = true},
	},
	{
		.name = "bus-many/one",
		.summary = "bus-one, among 100,000 subscribers to other tags",
		BUS(1, 100000, 64),
		.detail = &(const struct bus_plan){.is_routed = true, .audience = 1},
	},
};

BENCH_REGISTER(workloads, workloads);

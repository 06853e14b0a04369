/* Claiming and releasing a connection, against the one poll() call that its probe is. */
#include <poll.h>
#include <stdlib.h>

#include "stage.h"

#define BATCH 256
#define MANY 5000

static void claim_each(struct bench_thread *thread)
{
	const struct net_stage *stage = thread->trial->state;
	const size_t size = thread->trial->settings.size;
	struct weir_lease *leases = bench_allocate(size, sizeof(*leases));

	do {
		for (size_t done = 0; done < BATCH; done += size) {
			for (size_t i = 0; i < size; i++)
				bench_check(weir_claim(stage->pool, NET_TIMEOUT, &leases[i]),
					    "claiming");
			for (size_t i = 0; i < size; i++)
				bench_check(weir_release(&leases[i]), "releasing");
			thread->operations += size;
		}
	} while (bench_running(thread));
	free(leases);
}

static void poll_each(struct bench_thread *thread)
{
	const struct net_stage *stage = thread->trial->state;
	const size_t size = thread->trial->settings.size;
	const struct peer *clients = &stage->clients[thread->index * size];

	do {
		for (size_t done = 0; done < BATCH; done += size) {
			for (size_t i = 0; i < size; i++)
				if (poll(&(struct pollfd){clients[i].fd, POLLIN, 0}, 1, 0) != 0)
					bench_die("an idle socket was not quiet");
			thread->operations += size;
		}
	} while (bench_running(thread));
}

static const char *lacks_descriptors(void)
{
	return net_raise_descriptor_limit() > 2 * MANY + 64 ? NULL : "a higher limit on open files";
}

static const struct bench_contender contenders[] = {
	{NET_CONTENDER("weir", "probe", net_set_up_pool, claim_each)},
	{NET_CONTENDER("poll", "probe", net_set_up_clients, poll_each)},
	{NET_CONTENDER("weir", "probe-many", net_set_up_pool, claim_each),
	 .lacks = lacks_descriptors},
	{NET_CONTENDER("poll", "probe-many", net_set_up_clients, poll_each),
	 .lacks = lacks_descriptors},
};

static const struct net_plan over_tcp = {.kind = SERVER_TCP};

#define CLAIM(its_family, count)                                                                   \
	.family = (its_family), .unit = "pairs", .peer = "poll", .detail = &over_tcp,              \
	.defaults = {.threads = 1, .size = (count)}

static const struct bench_workload workloads[] = {
	{
		.name = "net-claim",
		.summary = "claim and release a probed connection, against one poll() call",
		CLAIM("probe", 1),
		.targets = {{BENCH_RATE, .peer = "poll", .at_least = 0.85}},
	},
	{
		.name = "net-many",
		.summary = "claim `size` connections, then release them",
		CLAIM("probe-many", MANY),
		.isolated = true,
	},
};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);

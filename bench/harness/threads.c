/* Runs a round on threads that start together, and places threads on cores. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "harness/harness.h"

/* The cores that the program was started with, and those of the running workload. */
static cpu_set_t granted, allowed;

__attribute__((constructor)) static void note_allowed_cores(void)
{
	if (sched_getaffinity(0, sizeof(granted), &granted) != 0)
		bench_die("cannot tell which cores are allowed");
	allowed = granted;
}

size_t bench_cores(void)
{
	return (size_t)CPU_COUNT(&allowed);
}

static void confine(const cpu_set_t *cores)
{
	const int error = pthread_setaffinity_np(pthread_self(), sizeof(*cores), cores);

	if (error)
		bench_die_of(error, "cannot place a thread");
}

void bench_pin(size_t core)
{
	size_t skip = core % bench_cores(), cpu = 0;
	cpu_set_t one;

	while (!CPU_ISSET(cpu, &allowed) || skip--)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	confine(&one);
}

void bench_unpin(void)
{
	confine(&allowed);
}

void cores_limit(size_t count)
{
	allowed = granted;
	for (size_t cpu = CPU_SETSIZE - 1; count && bench_cores() > count; cpu--)
		CPU_CLR(cpu, &allowed);
	bench_unpin();
}

struct team {
	void (*body)(struct bench_thread *thread);
	enum bench_placement placement;
	pthread_barrier_t ready;
};

struct member {
	struct bench_thread thread;
	struct team *team;
	pthread_t id;
	int64_t started, finished;
};

static void *run_member(void *argument)
{
	struct member *member = argument;
	struct team *team = member->team;

	if (team->placement != BENCH_UNPINNED)
		bench_pin(team->placement == BENCH_SPREAD_OUT ? member->thread.index : 0);
	pthread_barrier_wait(&team->ready);
	member->started = bench_now();
	team->body(&member->thread);
	member->finished = bench_now();
	return NULL;
}

/* The round lasts from the first thread's start to the last one's finish. */
static void add_up(const struct member *members, size_t count, struct bench_round *round)
{
	int64_t started = INT64_MAX, finished = 0;
	uint64_t least = UINT64_MAX, most = 0;

	for (const struct member *member = members; member < members + count; member++) {
		const uint64_t operations = member->thread.operations;

		round->operations += operations;
		bench_waits_merge(&round->waits, &member->thread.waits);
		least = operations < least ? operations : least;
		most = operations > most ? operations : most;
		started = member->started < started ? member->started : started;
		finished = member->finished > finished ? member->finished : finished;
	}
	round->elapsed = finished - started;
	if (count > 1) {
		round->least_served = least;
		round->most_served = most;
	}
}

void bench_run_threads(struct bench_trial *trial, size_t count, enum bench_placement placement,
		       void (*body)(struct bench_thread *thread), struct bench_round *round)
{
	struct member *members = bench_allocate(count, sizeof(*members));
	struct team team = {.body = body, .placement = placement};
	int64_t cpu_before;

	if (placement == BENCH_SPREAD_OUT && count > bench_cores())
		team.placement = BENCH_UNPINNED;
	pthread_barrier_init(&team.ready, NULL, (unsigned)count + 1);
	for (size_t i = 0; i < count; i++) {
		int error;

		members[i].team = &team;
		members[i].thread.index = i;
		members[i].thread.trial = trial;
		error = pthread_create(&members[i].id, NULL, run_member, &members[i]);
		if (error)
			bench_die_of(error, "cannot start thread %zu", i + 1);
	}
	cpu_before = bench_cpu_time(0);
	pthread_barrier_wait(&team.ready);
	bench_sleep(trial->duration);
	for (size_t i = 0; i < count; i++)
		atomic_store_explicit(&members[i].thread.stop, true, memory_order_relaxed);
	for (size_t i = 0; i < count; i++)
		pthread_join(members[i].id, NULL);
	round->cpu += bench_cpu_time(0) - cpu_before;
	add_up(members, count, round);
	pthread_barrier_destroy(&team.ready);
	free(members);
}

/*
 * Chores: resizing, expiring and watching a pool, beside what the owner of a
 * mutex pool would write. The group load/ times claims while one more thread
 * does a chore, and chore/ times the chore alone. A chore that makes or frees
 * objects lasts until that is done.
 */
#include "pool/load.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <weir/metrics.h>

struct load_object *load_object_make(void)
{
	struct load_object *object = malloc(sizeof(*object));

	if (!object)
		bench_die("out of memory");
	return object;
}

void load_count_holder(void *count, const struct weir_holder *holder)
{
	(void)holder;
	++*(volatile size_t *)count;
}

/* Weir's side. */

/* The calls of allocate and deallocate that the chore in progress still needs. */
static struct {
	_Alignas(BENCH_APART) atomic_size_t left;
	sem_t made;
} calls;

static void expect_calls(size_t count)
{
	atomic_store_explicit(&calls.left, count, memory_order_relaxed);
}

static void count_call(void)
{
	if (atomic_fetch_sub_explicit(&calls.left, 1, memory_order_relaxed) == 1)
		sem_post(&calls.made);
}

static void await_calls(const struct load *load)
{
	while (sem_wait(&calls.made) != 0)
		;
	bench_check(weir_pool_await_ready(load->pool, POOL_TIMEOUT), "finishing a chore");
}

static int allocate(void *context, void **object)
{
	(void)context;
	*object = load_object_make();
	count_call();
	return 0;
}

static void deallocate(void *context, void *object)
{
	(void)context;
	free(object);
	count_call();
}

static void create(struct load *load)
{
	const struct weir_pool_config config = {
		.allocate = allocate,
		.deallocate = deallocate,
		.size = load->size,
		.max_age = weir_off(),
		.hold_limit = {load->tracks_holders ? WEIR_MINUTE * 60 * 48 : 0},
	};
	struct weir_pool *pool;

	sem_init(&calls.made, 0, 0);
	expect_calls(load->size);
	bench_check(weir_pool_create(&pool, &config), "creating a pool");
	load->pool = pool;
	await_calls(load);
}

static void destroy(struct load *load)
{
	bench_check(weir_pool_destroy(load->pool, POOL_TIMEOUT), "destroying a pool");
	sem_destroy(&calls.made);
}

static void claim(struct load *load, struct weir_lease *lease)
{
	bench_check(weir_claim(load->pool, POOL_TIMEOUT, lease), "claiming");
}

static void release(struct load *load, struct weir_lease *lease)
{
	(void)load;
	bench_check(weir_release(lease), "releasing");
}

static void resize(struct load *load)
{
	const size_t size = load->size + (load->has_grown ? 0 : load->growth);

	expect_calls(load->growth);
	bench_check(weir_pool_set_target_size(load->pool, size), "resizing");
	await_calls(load);
	load->has_grown = !load->has_grown;
}

static void expire_all(struct load *load)
{
	expect_calls(2 * load->size);
	bench_check(weir_pool_expire_all(load->pool), "expiring");
	await_calls(load);
}

static void read_stats(struct load *load)
{
	struct weir_pool_stats stats;

	bench_check(weir_pool_get_stats(load->pool, &stats), "reading statistics");
}

static void render_metrics(struct load *load)
{
	struct weir_pool *const pool = load->pool;
	char *text;

	bench_check(weir_pool_render_metrics(&pool, 1, &text), "rendering metrics");
	free(text);
}

static void list_holders(struct load *load)
{
	size_t count = 0;

	bench_check(weir_pool_list_holders(load->pool, load_count_holder, &count), "listing");
}

static void claim_in_vain(struct load *load)
{
	struct weir_lease lease;

	if (weir_claim(load->pool, (weir_duration){0}, &lease) != -ETIMEDOUT)
		bench_die("a claim on an exhausted pool did not time out");
}

static const struct load_calls weir_load_calls = {
	create,
	destroy,
	claim,
	release,
	.chores = {resize, expire_all, read_stats, render_metrics, list_holders, claim_in_vain},
};

/* The rounds. */

static const struct load_calls *calls_of(const struct bench_trial *trial)
{
	return trial->contender->detail;
}

static void claim_and_release(struct bench_thread *thread)
{
	const struct load_calls *pool = calls_of(thread->trial);
	struct load *load = thread->trial->state;

	do {
		for (unsigned left = POOL_BATCH; left; left--) {
			struct weir_lease lease;

			pool->claim(load, &lease);
			((struct load_object *)lease.object)->written = left;
			pool->release(load, &lease);
		}
		thread->operations += POOL_BATCH;
	} while (bench_running(thread));
}

static void do_chore(const struct bench_trial *trial)
{
	struct load *load = trial->state;

	calls_of(trial)->chores[load->chore](load);
}

static void do_chores_alone(struct bench_thread *thread)
{
	do {
		do_chore(thread->trial);
		thread->operations++;
	} while (bench_running(thread));
}

/* The chores count as no operations, and their times are the round's waits. */
static void do_chores_beside_claims(struct bench_thread *thread)
{
	const int64_t pause = thread->trial->settings.hold;

	do {
		const int64_t start = bench_now();

		do_chore(thread->trial);
		bench_waits_record(&thread->waits, bench_now() - start);
		if (pause)
			bench_sleep(pause);
	} while (bench_running(thread));
}

static void take_part(struct bench_thread *thread)
{
	if (!thread->trial->settings.threads)
		do_chores_alone(thread);
	else if (thread->index == 0)
		do_chores_beside_claims(thread);
	else
		claim_and_release(thread);
}

static void set_up(struct bench_trial *trial)
{
	struct load *load = bench_allocate(1, sizeof(*load));

	trial->state = load;
	load->chore = *(const enum chore *)trial->workload->detail;
	load->size = trial->settings.size;
	load->growth = (load->size + 1) / 2;
	load->tracks_holders = load->chore == CHORE_HOLDERS || load->chore == CHORE_REFUSAL;
	if (load->tracks_holders)
		load->kept_count = load->chore == CHORE_HOLDERS ? load->size / 2 : load->size;
	load->kept = bench_allocate(load->kept_count, sizeof(*load->kept));
	calls_of(trial)->create(load);
	for (size_t i = 0; i < load->kept_count; i++)
		calls_of(trial)->claim(load, &load->kept[i]);
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	bench_run_threads(trial, trial->settings.threads + 1, BENCH_UNPINNED, take_part, round);
	round->most_served = 0; /* one thread never claims, so fairness means nothing */
}

static void tear_down(struct bench_trial *trial)
{
	struct load *load = trial->state;

	for (size_t i = 0; i < load->kept_count; i++)
		calls_of(trial)->release(load, &load->kept[i]);
	calls_of(trial)->destroy(load);
	free(load->kept);
	free(load);
}

#define CHORE(which)                                                                               \
	.family = "chores", .detail = &(const enum chore){which}, WITHIN_A_FIFTH, .peer = "mutex"
#define ALONE(member, doing)                                                                       \
	.name = "chore/" member, .summary = (doing), .defaults = {.size = 1000}, .unit = "chores"
#define UNDER_LOAD(member, doing)                                                                  \
	.name = "load/" member, .summary = "claim, release, while another thread " doing,          \
	.defaults = {.threads = 1, .size = 1000, .hold = WEIR_MILLISECOND}, .unit = "pairs"

static const struct bench_workload workloads[] = {
	{CHORE(CHORE_RESIZE), UNDER_LOAD("resize", "resizes the pool")},
	{CHORE(CHORE_EXPIRE), UNDER_LOAD("expire", "has every object replaced")},
	{CHORE(CHORE_STATS), UNDER_LOAD("stats", "reads the statistics")},
	{CHORE(CHORE_HOLDERS), UNDER_LOAD("holders", "lists the holders")},
	{CHORE(CHORE_RESIZE), ALONE("resize", "grow the pool by half, or shrink it back")},
	{CHORE(CHORE_EXPIRE), ALONE("expire", "have every object replaced")},
	{CHORE(CHORE_STATS), ALONE("stats", "read the statistics")},
	{CHORE(CHORE_METRICS), ALONE("metrics", "render the metrics")},
	{CHORE(CHORE_HOLDERS), ALONE("holders", "list the holders of half the objects")},
	{CHORE(CHORE_REFUSAL), ALONE("refusal", "claim in vain from a pool with a hold limit")},
};

#define RUNS_HERE .set_up = set_up, .run = run, .tear_down = tear_down

static const struct bench_contender contenders[] = {
	{"weir", "chores", RUNS_HERE, .detail = &weir_load_calls},
	{"weir-no-membarrier", "chores", .variant_of = "weir", .environment = "WEIR_MEMBARRIER=0"},
	{"mutex", "chores", RUNS_HERE, .detail = &mutex_load_calls},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

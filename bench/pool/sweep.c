/*
 * The pool's other operations, each beside what the owner of a mutex pool would
 * write. Objects come from malloc(), so that both sides pay for making them.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "peers/mutex_pool.h"
#include "pool/common.h"

#define MANY_POOLS 1000
#define CLAIMS_IN_A_LIFE 16
/* Less than a connection over loopback takes. */
#define COSTLY (20 * WEIR_MICROSECOND)

/* The calls of one kind of pool. Both kinds pay for going through these pointers. */
struct kind {
	void *(*create)(size_t size);
	void (*destroy)(void *pool, size_t size);
	bool (*claim)(void *pool, weir_duration timeout, struct weir_lease *lease);
	void (*release)(void *pool, struct weir_lease *lease);
	void (*discard)(void *pool, struct weir_lease *lease);
};

struct state {
	const struct kind *kind;
	size_t size;
	size_t pool_count;
	void *pools[MANY_POOLS];
	struct weir_lease *leases; /* one for each object */
};

struct plan {
	/* Returns how many operations it made. */
	uint64_t (*step)(struct state *state);
	size_t pool_count;
	bool holds_all;
};

/* How long it takes to make an object, beyond malloc(): the trial's hold time. */
static int64_t making_time;

static int allocate(void *context, void **object)
{
	(void)context;
	if (making_time)
		pool_spin(bench_now(), making_time);
	*object = malloc(sizeof(struct pool_object));
	return *object ? 0 : -ENOMEM;
}

static void deallocate(void *context, void *object)
{
	(void)context;
	free(object);
}

static void *create_weir(size_t size)
{
	const struct weir_pool_config config = {
		.allocate = allocate, .deallocate = deallocate, .size = size};
	struct weir_pool *pool;

	bench_check(weir_pool_create(&pool, &config), "creating a pool");
	bench_check(weir_pool_await_ready(pool, POOL_TIMEOUT), "filling a pool");
	return pool;
}

static void destroy_weir(void *pool, size_t size)
{
	(void)size;
	bench_check(weir_pool_destroy(pool, POOL_TIMEOUT), "destroying a pool");
}

static bool claim_weir(void *pool, weir_duration timeout, struct weir_lease *lease)
{
	return weir_claim(pool, timeout, lease) == 0;
}

static void release_weir(void *pool, struct weir_lease *lease)
{
	(void)pool;
	bench_check(weir_release(lease), "releasing");
}

static void discard_weir(void *pool, struct weir_lease *lease)
{
	(void)pool;
	bench_check(weir_discard(lease), "discarding");
}

static void add_object(void *pool)
{
	void *object;

	if (allocate(NULL, &object) != 0)
		bench_die("out of memory");
	mutex_pool_release(pool, object);
}

static void *create_mutex(size_t size)
{
	struct mutex_pool *pool = mutex_pool_create(size);

	while (size--)
		add_object(pool);
	return pool;
}

static void destroy_mutex(void *pool, size_t size)
{
	while (size--)
		free(mutex_pool_claim(pool, POOL_TIMEOUT));
	mutex_pool_destroy(pool);
}

static bool claim_mutex(void *pool, weir_duration timeout, struct weir_lease *lease)
{
	lease->object = mutex_pool_claim(pool, timeout);
	return lease->object != NULL;
}

static void release_mutex(void *pool, struct weir_lease *lease)
{
	mutex_pool_release(pool, lease->object);
}

static void discard_mutex(void *pool, struct weir_lease *lease)
{
	free(lease->object);
	add_object(pool);
}

static void claim(const struct state *state, void *pool, struct weir_lease *lease)
{
	if (!state->kind->claim(pool, POOL_TIMEOUT, lease))
		bench_die("a claim failed");
	*(volatile char *)lease->object = 1;
}

static void use_once(const struct state *state, void *pool)
{
	struct weir_lease lease;

	claim(state, pool, &lease);
	state->kind->release(pool, &lease);
}

static uint64_t visit_each_pool(struct state *state)
{
	for (size_t i = 0; i < state->pool_count; i++)
		use_once(state, state->pools[i]);
	return state->pool_count;
}

static uint64_t hold_all_then(const struct state *state,
			      void (*end)(void *pool, struct weir_lease *lease))
{
	for (size_t i = 0; i < state->size; i++)
		claim(state, state->pools[0], &state->leases[i]);
	for (size_t i = 0; i < state->size; i++)
		end(state->pools[0], &state->leases[i]);
	return state->size;
}

static uint64_t drain_and_refill(struct state *state)
{
	return hold_all_then(state, state->kind->release);
}

static uint64_t discard_all(struct state *state)
{
	return hold_all_then(state, state->kind->discard);
}

static uint64_t find_nothing(struct state *state)
{
	struct weir_lease lease;

	for (unsigned i = 0; i < POOL_BATCH; i++)
		if (state->kind->claim(state->pools[0], (weir_duration){0}, &lease))
			bench_die("a claim on an exhausted pool succeeded");
	return POOL_BATCH;
}

static void *live_briefly(void *state)
{
	for (unsigned i = 0; i < CLAIMS_IN_A_LIFE; i++)
		use_once(state, ((const struct state *)state)->pools[0]);
	return NULL;
}

static uint64_t start_a_thread(struct state *state)
{
	pthread_t child;
	const int error = pthread_create(&child, NULL, live_briefly, state);

	if (error)
		bench_die_of(error, "starting a thread");
	pthread_join(child, NULL);
	return 1;
}

static uint64_t create_and_destroy(struct state *state)
{
	state->kind->destroy(state->kind->create(state->size), state->size);
	return state->size;
}

static void repeat(struct bench_thread *thread)
{
	const struct plan *plan = thread->trial->workload->detail;

	do
		thread->operations += plan->step(thread->trial->state);
	while (bench_running(thread));
}

static void set_up(struct bench_trial *trial)
{
	const struct plan *plan = trial->workload->detail;
	struct state *state = bench_allocate(1, sizeof(*state));

	making_time = trial->settings.hold;
	state->kind = trial->contender->detail;
	state->size = trial->settings.size;
	state->pool_count = plan->pool_count;
	state->leases = bench_allocate(state->size, sizeof(*state->leases));
	for (size_t i = 0; i < state->pool_count; i++)
		state->pools[i] = state->kind->create(state->size);
	for (size_t i = 0; plan->holds_all && i < state->size; i++)
		claim(state, state->pools[0], &state->leases[i]);
	trial->state = state;
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	bench_run_threads(trial, trial->settings.threads ? trial->settings.threads : 1,
			  BENCH_UNPINNED, repeat, round);
}

static void tear_down(struct bench_trial *trial)
{
	const struct plan *plan = trial->workload->detail;
	struct state *state = trial->state;

	for (size_t i = 0; plan->holds_all && i < state->size; i++)
		state->kind->release(state->pools[0], &state->leases[i]);
	for (size_t i = 0; i < state->pool_count; i++)
		state->kind->destroy(state->pools[i], state->size);
	free(state->leases);
	free(state);
}

#define SWEEP(member) .name = "sweep/" member, .family = "sweep", .peer = "mutex"

static const struct bench_workload workloads[] = {
	{
		SWEEP("pools"),
		.summary = "claim and release from each of 1,000 pools in turn",
		.unit = "pairs",
		.defaults = {.threads = 1, .size = 3},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){visit_each_pool, .pool_count = MANY_POOLS},
	},
	{
		SWEEP("drain"),
		.summary = "claim every object, then release them all",
		.unit = "pairs",
		.defaults = {.size = 1000},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){drain_and_refill, .pool_count = 1},
	},
	{
		SWEEP("exhausted"),
		.summary = "claim, without waiting, from a pool that has nothing left",
		.unit = "claims",
		.defaults = {.threads = 1, .size = 3},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){find_nothing, .pool_count = 1, .holds_all = true},
	},
	{
		SWEEP("threads"),
		.summary = "start a thread that claims 16 times and exits",
		.unit = "threads",
		.defaults = {.threads = 1, .size = 3},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){start_a_thread, .pool_count = 1},
	},
	{
		SWEEP("discard"),
		.summary = "claim every object, then have them all replaced",
		.unit = "objects",
		.defaults = {.size = 1000},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){discard_all, .pool_count = 1},
	},
	{
		SWEEP("discard-costly"),
		.summary = "discard, of objects that take the hold time to make",
		.unit = "objects",
		.defaults = {.size = 100, .hold = COSTLY},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){discard_all, .pool_count = 1},
	},
	{
		SWEEP("create"),
		.summary = "create, fill and destroy a pool, while another exists",
		.unit = "objects",
		.defaults = {.threads = 1, .size = 1000},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){create_and_destroy, .pool_count = 1},
	},
	{
		SWEEP("create-costly"),
		.summary = "create, of objects that take the hold time to make",
		.unit = "objects",
		.defaults = {.threads = 1, .size = 100, .hold = COSTLY},
		WITHIN_A_FIFTH,
		.detail = &(const struct plan){create_and_destroy, .pool_count = 1},
	},
};

static const struct bench_contender contenders[] = {
	{
		.name = "weir",
		.family = "sweep",
		.set_up = set_up,
		.run = run,
		.tear_down = tear_down,
		.detail = &(const struct kind){create_weir, destroy_weir, claim_weir, release_weir,
					       discard_weir},
	},
	{
		.name = "mutex",
		.family = "sweep",
		.set_up = set_up,
		.run = run,
		.tear_down = tear_down,
		.detail = &(const struct kind){create_mutex, destroy_mutex, claim_mutex,
					       release_mutex, discard_mutex},
	},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

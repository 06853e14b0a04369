/*
 * Claims by key. The keys are host names of mixed lengths, after `payload` bytes
 * of padding, in a random order that is too long for a branch predictor to learn.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/keyed.h>

#include "base/hash.h"
#include "peers/mutex_pool.h"
#include "pool/common.h"

#define HOST_CAPACITY 24

/* A workload's `detail`. */
struct plan {
	bool shares_one_object; /* at each key; otherwise there is one for each thread */
	bool bursts;		/* the objects are a burst above a size of zero */
	bool churns;		/* each claim makes its key, which is dropped afterwards */
};

struct name {
	size_t length;
	char bytes[];
};

struct bucket {
	const struct name *name;
	struct mutex_pool *pool;
};

struct state {
	char *names;
	size_t name_size;
	uint32_t *order;
	size_t order_mask;
	struct pool_object *objects;

	struct weir_keyed *keyed;

	/* The peer that does the same job: a hash table under a mutex, of mutex pools. */
	pthread_mutex_t lock;
	struct bucket *buckets;
	size_t bucket_mask;

	struct mutex_pool *plain;
};

static const struct weir_hash_seed seed = {0x243f6a8885a308d3, 0x13198a2e03707344};

static size_t mask_for(size_t count)
{
	size_t capacity = POOL_BATCH;

	while (capacity < count)
		capacity *= 2;
	return capacity - 1;
}

static const struct plan *plan_for(const struct bench_trial *trial)
{
	return trial->workload->detail;
}

static size_t objects_per_key(const struct bench_trial *trial)
{
	return plan_for(trial)->shares_one_object ? 1 : trial->settings.threads;
}

static size_t standing_keys(const struct bench_trial *trial)
{
	return plan_for(trial)->churns ? 0 : trial->settings.size;
}

BENCH_INLINE struct name *name_at(const struct state *state, size_t index)
{
	return (void *)(state->names + index * state->name_size);
}

static void write_name(struct name *name, size_t padding, size_t index)
{
	memset(name->bytes, '/', padding);
	name->length =
		padding + (size_t)snprintf(name->bytes + padding, HOST_CAPACITY,
					   index % 2 ? "db%u.example:5432" : "cache%u.lan:6379",
					   (unsigned)index % 10000000);
}

static struct state *make_state(struct bench_trial *trial)
{
	const size_t keys = trial->settings.size, padding = trial->settings.payload;
	struct state *state = bench_allocate(1, sizeof(*state));

	state->name_size = (sizeof(struct name) + padding + HOST_CAPACITY + 7) / 8 * 8;
	state->names = bench_allocate(keys, state->name_size);
	for (size_t i = 0; i < keys; i++)
		write_name(name_at(state, i), padding, i);
	state->order_mask = mask_for(4 * keys + 32768);
	state->order = bench_allocate(state->order_mask + 1, sizeof(*state->order));
	for (size_t i = 0; i <= state->order_mask; i++)
		state->order[i] = (uint32_t)((weir__hash(&seed, &i, sizeof(i)) >> 32) * keys >> 32);
	trial->state = state;
	return state;
}

static void free_state(struct state *state)
{
	free(state->names);
	free(state->order);
	free(state->objects);
	free(state->buckets);
	free(state);
}

BENCH_INLINE void repeat(struct bench_thread *thread,
			 void (*pair)(struct state *state, const struct name *name, uint64_t value))
{
	struct state *state = thread->trial->state;
	size_t at = thread->index * 7919;

	do {
		for (unsigned left = POOL_BATCH; left; left--)
			pair(state, name_at(state, state->order[at++ & state->order_mask]), left);
		thread->operations += POOL_BATCH;
	} while (bench_running(thread));
}

static inline void weir_pair(struct state *state, const struct name *name, uint64_t value)
{
	struct weir_lease lease;

	bench_check(weir_keyed_claim(state->keyed, name->bytes, name->length, POOL_TIMEOUT, &lease),
		    "claiming");
	pool_use(lease.object, value);
	bench_check(weir_release(&lease), "releasing");
}

static void weir_churn(struct state *state, const struct name *name, uint64_t value)
{
	weir_pair(state, name, value);
	bench_check(weir_keyed_drop(state->keyed, name->bytes, name->length), "dropping a key");
}

static void weir_loop(struct bench_thread *thread)
{
	if (plan_for(thread->trial)->churns)
		repeat(thread, weir_churn);
	else
		repeat(thread, weir_pair);
}

static void set_up_weir(struct bench_trial *trial)
{
	const struct weir_keyed_config config = {.max_keys = trial->settings.size};
	const size_t burst = plan_for(trial)->bursts ? objects_per_key(trial) : 0;
	const struct weir_pool_config each = {.object_size = sizeof(struct pool_object),
					      .object_alignment = BENCH_APART,
					      .size = objects_per_key(trial) - burst,
					      .burst = burst};
	struct state *state = make_state(trial);

	bench_check(weir_keyed_create(&state->keyed, &config, &each), "creating a keyed pool");
	for (size_t i = 0; i < standing_keys(trial); i++)
		weir_pair(state, name_at(state, i), 0);
}

static void tear_down_weir(struct bench_trial *trial)
{
	struct state *state = trial->state;

	bench_check(weir_keyed_destroy(state->keyed, POOL_TIMEOUT), "destroying a keyed pool");
	free_state(state);
}

static struct mutex_pool *fill_mutex_pool(struct pool_object *objects, size_t count)
{
	struct mutex_pool *pool = mutex_pool_create(count);

	for (size_t i = 0; i < count; i++)
		mutex_pool_release(pool, &objects[i]);
	return pool;
}

BENCH_INLINE void use_mutex_pool(struct mutex_pool *pool, uint64_t value)
{
	void *object = mutex_pool_claim(pool, POOL_TIMEOUT);

	if (!object)
		bench_die("a claim from the mutex pool timed out");
	pool_use(object, value);
	mutex_pool_release(pool, object);
}

/* It has Weir's own hash. The result is the name's bucket, or the empty one where it belongs. */
BENCH_INLINE struct bucket *find_bucket(const struct state *state, const struct name *name)
{
	for (size_t i = weir__hash(&seed, name->bytes, name->length);; i++) {
		struct bucket *bucket = &state->buckets[i & state->bucket_mask];

		if (!bucket->name || (bucket->name->length == name->length &&
				      memcmp(bucket->name->bytes, name->bytes, name->length) == 0))
			return bucket;
	}
}

static inline void table_pair(struct state *state, const struct name *name, uint64_t value)
{
	struct mutex_pool *pool;

	pthread_mutex_lock(&state->lock);
	pool = find_bucket(state, name)->pool;
	pthread_mutex_unlock(&state->lock);
	use_mutex_pool(pool, value);
}

/* With one thread, no key can have been placed past this bucket, so it may simply be emptied. */
static void table_churn(struct state *state, const struct name *name, uint64_t value)
{
	struct pool_object *object = bench_allocate(1, sizeof(*object));
	struct mutex_pool *pool = fill_mutex_pool(object, 1);

	pthread_mutex_lock(&state->lock);
	*find_bucket(state, name) = (struct bucket){name, pool};
	pthread_mutex_unlock(&state->lock);
	use_mutex_pool(pool, value);
	pthread_mutex_lock(&state->lock);
	*find_bucket(state, name) = (struct bucket){0};
	pthread_mutex_unlock(&state->lock);
	mutex_pool_destroy(pool);
	free(object);
}

static void table_loop(struct bench_thread *thread)
{
	if (plan_for(thread->trial)->churns)
		repeat(thread, table_churn);
	else
		repeat(thread, table_pair);
}

static void set_up_table(struct bench_trial *trial)
{
	const size_t keys = trial->settings.size, each = objects_per_key(trial);
	struct state *state = make_state(trial);

	pthread_mutex_init(&state->lock, NULL);
	state->objects = bench_allocate(keys * each, sizeof(*state->objects));
	state->bucket_mask = mask_for(4 * keys);
	state->buckets = bench_allocate(state->bucket_mask + 1, sizeof(*state->buckets));
	for (size_t i = 0; i < standing_keys(trial); i++)
		*find_bucket(state, name_at(state, i)) = (struct bucket){
			name_at(state, i), fill_mutex_pool(&state->objects[i * each], each)};
}

static void tear_down_table(struct bench_trial *trial)
{
	struct state *state = trial->state;

	for (size_t i = 0; i <= state->bucket_mask; i++)
		if (state->buckets[i].pool)
			mutex_pool_destroy(state->buckets[i].pool);
	free_state(state);
}

/* The yardstick: one mutex pool and no key at all. */
static inline void plain_pair(struct state *state, const struct name *name, uint64_t value)
{
	(void)name;
	use_mutex_pool(state->plain, value);
}

static void plain_loop(struct bench_thread *thread)
{
	repeat(thread, plain_pair);
}

static void set_up_plain(struct bench_trial *trial)
{
	struct state *state = make_state(trial);

	state->objects = bench_allocate(trial->settings.size, sizeof(*state->objects));
	state->plain = fill_mutex_pool(state->objects, trial->settings.size);
}

static void tear_down_plain(struct bench_trial *trial)
{
	mutex_pool_destroy(((struct state *)trial->state)->plain);
	free_state(trial->state);
}

static bool has_a_yardstick(const struct bench_workload *workload)
{
	return workload->targets[0].peer && strcmp(workload->targets[0].peer, "mutex") == 0;
}

static const char *refuse_long_keys(const struct bench_settings *settings)
{
	return settings->payload > WEIR_MAX_KEY - HOST_CAPACITY ? "a key would be too long" : NULL;
}

static const char *refuse_threads(const struct bench_settings *settings)
{
	return settings->threads > 1 ? "it has one thread" : NULL;
}

struct loop {
	void (*body)(struct bench_thread *thread);
};

static void run(struct bench_trial *trial, struct bench_round *round)
{
	const struct loop *loop = trial->contender->detail;

	bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, loop->body, round);
}

static const struct bench_contender contenders[] = {
	{
		.name = "weir",
		.family = "keyed",
		.set_up = set_up_weir,
		.run = run,
		.tear_down = tear_down_weir,
		.detail = &(const struct loop){weir_loop},
	},
	{
		.name = "mutex-table",
		.family = "keyed",
		.set_up = set_up_table,
		.run = run,
		.tear_down = tear_down_table,
		.detail = &(const struct loop){table_loop},
	},
	{
		.name = "mutex",
		.family = "keyed",
		.enters = has_a_yardstick,
		.set_up = set_up_plain,
		.run = run,
		.tear_down = tear_down_plain,
		.detail = &(const struct loop){plain_loop},
	},
};

#define KEYED .family = "keyed", .unit = "pairs", .peer = "mutex-table"
#define NEAR_THE_TABLE .targets = {{BENCH_RATE, .peer = "mutex-table", .at_least = 0.8}}

static const struct plan uncontested;

static const struct bench_workload workloads[] = {
	{
		.name = "keyed/few",
		.summary = "claim and release by a random one of `size` keys; mutex has no keys",
		KEYED,
		.defaults = {.threads = 1, .size = 10},
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 1}},
		.detail = &uncontested,
	},
	{
		.name = "keyed/pair",
		.summary = "the same, on two threads",
		KEYED,
		.defaults = {.threads = 2, .size = 10},
		.detail = &uncontested,
	},
	{
		.name = "keyed/long",
		.summary = "the same, on one thread, with `payload` more bytes in each key",
		KEYED,
		.defaults = {.threads = 1, .size = 1000, .payload = 500},
		NEAR_THE_TABLE,
		.refuse = refuse_long_keys,
		.detail = &uncontested,
	},
	{
		.name = "keyed/burst",
		.summary = "each key has a size of zero, and its object is a burst",
		KEYED,
		.defaults = {.threads = 1, .size = 1000},
		NEAR_THE_TABLE,
		.detail = &(const struct plan){.bursts = true},
	},
	{
		.name = "keyed/thousands",
		.summary = "more keys than the processor's nearer caches hold",
		KEYED,
		.defaults = {.threads = 1, .size = 10000},
		NEAR_THE_TABLE,
		.detail = &uncontested,
	},
	{
		.name = "keyed/many",
		.summary = "more keys than any of the processor's caches hold",
		KEYED,
		.defaults = {.threads = 1, .size = 100000},
		NEAR_THE_TABLE,
		.detail = &uncontested,
	},
	{
		.name = "keyed/crowd",
		.summary = "many threads share many keys, with one object at each",
		KEYED,
		.defaults = {.threads = 64, .size = 30000},
		NEAR_THE_TABLE,
		.detail = &(const struct plan){.shares_one_object = true},
	},
	{
		.name = "keyed/churn",
		.summary = "make a key and its object, claim and release once, and drop the key",
		KEYED,
		.defaults = {.threads = 1, .size = 10000},
		.refuse = refuse_threads,
		.detail = &(const struct plan){.churns = true},
	},
};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);

/* The chores of pool/load.c, as the owner of a mutex pool would write them. */
#include <stdio.h>
#include <stdlib.h>

#include "peers/mutex_pool.h"
#include "pool/load.h"

/* As many as weir_pool_render_metrics() writes for one pool, in round figures. */
#define METRIC_SERIES 40

struct owner {
	struct mutex_pool *pool;
	_Atomic uint64_t epoch; /* an object of an earlier one has expired */
	struct load_object *
		*objects; /* the table for list_holders(), or scratch for expire_all() */
};

static struct owner *owner_of(const struct load *load)
{
	return load->pool;
}

static struct load_object *make_object(const struct load *load)
{
	struct load_object *object = load_object_make();

	object->epoch = atomic_load_explicit(&owner_of(load)->epoch, memory_order_relaxed);
	atomic_init(&object->held_since, 0);
	return object;
}

static void create(struct load *load)
{
	load->pool = bench_allocate(1, sizeof(struct owner));
	owner_of(load)->pool = mutex_pool_create(load->size + load->growth);
	owner_of(load)->objects = bench_allocate(load->size, sizeof(void *));
	for (size_t i = 0; i < load->size; i++) {
		owner_of(load)->objects[i] = make_object(load);
		mutex_pool_release(owner_of(load)->pool, owner_of(load)->objects[i]);
	}
}

static void destroy(struct load *load)
{
	for (void *object; (object = mutex_pool_claim(owner_of(load)->pool, (weir_duration){0}));)
		free(object);
	mutex_pool_destroy(owner_of(load)->pool);
	free(owner_of(load)->objects);
	free(load->pool);
}

static struct load_object *replace(const struct load *load, struct load_object *object)
{
	free(object);
	return make_object(load);
}

static void claim(struct load *load, struct weir_lease *lease)
{
	struct load_object *object = mutex_pool_claim(owner_of(load)->pool, POOL_TIMEOUT);

	if (!object)
		bench_die("a claim from the mutex pool timed out");
	if (object->epoch != atomic_load_explicit(&owner_of(load)->epoch, memory_order_relaxed))
		object = replace(load, object);
	if (load->tracks_holders)
		atomic_store_explicit(&object->held_since, bench_read_clock(CLOCK_MONOTONIC_COARSE),
				      memory_order_relaxed);
	lease->object = object;
}

static void release(struct load *load, struct weir_lease *lease)
{
	struct load_object *object = lease->object;

	atomic_store_explicit(&object->held_since, 0, memory_order_relaxed);
	mutex_pool_release(owner_of(load)->pool, object);
}

static void resize(struct load *load)
{
	for (size_t left = load->growth; left; left--) {
		if (load->has_grown)
			free(mutex_pool_claim(owner_of(load)->pool, POOL_TIMEOUT));
		else
			mutex_pool_release(owner_of(load)->pool, make_object(load));
	}
	load->has_grown = !load->has_grown;
}

/* An object that is out meanwhile is replaced at its next claim. */
static void expire_all(struct load *load)
{
	size_t count = 0;

	atomic_fetch_add_explicit(&owner_of(load)->epoch, 1, memory_order_relaxed);
	while (count < load->size && (owner_of(load)->objects[count] = mutex_pool_claim(
					      owner_of(load)->pool, (weir_duration){0})))
		count++;
	while (count--)
		mutex_pool_release(owner_of(load)->pool,
				   replace(load, owner_of(load)->objects[count]));
}

static void copy_counts(void *stats, size_t idle, size_t waiting)
{
	*(struct weir_pool_stats *)stats =
		(struct weir_pool_stats){.idle = idle, .waiting = waiting};
}

static void read_stats(struct load *load)
{
	struct weir_pool_stats stats;

	mutex_pool_inspect(owner_of(load)->pool, copy_counts, &stats);
}

static void render_metrics(struct load *load)
{
	struct weir_pool_stats stats;
	size_t length;
	char *text;
	FILE *stream = open_memstream(&text, &length);

	if (!stream)
		bench_die("out of memory");
	mutex_pool_inspect(owner_of(load)->pool, copy_counts, &stats);
	for (unsigned i = 0; i < METRIC_SERIES; i++) {
		if (i % 2 == 0)
			fprintf(stream, "# HELP pool_series_%u %s\n# TYPE pool_series_%u gauge\n",
				i, "Objects ready to be claimed.", i);
		fprintf(stream, "pool_series_%u{pool=\"%s\"} %zu\n", i, "pool-1", stats.idle);
	}
	fclose(stream);
	free(text);
}

static int oldest_first(const void *one, const void *other)
{
	const struct weir_holder *left = one, *right = other;

	return (left->age.ns < right->age.ns) - (left->age.ns > right->age.ns);
}

/* It needs no lock, as no object is freed in this chore. */
static void list_holders(struct load *load)
{
	const int64_t now = bench_read_clock(CLOCK_MONOTONIC_COARSE);
	struct weir_holder *holders = malloc(load->size * sizeof(*holders));
	size_t count = 0, visited = 0;

	if (!holders)
		bench_die("out of memory");
	for (size_t i = 0; i < load->size; i++) {
		struct load_object *object = owner_of(load)->objects[i];
		const int64_t since =
			atomic_load_explicit(&object->held_since, memory_order_relaxed);

		if (since)
			holders[count++] =
				(struct weir_holder){.object = object, .age = {now - since}};
	}
	qsort(holders, count, sizeof(*holders), oldest_first);
	for (size_t i = 0; i < count; i++)
		load_count_holder(&visited, &holders[i]);
	free(holders);
}

static void claim_in_vain(struct load *load)
{
	if (mutex_pool_claim(owner_of(load)->pool, (weir_duration){0}))
		bench_die("a claim on an exhausted pool succeeded");
}

const struct load_calls mutex_load_calls = {
	create,
	destroy,
	claim,
	release,
	.chores = {resize, expire_all, read_stats, render_metrics, list_holders, claim_in_vain},
};

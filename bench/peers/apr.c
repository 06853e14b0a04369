/* Apache's apr_reslist as a contender, at its fastest: filled up front, with no time to live. */
#include <apr_general.h>
#include <apr_reslist.h>

struct lease {
	void *object;
};

#include "pool/loops.h"

struct list {
	apr_reslist_t *list;
	apr_pool_t *memory;
};

BENCH_INLINE void check(apr_status_t status, const char *call)
{
	if (status != APR_SUCCESS)
		bench_die("%s failed with status %d", call, status);
}

static apr_status_t construct(void **object, void *state, apr_pool_t *memory)
{
	(void)memory;
	*object = pool_object_make(state);
	return APR_SUCCESS;
}

static apr_status_t destruct(void *object, void *state, apr_pool_t *memory)
{
	(void)memory;
	pool_object_free(state, object);
	return APR_SUCCESS;
}

static void *create(const struct bench_trial *trial)
{
	const int size = (int)trial->settings.size;
	struct list *pool = bench_allocate(1, sizeof(*pool));

	check(apr_initialize(), "apr_initialize");
	check(apr_pool_create(&pool->memory, NULL), "apr_pool_create");
	check(apr_reslist_create(&pool->list, size, size, size, 0, construct, destruct,
				 trial->state, pool->memory),
	      "apr_reslist_create");
	apr_reslist_timeout_set(pool->list, POOL_TIMEOUT.ns / WEIR_MICROSECOND);
	return pool;
}

static void destroy(void *pool)
{
	apr_pool_destroy(((struct list *)pool)->memory);
	apr_terminate();
	free(pool);
}

BENCH_INLINE void claim(void *pool, size_t lane, struct lease *lease)
{
	(void)lane;
	check(apr_reslist_acquire(((struct list *)pool)->list, &lease->object),
	      "apr_reslist_acquire");
}

BENCH_INLINE void release(void *pool, struct lease *lease)
{
	check(apr_reslist_release(((struct list *)pool)->list, lease->object),
	      "apr_reslist_release");
}

static const struct bench_contender contenders[] = {{
	.name = "apr",
	.family = "pool",
	.set_up = set_up,
	.run = run,
	.tear_down = tear_down,
}};

BENCH_REGISTER(contenders, contenders);

/* The mutex pool as a contender. */
#include "peers/mutex_pool.h"

struct lease {
	void *object;
};

#include "pool/loops.h"

static void *create(const struct bench_trial *trial)
{
	struct mutex_pool *pool = mutex_pool_create(trial->settings.size);

	for (size_t i = 0; i < trial->settings.size; i++)
		mutex_pool_release(pool, pool_object_make(trial->state));
	return pool;
}

static void destroy(void *pool)
{
	mutex_pool_destroy(pool);
}

BENCH_INLINE void claim(void *pool, size_t lane, struct lease *lease)
{
	(void)lane;
	lease->object = mutex_pool_claim(pool, POOL_TIMEOUT);
	if (!lease->object)
		bench_die("a claim from the mutex pool timed out");
}

BENCH_INLINE void release(void *pool, struct lease *lease)
{
	mutex_pool_release(pool, lease->object);
}

static const struct bench_contender contenders[] = {{
	.name = "mutex",
	.family = "pool",
	.set_up = set_up,
	.run = run,
	.tear_down = tear_down,
}};

BENCH_REGISTER(contenders, contenders);

/*
 * The mutex pool. It has a file to itself so that its calls are out of line, as
 * any library's are. It reads the clock only to wait, and signals only if
 * someone waits, after unlocking.
 */
#include "peers/mutex_pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "bench.h"

struct mutex_pool {
	pthread_mutex_t lock;
	size_t idle;
	size_t waiting;
	pthread_cond_t released;
	void *stack[];
};

struct mutex_pool *mutex_pool_create(size_t capacity)
{
	struct mutex_pool *pool = bench_allocate(1, sizeof(*pool) + capacity * sizeof(void *));
	pthread_condattr_t attributes;

	pthread_mutex_init(&pool->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->released, &attributes);
	pthread_condattr_destroy(&attributes);
	return pool;
}

void mutex_pool_destroy(struct mutex_pool *pool)
{
	pthread_cond_destroy(&pool->released);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

__attribute__((noinline)) static void await_object(struct mutex_pool *pool, weir_duration timeout)
{
	const int64_t end = bench_now() + timeout.ns;
	const struct timespec deadline = {.tv_sec = end / WEIR_SECOND,
					  .tv_nsec = end % WEIR_SECOND};

	pool->waiting++;
	while (!pool->idle && pthread_cond_timedwait(&pool->released, &pool->lock, &deadline) == 0)
		;
	pool->waiting--;
}

void *mutex_pool_claim(struct mutex_pool *pool, weir_duration timeout)
{
	void *object;

	pthread_mutex_lock(&pool->lock);
	if (!pool->idle && timeout.ns > 0)
		await_object(pool, timeout);
	object = pool->idle ? pool->stack[--pool->idle] : NULL;
	pthread_mutex_unlock(&pool->lock);
	return object;
}

void mutex_pool_release(struct mutex_pool *pool, void *object)
{
	bool awaited;

	pthread_mutex_lock(&pool->lock);
	pool->stack[pool->idle++] = object;
	awaited = pool->waiting;
	pthread_mutex_unlock(&pool->lock);
	if (awaited)
		pthread_cond_signal(&pool->released);
}

void mutex_pool_inspect(struct mutex_pool *pool,
			void (*look)(void *context, size_t idle, size_t waiting), void *context)
{
	pthread_mutex_lock(&pool->lock);
	look(context, pool->idle, pool->waiting);
	pthread_mutex_unlock(&pool->lock);
}

/* The pool that a careful programmer writes by hand: a stack, a mutex and a condition variable. */
#ifndef BENCH_MUTEX_POOL_H
#define BENCH_MUTEX_POOL_H

#include <weir/base.h>

struct mutex_pool;

/* It starts empty; release up to `capacity` objects into it. */
struct mutex_pool *mutex_pool_create(size_t capacity);
void mutex_pool_destroy(struct mutex_pool *pool);

/* NULL if none came in time. */
void *mutex_pool_claim(struct mutex_pool *pool, weir_duration timeout);
void mutex_pool_release(struct mutex_pool *pool, void *object);

/* Calls `look` under the pool's lock, as whatever reads its statistics must. */
void mutex_pool_inspect(struct mutex_pool *pool,
			void (*look)(void *context, size_t idle, size_t waiting), void *context);

#endif

/* A shelf lists its blocks, so that closing can find those that are out. */
#include "rpc/shelf.h"

#include <pthread.h>

#include "base/block.h"

#define KEPT 32
#define DESTROY_TIMEOUT weir_seconds(10)

/* The pool's context, which goes with it. */
struct weir_shelf {
	struct weir_pool *pool;
	size_t size;
	pthread_mutex_t lock;
	LIST_HEAD(, weir_block) blocks;
};

static void free_block(struct weir_ref *ref)
{
	free(container_of(ref, struct weir_block, ref));
}

static int allocate(void *context, void **object)
{
	struct weir_shelf *shelf = context;
	struct weir_block *block;

	if (posix_memalign(object, WEIR_CACHE_LINE, shelf->size) != 0)
		return weir__fail_memory("messages and calls");
	block = *object;
	atomic_init(&block->is_lent, false);
	weir__ref_init(&block->ref, 1, free_block);
	pthread_mutex_lock(&shelf->lock);
	LIST_INSERT_HEAD(&shelf->blocks, block, link);
	pthread_mutex_unlock(&shelf->lock);
	return 0;
}

static void deallocate(void *context, void *object)
{
	struct weir_shelf *shelf = context;
	struct weir_block *block = object;

	pthread_mutex_lock(&shelf->lock);
	LIST_REMOVE(block, link);
	pthread_mutex_unlock(&shelf->lock);
	weir__ref_drop(&block->ref);
}

int weir__shelf_open(struct weir_shelf **shelf, const char *name, size_t size, size_t most)
{
	struct weir_shelf *made = malloc(sizeof(*made));
	const struct weir_pool_config config = {
		.name = name,
		.context = made,
		.free_context = free,
		.allocate = allocate,
		.deallocate = deallocate,
		.size = KEPT,
		.burst = most - KEPT,
		.max_age = {WEIR_OFF},
	};
	int error;

	if (!made)
		return weir__fail_memory("a pool");
	*made = (struct weir_shelf){.size = size, .lock = PTHREAD_MUTEX_INITIALIZER};
	error = weir_pool_create(&made->pool, &config);
	if (error)
		free(made);
	else
		*shelf = made;
	return error;
}

/* True for the one caller who must end the lease. */
static bool takes_back(struct weir_block *block)
{
	/* Pairs with itself: a holder that loses sees the reference that was taken for it. */
	return atomic_exchange_explicit(&block->is_lent, false, memory_order_acq_rel);
}

static void end_lease(const struct weir_block *block)
{
	struct weir_lease lease = block->lease;

	weir_release(&lease);
}

void weir__shelf_close(struct weir_shelf *shelf)
{
	struct weir_error_scope scope;
	struct weir_block *block;

	if (!shelf)
		return;
	weir__error_scope_enter(&scope);
	pthread_mutex_lock(&shelf->lock);
	LIST_FOREACH(block, &shelf->blocks, link) {
		weir__ref_take(&block->ref);
		if (takes_back(block))
			end_lease(block);
		else
			weir__ref_drop(&block->ref);
	}
	pthread_mutex_unlock(&shelf->lock);
	weir_pool_shutdown(shelf->pool, (weir_duration){0});
	weir__error_scope_leave(&scope, 0);
}

void weir__shelf_free(struct weir_shelf *shelf)
{
	struct weir_error_scope scope;

	weir__error_scope_enter(&scope);
	if (shelf)
		weir_pool_destroy(shelf->pool, DESTROY_TIMEOUT);
	weir__error_scope_leave(&scope, 0);
}

void *weir__block_take(struct weir_shelf *shelf, size_t size)
{
	struct weir_lease lease;
	struct weir_block *block = block_take(shelf ? shelf->pool : NULL, size, &lease);

	if (block) {
		block->lease = lease;
		atomic_store_explicit(&block->is_lent, true, memory_order_relaxed);
	}
	return block;
}

void weir__block_free(struct weir_block *block)
{
	if (!block->lease.object)
		free(block);
	else if (likely(takes_back(block)))
		end_lease(block);
	else
		weir__ref_drop(&block->ref);
}

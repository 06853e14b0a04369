/* The two pools, which exist while any client or server does. */
#include "rpc/stock.h"

#include <pthread.h>

#include "base/block.h"
#include "base/error.h"
#include "base/fork.h"

#define KEPT 32
#define MOST_BUFFERS 4096
#define MOST_RECORDS 16384
#define DESTROY_TIMEOUT weir_seconds(10)

struct record {
	struct weir_lease lease;
	_Alignas(max_align_t) char bytes[WEIR_RECORD_SIZE];
};

struct pools {
	struct weir_pool *buffers, *records;
};

static struct stock {
	pthread_mutex_t lock;
	size_t users;
	struct pools pools;
} stock = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The parent's pools stay allocated, for the results that the child has inherited. */
static void forget_stock(void)
{
	stock = (struct stock){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_stock)

static int create_pool(struct weir_pool **pool, const char *name, size_t object_size, size_t most)
{
	const struct weir_pool_config config = {
		.name = name, .object_size = object_size, .size = KEPT, .burst = most - KEPT};

	return weir_pool_create(pool, &config);
}

/* It waits for the pool's threads, but never for a result or request that the user has kept. */
static void destroy_pool(struct weir_pool *pool)
{
	struct weir_error_scope scope;
	struct weir_pool_stats stats;

	if (!pool)
		return;
	weir__error_scope_enter(&scope);
	weir_pool_get_stats(pool, &stats);
	weir_pool_destroy(pool, stats.claimed ? weir_ns(0) : DESTROY_TIMEOUT);
	weir__error_scope_leave(&scope, 0);
}

int weir__stock_acquire(void)
{
	struct pools *pools = &stock.pools;
	int error = 0;

	pthread_mutex_lock(&stock.lock);
	if (!pools->buffers)
		error = create_pool(&pools->buffers, "rpc-buffers",
				    sizeof(struct weir_buffer) + WEIR_BUFFER_SIZE, MOST_BUFFERS);
	if (!error && !pools->records)
		error = create_pool(&pools->records, "rpc-records", sizeof(struct record),
				    MOST_RECORDS);
	stock.users++;
	pthread_mutex_unlock(&stock.lock);
	if (error)
		weir__stock_release();
	return error;
}

void weir__stock_release(void)
{
	struct pools pools = {0};

	pthread_mutex_lock(&stock.lock);
	if (--stock.users == 0) {
		pools = stock.pools;
		stock.pools = (struct pools){0};
	}
	pthread_mutex_unlock(&stock.lock);
	destroy_pool(pools.buffers);
	destroy_pool(pools.records);
}

/* Both kinds of block start with their lease. */
static void *take_block(struct weir_pool *pool, size_t size)
{
	struct weir_lease lease;
	struct weir_lease *block = block_take(pool, size, &lease);

	if (block)
		*block = lease;
	return block;
}

static void free_block(struct weir_lease *block)
{
	block_free(block, block);
}

void *weir__record_take(void)
{
	struct record *record = take_block(stock.pools.records, sizeof(*record));

	return record ? record->bytes : NULL;
}

void weir__record_free(void *record)
{
	free_block(&container_of(record, struct record, bytes)->lease);
}

static struct weir_buffer *prepare_buffer(struct weir_buffer *buffer, size_t capacity)
{
	if (!buffer)
		return NULL;
	atomic_init(&buffer->holders, 1);
	buffer->next = NULL;
	buffer->start = buffer->end = 0;
	buffer->capacity = capacity;
	return buffer;
}

struct weir_buffer *weir__buffer_allocate(size_t capacity)
{
	return prepare_buffer(take_block(NULL, sizeof(struct weir_buffer) + capacity), capacity);
}

struct weir_buffer *weir__buffer_take(size_t capacity)
{
	if (capacity > WEIR_BUFFER_SIZE)
		return weir__buffer_allocate(capacity);
	return prepare_buffer(
		take_block(stock.pools.buffers, sizeof(struct weir_buffer) + WEIR_BUFFER_SIZE),
		WEIR_BUFFER_SIZE);
}

void weir__buffer_drop(struct weir_buffer *buffer)
{
	/* Pairs with the other drops, so that every holder has finished reading. */
	if (buffer && atomic_fetch_sub_explicit(&buffer->holders, 1, memory_order_acq_rel) == 1)
		free_block(&buffer->lease);
}

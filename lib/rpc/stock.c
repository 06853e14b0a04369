/* The two shelves, which exist while any client or server does. */
#include "rpc/stock.h"

#include <pthread.h>

#include "base/fork.h"

#define MOST_BUFFERS 4096
#define MOST_RECORDS 16384
#define POOLED_BUFFER (sizeof(struct weir_buffer) + WEIR_BUFFER_SIZE)

struct record {
	struct weir_block block;
	_Alignas(max_align_t) char bytes[WEIR_RECORD_SIZE];
};

struct shelves {
	struct weir_shelf *buffers, *records;
};

static struct stock {
	pthread_mutex_t lock;
	size_t users;
	struct shelves shelves;
} stock = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The parent's pools stay allocated, for the results that the child has inherited. */
static void forget_stock(void)
{
	stock = (struct stock){.lock = PTHREAD_MUTEX_INITIALIZER};
}

WEIR_ON_FORK(forget_stock)

int weir__stock_acquire(void)
{
	struct shelves *shelves = &stock.shelves;
	int error = 0;

	pthread_mutex_lock(&stock.lock);
	if (!shelves->buffers)
		error = weir__shelf_open(&shelves->buffers, "rpc-buffers", POOLED_BUFFER,
					 MOST_BUFFERS);
	if (!error && !shelves->records)
		error = weir__shelf_open(&shelves->records, "rpc-records", sizeof(struct record),
					 MOST_RECORDS);
	stock.users++;
	pthread_mutex_unlock(&stock.lock);
	if (error)
		weir__stock_release();
	return error;
}

void weir__stock_release(void)
{
	struct shelves shelves = {0};

	pthread_mutex_lock(&stock.lock);
	if (--stock.users == 0) {
		shelves = stock.shelves;
		stock.shelves = (struct shelves){0};
	}
	pthread_mutex_unlock(&stock.lock);
	weir__shelf_close(shelves.buffers);
	weir__shelf_close(shelves.records);
	weir__shelf_free(shelves.buffers);
	weir__shelf_free(shelves.records);
}

void *weir__record_take(void)
{
	struct record *record = weir__block_take(stock.shelves.records, sizeof(*record));

	return record ? record->bytes : NULL;
}

void weir__record_free(void *record)
{
	weir__block_free(&container_of(record, struct record, bytes)->block);
}

static void free_buffer(struct weir_ref *ref)
{
	weir__block_free(&container_of(ref, struct weir_buffer, ref)->block);
}

static struct weir_buffer *prepare_buffer(struct weir_buffer *buffer, size_t capacity)
{
	if (!buffer)
		return NULL;
	weir__ref_init(&buffer->ref, 1, free_buffer);
	buffer->next = NULL;
	buffer->start = buffer->end = 0;
	buffer->capacity = capacity;
	return buffer;
}

struct weir_buffer *weir__buffer_allocate(size_t capacity)
{
	return prepare_buffer(weir__block_take(NULL, sizeof(struct weir_buffer) + capacity),
			      capacity);
}

struct weir_buffer *weir__buffer_take(size_t capacity)
{
	if (capacity > WEIR_BUFFER_SIZE)
		return weir__buffer_allocate(capacity);
	return prepare_buffer(weir__block_take(stock.shelves.buffers, POOLED_BUFFER),
			      WEIR_BUFFER_SIZE);
}

void weir__buffer_drop(struct weir_buffer *buffer)
{
	if (buffer)
		weir__ref_drop(&buffer->ref);
}

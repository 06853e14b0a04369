/*
 * Stands for a program built when the structs were smaller. It has its own
 * declarations, and puts bytes after each struct that the library must not touch.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct weir_pool;

struct duration {
	int64_t ns;
};

struct config {
	const char *name;
	void *context;
	void (*free_context)(void *context);
	int (*allocate)(void *context, void **object);
	size_t object_size;
	void *const *objects;
	size_t object_alignment;
	void (*deallocate)(void *context, void *object);
	unsigned max_allocating;
	size_t size;
};

struct stats {
	size_t live;
	size_t idle;
};

int weir_pool_create_sized(struct weir_pool **pool, const struct config *config, size_t size);
int weir_pool_await_ready(struct weir_pool *pool, struct duration timeout);
int weir_pool_get_stats_sized(struct weir_pool *pool, struct stats *stats, size_t size);
int weir_pool_destroy(struct weir_pool *pool, struct duration timeout);

int main(void)
{
	const struct duration minute = {INT64_C(60000000000)};
	struct {
		struct config config;
		struct stats stats;
		unsigned char beyond[1024];
	} memory;
	struct weir_pool *pool;
	size_t untouched = 0;

	memset(&memory, 0xff, sizeof(memory));
	memory.config = (struct config){.object_size = 16, .size = 3};
	if (weir_pool_create_sized(&pool, &memory.config, sizeof(memory.config)) ||
	    weir_pool_await_ready(pool, minute) ||
	    weir_pool_get_stats_sized(pool, &memory.stats, sizeof(memory.stats)))
		return 1;
	for (size_t i = 0; i < sizeof(memory.beyond); i++)
		untouched += memory.beyond[i] == 0xff;
	printf("%zu live, %zu idle, %zu untouched\n", memory.stats.live, memory.stats.idle,
	       untouched);
	return weir_pool_destroy(pool, minute) != 0;
}

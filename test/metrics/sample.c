/*
 * Prints the metrics of one pool for each argument, under that name, for
 * check.py. The pool for argument N has N objects, and has served N claims, of
 * which the last was discarded.
 */
#include <stdio.h>
#include <stdlib.h>
#include <weir/metrics.h>

#define PATIENCE weir_seconds(30)
#define MOST_POOLS 64

static void must(int result)
{
	if (result < 0) {
		fprintf(stderr, "%s\n", weir_error_message());
		abort();
	}
}

static uint64_t count_allocations(struct weir_pool *pool)
{
	struct weir_pool_stats stats;

	must(weir_pool_get_stats(pool, &stats));
	return stats.idle == stats.target ? stats.allocations : 0;
}

static struct weir_pool *use_pool(const char *name, size_t size)
{
	const struct weir_pool_config config = {.name = name, .object_size = 8, .size = size};
	struct weir_pool *pool;
	struct weir_lease lease;

	must(weir_pool_create(&pool, &config));
	must(weir_pool_await_ready(pool, PATIENCE));
	for (size_t i = 1; i <= size; i++) {
		must(weir_claim(pool, PATIENCE, &lease));
		must(i < size ? weir_release(&lease) : weir_discard(&lease));
	}
	while (count_allocations(pool) <= size)
		must(weir_pool_await_ready(pool, PATIENCE));
	return pool;
}

int main(int argc, char **argv)
{
	const size_t count = (size_t)argc - 1;
	struct weir_pool *pools[MOST_POOLS] = {0};
	char *text;

	if (count > MOST_POOLS)
		return EXIT_FAILURE;
	for (size_t i = 0; i < count; i++)
		pools[i] = use_pool(argv[i + 1], i + 1);
	must(weir_pool_render_metrics(pools, count, &text));
	fputs(text, stdout);
	free(text);
	for (size_t i = 0; i < count; i++)
		must(weir_pool_destroy(pools[i], PATIENCE));
	return EXIT_SUCCESS;
}

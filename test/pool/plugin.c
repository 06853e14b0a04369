/* A plugin that uses the shared libweir, for unload.c to load. */
#include <weir/pool.h>

WEIR_API int use_a_pool(void);

int use_a_pool(void)
{
	const struct weir_pool_config config = {.object_size = 64, .size = 1};
	struct weir_lease lease, none;
	struct weir_pool *pool;
	int error = weir_pool_create(&pool, &config);

	if (error)
		return error;
	/* Leaves the thread with a bias and an error message, for its exit to clean up. */
	for (int i = 0; i < 1000 && !error; i++) {
		error = weir_claim(pool, weir_seconds(30), &lease);
		if (i == 0 && weir_claim(pool, weir_seconds(0), &none) == 0)
			error = -1;
		weir_release(&lease);
	}
	return weir_pool_destroy(pool, weir_seconds(30)) | error;
}

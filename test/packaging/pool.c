/* A user's first program, built outside the checkout by each route. It is valid C and C++. */
#include <stdio.h>
#include <string.h>
#include <weir/lease.h>

int main(void)
{
	struct weir_pool_config config;
	struct weir_pool *pool;

	memset(&config, 0, sizeof(config));
	config.object_size = 16;
	config.size = 1;
	if (weir_pool_create(&pool, &config) != 0)
		return 1;
	for (int i = 0; i < 1000; i++) {
		WEIR_SCOPED_LEASE(lease);

		if (weir_claim(pool, weir_seconds(60), &lease) != 0)
			return 1;
		if (++*(int *)lease.object == 1000)
			puts("claimed 1000 times");
	}
	return weir_pool_destroy(pool, weir_seconds(60)) != 0;
}

/* Making TLS pools that trust the system's authorities, as a keyed pool does for each host. */
#include <openssl/ssl.h>
#include <stdlib.h>

#include "stage.h"

static void make_pools(struct bench_thread *thread)
{
	/* With no `size` and no claim, it never connects. */
	const struct weir_net_config net = {.address = "tls://127.0.0.1:1"};
	const struct weir_pool_config config = {.burst = 1};
	const size_t count = thread->trial->settings.size;
	struct weir_pool **pools = bench_allocate(count, sizeof(void *));

	do {
		for (size_t i = 0; i < count; i++)
			bench_check(weir_net_pool_create(&pools[i], &net, &config), "creating");
		for (size_t i = 0; i < count; i++)
			bench_check(weir_pool_destroy(pools[i], NET_TIMEOUT), "destroying");
		thread->operations += count;
	} while (bench_running(thread));
	free(pools);
}

/* One context serves all `size` hosts. */
static void make_contexts(struct bench_thread *thread)
{
	do {
		SSL_CTX *context = SSL_CTX_new(TLS_client_method());

		if (!context || SSL_CTX_set_default_verify_paths(context) != 1)
			bench_die("cannot set up TLS");
		SSL_CTX_free(context);
		thread->operations += thread->trial->settings.size;
	} while (bench_running(thread));
}

static const struct bench_contender contenders[] = {
	{.name = "weir",
	 .family = "trust",
	 .run = net_run,
	 .detail = &(const struct net_way){make_pools}},
	{.name = "openssl",
	 .family = "trust",
	 .run = net_run,
	 .detail = &(const struct net_way){make_contexts}},
};

static const struct bench_workload workloads[] = {{
	.name = "net-trust",
	.family = "trust",
	.summary = "make `size` TLS pools that trust the system, against one SSL_CTX for all",
	.unit = "hosts",
	.peer = "openssl",
	.defaults = {.threads = 1, .size = 10},
}};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);

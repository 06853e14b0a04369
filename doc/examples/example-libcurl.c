/*
 * Pools libcurl's easy handles: example-libcurl URL, where URL/N answers N.
 * A handle keeps its connections open and checks them itself, so it needs no is_broken.
 */
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <weir/lease.h>

#include "load.h"

static const char *base_url;

static int open_handle(void *context, void **object)
{
	(void)context;
	*object = curl_easy_init();
	return *object ? 0 : weir_fail(-ENOMEM, "curl_easy_init failed");
}

static void close_handle(void *context, void *handle)
{
	(void)context;
	curl_easy_cleanup(handle);
}

/* Options, passwords among them, and cookies go. Connections and TLS sessions stay. */
static int reset(void *context, void *handle)
{
	(void)context;
	curl_easy_setopt(handle, CURLOPT_COOKIELIST, "ALL");
	curl_easy_reset(handle);
	return 0;
}

static int request(void *pool, unsigned number)
{
	WEIR_SCOPED_LEASE(lease);
	char url[1024], body[32] = "";
	FILE *sink;
	CURLcode code;
	const int result = weir_claim(pool, LOAD_TIMEOUT, &lease);

	if (result < 0)
		return result;
	sink = fmemopen(body, sizeof(body) - 1, "w");
	if (!sink)
		return weir_fail(-ENOMEM, "out of memory");
	snprintf(url, sizeof(url), "%s/%u", base_url, number);
	curl_easy_setopt(lease.object, CURLOPT_URL, url);
	curl_easy_setopt(lease.object, CURLOPT_WRITEDATA, sink);
	curl_easy_setopt(lease.object, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(lease.object, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(lease.object, CURLOPT_TIMEOUT, 5L);
	/* A careless holder, whose option would cost the next one its body. */
	if (number % 64 == 0)
		curl_easy_setopt(lease.object, CURLOPT_NOBODY, 1L);
	code = curl_easy_perform(lease.object);
	fclose(sink);
	if (code != CURLE_OK)
		return weir_fail(-EIO, "%s", curl_easy_strerror(code));
	if (number % 64)
		load_check_reply(body, number);
	return 0;
}

int main(int argc, char **argv)
{
	const struct weir_pool_config config = {
		.allocate = open_handle,
		.deallocate = close_handle,
		.reset = reset,
		.size = 4,
	};
	struct weir_pool *pool;

	if (argc != 2) {
		fputs("usage: example-libcurl URL\n", stderr);
		return 2;
	}
	base_url = argv[1];
	curl_global_init(CURL_GLOBAL_DEFAULT);
	if (weir_pool_create(&pool, &config))
		return load_give_up();
	load_run(request, pool);
	return weir_pool_destroy(pool, LOAD_TIMEOUT) ? load_give_up() : 0;
}

/* The methods that the tests call, and shorthands for calling them. */
#include "rpc/fixture.h"

#include <stdarg.h>
#include <stdio.h>

#include "rpc/format.h"

struct service service;
struct weir_rpc_server *server;

static int add(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	int64_t one, other;
	const int error = weir_unpack(&params, "[II]", &one, &other);

	(void)context;
	service.runs++;
	return error ? error : weir_rpc_reply_pack(request, "I", one + other);
}

static int echo(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	struct weir_bytes value;
	const int error = weir_unpack(&params, "[o]", &value);

	(void)context;
	service.runs++;
	return error ? error : weir_rpc_reply(request, value);
}

static int echo_bytes(void *context, struct weir_rpc_request *request, struct weir_bytes input)
{
	(void)context;
	service.runs++;
	return weir_rpc_reply(request, input);
}

static int fail_with(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	char text[1024];

	(void)context;
	(void)request;
	assert_ok(weir_unpack(&params, "[s]", text, sizeof(text)));
	return weir_fail(-EIO, "%s", text);
}

static int gated(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	gate_pass(&service.gate);
	return echo(context, request, params);
}

static int defer(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	(void)context;
	(void)params;
	weir_rpc_defer(request);
	service.deferred[service.deferred_count++ % MOST_DEFERRED] = request;
	return 0;
}

static int count(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	uint64_t number;

	(void)context;
	(void)request;
	assert_ok(weir_unpack(&params, "[U]", &number));
	ck_assert_uint_eq(number, service.counted);
	service.counted++;
	return 0;
}

static int fill(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	uint64_t size;
	char *bytes;

	(void)context;
	service.runs++;
	assert_ok(weir_unpack(&params, "[U]", &size));
	bytes = test_calloc(1, size);
	weir_rpc_reply_pack(request, "B", weir_bytes_of(bytes, size));
	free(bytes);
	return 0;
}

static int subscribe(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	(void)context;
	(void)params;
	service.peer = weir_rpc_request_get_peer(request);
	return 0;
}

static const struct weir_rpc_method methods[] = {
	{"add", add, WEIR_RPC_INLINE},
	{"echo", echo, 0},
	{"echo_inline", echo, WEIR_RPC_INLINE},
	{"bytes", echo_bytes, WEIR_RPC_BYTES},
	{"bytes_inline", echo_bytes, WEIR_RPC_BYTES | WEIR_RPC_INLINE},
	{"fail", fail_with, 0},
	{"gated", gated, 0},
	{"gated_inline", gated, WEIR_RPC_INLINE},
	{"defer", defer, WEIR_RPC_INLINE},
	{"count", count, WEIR_RPC_INLINE},
	{"fill", fill, 0},
	{"subscribe", subscribe, 0},
};

static void count_freed_context(void *context)
{
	(void)context;
	service.contexts_freed++;
}

void server_start(struct weir_rpc_server_config config)
{
	if (!config.address)
		config.address = "127.0.0.1:0";
	if (!config.methods) {
		config.methods = methods;
		config.method_count = length_of(methods);
	}
	config.free_context = count_freed_context;
	assert_ok(weir_rpc_server_create(&server, &config));
}

void server_stop(void)
{
	assert_ok(weir_rpc_server_destroy(server, HANG_GUARD));
}

const char *server_address(void)
{
	return weir_rpc_server_get_address(server);
}

struct weir_rpc_server_stats server_stats(void)
{
	struct weir_rpc_server_stats stats;

	assert_ok(weir_rpc_server_get_stats(server, &stats));
	return stats;
}

struct weir_rpc_client *client_start(const char *address, struct weir_rpc_client_config config)
{
	const struct weir_net_config net = {.address = address};
	struct weir_rpc_client *client;

	assert_ok(weir_rpc_client_create(&client, &net, &config));
	return client;
}

struct weir_rpc_client *client_in_mode(int mode)
{
	return client_start(server_address(),
			    (struct weir_rpc_client_config){.mode = mode_of(mode)});
}

void client_stop(struct weir_rpc_client *client)
{
	assert_ok(weir_rpc_client_destroy(client, HANG_GUARD));
}

struct weir_pool_stats client_stats(const struct weir_rpc_client *client)
{
	struct weir_pool_stats stats;

	assert_ok(weir_pool_get_stats(weir_rpc_client_get_pool(client), &stats));
	return stats;
}

struct weir_bytes packed(const char *format, ...)
{
	static _Thread_local struct weir_packer packer;
	va_list arguments;

	weir_packer_clear(&packer);
	va_start(arguments, format);
	assert_ok(weir__pack_list(&packer, format, &arguments));
	va_end(arguments);
	return packer.bytes;
}

static void assert_number(struct weir_bytes value, int expected)
{
	int number;

	assert_ok(weir_unpack(&value, "i", &number));
	if (number != expected)
		ck_abort_msg("the result is %d, not %d", number, expected);
}

void assert_echoes(struct weir_rpc_client *client, const char *method, int number)
{
	struct weir_rpc_result result;

	assert_ok(weir_rpc_call(client, method, packed("[i]", number), HANG_GUARD, &result));
	assert_number(result.value, number);
	weir_rpc_result_free(&result);
}

void assert_same_bytes(struct weir_bytes got, struct weir_bytes expected)
{
	if (got.size != expected.size ||
	    (got.size && memcmp(got.data, expected.data, got.size) != 0))
		ck_abort_msg("%zu bytes differ from the %zu expected", got.size, expected.size);
}

struct weir_future *start_call(struct weir_rpc_client *client, const char *method, int number)
{
	struct weir_future *future;

	assert_ok(weir_rpc_call_async(client, method, packed("[i]", number), HANG_GUARD, NULL,
				      &future));
	return future;
}

void finish_call(struct weir_future *future, int number)
{
	struct weir_bytes value;

	assert_ok(weir_future_get_value(future, HANG_GUARD, &value));
	assert_number(value, number);
	weir_future_free(future);
}

struct weir_rpc_request *await_deferred(size_t index)
{
	wait_until(service.deferred[index] != NULL);
	return atomic_exchange(&service.deferred[index], NULL);
}

char *random_bytes(size_t size)
{
	struct random random = random_start(size);
	uint64_t *words = test_calloc(size / sizeof(*words) + 1, sizeof(*words));

	for (size_t i = 0; i <= size / sizeof(*words); i++)
		words[i] = random_next(&random);
	return (char *)words;
}

void record_ending(void *ending, int error, struct weir_bytes value)
{
	struct ending *record = ending;

	record->error = error;
	record->thread = pthread_self();
	snprintf(record->message, sizeof(record->message), "%s", error ? weir_error_message() : "");
	if (weir_unpack(&value, "i", &record->number) != 0)
		record->number = -1;
	record->count++;
}

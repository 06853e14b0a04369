/* Weir's client, in each of its modes and styles. */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <weir/rpc.h>

#include "rpc/common.h"

struct style {
	struct weir_rpc_client_config config;
	unsigned callback_flags;
};

static void open_client(struct rpc_rig *rig)
{
	const struct style *style = rig->caller->detail;
	const struct weir_net_config net = {.address = rig->server.address};
	struct weir_rpc_client_config config = style->config;
	struct weir_rpc_client *client;

	config.max_message = RPC_MAX_MESSAGE;
	if (config.mode == WEIR_RPC_EXCLUSIVE)
		config.connections = rig->threads;
	bench_check(weir_rpc_client_create(&client, &net, &config), "making a client");
	bench_check(weir_pool_await_ready(weir_rpc_client_get_pool(client), RPC_TIMEOUT),
		    "connecting");
	rig->state = client;
}

static void close_client(struct rpc_rig *rig)
{
	bench_check(weir_rpc_client_destroy(rig->state, RPC_TIMEOUT), "destroying a client");
}

static void check_output(const struct rpc_rig *rig, int error, struct weir_bytes output)
{
	bench_check(error, "a call");
	if (output.size != rig->payload)
		bench_die("a reply has %zu bytes", output.size);
}

static void exchange(const struct rpc_rig *rig, size_t index)
{
	struct weir_rpc_result result;
	const int error = weir_rpc_call_bytes(
		rig->state, "echo", weir_bytes_of(rig->input, rig->payload), RPC_TIMEOUT, &result);

	(void)index;
	check_output(rig, error, result.value);
	weir_rpc_result_free(&result);
}

static void start_call(const struct rpc_rig *rig, const struct weir_rpc_call_options *options,
		       struct weir_future **future)
{
	bench_check(weir_rpc_call_async(rig->state, "echo", weir_bytes_of(rig->input, rig->payload),
					RPC_TIMEOUT, options, future),
		    "starting a call");
}

/* Each callback starts the next call, so the window stays full. They come one at a time. */
struct relay {
	struct bench_thread *thread;
	struct weir_rpc_call_options options;
	sem_t ended;
};

static void on_reply(void *user, int error, struct weir_bytes output)
{
	struct relay *relay = user;
	const struct rpc_rig *rig = relay->thread->trial->state;

	check_output(rig, error, output);
	relay->thread->operations++;
	if (bench_running(relay->thread))
		start_call(rig, &relay->options, NULL);
	else
		sem_post(&relay->ended);
}

static void call_back(struct bench_thread *thread)
{
	const struct rpc_rig *rig = thread->trial->state;
	const struct style *style = rig->caller->detail;
	struct relay relay = {.thread = thread};

	relay.options = (struct weir_rpc_call_options){on_reply, &relay,
						       WEIR_RPC_BYTES | style->callback_flags};
	sem_init(&relay.ended, 0, 0);
	for (size_t i = 0; i < rig->window; i++)
		start_call(rig, &relay.options, NULL);
	for (size_t i = 0; i < rig->window; i++)
		sem_wait(&relay.ended);
}

static void call(struct bench_thread *thread)
{
	if (((const struct rpc_rig *)thread->trial->state)->window)
		call_back(thread);
	else
		rpc_call_in_turn(thread, exchange);
}

/* Waits for the oldest, and starts another in its place. */
static void call_with_futures(struct bench_thread *thread)
{
	static const struct weir_rpc_call_options options = {.flags = WEIR_RPC_BYTES};
	const struct rpc_rig *rig = thread->trial->state;
	const size_t window = rig->window ? rig->window : 1;
	struct weir_future **futures = bench_allocate(window, sizeof(struct weir_future *));

	for (size_t i = 0; i < window; i++)
		start_call(rig, &options, &futures[i]);
	for (size_t i = 0; futures[i]; i = (i + 1) % window) {
		struct weir_bytes output;
		const int error = weir_future_get_value(futures[i], RPC_TIMEOUT, &output);

		check_output(rig, error, output);
		weir_future_free(futures[i]);
		futures[i] = NULL;
		thread->operations++;
		if (bench_running(thread))
			start_call(rig, &options, &futures[i]);
	}
	free(futures);
}

/* The server reads in order, so the call at the end shows that it has read them all. */
static void notify(struct bench_thread *thread)
{
	const struct rpc_rig *rig = thread->trial->state;
	struct weir_packer params = {0};

	bench_check(weir_pack(&params, "[B]", weir_bytes_of(rig->input, rig->payload)), "packing");
	do {
		bench_check(weir_rpc_notify(rig->state, "echo", params.bytes, RPC_TIMEOUT),
			    "a notification");
		thread->operations++;
	} while (bench_running(thread));
	weir_packer_clear(&params);
	while (weir_rpc_call_bytes(rig->state, "echo", weir_bytes_of(NULL, 0), RPC_TIMEOUT, NULL))
		if (weir_error_cause() != -EAGAIN)
			bench_die_of_weir("a call");
}

static const struct style plain = {.callback_flags = WEIR_RPC_INLINE};
static const struct style on_strand = {.callback_flags = 0};
static const struct style exclusive = {.config = {.mode = WEIR_RPC_EXCLUSIVE}};
static const struct style batched = {.config = {.batch_notifications = true}};
static const struct style no_spin = {{.never_spin = true}, WEIR_RPC_INLINE};

static const struct bench_contender contenders[] = {
	RPC_CONTENDER("weir", NULL, "inline", &plain, open_client, call, close_client),
	RPC_CONTENDER("weir-exclusive", rpc_is_not_pipelined, "inline", &exclusive, open_client,
		      call, close_client),
	RPC_CONTENDER("weir-no-spin", NULL, "no-spin", &no_spin, open_client, call, close_client),
	RPC_CONTENDER("weir-worker", NULL, "worker", &plain, open_client, call, close_client),
	RPC_CONTENDER("weir-futures", NULL, "inline", &plain, open_client, call_with_futures,
		      close_client),
	RPC_CONTENDER("weir-callbacks", rpc_is_pipelined, "inline", &on_strand, open_client, call,
		      close_client),
	RPC_CONTENDER_IN("rpc-notify", "weir", NULL, "inline", &plain, open_client, notify,
			 close_client),
	RPC_CONTENDER_IN("rpc-notify", "weir-batched", NULL, "inline", &batched, open_client,
			 notify, close_client),
	RPC_CONTENDER_IN("rpc-notify", "weir-worker", NULL, "worker", &plain, open_client, notify,
			 close_client),
};

BENCH_REGISTER(contenders, contenders);

/* What each way of claiming and each form of oversight costs. The peers run plain solo. */
#include <semaphore.h>
#include <weir/events.h>
#include <weir/lease.h>

#include "pool/common.h"

static void limit_holds(struct weir_pool_config *config)
{
	config->hold_limit = weir_seconds(30);
}

static void ignore_event(void *context, const struct weir_event *event)
{
	(void)context;
	(void)event;
}

static void listen_to_all(struct weir_pool_config *config)
{
	static const struct weir_listener listener = {.on_event = ignore_event};

	config->listeners = &listener;
	config->listener_count = 1;
}

static void listen_to_objects(struct weir_pool_config *config)
{
	static const struct weir_listener listener = {
		.on_event = ignore_event,
		.kinds = WEIR_EVENT_BIT(WEIR_EVENT_CREATED) | WEIR_EVENT_BIT(WEIR_EVENT_RETIRED),
	};

	config->listeners = &listener;
	config->listener_count = 1;
}

BENCH_INLINE void repeat(struct bench_thread *thread,
			 void (*pair)(struct weir_pool *pool, uint64_t value))
{
	struct weir_pool *const pool = pool_of(thread);

	do {
		for (unsigned left = POOL_BATCH; left; left--)
			pair(pool, left);
		thread->operations += POOL_BATCH;
	} while (bench_running(thread));
}

static inline void scoped_pair(struct weir_pool *pool, uint64_t value)
{
	WEIR_SCOPED_LEASE(lease);

	bench_check(weir_claim(pool, POOL_TIMEOUT, &lease), "claiming");
	pool_use(lease.object, value);
}

static void scoped(struct bench_thread *thread)
{
	repeat(thread, scoped_pair);
}

static inline void future_pair(struct weir_pool *pool, uint64_t value)
{
	struct weir_future *future;
	struct weir_lease lease;

	bench_check(weir_claim_future(pool, POOL_TIMEOUT, NULL, &future), "claiming");
	bench_check(weir_future_take_lease(future, POOL_TIMEOUT, &lease), "taking a lease");
	weir_future_free(future);
	pool_use(lease.object, value);
	bench_check(weir_release(&lease), "releasing");
}

static void futures(struct bench_thread *thread)
{
	repeat(thread, future_pair);
}

/* Claims of which each is made by the callback of the last, as in an event-driven program. */
struct chain {
	struct bench_thread *thread;
	sem_t ended;
};

static weir_claim_callback on_grant;

static void claim_next(struct chain *chain)
{
	const struct weir_claim_options options = {.user = chain};

	bench_check(
		weir_claim_async(pool_of(chain->thread), POOL_TIMEOUT, &options, on_grant, NULL),
		"claiming");
}

static void on_grant(void *user, int result, struct weir_lease *lease)
{
	struct chain *chain = user;

	bench_check(result, "claiming");
	pool_use(lease->object, chain->thread->operations++);
	bench_check(weir_release(lease), "releasing");
	if (bench_running(chain->thread))
		claim_next(chain);
	else
		sem_post(&chain->ended);
}

static void callbacks(struct bench_thread *thread)
{
	struct chain chain = {.thread = thread};

	sem_init(&chain.ended, 0, 0);
	claim_next(&chain);
	while (sem_wait(&chain.ended) != 0)
		;
	sem_destroy(&chain.ended);
}

#define LIKE_SOLO                                                                                  \
	.family = "pool", .unit = "pairs", .defaults = {.threads = 1, .size = 10}, .peer = "mutex"

static const struct bench_workload workloads[] = {
	{
		.name = "tracked",
		.summary = "solo, with a hold limit",
		LIKE_SOLO,
		.takes_hold = true,
		.targets = {{BENCH_RATE, .peer = "mutex", .at_least = 1}},
		.detail = &(const struct pool_plan){.configure = limit_holds},
	},
	{
		.name = "scoped",
		.summary = "solo, through WEIR_SCOPED_LEASE",
		LIKE_SOLO,
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.weir_loop = scoped},
	},
	{
		.name = "future",
		.summary = "solo, through a future",
		LIKE_SOLO,
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.weir_loop = futures},
	},
	{
		.name = "callback",
		.summary = "solo, each claim made by the callback of the last",
		LIKE_SOLO,
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.weir_loop = callbacks},
	},
	{
		.name = "listeners/objects",
		.summary = "solo, with a listener to objects being made and retired",
		LIKE_SOLO,
		.takes_hold = true,
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.configure = listen_to_objects},
	},
	{
		.name = "listeners/claims",
		.summary = "solo, with a listener to every event; only what it hears counts",
		LIKE_SOLO,
		.takes_hold = true,
		WITHIN_A_FIFTH,
		.detail = &(const struct pool_plan){.configure = listen_to_all,
						    .events_in_a_pair = 3},
	},
};

BENCH_REGISTER(workloads, workloads);

/*
 * One thread asks for a burst of objects, each for a callback on another thread,
 * and sleeps until all have been used. So most claims wait in the queue.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <weir/lease.h>

#include "peers/mutex_pool.h"
#include "pool/common.h"

#define BURST 1000

struct request {
	struct request *next;
};

/* A trial's `state`. */
struct desk {
	void *pool;
	void (*ask)(struct desk *desk);
	sem_t burst_ended;

	/* The mutex pool's owner keeps a thread, and a queue for it. */
	struct pool_state *objects;
	pthread_t clerk;
	pthread_mutex_t lock;
	pthread_cond_t asked;
	struct request *first, **end;
	bool is_closed;

	_Alignas(BENCH_APART) uint64_t served;
};

static void serve(struct desk *desk, void *object)
{
	pool_use(object, desk->served);
	if (++desk->served % BURST == 0)
		sem_post(&desk->burst_ended);
}

static void ask_in_bursts(struct bench_thread *thread)
{
	struct desk *desk = thread->trial->state;

	do {
		for (unsigned i = 0; i < BURST; i++)
			desk->ask(desk);
		while (sem_wait(&desk->burst_ended) != 0)
			;
		thread->operations += BURST;
	} while (bench_running(thread));
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	bench_run_threads(trial, 1, BENCH_UNPINNED, ask_in_bursts, round);
}

static struct desk *open_desk(struct bench_trial *trial, void (*ask)(struct desk *desk))
{
	struct desk *desk = bench_allocate(1, sizeof(*desk));

	desk->ask = ask;
	sem_init(&desk->burst_ended, 0, 0);
	trial->state = desk;
	return desk;
}

static void on_grant(void *desk, int result, struct weir_lease *lease)
{
	bench_check(result, "claiming");
	serve(desk, lease->object);
	bench_check(weir_release(lease), "releasing");
}

static void ask_weir(struct desk *desk)
{
	const struct weir_claim_options options = {.user = desk};

	bench_check(weir_claim_async(desk->pool, POOL_TIMEOUT, &options, on_grant, NULL),
		    "claiming");
}

static void set_up_weir(struct bench_trial *trial)
{
	const struct weir_pool_config config = {.object_size = sizeof(struct pool_object),
						.object_alignment = _Alignof(struct pool_object),
						.size = trial->settings.size};
	struct weir_pool *pool;

	bench_check(weir_pool_create(&pool, &config), "creating a pool");
	bench_check(weir_pool_await_ready(pool, POOL_TIMEOUT), "filling a pool");
	open_desk(trial, ask_weir)->pool = pool;
}

static void tear_down_weir(struct bench_trial *trial)
{
	struct desk *desk = trial->state;

	bench_check(weir_pool_destroy(desk->pool, POOL_TIMEOUT), "destroying a pool");
	free(desk);
}

static void ask_clerk(struct desk *desk)
{
	struct request *request = malloc(sizeof(*request));
	bool is_first;

	if (!request)
		bench_die("out of memory");
	request->next = NULL;
	pthread_mutex_lock(&desk->lock);
	is_first = !desk->first;
	*desk->end = request;
	desk->end = &request->next;
	pthread_mutex_unlock(&desk->lock);
	if (is_first)
		pthread_cond_signal(&desk->asked);
}

/* All that are queued, or NULL once the desk has closed. */
static struct request *await_requests(struct desk *desk)
{
	struct request *first;

	pthread_mutex_lock(&desk->lock);
	while (!desk->first && !desk->is_closed)
		pthread_cond_wait(&desk->asked, &desk->lock);
	first = desk->first;
	desk->first = NULL;
	desk->end = &desk->first;
	pthread_mutex_unlock(&desk->lock);
	return first;
}

static void *work_as_clerk(void *argument)
{
	struct desk *desk = argument;

	for (struct request *next = await_requests(desk); next;) {
		struct request *request = next;
		void *object = mutex_pool_claim(desk->pool, POOL_TIMEOUT);

		serve(desk, object);
		mutex_pool_release(desk->pool, object);
		next = request->next ? request->next : await_requests(desk);
		free(request);
	}
	return NULL;
}

static void set_up_mutex(struct bench_trial *trial)
{
	struct desk *desk = open_desk(trial, ask_clerk);
	int error;

	desk->objects = pool_state_create(trial->settings.size);
	desk->pool = mutex_pool_create(trial->settings.size);
	for (size_t i = 0; i < trial->settings.size; i++)
		mutex_pool_release(desk->pool, pool_object_make(desk->objects));
	pthread_mutex_init(&desk->lock, NULL);
	pthread_cond_init(&desk->asked, NULL);
	desk->end = &desk->first;
	error = pthread_create(&desk->clerk, NULL, work_as_clerk, desk);
	if (error)
		bench_die_of(error, "starting a thread");
}

static void tear_down_mutex(struct bench_trial *trial)
{
	struct desk *desk = trial->state;

	pthread_mutex_lock(&desk->lock);
	desk->is_closed = true;
	pthread_mutex_unlock(&desk->lock);
	pthread_cond_signal(&desk->asked);
	pthread_join(desk->clerk, NULL);
	mutex_pool_destroy(desk->pool);
	pool_state_free(desk->objects);
	free(desk);
}

static const struct bench_workload workloads[] = {{
	.name = "callback-burst",
	.family = "requests",
	.summary = "claim 1,000 times at once, each for a callback on another thread",
	.unit = "pairs",
	.defaults = {.size = 10},
	.peer = "mutex",
	WITHIN_A_FIFTH,
}};

static const struct bench_contender contenders[] = {
	{"weir", "requests", .set_up = set_up_weir, .run = run, .tear_down = tear_down_weir},
	{"mutex", "requests", .set_up = set_up_mutex, .run = run, .tear_down = tear_down_mutex},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);

/* What a forked child must forget of its parent's other threads. */
#include <unistd.h>

#include "fixture.h"

/* A thread picks its caches at its first claim, which here is from another pool. */
static void claim_elsewhere_and_then_here(void)
{
	struct weir_pool *inherited = pool;
	struct weir_lease lease;

	assert_ok(weir_pool_create(&pool, &config));
	use_once();
	pool = inherited;
	lease = claim();
	ck_assert_int_eq(((struct test_object *)lease.object)->process, getpid());
}

static void warm_up(void *unused)
{
	(void)unused;
	warm_up_if(true);
}

TEST(a_child_does_not_adopt_the_cache_of_a_thread_that_exited_in_its_parent)
{
	open_pool(1);
	thread_join(thread_start(warm_up, NULL));
	in_child(claim_elsewhere_and_then_here);
	close_pool();
}

static pthread_t forker;

static void outlive_the_forker(void *unused)
{
	(void)unused;
	assert_ok(pthread_join(forker, NULL));
	claim_elsewhere_and_then_here();
	_exit(0);
}

static void warm_up_and_fork(void *unused)
{
	pid_t child;

	warm_up(unused);
	forker = pthread_self();
	child = fork();
	if (child)
		await_child(child);
	else
		thread_start(outlive_the_forker, NULL);
}

TEST(a_child_does_not_adopt_the_cache_of_the_thread_that_forked_once_that_exits)
{
	open_pool(1);
	thread_join(thread_start(warm_up_and_fork, NULL));
	close_pool();
}

static void listen_slowly(void *gate, const struct weir_event *event)
{
	(void)event;
	gate_pass(gate);
}

static void remove_the_listener(void)
{
	assert_ok(weir_pool_remove_listener(pool, 1, NO_WAIT));
}

TEST(a_child_does_not_wait_for_a_listeners_call_that_was_running_in_its_parent)
{
	static struct gate gate = {.closed = true};

	config.listeners =
		&(struct weir_listener){listen_slowly, &gate, WEIR_EVENT_BIT(WEIR_EVENT_GRANTED)};
	config.listener_count = 1;
	open_pool(1);
	use_once();
	wait_until(gate.waiting == 1);
	in_child(remove_the_listener);
	gate_open(&gate);
	close_pool();
}

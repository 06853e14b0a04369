/* Thread caches: who gets a bias, and that it hides no object. */
#include "fixture.h"

static struct gate resting = {.closed = true};

static void use_then_rest(void *warm)
{
	warm_up_if(*(int *)warm);
	use_once();
	gate_pass(&resting);
	use_once();
}

TEST_COLD_AND_WARM(an_object_cached_by_a_sleeping_thread_can_be_claimed_without_waiting)
{
	struct thread *sleeper;

	open_pool(1);
	sleeper = thread_start(use_then_rest, &variant);
	wait_until(resting.waiting == 1);
	assert_pool_holds(1);
	gate_open(&resting);
	thread_join(sleeper);
	close_pool();
}

TEST_COLD_AND_WARM(an_object_cached_by_a_thread_that_has_gone_can_be_claimed_without_waiting)
{
	open_pool(1);
	gate_open(&resting);
	for (int i = 0; i < 3; i++) {
		thread_join(thread_start(use_then_rest, &variant));
		assert_pool_holds(1);
	}
	close_pool();
}

TEST(objects_cached_by_many_threads_can_all_be_claimed_without_waiting)
{
	struct thread *sleepers[70];
	int warm = true;

	open_pool(length_of(sleepers));
	for (size_t i = 0; i < length_of(sleepers); i++) {
		sleepers[i] = thread_start(use_then_rest, &warm);
		wait_until(resting.waiting == i + 1);
	}
	assert_pool_holds(length_of(sleepers));
	gate_open(&resting);
	for (size_t i = 0; i < length_of(sleepers); i++)
		thread_join(sleepers[i]);
	close_pool();
}

/* A fork that lands while a child is starting a pool afresh. The linker sends munmap() here. */
#include <sys/mman.h>

#include "fixture.h"

__typeof__(munmap) __real_munmap, __wrap_munmap;

static atomic_bool forks_after_unmapping;

static void use_and_destroy(void)
{
	use_once();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

/* Another thread's fork() would copy the process in just this state. */
int __wrap_munmap(void *at, size_t size)
{
	const int result = __real_munmap(at, size);

	if (atomic_exchange(&forks_after_unmapping, false))
		in_child(use_and_destroy);
	return result;
}

static void fork_while_starting_afresh(void)
{
	forks_after_unmapping = true;
	use_once();
	ck_assert(!forks_after_unmapping);
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
}

TEST(a_grandchild_forked_as_the_child_drops_its_parents_events_can_use_the_pool)
{
	config.listeners = &(struct weir_listener){.on_event = ignore_event};
	config.listener_count = 1;
	open_pool(1);
	in_child(fork_while_starting_afresh);
	close_pool();
}

/* Spinning, parkers and bells. */
#include "base/park.h"
#include "base/clock.h"
#include "support/test.h"

static struct weir_parker parker;
static atomic_bool was_woken;

static void park_for_a_second(void *unused)
{
	(void)unused;
	was_woken = weir__park(&parker, weir__deadline(weir_seconds(1)));
}

TEST(a_parked_thread_leaves_at_its_deadline_and_not_before)
{
	struct thread *sleeper;

	clock_freeze();
	sleeper = thread_start(park_for_a_second, NULL);
	clock_run_for((weir_duration){WEIR_SECOND - 1});
	ck_assert(!thread_is_done(sleeper));
	clock_advance(weir_ns(1));
	thread_join(sleeper);
	ck_assert(!was_woken);
}

TEST(a_parked_thread_leaves_when_it_is_woken)
{
	struct thread *sleeper;

	clock_freeze();
	sleeper = thread_start(park_for_a_second, NULL);
	settle();
	weir__unpark(&parker);
	thread_join(sleeper);
	ck_assert(was_woken);
}

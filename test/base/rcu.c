/* Read sections and deferred tasks. */
#include <stdlib.h>

#include "base/rcu.h"
#include "base/threads.h"
#include "support/test.h"

struct record {
	struct weir_task disposal;
	size_t serial;
};

static atomic_size_t freed;

static void free_record(struct weir_task *disposal)
{
	struct record *record = container_of(disposal, struct record, disposal);

	ck_assert_uint_eq(record->serial, freed);
	record->serial = SIZE_MAX;
	free(record);
	freed++;
}

static struct record *make_record(size_t serial)
{
	struct record *record = test_calloc(1, sizeof(*record));

	record->serial = serial;
	return record;
}

TEST(a_deferred_task_waits_for_the_outermost_read_section)
{
	assert_ok(weir__threads_acquire());
	weir__rcu_read_lock();
	weir__rcu_read_lock();
	weir__rcu_defer(&make_record(0)->disposal, free_record);
	weir__rcu_read_unlock();
	/* The worker naps each time that it finds a reader. */
	wait_until(freed || count_context_switches("weir-worker") >= 5);
	ck_assert_uint_eq(freed, 0);
	weir__rcu_read_unlock();
	wait_until(freed == 1);
	weir__threads_release();
}

TEST(deferred_tasks_have_all_run_in_order_when_the_last_user_leaves)
{
	assert_ok(weir__threads_acquire());
	for (size_t i = 0; i < 10000; i++)
		weir__rcu_defer(&make_record(i)->disposal, free_record);
	weir__threads_release();
	ck_assert_uint_eq(freed, 10000);
}

static _Atomic(struct record *) current;

static void read_or_replace(void *unused, size_t index)
{
	const size_t rounds = 20000;
	size_t seen = 0;

	(void)unused;
	for (size_t i = 1; index == 0 && i <= rounds; i++)
		weir__rcu_defer(&atomic_exchange(&current, make_record(i))->disposal, free_record);
	while (seen < rounds) {
		weir__rcu_read_lock();
		seen = atomic_load_explicit(&current, memory_order_acquire)->serial;
		weir__rcu_read_unlock();
	}
	ck_assert_uint_eq(seen, rounds);
}

TEST(readers_never_see_a_record_that_has_been_freed)
{
	current = make_record(0);
	assert_ok(weir__threads_acquire());
	threads_run(3, read_or_replace, NULL);
	weir__threads_release();
	free(current);
}

/* The test allocator. */
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"

void record_most(atomic_size_t *most, size_t value)
{
	size_t seen = *most;

	while (seen < value && !atomic_compare_exchange_weak(most, &seen, value))
		;
}

int test_allocate(void *context, void **object)
{
	struct test_allocator *allocator = context;
	const size_t serial = ++allocator->attempts;
	struct test_object *made;
	int error;

	record_most(&allocator->largest_footprint, ++allocator->footprint);
	record_most(&allocator->most_calls, ++allocator->calls);
	gate_pass(&allocator->allocating);
	clock_sleep((weir_duration){allocator->delay});
	error = allocator->fail_with;
	allocator->calls--;
	if (error) {
		allocator->footprint--;
		allocator->failed++;
		return weir_fail(error, TEST_ALLOCATOR_MESSAGE);
	}
	made = test_calloc(1, sizeof(*made));
	*made = (struct test_object){.allocator = allocator, .serial = serial, .process = getpid()};
	*object = made;
	allocator->allocated++;
	return 0;
}

void test_deallocate(void *context, void *object)
{
	struct test_allocator *allocator = context;
	struct test_object *doomed = object;

	ck_assert_msg(doomed->allocator == allocator, "deallocated twice, or by a stranger");
	ck_assert_msg(!doomed->in_use, "deallocated while in use");
	ck_assert_msg(doomed->process == getpid(), "deallocated in a forked child");
	doomed->allocator = NULL;
	record_most(&allocator->most_calls, ++allocator->calls);
	gate_pass(&allocator->deallocating);
	free(doomed);
	allocator->calls--;
	allocator->footprint--;
	allocator->deallocated++;
}

static void count_freed_context(void *context)
{
	struct test_allocator *allocator = context;

	allocator->contexts_freed++;
}

struct weir_pool_config test_allocator_config(struct test_allocator *allocator, size_t size)
{
	return (struct weir_pool_config){.context = allocator,
					 .free_context = count_freed_context,
					 .allocate = test_allocate,
					 .deallocate = test_deallocate,
					 .size = size};
}

bool expire_none(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return false;
}

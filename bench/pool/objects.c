/* The objects that every contender pools. */
#include <stdlib.h>

#include "pool/common.h"

struct pool_state *pool_state_create(size_t size)
{
	struct pool_state *state = bench_allocate(1, sizeof(*state));

	state->objects = bench_allocate(size, sizeof(*state->objects));
	state->object_count = size;
	return state;
}

void pool_state_free(struct pool_state *state)
{
	free(state->objects);
	free(state->leases);
	free(state);
}

/* The array runs out only in a run so long that objects reach their age limit. */
struct pool_object *pool_object_make(struct pool_state *state)
{
	const size_t next = atomic_fetch_add(&state->objects_made, 1);
	struct pool_object *object = next < state->object_count
					     ? &state->objects[next]
					     : bench_allocate(1, sizeof(*object));

	object->made = bench_read_clock(CLOCK_MONOTONIC_COARSE);
	return object;
}

void pool_object_free(struct pool_state *state, struct pool_object *object)
{
	if ((uintptr_t)object - (uintptr_t)state->objects >= state->object_count * sizeof(*object))
		free(object);
}

/* The pool, objects and moves of the scenarios. The build makes BIAS_PATIENCE small. */
#include "model/scenarios/stage.h"

#include <stdlib.h>

#define MOST_OBJECTS 4

/* The build puts thread-local data in this section, for the checker to swap. */
extern char __start_locals[], __stop_locals[];
extern char *const model_locals[];
char *const model_locals[] = {__start_locals, __stop_locals};

struct weir_pool *pool;
unsigned claims, claims_read, allocated, deallocated;
unsigned failures_to_come;
struct weir_lease held, second_held;

static int allocate(void *context, void **made)
{
	struct object *object;

	(void)context;
	if (failures_to_come) {
		failures_to_come--;
		return -EIO;
	}
	object = calloc(1, sizeof(*object));
	object->serial = model_add(&allocated, 1);
	*made = object;
	return 0;
}

static int reset(void *context, void *subject)
{
	struct object *object = subject;

	(void)context;
	model_assert(!object->is_held && !model_add(&object->interruptions, 0));
	object->is_held = false;
	return 0;
}

static void deallocate(void *context, void *subject)
{
	struct object *object = subject;

	(void)context;
	model_assert(!object->is_held);
	free(object);
	model_add(&deallocated, 1);
}

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	const struct object *object = weir_slot_object(slot);

	(void)context;
	model_assert(!object->is_held);
	return false;
}

struct weir_pool_config any_config(size_t size)
{
	const unsigned kind = model_choose(4);

	return (struct weir_pool_config){.size = size,
					 .reset = kind == 0 ? reset : NULL,
					 .has_expired = kind == 1 ? has_expired : NULL};
}

void open_pool(struct weir_pool_config config)
{
	config.name = "model";
	config.allocate = allocate;
	config.deallocate = deallocate;
	config.max_pending_events = 16;
	model_assert(weir_pool_create(&pool, &config) == 0);
	model_assert(weir_pool_await_ready(pool, FOR_EVER) == 0);
}

void open_one(void)
{
	open_pool(any_config(1));
}

void open_two(void)
{
	open_pool(any_config(2));
}

void destroy_pool(void)
{
	model_assert(weir_pool_destroy(pool, FOR_EVER) == 0);
	model_assert(model_add(&allocated, 0) == model_add(&deallocated, 0));
}

void close_pool(void)
{
	struct weir_lease leases[MOST_OBJECTS];
	struct weir_pool_stats stats;

	model_assert(weir_pool_get_stats(pool, &stats) == 0);
	model_assert(stats.claims == (claims > claims_read ? claims : claims_read));
	model_assert(!stats.waiting && !stats.claimed && !stats.revoked);
	model_assert(stats.live == allocated - deallocated);
	model_assert(stats.live >= stats.target && stats.live <= MOST_OBJECTS);
	for (size_t i = 0; i < stats.live; i++)
		model_assert(claim(NO_WAIT, &leases[i]) == 0);
	for (size_t i = 0; i < stats.live; i++)
		release(&leases[i]);
	destroy_pool();
}

void hold(const struct weir_lease *lease)
{
	struct object *object = lease->object;

	model_assert(!object->is_held);
	object->is_held = true;
	model_add(&claims, 1);
}

int claim(weir_duration timeout, struct weir_lease *lease)
{
	const int result = weir_claim(pool, timeout, lease);

	if (!result)
		hold(lease);
	return result;
}

static void end_lease(struct weir_lease *lease, int (*end)(struct weir_lease *lease))
{
	struct object *object = lease->object;

	if (object)
		object->is_held = false;
	model_assert(end(lease) == 0);
}

void release(struct weir_lease *lease)
{
	end_lease(lease, weir_release);
}

void discard(struct weir_lease *lease)
{
	end_lease(lease, weir_discard);
}

void try_to_borrow(void)
{
	struct weir_lease lease;
	const int result = claim(NO_WAIT, &lease);

	model_assert(result == 0 || result == -ETIMEDOUT);
	release(&lease);
}

void borrow(void)
{
	struct weir_lease lease;

	model_assert(claim(FOR_EVER, &lease) == 0);
	release(&lease);
}

static void practise(unsigned times)
{
	while (times--)
		try_to_borrow();
}

void earn_bias(void)
{
	practise(BIAS_PATIENCE);
}

void warm_up(void)
{
	static const unsigned times[] = {1, BIAS_PATIENCE - 1, BIAS_PATIENCE};

	practise(times[model_choose(length_of(times))]);
}

void take_held(void)
{
	warm_up();
	model_assert(claim(NO_WAIT, &held) == 0);
}

void take_both(void)
{
	take_held();
	model_assert(claim(NO_WAIT, &second_held) == 0);
}

void release_both(void)
{
	release(&held);
	release(&second_held);
}

void release_held(void)
{
	release(&held);
}

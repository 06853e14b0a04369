/* The pool that most tests share. */
#include "fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct test_allocator allocator;
struct weir_pool *pool;
struct weir_pool_config config;

__attribute__((constructor)) static void use_test_allocator(void)
{
	config = test_allocator_config(&allocator, 0);
}

void start_pool(size_t size)
{
	clock_freeze();
	config.size = size;
	assert_ok(weir_pool_create(&pool, &config));
	settle();
}

void open_pool(size_t size)
{
	start_pool(size);
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
}

void start_failing_pool(size_t size)
{
	allocator.fail_with = -ECONNREFUSED;
	start_pool(size);
}

void close_pool(void)
{
	clock_thaw();
	assert_ok(weir_pool_destroy(pool, HANG_GUARD));
	ck_assert_uint_eq(allocator.deallocated, allocator.allocated);
	if (config.free_context)
		ck_assert_uint_eq(allocator.contexts_freed, 1);
}

void await_the_end(void)
{
	wait_until(allocator.contexts_freed == 1);
	ck_assert_uint_eq(allocator.deallocated, allocator.allocated);
}

struct weir_pool_stats stats(void)
{
	struct weir_pool_stats figures;

	assert_ok(weir_pool_get_stats(pool, &figures));
	return figures;
}

void resize(size_t size)
{
	assert_ok(weir_pool_set_target_size(pool, size));
	ck_assert_uint_eq(weir_pool_get_target_size(pool), size);
	settle();
}

struct weir_lease claim(void)
{
	struct weir_lease lease;

	assert_ok(weir_claim(pool, HANG_GUARD, &lease));
	return lease;
}

void release(struct weir_lease *lease)
{
	assert_ok(weir_release(lease));
}

void claim_many(struct weir_lease *leases, size_t count)
{
	for (size_t i = 0; i < count; i++)
		leases[i] = claim();
}

void release_many(struct weir_lease *leases, size_t count)
{
	for (size_t i = 0; i < count; i++)
		release(&leases[i]);
}

size_t serial_of(const struct weir_lease *lease)
{
	return ((const struct test_object *)lease->object)->serial;
}

size_t use_once(void)
{
	struct weir_lease lease = claim();
	const size_t serial = serial_of(&lease);

	release(&lease);
	return serial;
}

size_t warm_up_if(bool warm)
{
	const size_t claims = warm ? WARM_UP_CLAIMS : 0;

	for (size_t i = 0; i < claims; i++) {
		struct weir_lease lease = claim();

		release(&lease);
	}
	return claims;
}

void assert_nothing_is_idle(void)
{
	struct weir_lease lease;

	assert_fails(weir_claim(pool, NO_WAIT, &lease), -ETIMEDOUT, "");
}

void assert_pool_holds(size_t count)
{
	struct weir_lease *leases = test_calloc(count + 1, sizeof(*leases));

	settle();
	ck_assert_uint_eq(stats().idle, count);
	ck_assert_uint_eq(stats().live, count);
	for (size_t i = 0; i < count; i++) {
		assert_ok(weir_claim(pool, NO_WAIT, &leases[i]));
		for (size_t j = 0; j < i; j++)
			if (leases[j].object == leases[i].object)
				ck_abort_msg("one object was lent twice");
	}
	if (!config.burst)
		assert_nothing_is_idle();
	release_many(leases, count);
	free(leases);
}

void use_object(void *object)
{
	volatile struct test_object *used = object;

	if (used->in_use)
		ck_abort_msg("object %zu has two holders", used->serial);
	used->in_use = true;
	used->value++;
	used->in_use = false;
}

bool expire_any(void *context, const struct weir_slot_info *slot)
{
	(void)context, (void)slot;
	return true;
}

bool revoke_any(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	return true;
}

void ignore_holder(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
}

void ignore_event(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
}

void release_lease(void *lease)
{
	release(lease);
}

void release_stale(void *lease)
{
	struct weir_lease copy = *(struct weir_lease *)lease;

	assert_fails(weir_release(&copy), -ESTALE, "");
}

void discard_lease(void *lease)
{
	assert_ok(weir_discard(lease));
}

void pass_gate(void *gate)
{
	gate_pass(gate);
}

void raise_flag(void *flag)
{
	*(atomic_bool *)flag = true;
}

void find_nothing_idle(void *unused)
{
	(void)unused;
	assert_nothing_is_idle();
}

void use_once_here(void *unused)
{
	(void)unused;
	use_once();
}

void use_often(void *unused, size_t index)
{
	(void)unused, (void)index;
	for (int i = 0; i < WARM_UP_CLAIMS; i++) {
		struct weir_lease lease = claim();

		use_object(lease.object);
		release(&lease);
	}
}

static void run_claimer(void *argument)
{
	struct claimer *claimer = argument;

	if (claimer->options.user || claimer->options.site)
		claimer->result =
			weir_claim_with(pool, claimer->timeout, &claimer->options, &claimer->lease);
	else
		claimer->result = weir_claim(pool, claimer->timeout, &claimer->lease);
	claimer->error.cause = weir_error_cause();
	snprintf(claimer->error.message, sizeof(claimer->error.message), "%s",
		 weir_error_message());
}

void claimer_start(struct claimer *claimer, weir_duration timeout)
{
	claimer->timeout = timeout;
	claimer->thread = thread_start(run_claimer, claimer);
	settle();
}

bool claimer_waits(const struct claimer *claimer)
{
	settle();
	return !thread_is_done(claimer->thread);
}

static struct gate suspension;

static void stay_suspended(int signal_number)
{
	(void)signal_number;
	gate_pass(&suspension);
}

void claimer_suspend(const struct claimer *claimer)
{
	assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_suspended}, NULL));
	gate_close(&suspension);
	thread_signal(claimer->thread, SIGUSR1);
	wait_until(suspension.waiting == 1);
}

void claimer_resume(void)
{
	gate_open(&suspension);
}

int claimer_finish(struct claimer *claimer)
{
	wait_until(thread_is_done(claimer->thread));
	thread_join(claimer->thread);
	if (!claimer->result)
		return 0;
	ck_assert_ptr_null(claimer->lease.object);
	return weir__fail_because(claimer->result, claimer->error.cause, "%s",
				  claimer->error.message);
}

size_t claimer_finish_and_release(struct claimer *claimer)
{
	size_t serial;

	assert_ok(claimer_finish(claimer));
	serial = serial_of(&claimer->lease);
	release(&claimer->lease);
	return serial;
}

int claim_in_vain(weir_duration timeout)
{
	struct claimer claimer = {0};

	claimer_start(&claimer, timeout);
	clock_run_for(timeout);
	ck_assert(!claimer_waits(&claimer));
	ck_assert_int_lt(claimer.result, 0);
	return claimer_finish(&claimer);
}

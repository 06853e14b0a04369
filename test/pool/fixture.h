/* One pool over the test allocator, on a frozen clock, and short ways to use it. */
#ifndef WEIR_TEST_POOL_FIXTURE_H
#define WEIR_TEST_POOL_FIXTURE_H

#include <weir/events.h>
#include <weir/lease.h>
#include <weir/pool.h>

#include "base/error.h"
#include "support/test.h"

/* The longest that a kernel tick lasts, and so the leeway in ages and idle times. */
#define TICK (10 * WEIR_MILLISECOND)
#define FOR_EVER ((weir_duration){INT64_MAX})

/* Enough claims in a row for a thread to earn a bias on a slot, and so the fast path. */
#define WARM_UP_CLAIMS 1100

/* Runs twice: the second time, warm_up_if(variant) takes effect. */
#define TEST_COLD_AND_WARM(sentence) TEST_EACH(sentence, 2)

extern struct test_allocator allocator;
extern struct weir_pool *pool;
/* Starts out with the test allocator, and no size. */
extern struct weir_pool_config config;

/* Freezes the clock, creates `pool` from `config`, and lets it do all that it can. */
void start_pool(size_t size);
/* The same, over an allocator that fails with -ECONNREFUSED. */
void start_failing_pool(size_t size);
/* start_pool(), and it must reach its target. */
void open_pool(size_t size);
/* Destroys it, and checks that every object was deallocated and the context freed. */
void close_pool(void);
/* The same checks, once a pool whose handle is gone has ended by itself. */
void await_the_end(void);

struct weir_pool_stats stats(void);
/* Sets the target, and lets the pool do all that it can. */
void resize(size_t size);

/* These must succeed. */
struct weir_lease claim(void);
void release(struct weir_lease *lease);
void claim_many(struct weir_lease *leases, size_t count);
void release_many(struct weir_lease *leases, size_t count);
/* Claims and releases, and returns the object's serial number. */
size_t use_once(void);
/* Returns how many claims it made. */
size_t warm_up_if(bool warm);

size_t serial_of(const struct weir_lease *lease);
void assert_nothing_is_idle(void);
/* All `count` objects can be claimed at once, they differ, and there is no other. */
void assert_pool_holds(size_t count);

/* Fails the test if another thread has the object meanwhile, and adds one to its value. */
void use_object(void *object);

/* Callbacks and thread bodies that many tests need. */
bool expire_any(void *context, const struct weir_slot_info *slot);
bool revoke_any(void *context, const struct weir_holder *holder);
void ignore_holder(void *context, const struct weir_holder *holder);
void ignore_event(void *context, const struct weir_event *event);
void release_lease(void *lease);
void discard_lease(void *lease);
/* A copy of the lease must be refused. */
void release_stale(void *lease);
void pass_gate(void *gate);
void raise_flag(void *flag);
void find_nothing_idle(void *unused);
void use_once_here(void *unused);
/* For threads_run(): WARM_UP_CLAIMS claims, each with use_object(). */
void use_often(void *unused, size_t index);

/* A blocking claim on another thread, which exits with the lease still out. */
struct claimer {
	struct thread *thread;
	weir_duration timeout;
	struct weir_claim_options options;
	struct weir_lease lease;
	int result;
	struct weir_error error;
};

/* Returns once the claim has ended or is asleep. */
void claimer_start(struct claimer *claimer, weir_duration timeout);
bool claimer_waits(const struct claimer *claimer);
/* Holds a waiting claim up in a signal handler, so that it acts on no wake-up. One at a time. */
void claimer_suspend(const struct claimer *claimer);
void claimer_resume(void);
/* Joins it, and returns its result with its message and cause made this thread's. */
int claimer_finish(struct claimer *claimer);
/* It must get an object, which is then released. Returns its serial number. */
size_t claimer_finish_and_release(struct claimer *claimer);

/* Claims on another thread, while the clock runs for `timeout`. The claim must fail. */
int claim_in_vain(weir_duration timeout);

#endif

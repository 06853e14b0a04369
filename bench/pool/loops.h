/*
 * The pool's timed loops. A claim and release can take 3 ns, so a call through
 * a pointer would be a large part of it: each contender includes this file, and
 * gets its own copy of the loops, as set_up(), run() and tear_down().
 *
 * Before including it, define `struct lease`, or `lease` as a macro for another
 * tag, with a member `void *object`. Then define the functions declared below.
 */
#ifndef BENCH_POOL_LOOPS_H
#define BENCH_POOL_LOOPS_H

#include <sched.h>
#include <stdlib.h>

#include "pool/common.h"

/* Returns a full pool of objects from pool_object_make(). */
static void *create(const struct bench_trial *trial);
static void destroy(void *pool);
/*
 * Both die if they fail. `lane` differs for each claim that may be held at once
 * in solo, checked and nested; a real pool has no use for it.
 */
BENCH_INLINE void claim(void *pool, size_t lane, struct lease *lease);
BENCH_INLINE void release(void *pool, struct lease *lease);

/* Defines `name`, in which a hold time of zero is a constant and so costs nothing. */
#define SPECIALISE(name, loop)                                                                     \
	static void name(struct bench_thread *thread)                                              \
	{                                                                                          \
		const int64_t span = thread->trial->settings.hold;                                 \
                                                                                                   \
		thread->operations = span ? loop(thread, span, 1) : loop(thread, 0, POOL_BATCH);   \
	}                                                                                          \
	struct bench_swallow_semicolon

BENCH_INLINE void hold(int64_t span)
{
	if (span)
		pool_spin(bench_now(), span);
}

/* What the user of a pool without has_expired has to write. */
BENCH_INLINE void check_expiry(struct pool_object *object)
{
	const int64_t age = bench_read_clock(CLOCK_MONOTONIC_COARSE) - object->made;

	if (pool_is_worn_out(age, object->claims++))
		bench_die("an object has expired");
}

BENCH_INLINE uint64_t one_at_a_time(struct bench_thread *thread, int64_t span, unsigned batch,
				    bool checking)
{
	void *const pool = pool_of(thread);
	const size_t lane = thread->index * POOL_DEPTH;
	uint64_t done = 0;

	do {
		for (unsigned left = batch; left; left--) {
			struct lease lease;

			claim(pool, lane, &lease);
			if (checking)
				check_expiry(lease.object);
			pool_use(lease.object, left);
			hold(span);
			release(pool, &lease);
		}
		done += batch;
	} while (bench_running(thread));
	return done;
}

BENCH_INLINE uint64_t solo_loop(struct bench_thread *thread, int64_t span, unsigned batch)
{
	return one_at_a_time(thread, span, batch, false);
}

BENCH_INLINE uint64_t checked_loop(struct bench_thread *thread, int64_t span, unsigned batch)
{
	return one_at_a_time(thread, span, batch, true);
}

BENCH_INLINE uint64_t nested_loop(struct bench_thread *thread, int64_t span, unsigned batch)
{
	void *const pool = pool_of(thread);
	const size_t lane = thread->index * POOL_DEPTH;
	uint64_t done = 0;

	do {
		for (unsigned left = batch; left; left--) {
			struct lease leases[POOL_DEPTH];

#pragma GCC unroll 4
			for (size_t i = 0; i < POOL_DEPTH; i++) {
				claim(pool, lane + i, &leases[i]);
				pool_use(leases[i].object, left);
			}
			hold(span);
#pragma GCC unroll 4
			for (size_t i = POOL_DEPTH; i > 0; i--)
				release(pool, &leases[i - 1]);
		}
		done += batch * POOL_DEPTH;
	} while (bench_running(thread));
	return done;
}

SPECIALISE(solo, solo_loop);
SPECIALISE(checked, checked_loop);
SPECIALISE(nested, nested_loop);

/* crowd and queue, which time every claim. */
BENCH_INLINE void contend(struct bench_thread *thread, bool sleeping)
{
	void *const pool = pool_of(thread);
	const int64_t span = thread->trial->settings.hold;

	do {
		const int64_t asked = bench_now();
		struct lease lease;
		int64_t granted;

		claim(pool, 0, &lease);
		granted = bench_now();
		pool_use(lease.object, thread->operations++);
		if (sleeping)
			bench_sleep(span);
		else
			pool_spin(granted, span);
		release(pool, &lease);
		bench_waits_record(&thread->waits, granted - asked);
	} while (bench_running(thread));
}

static void crowd(struct bench_thread *thread)
{
	contend(thread, false);
}

static void queue(struct bench_thread *thread)
{
	contend(thread, true);
}

/* handoff: each even thread claims, and the next one releases. */

#define RING_CELLS 64

struct ring {
	/* Each is stored with release by one end, and loaded with acquire by the other. */
	_Alignas(BENCH_APART) _Atomic uint64_t written;
	_Alignas(BENCH_APART) _Atomic uint64_t read;
	_Alignas(BENCH_APART) struct lease cells[RING_CELLS];
};

/* Spins until the other end's counter reaches `least`; it yields in case they share a core. */
BENCH_INLINE uint64_t await_counter(_Atomic uint64_t *counter, uint64_t least)
{
	for (unsigned spins = 1;; spins++) {
		const uint64_t seen = atomic_load_explicit(counter, memory_order_acquire);

		if (seen >= least)
			return seen;
		if (spins % 1024 == 0)
			sched_yield();
	}
}

/* A lease with no object ends the round. */
static void hand_over(struct bench_thread *thread, struct ring *ring)
{
	void *const pool = pool_of(thread);
	uint64_t written = 0, read = 0;

	for (bool running = true; running;) {
		struct lease lease = {0};

		running = written % RING_CELLS || !written || bench_running(thread);
		if (running) {
			claim(pool, 0, &lease);
			pool_use(lease.object, written);
		}
		if (written - read == RING_CELLS)
			read = await_counter(&ring->read, read + 1);
		ring->cells[written % RING_CELLS] = lease;
		atomic_store_explicit(&ring->written, ++written, memory_order_release);
	}
	thread->operations = written - 1;
}

static void take_over(struct bench_thread *thread, struct ring *ring)
{
	void *const pool = pool_of(thread);
	const int64_t span = thread->trial->settings.hold;

	for (uint64_t written = 0, read = 0;;) {
		struct lease lease;

		if (read == written)
			written = await_counter(&ring->written, read + 1);
		lease = ring->cells[read % RING_CELLS];
		atomic_store_explicit(&ring->read, ++read, memory_order_release);
		if (!lease.object)
			return;
		hold(span);
		release(pool, &lease);
	}
}

static void handoff(struct bench_thread *thread)
{
	const struct pool_state *state = thread->trial->state;
	struct ring *ring = (struct ring *)state->rings + thread->index / 2;

	if (thread->index % 2)
		take_over(thread, ring);
	else
		hand_over(thread, ring);
}

static void run_handoff(struct bench_trial *trial, struct bench_round *round)
{
	struct pool_state *state = trial->state;

	state->rings = bench_allocate(trial->settings.threads / 2, sizeof(struct ring));
	bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, handoff, round);
	round->most_served = 0; /* half the threads never claim, so fairness means nothing */
	free(state->rings);
}

/* full: each thread holds an equal share of the pool, and churns it. */

#define CHURN 64

/* Knuth's 64-bit linear congruential generator, scaled to a number below `limit`. */
BENCH_INLINE size_t random_below(uint64_t *seed, size_t limit)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (size_t)(((*seed >> 32) * limit) >> 32);
}

BENCH_INLINE void churn(struct bench_thread *thread, bool timing)
{
	const struct pool_state *state = thread->trial->state;
	void *const pool = state->pool;
	const size_t share = thread->trial->settings.size / thread->trial->settings.threads;
	const size_t count = share < CHURN ? share : CHURN;
	struct lease *const leases = (struct lease *)state->leases + thread->index * share;
	uint64_t seed = (uint64_t)bench_now(), done = 0;

	do {
		struct lease *chosen[CHURN];

		for (size_t i = 0; i < count; i++) {
			do
				chosen[i] = &leases[random_below(&seed, share)];
			while (!chosen[i]->object);
			release(pool, chosen[i]);
			chosen[i]->object = NULL;
		}
		for (size_t i = 0; i < count; i++) {
			const int64_t asked = timing ? bench_now() : 0;

			claim(pool, 0, chosen[i]);
			if (timing)
				bench_waits_record(&thread->waits, bench_now() - asked);
			pool_use(chosen[i]->object, i);
		}
		done += count;
	} while (bench_running(thread));
	thread->operations = done;
}

static void full(struct bench_thread *thread)
{
	churn(thread, false);
}

static void full_timing_claims(struct bench_thread *thread)
{
	churn(thread, true);
}

/* Reading the clock would spoil the rate, so the waits come from a pass of their own. */
static void run_full(struct bench_trial *trial, struct bench_round *round)
{
	struct bench_round timed = {0};

	trial->duration /= 2;
	bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, full, round);
	bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, full_timing_claims,
			  &timed);
	round->waits = timed.waits;
}

static void claim_all(struct pool_state *state)
{
	for (size_t i = 0; i < state->object_count; i++)
		claim(state->pool, 0, (struct lease *)state->leases + i);
}

static void release_all(struct pool_state *state)
{
	for (size_t i = 0; i < state->object_count; i++)
		release(state->pool, (struct lease *)state->leases + i);
}

/* The objects and leases are resident already, so all growth is the pool's own. */
static void run_memory(struct bench_trial *trial, struct bench_round *round)
{
	struct pool_state *state = trial->state;
	const size_t resident = bench_resident_bytes(0);
	const int64_t cpu = bench_cpu_time(0), start = bench_now();

	state->pool = create(trial);
	round->elapsed = bench_now() - start;
	round->cpu = bench_cpu_time(0) - cpu;
	round->operations = state->object_count;
	claim_all(state);
	release_all(state);
	round->bytes =
		((double)bench_resident_bytes(0) - (double)resident) / (double)state->object_count;
}

static void set_up(struct bench_trial *trial)
{
	const enum pool_loop loop = plan_of(trial->workload)->loop;
	struct pool_state *state = pool_state_create(trial->settings.size);

	trial->state = state;
	if (loop == POOL_FULL || loop == POOL_MEMORY)
		state->leases = bench_allocate(trial->settings.size, sizeof(struct lease));
	if (loop != POOL_MEMORY)
		state->pool = create(trial);
	if (loop == POOL_FULL)
		claim_all(state);
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	static void (*const bodies[])(struct bench_thread *) = {
		[POOL_SOLO] = solo,   [POOL_CHECKED] = checked, [POOL_NESTED] = nested,
		[POOL_CROWD] = crowd, [POOL_QUEUE] = queue,
	};
	const enum pool_loop loop = plan_of(trial->workload)->loop;

	if (loop == POOL_HANDOFF)
		run_handoff(trial, round);
	else if (loop == POOL_FULL)
		run_full(trial, round);
	else if (loop == POOL_MEMORY)
		run_memory(trial, round);
	else
		bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, bodies[loop],
				  round);
}

/* run(), for a contender whose caller has no expiry to check. */
static inline void run_unchecked(struct bench_trial *trial, struct bench_round *round)
{
	if (plan_of(trial->workload)->loop == POOL_CHECKED)
		bench_run_threads(trial, trial->settings.threads, BENCH_SPREAD_OUT, solo, round);
	else
		run(trial, round);
}

static void tear_down(struct bench_trial *trial)
{
	struct pool_state *state = trial->state;

	if (plan_of(trial->workload)->loop == POOL_FULL)
		release_all(state);
	destroy(state->pool);
	pool_state_free(state);
}

#endif

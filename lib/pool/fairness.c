/*
 * A waiter may be overtaken for a millisecond. A long queue cannot pass in that
 * time, as each hand-over is a thread switch: every waiter would be due, and
 * the pool would stay at the speed of the scheduler. So a claim that joins a
 * long queue allows a turn for each claim ahead of it.
 */
#include "pool/fairness.h"

#include "base/clock.h"
#include "base/threads.h"
#include "pool/self.h"

#define LEAST_GRACE WEIR_MILLISECOND
#define MOST_GRACE (50 * WEIR_MILLISECOND)
/* About ten thread switches. */
#define TURN (100 * WEIR_MICROSECOND)

/* Releases this close together share one reading of the clock, which costs as much as they do. */
#define BRISK_SPAN (20 * WEIR_MICROSECOND)
#define BRISK_RELEASES 8

/* As of the first long queue: asking is a system call. */
static unsigned count_cores(void)
{
	static atomic_uint cores;

	if (unlikely(!atomic_load_explicit(&cores, memory_order_relaxed)))
		atomic_store_explicit(&cores, weir__usable_cores(), memory_order_relaxed);
	return atomic_load_explicit(&cores, memory_order_relaxed);
}

/* How many turns can be under way at once. */
static int64_t count_lanes(const struct weir_pool *pool)
{
	const size_t alive = pool_alive(pool), cores = count_cores();
	const size_t lanes = alive < cores ? alive : cores;

	return lanes ? (int64_t)lanes : 1;
}

/*
 * One turn after the claim before it. Claims that joined together would otherwise
 * fall due together, and the last of them would have all their turns, every time.
 */
static int64_t grace_in_long_queue(const struct weir_pool *pool, int64_t now, int64_t ahead)
{
	const int64_t turn = weir__earlier(TURN / count_lanes(pool), MOST_GRACE / ahead);
	const int64_t last_due_at =
		atomic_load_explicit(&pool->queue.last_due_at, memory_order_relaxed);

	return weir__earlier(ahead * turn, last_due_at + turn - now);
}

static int64_t end_of_grace(int64_t now, int64_t grace)
{
	return now + (grace > LEAST_GRACE ? grace : LEAST_GRACE);
}

struct due weir__fairness_due(const struct weir_pool *pool, int64_t now, int64_t deadline)
{
	const int64_t ahead = (int64_t)pool_waiting(pool);
	const int64_t grace =
		ahead * TURN > LEAST_GRACE ? grace_in_long_queue(pool, now, ahead) : 0;
	/* Being overtaken must not be what makes a claim time out. */
	const int64_t most = weir__earlier(MOST_GRACE, (deadline - now) / 2);

	return (struct due){.at = end_of_grace(now, weir__earlier(grace, most)),
			    .all_by = end_of_grace(now, most)};
}

/* The coarse clock ends a reading's use, in case the thread has slowed down since. */
bool weir__fairness_is_due(int64_t due_at)
{
	struct clock_reading *reading = &weir__self.reading;
	const uint32_t tick = (uint32_t)weir__clock_coarse();

	if (reading->uses_left && reading->tick == tick) {
		reading->uses_left--;
	} else {
		const int64_t now = weir__clock_now();

		*reading = (struct clock_reading){
			.now = now,
			.tick = tick,
			.uses_left = now - reading->now < BRISK_SPAN ? BRISK_RELEASES - 1 : 0};
	}
	return reading->now >= due_at;
}

/*
 * Runs the ready thread of highest priority, and now and then draws a new
 * priority for it. So some threads stand still for very long, which a fresh
 * choice at each step would almost never bring about.
 */
#include <setjmp.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/checker.h"

#define DIRECTOR 0
#define MOST_STEPS 50000
/* Time never gets this far into the race, so a longer timeout rescues no sleeper. */
#define RACE_TIME (900 * WEIR_MILLISECOND)
/* The end of that time passes only while all sleep, so that brief waits can still end. */
#define CALM_TIME (RACE_TIME / 2)

bool is_racing;
unsigned running;
unsigned execution;
int64_t now;
bool has_membarrier;

static struct thread {
	enum {
		UNUSED,
		READY,
		BLOCKED,
		ENDED
	} state;
	unsigned priority;
	const void *key;
	int64_t deadline;
	void *(*body)(void *argument);
	void *argument;
	uint64_t *baton; /* carries the ordering of creation and joining */
} threads[RELACY_THREADS];

static jmp_buf exits[RELACY_THREADS];
static const struct scenario *scenario;
static unsigned steps, switch_odds, time_odds;
static int64_t horizon;
static struct drand48_data chance;
static bool is_over;
static const char quiet, starting_gun;

unsigned model_choose(unsigned limit)
{
	long bits;

	lrand48_r(&chance, &bits);
	return (unsigned)((uint64_t)bits * limit >> 31);
}

static int64_t next_deadline(void)
{
	int64_t next = WEIR_NEVER;

	for (unsigned i = 0; i < RELACY_THREADS; i++)
		if (threads[i].state == BLOCKED)
			next = weir__earlier(next, threads[i].deadline);
	return next;
}

static void advance_to(int64_t time)
{
	now = time > now ? time : now;
	for (unsigned i = 0; i < RELACY_THREADS; i++)
		if (threads[i].state == BLOCKED && threads[i].deadline <= now)
			threads[i].state = READY;
}

void wake(const void *key)
{
	for (unsigned i = 0; i < RELACY_THREADS; i++)
		if (threads[i].state == BLOCKED && threads[i].key == key)
			threads[i].state = READY;
}

static const struct thread *most_urgent(void)
{
	const struct thread *best = NULL;

	for (const struct thread *thread = threads; thread < threads + RELACY_THREADS; thread++)
		if (thread->state == READY && (!best || thread->priority > best->priority))
			best = thread;
	return best;
}

static unsigned choose_thread(void)
{
	const struct thread *best = most_urgent();

	if (!best) {
		if (next_deadline() <= horizon)
			advance_to(next_deadline());
		else
			wake(&quiet);
		best = most_urgent();
	}
	if (!best)
		model_fail("every thread sleeps, outside the race");
	return (unsigned)(best - threads);
}

static void await_turn(unsigned self)
{
	while (running != self && !is_over)
		relacy_suspend();
	if (is_over)
		_longjmp(exits[self], 1);
}

static void reschedule(void)
{
	const unsigned self = running;

	running = choose_thread();
	if (running == self)
		return;
	memory_switch(self, running);
	relacy_resume(running);
	await_turn(self);
}

static void let_time_pass(void)
{
	const int64_t time = model_choose(2) ? next_deadline() : now + WEIR_MILLISECOND;

	if (time <= horizon - CALM_TIME)
		advance_to(time);
}

void step(void)
{
	if (!is_racing)
		return;
	if (++steps > MOST_STEPS)
		model_fail("the race never ends");
	if (time_odds && !model_choose(time_odds))
		let_time_pass();
	if (!model_choose(switch_odds))
		threads[running].priority = model_choose(INT32_MAX);
	reschedule();
}

bool block(const void *key, int64_t deadline)
{
	struct thread *self = &threads[running];

	if (now >= deadline)
		return false;
	self->state = BLOCKED;
	self->key = key;
	self->deadline = deadline;
	reschedule();
	return now < deadline;
}

static void pass_baton(const struct thread *thread, int order)
{
	memory_update(&(struct access){thread->baton, sizeof(*thread->baton), order, NULL}, 0);
}

unsigned spawn(void *(*body)(void *argument), void *argument)
{
	for (unsigned i = 0; i < RELACY_THREADS; i++) {
		if (threads[i].state != UNUSED)
			continue;
		threads[i] = (struct thread){
			.state = READY,
			.priority = model_choose(INT32_MAX),
			.body = body,
			.argument = argument,
			.baton = memory_take(sizeof(uint64_t), sizeof(uint64_t)),
		};
		pass_baton(&threads[i], memory_order_release);
		return i;
	}
	return 0;
}

bool is_alive(unsigned thread)
{
	return threads[thread].state == READY || threads[thread].state == BLOCKED;
}

bool join(unsigned thread, int64_t deadline)
{
	while (is_alive(thread))
		if (!block(&threads[thread], deadline))
			return false;
	pass_baton(&threads[thread], memory_order_acquire);
	return true;
}

static void *play_part(void *argument)
{
	const struct part *part = argument;

	if (part->prepare)
		part->prepare();
	block(&starting_gun, WEIR_NEVER);
	part->run();
	return NULL;
}

static void *direct(void *unused)
{
	struct part parts[MODEL_PARTS];
	unsigned players[MODEL_PARTS], count = 0;

	if (scenario->set_up)
		scenario->set_up();
	for (; count < MODEL_PARTS && scenario->parts[count].run; count++) {
		parts[count] = scenario->parts[count];
		players[count] = spawn(play_part, &parts[count]);
		block(&quiet, WEIR_NEVER);
		if (!players[count] || threads[players[count]].key != &starting_gun)
			model_fail("part %u did not get to the start", count);
	}
	is_racing = true;
	horizon = now + RACE_TIME;
	wake(&starting_gun);
	block(&quiet, WEIR_NEVER);
	is_racing = false;
	for (unsigned i = 0; i < count; i++)
		if (is_alive(players[i]))
			model_fail("part %u sleeps for ever", i);
	horizon = now + RACE_TIME;
	if (scenario->check)
		scenario->check();
	is_over = true;
	for (unsigned i = 0; i < RELACY_THREADS; i++)
		relacy_resume(i);
	return unused;
}

static void begin_execution(void)
{
	memory_reset();
	for (unsigned i = 0; i < RELACY_THREADS; i++)
		threads[i].state = UNUSED;
	execution++;
	steps = 0;
	switch_odds = 1U << model_choose(7);
	time_odds = model_choose(3) ? 4U << model_choose(6) : 0;
	has_membarrier = model_choose(4);
	now = horizon = WEIR_MINUTE;
	is_over = false;
	running = spawn(direct, NULL);
}

static void run_fiber(unsigned self)
{
	struct thread *thread = &threads[self];

	if (_setjmp(exits[self]))
		return;
	await_turn(self);
	pass_baton(thread, memory_order_acquire);
	thread->body(thread->argument);
	if (self == DIRECTOR)
		return;
	pass_baton(thread, memory_order_release);
	thread->state = ENDED;
	wake(thread);
	reschedule();
}

void search(const struct scenario *chosen, unsigned executions, unsigned seed)
{
	scenario = chosen;
	srand48_r(seed, &chance);
	relacy_run(executions, begin_execution, run_fiber);
}

unsigned model_add(unsigned *counter, unsigned more)
{
	step();
	*counter += more;
	wake(counter);
	return *counter;
}

void model_await(const unsigned *counter)
{
	while (!*counter)
		block(counter, WEIR_NEVER);
}

void model_sleep(int64_t span)
{
	block(NULL, now + span);
}

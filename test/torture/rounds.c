/* Draws each round's config, and takes its pool from creation through the phases to its end. */
#include <stdlib.h>

#include "torture/torture.h"

#define MOST_PHASES 6
#define MOST_STEPS 40

#define maybe(odds, value) (one_in(odds) ? (value) : 0)

static weir_duration maybe_span(uint64_t odds, int64_t limit)
{
	return (weir_duration){maybe(odds, draw_span(limit).ns)};
}

static void choose_allocator(struct round *round)
{
	struct weir_pool_config *config = &round->config;

	config->allocate = oracle_callbacks.allocate;
	config->deallocate = oracle_callbacks.deallocate;
	config->max_allocating = 1 + (unsigned)maybe(2, draw(3));
	if (round->is_stable)
		return;
	config->burst = maybe(3, 1 + draw(3));
	config->size -= config->burst && one_in(2);
	round->largest_target = config->size + maybe(2, 1 + draw(3));
	config->burst_idle = maybe_span(2, 4 * WEIR_MILLISECOND);
	config->max_age = maybe_span(4, 20 * WEIR_MILLISECOND);
	config->max_age.ns += config->max_age.ns ? 5 * WEIR_MILLISECOND : 0;
	config->max_claims = maybe(5, 1 + draw(one_in(2) ? 20 : 2000));
	config->reallocate = maybe(3, oracle_callbacks.reallocate);
	config->has_expired = maybe(4, oracle_callbacks.has_expired);
	config->is_broken = maybe(6, oracle_callbacks.is_broken);
	config->check_interval = maybe_span(3, WEIR_MILLISECOND);
	config->check_after_idle = maybe_span(4, WEIR_MILLISECOND);
	config->sweep_interval = maybe_span(2, 3 * WEIR_MILLISECOND);
	config->should_revoke = maybe(4, oracle_callbacks.should_revoke);
}

static void choose_hazards(struct round *round)
{
	struct weir_pool_config *config = &round->config;

	round->trouble = maybe(6, 16U);
	round->drops_futures = one_in(4);
	round->lacks_memory = one_in(8);
	config->accept = maybe(5, oracle_callbacks.accept);
	config->wait_through_failures = one_in(2);
	config->max_waiting = maybe(6, 1 + draw(3));
	if (!config->should_revoke && !one_in(6))
		return;
	config->interrupt = oracle_callbacks.interrupt;
	config->hold_limit = maybe_span(2, WEIR_MILLISECOND);
	config->is_overdue = maybe(2, oracle_callbacks.is_overdue);
	config->hold_check_interval = draw_span(WEIR_MILLISECOND);
}

static void create_pool(struct round *round)
{
	const struct weir_listener listener = {.on_event = oracle_hear, .context = round};
	struct weir_pool_config *config = &round->config;
	void *objects[MOST_OBJECTS];

	config->context = round;
	config->free_context = oracle_callbacks.free_context;
	config->size = round->is_stable ? round->actors : 1 + draw(one_in(3) ? MOST_OBJECTS : 3);
	config->reset = maybe(4, oracle_callbacks.reset);
	config->listener_count = one_in(6);
	config->listeners = config->listener_count ? &listener : NULL;
	config->max_pending_events = maybe(4, 1 + draw(64));
	round->largest_target = config->size;
	if (one_in(8)) {
		for (size_t i = 0; i < config->size; i++)
			objects[i] = oracle_new_object(round);
		config->objects = objects;
	} else {
		choose_allocator(round);
	}
	if (!round->is_stable)
		choose_hazards(round);
	assert_ok(weir_pool_create(&round->pool, config));
	if (round->is_stable)
		assert_ok(weir_pool_await_ready(round->pool, HANG_GUARD));
}

static void shut_down(struct round *round)
{
	const weir_duration timeout = one_in(2) ? NO_WAIT : draw_span(WEIR_MILLISECOND);
	int result;

	round->is_closing = true;
	result = one_in(2) ? weir_pool_force_shutdown(round->pool, timeout)
			   : weir_pool_shutdown(round->pool, timeout);
	expect(round, result == 0 || result == -ETIMEDOUT);
	round->is_closed = true;
}

struct phase {
	struct round *round;
	uint64_t stream;
	bool shuts_down;
};

static void play_part(void *argument, size_t index)
{
	const struct phase *phase = argument;

	chance_seed(phase->stream + index);
	if (phase->round->has_delays)
		suffer_delays();
	act(phase->round, (unsigned)draw(MOST_STEPS));
	if (phase->shuts_down && (index == 0 || one_in(4))) {
		shut_down(phase->round);
		act(phase->round, 4);
	}
}

static void run_phase(struct round *round, bool shuts_down)
{
	struct phase phase = {.round = round, .stream = draw(UINT64_MAX), .shuts_down = shuts_down};

	if (round->lacks_memory)
		faults_fail_nth(FAULT_ANY, 1 + draw(20));
	threads_run(round->actors, play_part, &phase);
	faults_stop();
	ledger_check_quiet(round);
}

struct hand {
	struct round *round;
	struct weir_lease leases[MOST_OBJECTS];
	size_t count;
};

/* No object has been lost if one thread can still hold them all at once. */
static void take_all(struct hand *hand)
{
	const size_t target = weir_pool_get_target_size(hand->round->pool);

	hand->count = claim_several(hand->round, HANG_GUARD, hand->leases,
				    target < MOST_OBJECTS ? target : MOST_OBJECTS);
}

static void let_go(void *argument)
{
	struct hand *hand = argument;

	while (hand->count)
		oracle_end_lease(hand->round, &hand->leases[--hand->count], false);
}

/* Leaves objects biased to this thread, for the actors to take away. */
static void hoard(struct round *round)
{
	struct hand hand = {.round = round};

	for (int i = 0; i < 300; i++) {
		take_all(&hand);
		let_go(&hand);
	}
}

static void let_go_with_delays(void *hand)
{
	suffer_delays();
	let_go(hand);
}

/* The last releases race with the pool's end, and with the next pool in the same header. */
static struct thread *destroy_pool(struct round *round, struct hand *hand)
{
	const bool waits = one_in(2);
	struct thread *straggler;
	int result;

	*hand = (struct hand){.round = round};
	if (!round->is_closed)
		take_all(hand);
	straggler = thread_start(let_go_with_delays, hand);
	result = weir_pool_destroy(round->pool, waits ? HANG_GUARD : NO_WAIT);
	expect(round, result == 0 || (result == -ETIMEDOUT && !waits));
	expect(round, result || round->contexts_freed);
	return straggler;
}

static struct round *play_round(unsigned number, bool is_stable)
{
	struct round *round = test_calloc(1, sizeof(*round));

	chance_seed(number);
	round->number = number;
	round->is_stable = is_stable;
	round->actors = 2 + draw(MOST_ACTORS - 1);
	round->has_delays = !one_in(3);
	create_pool(round);
	for (uint64_t phases = draw(MOST_PHASES); phases; phases--) {
		if (is_stable && one_in(2))
			hoard(round);
		run_phase(round, false);
	}
	run_phase(round, !is_stable && one_in(2));
	return round;
}

static void close_round(struct round *round, struct thread *straggler)
{
	if (!round)
		return;
	thread_join(straggler);
	wait_until(round->contexts_freed);
	ledger_close(round);
	free(round);
}

static bool has_met(unsigned wanted)
{
	for (unsigned feat = 0; feat < FEATS; feat++)
		if (wanted & 1U << feat && !feats[feat])
			return false;
	return true;
}

/* Goes on past `run_time` until it has met the feats. */
static void torture(bool is_stable, int64_t run_time, unsigned wanted_feats)
{
	const int64_t began = clock_real();
	struct thread *straggler = NULL;
	struct round *last = NULL;
	struct hand hand;

	for (unsigned number = 1; clock_real() - began < run_time || !has_met(wanted_feats);
	     number++) {
		struct round *round = play_round(number, is_stable);

		close_round(last, straggler);
		straggler = destroy_pool(round, &hand);
		last = round;
	}
	close_round(last, straggler);
}

TEST(every_promise_holds_under_a_random_mix_of_all_operations)
{
	torture(false, 4 * WEIR_SECOND, (1U << FEATS) - 1);
}

TEST(with_an_object_for_each_thread_a_claim_that_does_not_wait_never_fails)
{
	torture(true, WEIR_SECOND, 1U << FEAT_BIASED_LEASE | 1U << FEAT_DELAY);
}

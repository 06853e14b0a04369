/*
 * What an actor does. It holds nothing between actions, and empties the
 * mailboxes before it waits without limit, so every such wait has to end.
 */
#include <stdlib.h>
#include <time.h>

#include "torture/torture.h"

/* Longer than the wait after which the pool hands over in order. */
#define BRIEFLY (2 * WEIR_MILLISECOND)
/* Several times what earns a bias. */
#define LONGEST_STREAK 1500

struct letter {
	struct weir_lease lease;
	pthread_t sender;
};

static void empty_mailbox(struct round *round, size_t index, struct letter *replacement)
{
	struct letter *letter = atomic_exchange(&round->mailboxes[index], replacement);

	if (!letter)
		return;
	if (lease_is_biased(&letter->lease) && !pthread_equal(letter->sender, pthread_self()))
		count_up(&feats[FEAT_BIASED_LEASE_ENDED_ELSEWHERE]);
	oracle_end_lease(round, &letter->lease, one_in(32));
	free(letter);
}

static void empty_mailboxes(struct round *round)
{
	for (size_t i = 0; i < MAILBOXES; i++)
		empty_mailbox(round, i, NULL);
}

static weir_duration choose_timeout(struct round *round)
{
	if (round->is_stable || one_in(4))
		return NO_WAIT;
	if (one_in(3))
		return draw_span(one_in(4) ? BRIEFLY : BRIEFLY / 20);
	empty_mailboxes(round);
	return HANG_GUARD;
}

static void hear_overdue(void *user, const struct weir_holder *holder)
{
	ck_assert(user == holder->user);
}

static struct weir_claim_options choose_options(const struct round *round, void *user)
{
	return (struct weir_claim_options){
		.user = user,
		.site = one_in(2) ? WEIR_HERE : NULL,
		.hold_limit = !round->is_stable && one_in(4) ? draw_span(BRIEFLY) : NO_WAIT,
		.on_overdue = hear_overdue,
	};
}

static bool claim(struct round *round, weir_duration timeout,
		  const struct weir_claim_options *options, struct weir_lease *lease)
{
	const struct outset outset = oracle_begin_claim(round, timeout);
	const int result = options ? weir_claim_with(round->pool, timeout, options, lease)
				   : weir_claim(round->pool, timeout, lease);

	oracle_end_claim(round, &outset, result, lease);
	return result == 0;
}

size_t claim_several(struct round *round, weir_duration timeout, struct weir_lease *leases,
		     size_t count)
{
	size_t held = 0;

	while (held < count && claim(round, timeout, NULL, &leases[held]))
		held++;
	return held;
}

static void renew(struct round *round, const struct weir_lease *lease)
{
	const int result = weir_lease_renew(lease, draw_span(BRIEFLY));

	expect(round, result == 0 || result == WEIR_EREVOKED ||
			      (result == -EINVAL && !round->config.interrupt));
	expect(round, result != WEIR_EREVOKED || weir_lease_is_revoked(lease));
}

/* Ends the lease, and tries a copy once others have had the chance to claim the object. */
static void finish(struct round *round, struct weir_lease *lease)
{
	struct weir_lease copy = *lease;

	dawdle();
	if (!round->is_stable && one_in(8))
		renew(round, lease);
	oracle_end_lease(round, lease, !round->is_stable && one_in(24));
	if (!one_in(4))
		return;
	dawdle();
	expect(round, !weir_lease_is_revoked(&copy));
	expect(round, weir_lease_renew(&copy, NO_WAIT) == -ESTALE);
	expect(round, (one_in(2) ? weir_release(&copy) : weir_discard(&copy)) == -ESTALE);
}

static void claim_once(struct round *round)
{
	const struct weir_claim_options options = choose_options(round, round);
	struct weir_lease lease;

	if (claim(round, choose_timeout(round), one_in(2) ? &options : NULL, &lease))
		finish(round, &lease);
}

static void claim_in_a_streak(struct round *round)
{
	const size_t depth = round->is_stable || one_in(2) ? 1 : 1 + draw(MOST_OBJECTS);
	const weir_duration timeout = depth == 1 ? choose_timeout(round) : NO_WAIT;
	const int64_t until = clock_real() + 5 * BRIEFLY;
	struct weir_lease leases[MOST_OBJECTS];
	size_t held = 1;

	for (uint64_t left = draw(LONGEST_STREAK / depth); left && held; left--) {
		held = claim_several(round, timeout, leases, depth);
		for (size_t i = 0; i < held; i++)
			oracle_end_lease(round, &leases[i], false);
		if (left % 8 == 0 && clock_real() > until)
			return;
	}
}

static void pass_a_lease_on(struct round *round)
{
	struct letter *letter = test_calloc(1, sizeof(*letter));

	letter->sender = pthread_self();
	if (claim(round, choose_timeout(round), NULL, &letter->lease))
		empty_mailbox(round, draw(MAILBOXES), letter);
	else
		free(letter);
	dawdle();
}

/* Holds on for long enough that the watchdog may come by, and lets go as it does. */
static void overstay(struct round *round)
{
	const struct weir_claim_options options = {.hold_limit = {1}, .on_overdue = hear_overdue};
	const int64_t until = clock_real() + draw_span(10 * BRIEFLY).ns;
	struct weir_lease lease;

	if (!round->config.should_revoke || !claim(round, NO_WAIT, &options, &lease))
		return;
	while (!weir_lease_is_revoked(&lease) && clock_real() < until)
		nanosleep(&(struct timespec){.tv_nsec = BRIEFLY / 20}, NULL);
	finish(round, &lease);
}

static bool cancel(struct round *round, struct weir_future *future)
{
	const int result = weir_future_cancel(future);

	expect(round, result == 0 || result == -EALREADY);
	expect(round, weir_future_cancel(future) == -EALREADY);
	count_up(&feats[result ? FEAT_CANCEL_LOST : FEAT_CANCEL_WON]);
	return result == 0;
}

static void claim_by_future(struct round *round)
{
	const struct weir_claim_options options = choose_options(round, round);
	const weir_duration timeout = choose_timeout(round);
	const struct outset outset = oracle_begin_claim(round, timeout);
	struct weir_future *future;
	struct weir_lease lease;
	int result = weir_claim_future(round->pool, timeout, &options, &future);
	bool was_cancelled;

	if (result) {
		oracle_end_claim(round, &outset, result, NULL);
		return;
	}
	dawdle();
	if (round->drops_futures && one_in(4)) {
		count_up(&round->tally.unknown);
		weir_future_free(future);
		return;
	}
	was_cancelled = one_in(3) && cancel(round, future);
	result = weir_future_take_lease(future, HANG_GUARD, &lease);
	expect(round, weir_future_is_done(future));
	expect(round, was_cancelled == (result == -ECANCELED));
	weir_future_free(future);
	oracle_end_claim(round, &outset, result, &lease);
	if (!result)
		finish(round, &lease);
}

/* Freed by the second of the caller and the callback, so a second call is a use after free. */
struct call {
	struct round *round;
	struct outset outset;
	int calls;
	atomic_int users;
	int result;
	bool was_cancelled;
};

static void leave_call(struct call *call)
{
	struct round *round = call->round;

	if (--call->users)
		return;
	expect(round, call->calls == 1);
	expect(round, call->was_cancelled == (call->result == -ECANCELED));
	free(call);
	expect(round, round->pending_calls-- > 0);
}

static _Thread_local bool is_actor;

static void hear_claim(void *user, int result, struct weir_lease *lease)
{
	struct call *call = user;
	struct round *round = call->round;

	expect(round, !is_actor);
	round->strand_turns++;
	call->calls++;
	call->result = result;
	oracle_end_claim(round, &call->outset, result, lease);
	if (!result)
		finish(round, lease);
	leave_call(call);
}

static void claim_by_callback(struct round *round)
{
	struct call *call = test_calloc(1, sizeof(*call));
	const struct weir_claim_options options = choose_options(round, call);
	const weir_duration timeout = choose_timeout(round);
	struct weir_future *future = NULL;
	int result;

	call->round = round;
	call->outset = oracle_begin_claim(round, timeout);
	call->users = 2;
	count_up(&round->pending_calls);
	result = weir_claim_async(round->pool, timeout, &options, hear_claim,
				  one_in(2) ? &future : NULL);
	if (result) {
		oracle_end_claim(round, &call->outset, result, NULL);
		free(call);
		count_down(&round->pending_calls);
		return;
	}
	dawdle();
	call->was_cancelled = future && one_in(2) && cancel(round, future);
	weir_future_free(future);
	leave_call(call);
}

static void run_posted(void *user)
{
	struct round *round = user;

	round->strand_turns++;
	expect(round, round->pending_calls-- > 0);
}

static void post(struct round *round)
{
	count_up(&round->pending_calls);
	if (weir_pool_post(round->pool, run_posted, round) == 0)
		return;
	expect(round, round->lacks_memory);
	count_down(&round->pending_calls);
}

static void set_target(struct round *round, size_t size)
{
	const int result = weir_pool_set_target_size(round->pool, size);

	expect(round, result == 0 || (result == -ESHUTDOWN && round->is_closing));
}

/* Whoever sets the last target leaves the pool able to lend. */
static void resize(struct round *round)
{
	if (round->config.objects || round->largest_target == round->config.size)
		return;
	set_target(round, draw(round->largest_target + 1));
	dawdle();
	set_target(round, 1 + draw(round->largest_target));
}

static void expire_all(struct round *round)
{
	if (!round->config.objects)
		oracle_expire_all(round);
}

static void hear_while_listening(void *context, const struct weir_event *event)
{
	const bool *is_listening = context;

	(void)event;
	ck_assert_msg(*is_listening, "a listener was called after its removal");
}

static void listen_for_a_while(struct round *round)
{
	bool *is_listening = test_calloc(1, sizeof(*is_listening));
	const struct weir_listener listener = {
		.on_event = hear_while_listening,
		.context = is_listening,
		.kinds = one_in(2) ? 0 : (uint32_t)draw(WEIR_EVENT_BIT(WEIR_EVENT_DROPPED)),
	};
	int id;

	*is_listening = true;
	id = weir_pool_add_listener(round->pool, &listener);
	expect(round, id > 0 || round->lacks_memory);
	claim_once(round);
	expect(round, id < 0 || weir_pool_remove_listener(round->pool, id, HANG_GUARD) == 0);
	*is_listening = false;
	free(is_listening);
}

static void check_holder(void *context, const struct weir_holder *holder)
{
	const struct round *round = context;

	expect(round, holder->object && holder->thread > 0 && holder->age.ns >= 0);
}

static void inspect(struct round *round)
{
	const struct weir_pool_stats stats = ledger_read_stats(round);

	expect(round, stats.live == stats.idle + stats.claimed);
	expect(round, !round->is_stable || stats.live == round->config.size);
	expect(round, weir_pool_list_holders(round->pool, check_holder, round) >= 0 ||
			      round->lacks_memory);
}

static const struct action {
	void (*run)(struct round *round);
	unsigned weight;
	bool suits_stable_pool;
} actions[] = {
	{claim_once, 60, true},
	{claim_in_a_streak, 16, true},
	{claim_by_future, 24, true},
	{listen_for_a_while, 2, true},
	{inspect, 6, true},
	{post, 2, true},
	{claim_by_callback, 24, false},
	{pass_a_lease_on, 20, false},
	{empty_mailboxes, 8, false},
	{overstay, 2, false},
	{resize, 4, false},
	{expire_all, 2, false},
};

static const struct action *choose_action(const struct round *round)
{
	for (;;) {
		const struct action *action = &actions[draw(length_of(actions))];

		if (draw(actions[0].weight) < action->weight &&
		    (action->suits_stable_pool || !round->is_stable))
			return action;
	}
}

void act(struct round *round, unsigned steps)
{
	is_actor = true;
	while (steps--)
		choose_action(round)->run(round);
	empty_mailboxes(round);
}

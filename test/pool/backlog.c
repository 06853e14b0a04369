/* Events that await a slow listener. */
#include "fixture.h"

static uintptr_t next_user;

static void expect_in_order(void *context, const struct weir_event *event)
{
	gate_pass(context);
	if ((uintptr_t)event->user != next_user++)
		ck_abort_msg("event %zu came out of turn", (size_t)(uintptr_t)event->user);
}

TEST(a_backlog_that_never_runs_dry_keeps_its_order)
{
	static struct gate gate = {.closed = true};
	const struct weir_listener listener = {expect_in_order, &gate,
					       WEIR_EVENT_BIT(WEIR_EVENT_GRANTED)};
	struct weir_lease lease;

	config.max_pending_events = 1000;
	config.listeners = &listener;
	config.listener_count = 1;
	open_pool(1);
	for (uintptr_t i = 0; i < 5000; i++) {
		assert_ok(weir_claim_with(pool, NO_WAIT,
					  &(struct weir_claim_options){.user = (void *)i}, &lease));
		release(&lease);
		if (i > 400 && i % 100 == 0) {
			gate_admit(&gate, 100);
			settle();
		}
	}
	gate_open(&gate);
	close_pool();
	ck_assert_uint_eq(next_user, 5000);
}

static struct gate listening = {.closed = true};
static atomic_size_t heard[WEIR_EVENT_DROPPED + 1];

static void count_slowly(void *context, const struct weir_event *event)
{
	(void)context;
	gate_pass(&listening);
	heard[event->kind]++;
}

TEST(a_full_backlog_holds_exactly_its_limit_and_ready_and_stopped_besides)
{
	config.listeners = &(struct weir_listener){.on_event = count_slowly};
	config.listener_count = 1;
	config.max_pending_events = 5;
	open_pool(10);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	ck_assert_uint_eq(stats().dropped_events, 5 + 10);
	gate_open(&listening);
	close_pool();
	ck_assert_uint_eq(heard[WEIR_EVENT_CREATED], 5);
	ck_assert(heard[WEIR_EVENT_READY] == 1 && heard[WEIR_EVENT_STOPPED] == 1);
}

TEST(adding_a_listener_loses_nothing_that_is_in_the_backlog)
{
	config.listeners = &(struct weir_listener){.on_event = count_slowly};
	config.listener_count = 1;
	open_pool(1);
	warm_up_if(true);
	ck_assert_int_eq(
		weir_pool_add_listener(pool, &(struct weir_listener){.on_event = ignore_event}), 2);
	gate_open(&listening);
	close_pool();
	ck_assert_uint_eq(heard[WEIR_EVENT_GRANTED], WARM_UP_CLAIMS);
}

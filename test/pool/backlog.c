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

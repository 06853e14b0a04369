/* Listeners that come and go, and the backlog that feeds them. */
#include "stage.h"

static unsigned grants_heard;

static void hear(void *context, const struct weir_event *event)
{
	(void)context;
	model_add(&grants_heard, event->kind == WEIR_EVENT_DROPPED ? (unsigned)event->count : 1);
}

static const struct weir_listener to_grants = {.on_event = hear,
					       .kinds = WEIR_EVENT_BIT(WEIR_EVENT_GRANTED) |
							WEIR_EVENT_BIT(WEIR_EVENT_DROPPED)};

static _Atomic bool is_listening;
static bool must_be_heard;

static void add_listener(void)
{
	model_assert(weir_pool_add_listener(pool, &to_grants) > 0);
	is_listening = true;
}

static void release_and_claim_in_earshot(void)
{
	release_held();
	must_be_heard = is_listening;
	borrow();
}

static void check_heard_and_close(void)
{
	model_assert(grants_heard >= must_be_heard);
	close_pool();
}

SCENARIO(no_bias_hides_a_claim_from_a_new_listener, .set_up = open_one,
	 .parts = {{take_held, release_and_claim_in_earshot}, {.run = add_listener}},
	 .check = check_heard_and_close, .executions = 7500)

static void open_heard(const struct weir_listener *listener)
{
	open_pool((struct weir_pool_config){.size = 2,
					    .listeners = listener,
					    .listener_count = 1,
					    .max_pending_events = 1 + model_choose(4)});
}

static void open_with_grants_heard(void)
{
	open_heard(&to_grants);
}

static void borrow_twice(void)
{
	borrow();
	borrow();
}

static void check_all_heard_and_close(void)
{
	model_assert(grants_heard == claims);
	close_pool();
}

SCENARIO(every_event_is_heard_or_counted_as_dropped, .set_up = open_with_grants_heard,
	 .parts = {{.run = borrow_twice}, {.run = borrow}}, .check = check_all_heard_and_close,
	 .executions = 5000)

/* Plain, so that the checker sees whether a removal comes after every call. */
static unsigned context_uses;

static void use_context(void *context, const struct weir_event *event)
{
	(void)context;
	(void)event;
	context_uses++;
}

static void open_with_a_context_in_use(void)
{
	static const struct weir_listener listener = {.on_event = use_context,
						      .kinds = WEIR_EVENT_BIT(WEIR_EVENT_GRANTED)};

	open_heard(&listener);
}

static void borrow_and_remove_listener(void)
{
	borrow();
	model_assert(weir_pool_remove_listener(pool, 1, FOR_EVER) == 0);
	context_uses = 0;
}

SCENARIO(a_removal_comes_after_every_call_of_its_listener, .set_up = open_with_a_context_in_use,
	 .parts = {{.run = borrow_and_remove_listener}, {.run = borrow}}, .check = close_pool,
	 .executions = 5000)

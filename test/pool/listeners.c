/* Listeners, and every event. */
#include <stdio.h>

#include "fixture.h"

#define CLAIM_EVENTS                                                                               \
	(WEIR_EVENT_BIT(WEIR_EVENT_REQUESTED) | WEIR_EVENT_BIT(WEIR_EVENT_GRANTED) |               \
	 WEIR_EVENT_BIT(WEIR_EVENT_RELEASED))

/* What one listener has heard. */
struct diary {
	struct gate gate;
	char story[256]; /* the names of the events since it was last read */
	atomic_size_t counts[WEIR_EVENT_DROPPED + 1];
	struct weir_event latest[WEIR_EVENT_DROPPED + 1];
	char message[WEIR_MESSAGE_CAPACITY];
	uint64_t dropped;
	atomic_size_t entries; /* raised last, so reading it makes the rest visible */
};

static struct diary diary;

static void write_down(void *context, const struct weir_event *event)
{
	struct diary *own = context;
	const size_t length = strlen(own->story);

	gate_pass(&own->gate);
	ck_assert_str_eq(event->pool_name, "watched");
	snprintf(own->story + length, sizeof(own->story) - length, "%s%s", length ? " " : "",
		 weir_event_name(event->kind));
	own->latest[event->kind] = *event;
	if (event->message && event->message[0])
		snprintf(own->message, sizeof(own->message), "%s", event->message);
	own->dropped += event->count;
	own->counts[event->kind]++;
	own->entries++;
}

static const struct diary *catch_up(const struct diary *own)
{
	settle();
	(void)atomic_load(&own->entries);
	return own;
}

static void assert_heard(const char *story)
{
	catch_up(&diary);
	ck_assert_str_eq(diary.story, story);
	diary.story[0] = '\0';
}

static void listen_from_the_start(void)
{
	static const struct weir_listener listener = {write_down, &diary, 0};

	config.name = "watched";
	config.listeners = &listener;
	config.listener_count = 1;
}

static int add_listener(struct diary *own, uint32_t kinds)
{
	const int id =
		weir_pool_add_listener(pool, &(struct weir_listener){write_down, own, kinds});

	ck_assert_int_gt(id, 0);
	return id;
}

/* Opens a pool of one, and then listens. */
static int open_and_listen(uint32_t kinds)
{
	config.name = "watched";
	open_pool(1);
	return add_listener(&diary, kinds);
}

TEST(a_listener_in_the_config_hears_a_pools_whole_life_in_order)
{
	listen_from_the_start();
	open_pool(2);
	assert_heard("created created ready");
	use_once();
	assert_heard("requested granted released");
	assert_ok(weir_pool_set_target_size(pool, 3));
	assert_heard("created");
	ck_assert(!diary.latest[WEIR_EVENT_CREATED].burst);
	assert_ok(weir_pool_shutdown(pool, HANG_GUARD));
	close_pool();
	ck_assert_str_eq(diary.story, "retired retired retired stopped");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_RETIRED].reason, WEIR_REASON_SHUTDOWN);
}

TEST(a_pool_with_no_target_is_ready_at_once_and_its_objects_are_burst_ones)
{
	struct weir_lease lease;

	listen_from_the_start();
	config.burst = 1;
	open_pool(0);
	assert_heard("ready");
	lease = claim();
	assert_heard("requested created granted");
	ck_assert(diary.latest[WEIR_EVENT_CREATED].burst);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_CREATED].object, lease.object);
	release(&lease);
	close_pool();
}

TEST_COLD_AND_WARM(a_listener_added_later_hears_each_claim_with_its_object_and_user)
{
	const struct weir_claim_options options = {.user = &diary};
	struct weir_lease lease;
	void *object;

	config.name = "watched";
	open_pool(1);
	warm_up_if(variant);
	add_listener(&diary, 0);
	use_once();
	assert_heard("requested granted released");
	assert_ok(weir_claim_with(pool, NO_WAIT, &options, &lease));
	object = lease.object;
	assert_ok(weir_discard(&lease));
	assert_heard("requested granted released retired created");
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_REQUESTED].user, &diary);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_GRANTED].user, &diary);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_RELEASED].user, &diary);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_GRANTED].object, object);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_RELEASED].object, object);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_RETIRED].object, object);
	ck_assert_int_eq(diary.latest[WEIR_EVENT_RETIRED].reason, WEIR_REASON_DISCARDED);
	warm_up_if(true);
	catch_up(&diary);
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_RELEASED], 2 + WARM_UP_CLAIMS);
	ck_assert_ptr_null(diary.latest[WEIR_EVENT_RELEASED].user);
	close_pool();
}

TEST(each_request_is_followed_by_exactly_one_outcome)
{
	const struct weir_claim_options options = {.user = &diary};
	struct weir_lease lease, other;
	struct weir_future *future;

	config.max_waiting = 1;
	open_and_listen(0);
	lease = claim();
	assert_heard("requested granted");
	assert_nothing_is_idle();
	assert_heard("requested timed_out");
	assert_ok(weir_claim_future(pool, FOR_EVER, &options, &future));
	assert_fails(weir_claim(pool, FOR_EVER, &other), -EAGAIN, "");
	weir_future_free(future);
	assert_heard("requested requested refused cancelled");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_REFUSED].code, -EAGAIN);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_CANCELLED].user, &diary);
	assert_ok(weir_claim_future(pool, weir_ms(5), &options, &future));
	clock_run_for(weir_ms(5));
	weir_future_free(future);
	assert_heard("requested timed_out");
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_TIMED_OUT].user, &diary);
	assert_ok(weir_claim_future(pool, FOR_EVER, NULL, &future));
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "");
	assert_heard("requested refused");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_REFUSED].code, -ESHUTDOWN);
	weir_future_free(future);
	release(&lease);
	assert_heard("released retired stopped");
	close_pool();
}

TEST(the_release_of_a_lease_from_before_the_listener_is_not_heard)
{
	struct weir_lease lease;

	open_and_listen(WEIR_EVENT_BIT(WEIR_EVENT_RETIRED));
	lease = claim();
	add_listener(&diary, CLAIM_EVENTS);
	release(&lease);
	assert_heard("");
	close_pool();
}

TEST(a_release_is_heard_before_the_grant_that_it_leads_to)
{
	struct claimer waiter = {0};
	struct weir_lease lease;

	open_and_listen(0);
	lease = claim();
	claimer_start(&waiter, FOR_EVER);
	clock_run_for(weir_ms(2));
	release(&lease);
	claimer_finish_and_release(&waiter);
	assert_heard("requested granted requested released granted released");
	close_pool();
}

TEST(a_failed_allocation_is_heard_with_its_code_and_message)
{
	listen_from_the_start();
	allocator.fail_with = -EIO;
	start_pool(1);
	assert_heard("callback_failed");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_CALLBACK_FAILED].code, -EIO);
	ck_assert_str_eq(diary.message, "allocate failed: " TEST_ALLOCATOR_MESSAGE);
	assert_fails(claim_in_vain(weir_ms(100)), WEIR_EALLOCATE, "");
	ck_assert_int_eq(catch_up(&diary)->latest[WEIR_EVENT_REFUSED].code, WEIR_EALLOCATE);
	close_pool();
	ck_assert(diary.counts[WEIR_EVENT_READY] == 0 && diary.counts[WEIR_EVENT_STOPPED] == 1);
}

static int reset_result;

static int fail_to_reset(void *context, void *object)
{
	(void)context, (void)object;
	return reset_result ? weir_fail(reset_result, "cannot roll back") : 0;
}

TEST(a_failed_reset_is_heard_but_a_verdict_is_no_failure)
{
	config.reset = fail_to_reset;
	open_and_listen(~CLAIM_EVENTS & (WEIR_EVENT_BIT(WEIR_EVENT_DROPPED) - 1));
	use_once();
	assert_heard("");
	reset_result = -EIO;
	use_once();
	assert_heard("callback_failed retired created");
	assert_contains(diary.message, "cannot roll back");
	reset_result = WEIR_EUNFINISHED;
	use_once();
	assert_heard("retired created");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_RETIRED].reason, WEIR_REASON_UNFINISHED);
	close_pool();
}

static bool refresh_frees_object;

static int fail_to_refresh(void *context, void **object)
{
	if (refresh_frees_object) {
		test_deallocate(context, *object);
		*object = NULL;
	}
	return weir_fail(-EIO, "cannot refresh");
}

TEST_EACH(a_failed_refresh_is_heard_by_its_own_name, 2)
{
	refresh_frees_object = variant;
	config.reallocate = fail_to_refresh;
	open_and_listen(0);
	assert_ok(weir_pool_expire_all(pool));
	assert_heard("retired callback_failed created");
	ck_assert_str_eq(diary.message, "reallocate failed: cannot refresh");
	close_pool();
}

TEST(a_retry_of_one_of_the_callers_objects_is_heard_as_a_failed_reset)
{
	struct test_object object = {0};

	config = (struct weir_pool_config){.objects = (void *[]){&object}, .reset = fail_to_reset};
	open_and_listen(WEIR_EVENT_BIT(WEIR_EVENT_CALLBACK_FAILED));
	reset_result = -EIO;
	use_once();
	assert_heard("callback_failed callback_failed");
	ck_assert_str_eq(diary.message, "reset failed: cannot roll back");
	close_pool();
}

TEST(an_overdue_and_revoked_lease_is_heard_with_its_holder)
{
	const struct weir_claim_options options = {
		.user = &diary, .site = "leak.c:12", .hold_limit = weir_seconds(1)};
	struct weir_lease lease;

	config.should_revoke = revoke_any;
	open_and_listen(0);
	assert_ok(weir_claim_with(pool, NO_WAIT, &options, &lease));
	clock_run_for(weir_seconds(2));
	assert_heard("requested granted overdue revoked created");
	assert_contains(diary.message, "leak.c:12");
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_OVERDUE].user, &diary);
	ck_assert_ptr_eq(diary.latest[WEIR_EVENT_REVOKED].object, lease.object);
	release(&lease);
	assert_heard("released retired");
	ck_assert_int_eq(diary.latest[WEIR_EVENT_RETIRED].reason, WEIR_REASON_REVOKED);
	close_pool();
}

TEST(each_listener_hears_only_the_kinds_that_it_asked_for)
{
	static struct diary other;

	open_and_listen(WEIR_EVENT_BIT(WEIR_EVENT_GRANTED));
	add_listener(&other, WEIR_EVENT_BIT(WEIR_EVENT_RELEASED));
	use_once();
	assert_heard("granted");
	ck_assert_str_eq(catch_up(&other)->story, "released");
	close_pool();
}

TEST(a_listener_is_removed_by_its_id_and_only_once)
{
	static struct diary others[20];

	listen_from_the_start();
	open_pool(1);
	assert_heard("created ready");
	for (size_t i = 0; i < length_of(others); i++)
		ck_assert_int_eq(add_listener(&others[i], 0), (int)i + 2);
	assert_ok(weir_pool_remove_listener(pool, 1, HANG_GUARD));
	assert_ok(weir_pool_remove_listener(pool, 7, HANG_GUARD));
	assert_fails(weir_pool_remove_listener(pool, 1, NO_WAIT), -ENOENT, "listener");
	assert_fails(weir_pool_remove_listener(pool, 0, NO_WAIT), -ENOENT, "listener");
	use_once();
	assert_heard("");
	for (size_t i = 0; i < length_of(others); i++)
		ck_assert_uint_eq(others[i].counts[WEIR_EVENT_GRANTED], i + 2 != 7);
	close_pool();
}

TEST(a_pool_that_never_had_a_listener_has_none_to_remove)
{
	open_pool(1);
	assert_fails(weir_pool_remove_listener(pool, 1, NO_WAIT), -ENOENT, "listener");
	close_pool();
}

TEST(a_removed_listener_gets_no_new_call_even_for_events_in_the_backlog)
{
	const int id = open_and_listen(0);

	gate_close(&diary.gate);
	use_once();
	wait_until(diary.gate.waiting == 1);
	assert_fails(weir_pool_remove_listener(pool, id, NO_WAIT), -ETIMEDOUT, "listener");
	gate_open(&diary.gate);
	assert_heard("requested");
	close_pool();
}

static void remove_first_listener(void *unused)
{
	(void)unused;
	assert_ok(weir_pool_remove_listener(pool, 1, FOR_EVER));
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_REQUESTED], 1);
}

TEST(removal_waits_for_a_call_in_progress)
{
	struct thread *remover;

	open_and_listen(0);
	gate_close(&diary.gate);
	use_once();
	wait_until(diary.gate.waiting == 1);
	remover = thread_start(remove_first_listener, NULL);
	settle();
	gate_open(&diary.gate);
	thread_join(remover);
	close_pool();
}

static void listen_once(void *context, const struct weir_event *event)
{
	write_down(context, event);
	remove_first_listener(NULL);
}

TEST(a_listener_may_remove_itself)
{
	config.name = "watched";
	open_pool(1);
	ck_assert_int_eq(
		weir_pool_add_listener(pool, &(struct weir_listener){listen_once, &diary, 0}), 1);
	use_once();
	assert_heard("requested");
	close_pool();
}

TEST(listeners_run_one_at_a_time_and_miss_no_claim_of_any_thread)
{
	open_and_listen(CLAIM_EVENTS);
	clock_thaw();
	threads_run(4, use_often, NULL);
	close_pool();
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_REQUESTED], 4 * WARM_UP_CLAIMS);
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_GRANTED], 4 * WARM_UP_CLAIMS);
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_RELEASED], 4 * WARM_UP_CLAIMS);
}

TEST(a_slow_listener_delays_no_claim_and_its_backlog_is_bounded_and_accounted_for)
{
	size_t heard;

	config.max_pending_events = 10;
	open_and_listen(WEIR_EVENT_BIT(WEIR_EVENT_GRANTED) | WEIR_EVENT_BIT(WEIR_EVENT_DROPPED));
	gate_close(&diary.gate);
	warm_up_if(true);
	gate_open(&diary.gate);
	catch_up(&diary);
	heard = diary.counts[WEIR_EVENT_GRANTED];
	ck_assert(heard == 10 || heard == 11);
	ck_assert_uint_eq(heard + diary.dropped, WARM_UP_CLAIMS);
	ck_assert_uint_eq(stats().dropped_events, diary.dropped);
	use_once();
	settle();
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_GRANTED], heard + 1);
	close_pool();
}

TEST(stopped_is_heard_even_behind_a_full_backlog_and_before_the_context_is_freed)
{
	config.max_pending_events = 2;
	open_and_listen(0);
	gate_close(&diary.gate);
	warm_up_if(true);
	assert_fails(weir_pool_destroy(pool, NO_WAIT), -ETIMEDOUT, "");
	settle();
	ck_assert(allocator.deallocated == 1 && allocator.contexts_freed == 0);
	gate_open(&diary.gate);
	wait_until(allocator.contexts_freed == 1);
	ck_assert_uint_eq(diary.counts[WEIR_EVENT_STOPPED], 1);
}

TEST(a_slow_listener_does_not_hold_up_the_pools_strand)
{
	static atomic_bool has_run;

	open_and_listen(0);
	gate_close(&diary.gate);
	use_once();
	assert_ok(weir_pool_post(pool, raise_flag, &has_run));
	wait_until(has_run);
	gate_open(&diary.gate);
	close_pool();
}

TEST_COLD_AND_WARM(a_future_whose_lease_nobody_took_is_heard_as_a_grant_and_a_release)
{
	struct weir_future *future;
	struct weir_lease lease;

	open_and_listen(0);
	warm_up_if(variant);
	catch_up(&diary);
	diary.story[0] = '\0';
	assert_ok(weir_claim_future(pool, NO_WAIT, NULL, &future));
	weir_future_free(future);
	assert_heard("requested granted released");
	lease = claim();
	assert_ok(weir_discard(&lease));
	assert_heard("requested granted released retired created");
	close_pool();
}

/* Weir's own calls for memory and threads, each failed in turn. */
#include "support/bias.h"
/* Second, as the library's parameters would shadow its `pool`. */
#include "fixture.h"

/* More than the scenario ever makes, which the last variant checks. */
#define MOST_CALLS 100

/* A call may fail for want of memory or a thread, if it says so and then works. */
#define retried(call)                                                                              \
	do {                                                                                       \
		const int result_ = (call);                                                        \
		if (result_ < 0) {                                                                 \
			assert_is_shortage(result_);                                               \
			ck_assert_int_ge(call, 0);                                                 \
		}                                                                                  \
	} while (0)

static atomic_int callbacks;

static void assert_is_shortage(int result)
{
	ck_assert_msg(result == -ENOMEM || result == -EAGAIN, "%d: %s", result,
		      weir_error_message());
	assert_contains(weir_error_message(), result == -ENOMEM ? "memory" : "thread");
	ck_assert_uint_eq(faults_injected(), 1);
}

static void count_call(void *user)
{
	(void)user;
	callbacks++;
}

static void count_and_release(void *user, int result, struct weir_lease *lease)
{
	assert_ok(result);
	release(lease);
	count_call(user);
}

static void let_retries_happen(void)
{
	clock_run_for(weir_ms(300));
}

static void claim_on_a_new_thread(void *lease)
{
	retried(weir_claim(pool, FOR_EVER, lease));
}

static void claim_in_every_form(void)
{
	const struct weir_claim_options limited = {.hold_limit = weir_ms(100)};
	struct weir_lease lease, other;
	struct weir_future *future;
	struct thread *waiter;

	retried(weir_claim_with(pool, NO_WAIT, &limited, &lease));
	retried(weir_pool_list_holders(pool, ignore_holder, NULL));
	let_retries_happen();
	ck_assert(weir_lease_is_revoked(&lease));
	release(&lease);

	retried(weir_claim(pool, NO_WAIT, &lease));
	waiter = thread_start(claim_on_a_new_thread, &other);
	settle();
	retried(weir_claim_future(pool, FOR_EVER, NULL, &future));
	retried(weir_claim_async(pool, FOR_EVER, NULL, count_and_release, NULL));
	retried(weir_pool_post(pool, count_call, NULL));
	let_retries_happen();
	assert_ok(weir_discard(&lease));
	let_retries_happen();
	thread_join(waiter);
	release(&other);
	let_retries_happen();
	assert_ok(weir_future_wait(future, NO_WAIT));
	weir_future_free(future);
	let_retries_happen();
	ck_assert_int_eq(callbacks, 2);
}

TEST_EACH(each_failed_malloc_or_thread_start_gives_an_error_or_a_retry_and_leaks_nothing,
	  MOST_CALLS)
{
	const struct weir_listener listener = {.on_event = ignore_event};

	config.name = "starved";
	config.size = 1;
	config.should_revoke = revoke_any;
	config.listeners = &listener;
	config.listener_count = 1;
	clock_freeze();
	faults_fail_nth(FAULT_ANY, (size_t)variant + 1);
	retried(weir_pool_create(&pool, &config));
	retried(weir_pool_add_listener(pool, &listener));
	let_retries_happen();
	claim_in_every_form();
	retried(weir_pool_remove_listener(pool, 1, HANG_GUARD));
	retried(weir_pool_set_target_size(pool, 70));
	let_retries_happen();
	ck_assert_uint_eq(stats().idle, 70);
	close_pool();
	if (variant == MOST_CALLS - 1)
		ck_assert_msg(!faults_stop(), "raise MOST_CALLS");
}

TEST_EACH(creating_a_pool_of_the_callers_objects_survives_each_failure_in_turn, 20)
{
	static int things[200];
	void *objects[length_of(things)];

	for (size_t i = 0; i < length_of(things); i++)
		objects[i] = &things[i];
	config = (struct weir_pool_config){.objects = objects, .size = length_of(objects)};
	faults_fail_nth(FAULT_ANY, (size_t)variant + 1);
	retried(weir_pool_create(&pool, &config));
	assert_ok(weir_pool_await_ready(pool, HANG_GUARD));
	ck_assert_uint_eq(stats().idle, length_of(things));
	close_pool();
	if (variant == 19)
		ck_assert_msg(!faults_stop(), "there are more calls to fail");
}

static void claim_without_memory(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	for (int i = 0; i < WARM_UP_CLAIMS; i++) {
		const int result = i % 2 ? weir_claim(pool, NO_WAIT, &lease)
					 : weir_claim_with(pool, NO_WAIT, NULL, &lease);

		if (result)
			assert_fails(result, -ENOMEM, "memory");
		release(&lease);
	}
}

TEST_COLD_AND_WARM(with_no_memory_at_all_leases_still_end_and_the_pool_shuts_down)
{
	struct weir_lease leases[2];

	open_pool(3);
	warm_up_if(variant);
	claim_many(leases, 2);
	faults_fail_all(FAULT_ANY);
	thread_join(thread_start(claim_without_memory, NULL));
	release(&leases[0]);
	assert_ok(weir_discard(&leases[1]));
	close_pool();
}

TEST(growth_that_finds_no_memory_for_slots_is_tried_again)
{
	open_pool(1);
	for (size_t size = 64; size <= 16384; size *= 2) {
		faults_fail_all(FAULT_MEMORY);
		assert_ok(weir_pool_set_target_size(pool, size));
		settle();
		faults_stop();
		assert_fails(weir_pool_await_ready(pool, NO_WAIT), -ETIMEDOUT,
			     "memory for the pool's slots");
		let_retries_happen();
		ck_assert_uint_eq(stats().idle, size);
	}
	ck_assert_uint_gt(stats().allocation_failures, 0);
	close_pool();
}

TEST(an_async_claim_that_finds_no_memory_to_queue_never_calls_back)
{
	struct weir_lease lease;
	int accepted = 0;

	open_pool(1);
	lease = claim();
	for (size_t i = 0; i < 200; i++) {
		int result;

		faults_fail_nth(FAULT_MEMORY, 2);
		result = weir_claim_async(pool, FOR_EVER, NULL, count_and_release, NULL);
		faults_stop();
		if (result) {
			assert_fails(result, -ENOMEM, "memory");
			assert_ok(weir_claim_async(pool, FOR_EVER, NULL, count_and_release, NULL));
		}
		accepted++;
	}
	release(&lease);
	clock_thaw();
	wait_until(callbacks == accepted);
	close_pool();
	ck_assert_int_eq(callbacks, accepted);
}

static void find_the_pool_usable(void *unused)
{
	struct weir_lease lease;

	(void)unused;
	warm_up_if(true);
	lease = claim();
	/* Threads that can get no number would all share one cache. */
	ck_assert(!lease_is_biased(&lease));
	release(&lease);
}

TEST(a_pool_works_in_a_process_that_has_run_out_of_thread_keys)
{
	pthread_key_t key;

	while (pthread_key_create(&key, NULL) == 0)
		;
	open_pool(1);
	thread_join(thread_start(find_the_pool_usable, NULL));
	assert_pool_holds(1);
	close_pool();
}

TEST(a_call_that_finds_no_memory_says_so_and_has_no_effect)
{
	const struct weir_listener listener = {.on_event = ignore_event};
	const struct weir_pool_config given = {.objects = (void *[]){&callbacks}, .size = 1};
	struct weir_pool *other;

	weir_fail(-EIO, "a thread's first message takes memory too");
	open_pool(1);
	assert_ok(weir_pool_create(&other, &given));
	assert_ok(weir_pool_destroy(other, HANG_GUARD));
	settle();
	faults_fail_all(FAULT_MEMORY);
	assert_fails(weir_pool_create(&other, &given), -ENOMEM, "checking the objects");
	assert_fails(weir_pool_post(pool, count_call, NULL), -ENOMEM, "posted function");
	assert_fails(weir_pool_list_holders(pool, ignore_holder, NULL), -ENOMEM, "holders");
	assert_fails(weir_claim_async(pool, FOR_EVER, NULL, count_and_release, NULL), -ENOMEM,
		     "async claim");
	assert_fails(weir_pool_add_listener(pool, &listener), -ENOMEM, "backlog");
	faults_fail_nth(FAULT_MEMORY, 2);
	assert_fails(weir_pool_add_listener(pool, &listener), -ENOMEM, "a listener");
	ck_assert_int_eq(weir_pool_add_listener(pool, &listener), 1);
	close_pool();
	ck_assert_int_eq(callbacks, 0);
}

static int fail_to_reset(void *context, void *object)
{
	(void)context, (void)object;
	return -EIO;
}

TEST(a_release_leaves_errno_even_if_its_event_finds_no_memory)
{
	struct weir_lease lease;

	config.listeners = &(struct weir_listener){.on_event = ignore_event};
	config.listener_count = 1;
	config.reset = fail_to_reset;
	open_pool(1);
	lease = claim();
	faults_fail_all(FAULT_MEMORY);
	errno = EXDEV;
	release(&lease);
	ck_assert_int_eq(errno, EXDEV);
	close_pool();
}

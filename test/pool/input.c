/* Bad arguments, bad configs, names, and structs of other versions. */
#include "fixture.h"

static int thing, other_thing;
static void *const things[] = {&thing, &other_thing};
static void *const with_null[] = {&thing, NULL};
static char row[4];
static void *const with_twins[] = {row + 2, row + 3, row, row + 1, row + 2};
static const struct weir_listener deaf_listener;

static bool judge_slot(void *context, const struct weir_slot_info *slot)
{
	return context == slot;
}

static bool judge_object(void *context, void *object)
{
	return context == object;
}

static bool judge_holder(void *context, const struct weir_holder *holder)
{
	return context == holder;
}

static void ignore(void *user)
{
	(void)user;
}

#define MADE .allocate = test_allocate, .deallocate = test_deallocate
#define BLOCKS .object_size = 8, .size = 1
#define GIVEN .objects = things, .size = 2

static const struct {
	const char *field;
	struct weir_pool_config config;
} bad_configs[] = {
	{"allocate, object_size and objects; none is set", {.size = 1}},
	{"object_size and objects; more than one is set", {MADE, BLOCKS}},
	{"objects", {MADE, GIVEN}},
	{"objects", {.object_size = 8, GIVEN}},
	{"deallocate", {.allocate = test_allocate, .size = 1}},
	{"size", {MADE}},
	{"size", {MADE, .size = WEIR_MAX_OBJECTS + 1}},
	{"size", {MADE, .size = SIZE_MAX, .burst = 2}},
	{"burst", {MADE, .size = WEIR_MAX_OBJECTS, .burst = 1}},
	{"burst", {MADE, .size = 2, .burst = SIZE_MAX}},
	{"max_allocating", {MADE, .size = 1, .max_allocating = WEIR_MAX_ALLOCATING + 1}},
	{"object_alignment cannot be set together with allocate",
	 {MADE, .size = 1, .object_alignment = 64}},
	{"object_alignment", {BLOCKS, .object_alignment = 48}},
	{"object_size", {.object_size = PTRDIFF_MAX, .size = 1}},
	{"deallocate cannot be set together with object_size",
	 {BLOCKS, .deallocate = test_deallocate}},
	{"reallocate", {BLOCKS, .reallocate = test_allocate}},
	{"check_interval", {GIVEN, .check_interval = {WEIR_SECOND}}},
	{"check_after_idle", {GIVEN, .check_after_idle = {WEIR_SECOND}}},
	{"listeners", {BLOCKS, .listener_count = 1}},
	{"listener_count", {BLOCKS, .listeners = &deaf_listener}},
	{"max_pending_events", {BLOCKS, .max_pending_events = SIZE_MAX}},
	{"on_event", {BLOCKS, .listeners = &deaf_listener, .listener_count = 1}},
	{"objects", {.objects = with_null, .size = 2}},
	{"one object twice", {.objects = with_twins, .size = length_of(with_twins)}},
	{"burst cannot be set together with objects", {GIVEN, .burst = 1}},
	{"deallocate", {GIVEN, .deallocate = test_deallocate}},
	{"max_age", {GIVEN, .max_age = {WEIR_MINUTE}}},
	{"max_claims", {GIVEN, .max_claims = 5}},
	{"has_expired", {GIVEN, .has_expired = judge_slot}},
	{"is_broken", {GIVEN, .is_broken = judge_object}},
	{"reallocate", {GIVEN, .reallocate = test_allocate}},
	{"should_revoke", {GIVEN, .hold_limit = {WEIR_SECOND}, .should_revoke = judge_holder}},
};

TEST_EACH(a_bad_config_is_refused_with_the_name_of_the_field, length_of(bad_configs))
{
	struct weir_pool_config bad = bad_configs[variant].config;

	bad.context = &allocator;
	bad.free_context = config.free_context;
	pool = (struct weir_pool *)&bad;
	assert_fails(weir_pool_create(&pool, &bad), -EINVAL, bad_configs[variant].field);
	ck_assert_ptr_null(pool);
	ck_assert(allocator.attempts == 0 && allocator.contexts_freed == 0);
}

#define assert_null_is_refused(call, argument) assert_fails(call, -EINVAL, argument " is NULL")

TEST(a_null_pool_is_refused)
{
	struct weir_pool_stats figures;
	struct weir_future *future = (struct weir_future *)&figures;
	struct weir_lease lease = {.object = &thing};

	config.size = 1;
	assert_null_is_refused(weir_pool_create(NULL, &config), "pool");
	assert_null_is_refused(weir_claim(NULL, NO_WAIT, &lease), "pool");
	ck_assert_ptr_null(lease.object);
	assert_null_is_refused(weir_claim_with(NULL, NO_WAIT, NULL, &lease), "pool");
	assert_null_is_refused(weir_claim_future(NULL, NO_WAIT, NULL, &future), "pool");
	ck_assert_ptr_null(future);
	assert_null_is_refused(weir_pool_await_ready(NULL, NO_WAIT), "pool");
	assert_null_is_refused(weir_pool_set_target_size(NULL, 1), "pool");
	assert_null_is_refused(weir_pool_expire_all(NULL), "pool");
	assert_null_is_refused(weir_pool_get_stats(NULL, &figures), "pool");
	assert_null_is_refused(weir_pool_post(NULL, ignore, NULL), "pool");
	assert_null_is_refused(weir_pool_list_holders(NULL, ignore_holder, NULL), "pool");
	assert_null_is_refused(weir_pool_add_listener(NULL, &deaf_listener), "pool");
	assert_null_is_refused(weir_pool_remove_listener(NULL, 1, NO_WAIT), "pool");
	assert_null_is_refused(weir_pool_shutdown(NULL, NO_WAIT), "pool");
	assert_null_is_refused(weir_pool_force_shutdown(NULL, NO_WAIT), "pool");
	assert_null_is_refused(weir_pool_destroy(NULL, NO_WAIT), "pool");
	ck_assert_uint_eq(weir_pool_get_target_size(NULL), 0);
	ck_assert_str_eq(weir_pool_get_name(NULL), "");
	ck_assert(!weir_slot_object(NULL) && !weir_slot_user(NULL) && !weir_slot_claims(NULL));
	ck_assert(!weir_slot_age(NULL).ns && !weir_slot_idle(NULL).ns);
}

TEST_COLD_AND_WARM(any_other_null_argument_is_refused_and_nothing_is_lost)
{
	struct weir_lease lease;
	struct weir_future *future;
	struct weir_pool *other;
	char text[8];

	open_pool(1);
	warm_up_if(variant);
	assert_null_is_refused(weir_claim(pool, NO_WAIT, NULL), "lease");
	assert_null_is_refused(weir_pool_create(&other, NULL), "config");
	assert_null_is_refused(weir_claim_with(pool, NO_WAIT, NULL, NULL), "lease");
	assert_fails(weir_claim_future(pool, NO_WAIT, NULL, NULL), -EINVAL, "future");
	assert_null_is_refused(weir_release(NULL), "lease");
	assert_null_is_refused(weir_discard(NULL), "lease");
	assert_null_is_refused(weir_lease_renew(NULL, NO_WAIT), "lease");
	assert_null_is_refused(weir_pool_get_stats(pool, NULL), "stats");
	assert_null_is_refused(weir_pool_post(pool, NULL, NULL), "function");
	assert_null_is_refused(weir_pool_list_holders(pool, NULL, NULL), "visit");
	assert_null_is_refused(weir_pool_add_listener(pool, NULL), "listener");
	assert_null_is_refused(weir_pool_add_listener(pool, &deaf_listener), "on_event");
	assert_null_is_refused(weir_holder_describe(NULL, text, sizeof(text)), "holder");
	assert_null_is_refused(weir_future_take_lease(NULL, NO_WAIT, &lease), "future");
	assert_ok(weir_claim_future(pool, NO_WAIT, NULL, &future));
	assert_null_is_refused(weir_future_take_lease(future, NO_WAIT, NULL), "lease");
	weir_future_free(future);
	ck_assert(!weir_lease_is_revoked(NULL));
	assert_pool_holds(1);
	close_pool();
}

TEST(a_target_past_the_limit_is_refused_and_the_old_one_stands)
{
	config.burst = 2;
	open_pool(1);
	assert_fails(weir_pool_set_target_size(pool, WEIR_MAX_OBJECTS - 1), -EINVAL, "size");
	assert_fails(weir_pool_set_target_size(pool, SIZE_MAX), -EINVAL, "size");
	ck_assert_uint_eq(weir_pool_get_target_size(pool), 1);
	close_pool();
}

TEST(the_limits_themselves_are_allowed)
{
	config.burst = WEIR_MAX_OBJECTS - 1;
	config.max_allocating = WEIR_MAX_ALLOCATING;
	config.burst_idle = config.hold_limit = config.sweep_interval = FOR_EVER;
	config.max_claims = UINT64_MAX;
	config.max_waiting = SIZE_MAX;
	config.max_pending_events = 1 << 24;
	open_pool(1);
	ck_assert_uint_eq(use_once(), 1);
	close_pool();
	config = (struct weir_pool_config){GIVEN, .max_allocating = 1};
	open_pool(2);
	close_pool();
}

TEST(the_size_alone_may_be_the_most_that_a_pool_holds)
{
	allocator.fail_with = -EIO;
	start_pool(WEIR_MAX_OBJECTS);
	close_pool();
}

TEST(a_name_is_copied_and_may_have_255_bytes_but_no_more)
{
	char name[WEIR_MAX_NAME + 2] = {0};

	config.name = memset(name, 'n', WEIR_MAX_NAME + 1);
	config.size = 1;
	assert_fails(weir_pool_create(&pool, &config), -EINVAL, "name");
	name[WEIR_MAX_NAME] = '\0';
	open_pool(1);
	name[0] = '\0';
	ck_assert_uint_eq(strlen(weir_pool_get_name(pool)), WEIR_MAX_NAME);
	close_pool();
}

TEST(pools_without_a_name_are_numbered)
{
	struct weir_pool *second;

	open_pool(1);
	assert_ok(weir_pool_create(&second, &(struct weir_pool_config){BLOCKS, .name = ""}));
	ck_assert_str_eq(weir_pool_get_name(pool), "pool-1");
	ck_assert_str_eq(weir_pool_get_name(second), "pool-2");
	assert_ok(weir_pool_destroy(second, HANG_GUARD));
	close_pool();
}

TEST(a_name_stays_text_in_a_message)
{
	config.name = "%s%n\nforged";
	config.burst = 1;
	gate_close(&allocator.allocating);
	open_pool(0);
	assert_nothing_is_idle();
	assert_contains(weir_error_message(), "%s%n forged");
	gate_open(&allocator.allocating);
	close_pool();
}

TEST(fields_past_an_older_config_take_their_defaults)
{
	config.size = 1;
	config.max_claims = 1;
	assert_ok(weir_pool_create_sized(&pool, &config,
					 offsetof(struct weir_pool_config, max_claims)));
	ck_assert_uint_eq(use_once(), 1);
	ck_assert_uint_eq(use_once(), 1);
	close_pool();
}

TEST(fields_past_older_options_take_their_defaults)
{
	const struct weir_claim_options options = {.hold_limit = weir_seconds(1)};
	struct weir_lease lease;

	open_pool(1);
	assert_ok(weir_claim_with_sized(pool, NO_WAIT, &options,
					offsetof(struct weir_claim_options, hold_limit), &lease));
	ck_assert_int_eq(weir_pool_list_holders(pool, ignore_holder, NULL), 0);
	release(&lease);
	assert_ok(weir_claim_with_sized(pool, NO_WAIT, NULL, 0, &lease));
	release(&lease);
	close_pool();
}

TEST(a_newer_config_or_options_work_unless_they_set_a_new_field)
{
	struct {
		struct weir_pool_config known;
		long novel;
	} newer = {test_allocator_config(&allocator, 1), 1};
	struct {
		struct weir_claim_options known;
		long novel;
	} options = {.novel = 1};
	struct weir_future *future;
	struct weir_lease lease = {.object = &thing};

	assert_fails(weir_pool_create_sized(&pool, &newer.known, sizeof(newer)), -EINVAL,
		     "struct weir_pool_config");
	newer.novel = 0;
	assert_ok(weir_pool_create_sized(&pool, &newer.known, sizeof(newer)));
	assert_fails(weir_claim_with_sized(pool, NO_WAIT, &options.known, sizeof(options), &lease),
		     -EINVAL, "options");
	ck_assert_ptr_null(lease.object);
	assert_fails(weir_claim_async_sized(pool, NO_WAIT, &options.known, sizeof(options), NULL,
					    &future),
		     -EINVAL, "options");
	options.novel = 0;
	assert_ok(weir_claim_with_sized(pool, HANG_GUARD, &options.known, sizeof(options), &lease));
	release(&lease);
	close_pool();
}

TEST(every_reason_and_event_has_a_name_and_nothing_else_has)
{
#define CHECK_REASON(constant, name) ck_assert_str_eq(weir_reason_name(constant), name);
#define CHECK_EVENT(constant, name) ck_assert_str_eq(weir_event_name(constant), name);
	WEIR_REASONS(CHECK_REASON)
	WEIR_EVENTS(CHECK_EVENT)
	ck_assert_ptr_null(weir_reason_name(WEIR_REASON_NONE));
	for (int reason = WEIR_REASON_SHUTDOWN + 1; reason <= WEIR_REASON_LIMIT; reason++)
		ck_assert_ptr_null(weir_reason_name((enum weir_reason)reason));
	ck_assert_ptr_null(weir_reason_name((enum weir_reason)(-1)));
	ck_assert_ptr_null(weir_event_name(WEIR_EVENT_DROPPED + 1));
	ck_assert_ptr_null(weir_event_name((enum weir_event_kind)(-1)));
}

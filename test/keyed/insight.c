/* Statistics, visits and expiry. */
#include <stdio.h>
#include <weir/events.h>

#include "fixture.h"

TEST(sums_cover_every_key_and_keep_the_counters_of_dropped_ones)
{
	struct weir_pool_stats figures;
	struct weir_lease lease;

	start(2, 0);
	use_heavily("a");
	lease = claim("b");
	wait_until(sum().live == 4);
	settle();
	figures = sum();
	ck_assert(figures.claimed == 1 && figures.idle == 3);
	ck_assert_uint_eq(figures.claims, 2001);
	ck_assert_uint_eq(stats().total, 4);
	assert_ok(drop("a"));
	figures = sum();
	ck_assert_uint_eq(figures.live, 2);
	ck_assert_uint_eq(figures.claims, 2001);
	ck_assert_uint_eq(figures.allocations, 4);
	ck_assert_uint_eq(figures.retirements[WEIR_REASON_SHUTDOWN], 2);
	assert_ok(weir_release(&lease));
	finish();
}

static int inspect(void *context, const struct weir_key *keys, struct weir_pool *const *pools,
		   size_t count)
{
	ck_assert_ptr_eq(context, &keyed);
	ck_assert_uint_eq(count, 2);
	assert_ok(drop("a"));
	settle();
	ck_assert_int_eq(weir_keyed_visit(keyed, count_keys, NULL), 1);
	ck_assert_uint_eq(sum().claims, 2);
	ck_assert_str_eq(keys[0].bytes, "a");
	ck_assert_str_eq(weir_pool_get_name(pools[0]), "test/a");
	ck_assert_str_eq(weir_pool_get_name(pools[1]), "test/b ~%0A%22%25s%FF");
	return 7;
}

TEST(a_visit_keeps_each_handle_valid_and_names_are_plain_text)
{
	start(1, 0);
	use("a");
	use("b ~\n\"%s\xff");
	ck_assert_int_eq(weir_keyed_visit(keyed, inspect, &keyed), 7);
	finish();
}

static size_t serial_of(const char *key)
{
	struct weir_lease lease = claim(key);
	const size_t serial = ((struct test_object *)lease.object)->serial;

	assert_ok(weir_release(&lease));
	return serial;
}

TEST(expiry_replaces_the_objects_of_one_key_or_of_all)
{
	start(1, 0);
	use_heavily("a");
	use_heavily("b");
	assert_ok(weir_keyed_expire(keyed, "a", 1));
	assert_ok(weir_keyed_expire(keyed, "c", 1));
	ck_assert_uint_eq(serial_of("a"), 2);
	ck_assert_uint_eq(serial_of("b"), 1);
	assert_ok(weir_keyed_expire_all(keyed));
	ck_assert_uint_eq(serial_of("a"), 3);
	ck_assert_uint_eq(serial_of("b"), 2);
	finish();
}

static int create_then_expire(void *context, const struct weir_key *key,
			      struct weir_pool_config *adjusted, struct weir_pool **pool)
{
	assert_ok(create_plain_pool(context, key, adjusted, pool));
	assert_ok(weir_pool_await_ready(*pool, HANG_GUARD));
	return key->bytes[0] == 'a' ? weir_keyed_expire_all(keyed)
				    : weir_keyed_expire(keyed, key->bytes, key->length);
}

TEST(expiry_reaches_a_key_that_is_being_made)
{
	config.create_pool = create_then_expire;
	start(1, 0);
	ck_assert_uint_eq(serial_of("a"), 2);
	ck_assert_uint_eq(serial_of("b"), 2);
	finish();
}

static void count_event(void *count, const struct weir_event *event)
{
	assert_contains(event->pool_name, "test/");
	++*(atomic_int *)count;
}

TEST(the_listeners_of_the_template_are_copied_and_hear_every_key)
{
	static atomic_int created;
	struct weir_listener listener = {count_event, &created, WEIR_EVENT_BIT(WEIR_EVENT_CREATED)};

	each.listeners = &listener;
	each.listener_count = 1;
	start(1, 0);
	memset(&listener, 0, sizeof(listener));
	use("a");
	use("b");
	finish();
	ck_assert_int_eq(created, 2);
}

static int copy_name(void *name, const struct weir_key *keys, struct weir_pool *const *pools,
		     size_t count)
{
	(void)keys;
	ck_assert_uint_eq(count, 1);
	snprintf(name, WEIR_MAX_NAME + 1, "%s", weir_pool_get_name(pools[0]));
	return 0;
}

static void find_name(const char *key, char name[static WEIR_MAX_NAME + 1])
{
	use(key);
	assert_ok(weir_keyed_visit(keyed, copy_name, name));
	assert_ok(drop(key));
}

static void assert_cut_at(const char *name, size_t length)
{
	ck_assert_ptr_eq(strchr(name, '~'), name + length);
	ck_assert_uint_eq(strlen(name + length), 17);
}

TEST(long_keys_that_begin_alike_each_keep_a_name_of_their_own)
{
	char key[300] = {0}, name[WEIR_MAX_NAME + 1], other[sizeof(name)];

	start(1, 0);
	memset(key, 'a', WEIR_MAX_NAME - strlen("test/"));
	find_name(key, name);
	ck_assert_str_eq(name + strlen("test/"), key);
	memset(key, 'a', sizeof(key) - 1);
	find_name(key, name);
	assert_cut_at(name, 238);
	find_name(key, other);
	ck_assert_str_eq(name, other);
	key[sizeof(key) - 2] = 'b';
	find_name(key, other);
	ck_assert_str_ne(name, other);
	finish();
}

TEST_EACH(a_name_is_not_cut_inside_an_escape, 4)
{
	const size_t escape_at = 235 + (size_t)variant;
	char key[300] = {0}, name[WEIR_MAX_NAME + 1];

	memset(key, 'a', sizeof(key) - 1);
	key[escape_at - strlen("test/")] = '%';
	start(1, 0);
	find_name(key, name);
	assert_cut_at(name, variant ? escape_at : 238);
	finish();
}

TEST(the_longest_name_of_a_keyed_pool_is_not_cut_inside_a_character)
{
	char own[WEIR_MAX_NAME + 1] = {0}, name[sizeof(own)];

	for (size_t i = 0; i < WEIR_MAX_NAME; i++)
		own[i] = "€"[i % 3];
	each.name = own;
	start(1, 0);
	find_name("a", name);
	assert_cut_at(name, 237);
	finish();
}

static void note_caller(void *next, const struct weir_holder *holder)
{
	*(*(const void ***)next)++ = holder->caller;
}

static int list_callers(void *next, const struct weir_key *keys, struct weir_pool *const *pools,
			size_t count)
{
	(void)keys;
	ck_assert_uint_eq(count, 1);
	return weir_pool_list_holders(pools[0], note_caller, next);
}

/* The `_sized` calls, since an unoptimised inline wrapper would itself be the one call site. */
TEST(holders_name_the_call_that_claimed_in_every_form)
{
	struct weir_future *futures[2];
	struct weir_lease leases[6];
	const void *callers[length_of(leases)], **next = callers;

	each.hold_limit = weir_minutes(5);
	start(length_of(leases), 0);
	assert_ok(weir_keyed_claim(keyed, "a", 1, HANG_GUARD, &leases[0]));
	assert_ok(weir_keyed_claim(keyed, "a", 1, HANG_GUARD, &leases[1]));
	assert_ok(weir_keyed_claim_with_sized(keyed, "a", 1, HANG_GUARD, NULL, 0, &leases[2]));
	assert_ok(weir_keyed_claim_with_sized(keyed, "a", 1, HANG_GUARD, NULL, 0, &leases[3]));
	assert_ok(weir_keyed_claim_async_sized(keyed, "a", 1, HANG_GUARD, NULL, 0, NULL,
					       &futures[0]));
	assert_ok(weir_keyed_claim_async_sized(keyed, "a", 1, HANG_GUARD, NULL, 0, NULL,
					       &futures[1]));
	leases[4] = take(futures[0]);
	leases[5] = take(futures[1]);
	ck_assert_int_eq(weir_keyed_visit(keyed, list_callers, &next), length_of(callers));
	for (size_t i = 0; i < length_of(leases); i++) {
		for (size_t j = 0; j < i; j++)
			ck_assert_ptr_ne(callers[i], callers[j]);
		assert_ok(weir_release(&leases[i]));
	}
	finish();
}

TEST(each_percentile_of_the_sum_is_that_of_the_worst_key)
{
	struct weir_future *futures[2];
	struct weir_pool_stats figures;

	clock_freeze();
	allocator_of("a")->delay = 4 * WEIR_SECOND;
	allocator_of("b")->delay = WEIR_SECOND;
	start(0, 1);
	futures[0] = claim_later("a");
	futures[1] = claim_later("b");
	clock_run_for(weir_seconds(10));
	weir_future_free(futures[0]);
	weir_future_free(futures[1]);
	assert_ok(weir_keyed_expire_all(keyed));
	settle();
	figures = sum();
	ck_assert_int_ge(figures.wait.p50.ns, 3 * WEIR_SECOND);
	ck_assert_int_ge(figures.allocation.p90.ns, 3 * WEIR_SECOND);
	ck_assert_int_ge(figures.lifetime.p99.ns, 7 * WEIR_SECOND);
	ck_assert_int_eq(figures.allocation.max.ns, 4 * WEIR_SECOND);
	ck_assert(figures.wait.count == 2 && figures.allocation.count == 2);
	ck_assert_int_eq(figures.lifetime.total.ns, 15 * WEIR_SECOND);
	finish();
}

static struct gate listening = {.closed = true};

static void listen_slowly(void *context, const struct weir_event *event)
{
	(void)context, (void)event;
	gate_pass(&listening);
}

static int read_only_pool(void *figures, const struct weir_key *keys,
			  struct weir_pool *const *pools, size_t count)
{
	(void)keys;
	return count == 1 ? weir_pool_get_stats(pools[0], figures) : -EINVAL;
}

static bool revoke_any(void *context, const struct weir_holder *holder)
{
	(void)context, (void)holder;
	return true;
}

TEST(the_sum_over_one_key_has_every_figure_of_its_pool)
{
	const struct weir_listener listener = {.on_event = listen_slowly};
	struct weir_pool_stats own, total;
	struct weir_lease lease, none;
	struct weir_future *waiting;

	clock_freeze();
	each.listeners = &listener;
	each.listener_count = each.max_pending_events = each.max_waiting = 1;
	each.hold_limit = weir_seconds(1);
	each.should_revoke = revoke_any;
	each.wait_through_failures = true;
	start(1, 0);
	lease = claim("a");
	allocator_of("a")->fail_with = -EIO;
	assert_fails(try_claim("a", NO_WAIT, &none), -ETIMEDOUT, "");
	weir_future_free(claim_later("a"));
	waiting = claim_later("a");
	assert_fails(try_claim("a", HANG_GUARD, &none), -EAGAIN, "");
	clock_run_for(weir_seconds(2));
	assert_ok(weir_keyed_visit(keyed, read_only_pool, &own));
	total = sum();
	ck_assert(own.refusals && own.cancellations && own.overdue && own.dropped_events);
	ck_assert(own.timeouts && own.allocation_failures && own.revoked && own.waiting);
	ck_assert(memcmp(&own, &total, sizeof(own)) == 0);
	gate_open(&listening);
	weir_future_free(waiting);
	assert_ok(weir_release(&lease));
	finish();
}

/* Finding a leak: the list of holders, and the holder in a timeout's message. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "fixture.h"

static struct weir_lease claim_for(weir_duration hold_limit, const char *site)
{
	const struct weir_claim_options options = {
		.user = &allocator, .site = site, .hold_limit = hold_limit};
	struct weir_lease lease;

	assert_ok(weir_claim_with(pool, HANG_GUARD, &options, &lease));
	return lease;
}

static struct weir_holder listed[4];

static void list_holder(void *count, const struct weir_holder *holder)
{
	ck_assert_uint_lt(*(size_t *)count, length_of(listed));
	listed[(*(size_t *)count)++] = *holder;
	/* No lock is held, so the pool may be used. */
	ck_assert_uint_gt(stats().live, 0);
}

static size_t list_holders(void)
{
	size_t count = 0;
	const int result = weir_pool_list_holders(pool, list_holder, &count);

	ck_assert_int_eq(result, (int)count);
	return count;
}

TEST_COLD_AND_WARM(holders_are_listed_oldest_first_with_thread_site_and_age)
{
	struct claimer other = {.options = {.site = WEIR_HERE}};
	struct weir_lease leases[2];

	config.hold_limit = weir_minutes(1);
	open_pool(4);
	warm_up_if(variant);
	ck_assert_uint_eq(list_holders(), 0);
	claim_many(leases, 2);
	release(&leases[0]);
	clock_run_for(weir_seconds(1));
	claimer_start(&other, NO_WAIT);
	clock_run_for(weir_seconds(2));
	leases[0] = claim_for(weir_off(), "youngest");
	ck_assert_uint_eq(list_holders(), 3);
	ck_assert(listed[0].object == leases[1].object && listed[0].thread == gettid());
	ck_assert(!listed[0].site && listed[0].caller && !listed[0].revoked);
	ck_assert_int_eq((listed[0].age.ns + TICK) / WEIR_SECOND, 3);
	assert_contains(listed[1].site, "holders.c:");
	ck_assert_ptr_null(listed[1].caller);
	ck_assert_int_ne(listed[1].thread, gettid());
	ck_assert(listed[2].user == &allocator && listed[2].limit.ns < 0);
	release_many(leases, 2);
	claimer_finish_and_release(&other);
	ck_assert_uint_eq(list_holders(), 0);
	close_pool();
}

TEST(a_revoked_lease_is_listed_as_such_and_an_untracked_one_is_not_listed)
{
	struct weir_lease leases[2];

	config.should_revoke = revoke_any;
	open_pool(2);
	leases[0] = claim();
	ck_assert_uint_eq(list_holders(), 0);
	leases[1] = claim_for(weir_seconds(1), NULL);
	clock_run_for(weir_seconds(2));
	ck_assert_uint_eq(list_holders(), 1);
	ck_assert(listed[0].revoked && listed[0].object == leases[1].object);
	release_many(leases, 2);
	close_pool();
}

TEST(the_timeouts_of_a_claim_and_of_shutdown_name_the_oldest_holder)
{
	struct weir_lease leases[2];
	char thread[16];

	snprintf(thread, sizeof(thread), "%d", gettid());
	config.hold_limit = weir_minutes(5);
	open_pool(2);
	leases[0] = claim_for((weir_duration){0}, "leak.c:12");
	clock_run_for(weir_seconds(41));
	leases[1] = claim_for((weir_duration){0}, "innocent.c:3");
	assert_fails(claim_in_vain(weir_seconds(1.1)), -ETIMEDOUT, "leak.c:12");
	assert_contains(weir_error_message(), "42 s");
	assert_contains(weir_error_message(), thread);
	assert_fails(weir_pool_shutdown(pool, NO_WAIT), -ETIMEDOUT, "leak.c:12");
	release_many(leases, 2);
	close_pool();
}

TEST(a_holder_is_described_as_snprintf_would)
{
	struct weir_holder holder = {.site = "a.c:1", .thread = 77, .age = weir_seconds(3)};
	char text[200], little[6];
	const int length = weir_holder_describe(&holder, text, sizeof(text));

	ck_assert_int_eq(length, (int)strlen(text));
	ck_assert_str_eq(text, "held for 3 s by thread 77, claimed at a.c:1");
	ck_assert_int_eq(weir_holder_describe(&holder, NULL, 0), length);
	ck_assert_int_eq(weir_holder_describe(&holder, little, sizeof(little)), length);
	ck_assert_uint_eq(strlen(little), 5);
	holder.site = NULL;
	holder.caller = (const void *)0x1234;
	ck_assert_int_gt(weir_holder_describe(&holder, text, sizeof(text)), 0);
	assert_contains(text, "0x1234");
	holder.caller = (const char *)dlsym(RTLD_DEFAULT, "getpagesize") + 1;
	ck_assert_int_gt(weir_holder_describe(&holder, text, sizeof(text)), 0);
	assert_contains(text, "getpagesize in libc.so");
	holder.revoked = true;
	ck_assert_int_gt(weir_holder_describe(&holder, text, sizeof(text)), 0);
	assert_contains(text, "revoked");
	assert_fails(weir_holder_describe(&holder, NULL, 1), -EINVAL, "text is NULL");
}

TEST(a_caller_is_given_as_addr2line_takes_it_one_byte_inside_the_call)
{
	struct weir_holder holder = {.caller = (const char *)listed + 1};
	char text[200], expected[200];
	struct link_map *program;

	assert_ok(dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program));
	snprintf(expected, sizeof(expected), "held for 0 ms by thread 0, claimed at %s+%#zx",
		 program_invocation_short_name, (size_t)((uintptr_t)listed - program->l_addr));
	ck_assert_int_gt(weir_holder_describe(&holder, text, sizeof(text)), 0);
	ck_assert_str_eq(text, expected);
}

TEST_COLD_AND_WARM(a_claim_without_a_site_is_named_by_the_program_that_made_it)
{
	struct weir_lease lease;

	config.hold_limit = weir_minutes(5);
	open_pool(1);
	warm_up_if(variant);
	lease = claim();
	assert_nothing_is_idle();
	assert_contains(weir_error_message(), program_invocation_short_name);
	assert_contains(weir_error_message(), "+0x");
	release(&lease);
	close_pool();
}

TEST(a_timeout_names_the_oldest_holder_in_a_large_pool_too)
{
	static struct weir_lease leases[5000];

	config = (struct weir_pool_config){.object_size = 8, .hold_limit = weir_minutes(5)};
	open_pool(length_of(leases));
	for (size_t leak = 0; leak < length_of(leases); leak += length_of(leases) / 2 - 1) {
		claim_many(leases, length_of(leases));
		release(&leases[leak]);
		leases[leak] = claim_for((weir_duration){0}, "leak.c:12");
		clock_run_for(weir_seconds(30));
		for (size_t i = 0; i < length_of(leases); i++) {
			if (i != leak) {
				release(&leases[i]);
				leases[i] = claim();
			}
		}
		assert_fails(claim_in_vain(weir_seconds(2)), -ETIMEDOUT, "leak.c:12");
		release_many(leases, length_of(leases));
	}
	close_pool();
}

TEST(a_claim_that_does_not_wait_names_each_oldest_holder_in_turn)
{
	static const char *const sites[] = {"first.c:1", "second.c:2", "third.c:3"};
	struct weir_lease untracked[97], tracked[3], none;

	open_pool(100);
	claim_many(untracked, length_of(untracked));
	for (size_t i = 0; i < length_of(tracked); i++) {
		tracked[i] = claim_for(weir_minutes(5), sites[i]);
		clock_run_for(weir_seconds(1));
	}
	for (size_t i = 0; i < length_of(tracked); i++) {
		assert_fails(weir_claim(pool, NO_WAIT, &none), -ETIMEDOUT, sites[i]);
		assert_fails(weir_claim(pool, NO_WAIT, &none), -ETIMEDOUT, sites[i]);
		release(&tracked[i]);
		tracked[i] = claim_for(weir_minutes(5), "young.c:4");
		clock_run_for(weir_seconds(1));
	}
	release_many(tracked, length_of(tracked));
	release_many(untracked, length_of(untracked));
	close_pool();
}

/* Its search is cut short, as the last was only just before. */
TEST(a_claim_that_does_not_wait_names_no_holder_whose_lease_has_ended)
{
	struct weir_lease leases[20];

	open_pool(length_of(leases));
	claim_many(leases, length_of(leases));
	for (size_t i = 0; i < length_of(leases); i++) {
		release(&leases[i]);
		leases[i] = claim_for(weir_minutes(5), "ended.c:1");
		clock_run_for(weir_seconds(1));
		assert_nothing_is_idle();
		assert_contains(weir_error_message(), "ended.c:1");
		release(&leases[i]);
		leases[i] = claim();
		assert_nothing_is_idle();
		ck_assert_ptr_null(strstr(weir_error_message(), "oldest"));
	}
	release_many(leases, length_of(leases));
	close_pool();
}

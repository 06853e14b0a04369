/* A keyed pool in a forked child. */
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

static atomic_int abandoned;

static void abandon(void *context, void *object)
{
	(void)context;
	(void)object;
	abandoned++;
	footprint--;
}

static _Noreturn void leave_child(bool passed)
{
	exit(passed ? 0 : 1); /* NOLINT(concurrency-mt-unsafe): as a real child would */
}

static void start_afresh(struct weir_lease *inherited)
{
	struct weir_lease one = claim("a"), other = claim("b");

	ck_assert_int_eq(((struct test_object *)one.object)->process, getpid());
	ck_assert_int_eq(((struct test_object *)other.object)->process, getpid());
	ck_assert_int_eq(abandoned, 1);
	assert_ok(weir_release(inherited));
	ck_assert_int_eq(abandoned, 2);
	assert_ok(weir_release(&one));
	use("c");
	assert_ok(weir_release(&other));
	ck_assert_uint_eq(stats().keys_created, 3);
}

TEST_EACH(a_child_starts_afresh_and_abandons_the_parents_objects, 2)
{
	struct weir_lease held;
	pid_t child;

	config.max_total = 2;
	each.abandon = abandon;
	start(1, 0);
	use_heavily("a");
	held = claim("b");
	settle();
	child = fork();
	if (!child) {
		if (variant)
			start_afresh(&held);
		assert_ok(weir_release(&held));
		assert_ok(weir_keyed_destroy(keyed, HANG_GUARD));
		leave_child(abandoned == 2 && contexts_freed == 1);
	}
	await_child(child);
	assert_ok(weir_release(&held));
	finish();
	ck_assert_int_eq(abandoned, 0);
}

static atomic_bool stop;

static int claim_block(char key)
{
	WEIR_SCOPED_LEASE(lease);

	return weir_keyed_claim(keyed, &key, 1, HANG_GUARD, &lease);
}

static void churn(void *unused)
{
	(void)unused;
	for (unsigned i = 0; !stop; i++)
		assert_ok(claim_block((char)(i % 16)));
}

TEST(a_fork_amid_the_making_and_dropping_of_keys_leaves_a_working_child)
{
	const struct weir_keyed_config limits = {.max_total = 4, .max_keys = 8};
	struct thread *thread;

	assert_ok(weir_keyed_create(&keyed, &limits,
				    &(struct weir_pool_config){.object_size = 8, .size = 1}));
	thread = thread_start(churn, NULL);
	for (int i = 0; i < 40; i++) {
		const pid_t child = fork();

		if (!child)
			_exit(claim_block(1) || weir_keyed_destroy(keyed, HANG_GUARD));
		await_child(child);
	}
	stop = true;
	thread_join(thread);
	assert_ok(weir_keyed_destroy(keyed, HANG_GUARD));
}

TEST(a_child_that_cannot_start_a_thread_can_try_again_with_any_form_of_claim)
{
	struct weir_lease lease;
	pid_t child;

	each.abandon = abandon;
	start(1, 0);
	use("a");
	settle();
	child = fork();
	if (!child) {
		faults_fail_nth(FAULT_THREAD, 1);
		assert_fails(weir_keyed_claim_with(keyed, "a", 1, HANG_GUARD, NULL, &lease),
			     -EAGAIN, "thread");
		lease = take(claim_later("a"));
		ck_assert_int_eq(((struct test_object *)lease.object)->process, getpid());
		assert_ok(weir_release(&lease));
		finish();
		leave_child(abandoned == 1);
	}
	await_child(child);
	finish();
}

static void use_until_the_fork(void *gate)
{
	struct weir_lease lease = claim("a");

	gate_pass(gate);
	assert_ok(weir_release(&lease));
}

TEST(a_lease_whose_thread_did_not_survive_the_fork_does_not_hold_up_the_childs_destroy)
{
	struct gate gate = {.closed = true};
	struct thread *holder;
	pid_t child;

	start(1, 0);
	holder = thread_start(use_until_the_fork, &gate);
	wait_until(gate.waiting == 1);
	settle();
	child = fork();
	if (!child) {
		footprint = 0;
		finish();
		leave_child(true);
	}
	await_child(child);
	gate_open(&gate);
	thread_join(holder);
	finish();
}

static void use_and_finish(void)
{
	footprint = 0;
	use("b");
	finish();
	ck_assert_int_eq(abandoned, 0);
}

TEST(a_child_does_not_inherit_a_key_that_its_parent_has_dropped)
{
	each.abandon = abandon;
	start(1, 0);
	use("a");
	gate_close(&allocator_of("a")->deallocating);
	settle();
	assert_ok(drop("a"));
	settle();
	in_child(use_and_finish);
	gate_open(&allocator_of("a")->deallocating);
	finish();
}

/* What pools cost the process that they live in. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel.h"
#include "fixture.h"

TEST(a_thousand_idle_pools_cost_one_thread_and_no_cpu)
{
	static struct weir_pool *pools[1000];
	const size_t descriptors = count_descriptors();
	uint64_t switches;

	clock_freeze();
	config.size = 2;
	for (size_t i = 0; i < length_of(pools); i++) {
		assert_ok(weir_pool_create(&pools[i], &config));
		assert_ok(weir_pool_await_ready(pools[i], HANG_GUARD));
		pool = pools[i];
		use_once();
	}
	clock_run_for(weir_seconds(6));
	ck_assert_uint_eq(count_threads("weir-"), 1);
	switches = count_context_switches("weir-");
	clock_run_for(weir_minutes(7));
	ck_assert_uint_eq(count_context_switches("weir-"), switches);
	ck_assert_uint_eq(count_descriptors(), descriptors);
	for (size_t i = 0; i < length_of(pools); i++)
		assert_ok(weir_pool_destroy(pools[i], HANG_GUARD));
	ck_assert_uint_eq(allocator.deallocated, 2000);
}

TEST(no_thread_exists_before_the_first_pool_or_after_the_last)
{
	for (int round = 0; round < 3; round++) {
		ck_assert_uint_eq(count_threads("weir-"), 0);
		allocator = (struct test_allocator){0};
		open_pool(2);
		ck_assert_uint_gt(count_threads("weir-"), 0);
		assert_ok(weir_pool_destroy(pool, HANG_GUARD));
		/* A joined thread lingers in /proc for a moment. The clock stays frozen. */
		wait_until(count_threads("weir-") == 0);
	}
}

static int allocate_on_a_weir_thread(void *context, void **object)
{
	sigset_t mask;

	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	ck_assert(sigismember(&mask, SIGTERM) && sigismember(&mask, SIGPIPE));
	return test_allocate(context, object);
}

TEST(allocate_runs_in_the_background_with_signals_blocked)
{
	config.allocate = allocate_on_a_weir_thread;
	config.burst = 1;
	open_pool(0);
	ck_assert_uint_eq(use_once(), 1);
	close_pool();
}

/* A plain lease has a negative ticket. Every warm variant in these suites counts on this. */
TEST(warming_up_earns_a_bias_exactly_where_membarrier_works)
{
	struct weir_lease lease;

	open_pool(1);
	warm_up_if(true);
	lease = claim();
	ck_assert_int_eq((int64_t)lease.private_ticket > 0, weir__fence_is_free());
	release(&lease);
	close_pool();
}

static void forbid_membarrier(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = {length_of(rules), rules};

	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	assert_ok(
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

TEST(a_pool_works_on_in_a_process_that_sandboxes_itself_against_membarrier)
{
	open_pool(1);
	warm_up_if(true);
	clock_thaw();
	forbid_membarrier();
	threads_run(3, use_often, NULL);
	ck_assert(!weir__fence_is_free());
	assert_pool_holds(1);
	close_pool();
}

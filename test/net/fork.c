/* Connection pools across fork(). */
#include <signal.h>
#include <sys/wait.h>

#include "fixture.h"

static void in_child(void (*body)(void))
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		alarm(30);
		body();
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

static void use_and_destroy(void)
{
	struct weir_lease lease;

	ck_assert(!weir_conn_is_reused(claim(&lease)));
	echo(lease.object);
	assert_ok(weir_release(&lease));
	destroy_pool();
}

TEST_EACH(a_child_gets_its_own_connections_and_leaves_the_parents_working, SERVER_KINDS)
{
	start(variant);
	claim_and_echo();
	settle();
	in_child(use_and_destroy);
	settle();
	in_child(destroy_pool);
	claim_and_echo();
	ck_assert_uint_eq(stats().allocations, 1);
	finish();
}

TEST(a_child_that_ignores_the_pool_keeps_no_connection_open)
{
	pid_t child;

	start(SERVER_TCP);
	child = fork();
	if (child == 0) {
		alarm(60);
		pause();
	}
	destroy_pool();
	wait_until(server.open == 0);
	ck_assert_int_eq(kill(child, SIGKILL), 0);
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
	finish();
}

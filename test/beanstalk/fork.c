/* A client in a forked child. */
#include <unistd.h>

#include "fixture.h"

TEST(a_child_cannot_use_the_client_and_does_the_parent_no_harm)
{
	struct weir_beanstalk_job *job;
	pid_t child;

	start(NULL);
	put("t", "x");
	job = reserve(client, "t");
	child = fork();
	if (child == 0) {
		for (form = 0; form < FORMS; form++)
			assert_fails(run(client, PUT("t", "y"), NULL), WEIR_EFORKED, "fork");
		assert_fails(weir_beanstalk_job_delete(job, HANG_GUARD), WEIR_EFORKED, "fork");
		weir_beanstalk_job_free(job);
		assert_ok(weir_beanstalk_destroy(client, HANG_GUARD));
		open_client(real.address, NULL);
		form = BY_FUTURE;
		put("t", "from the child's own client");
		_exit(0);
	}
	await_child(child);
	form = BY_FUTURE;
	assert_ok(run(client, COMMAND(BURY, .job = job), NULL));
	weir_beanstalk_job_free(job);
	take("t", "from the child's own client");
	stop();
}

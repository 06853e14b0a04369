/* The event loop. */
#include "net/loop.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "support/test.h"

static struct weir_loop loop;
static atomic_size_t runs, batches;

static void count_run(struct weir_task *task)
{
	(void)task;
	assert_that(weir__loop_is_current(&loop));
	runs++;
}

static void count_batch(struct weir_loop *same)
{
	(void)same;
	batches++;
}

struct errand {
	struct weir_task task;
	atomic_int runs;
};

static void run_errand(struct weir_task *task)
{
	container_of(task, struct errand, task)->runs++;
}

static void post_and_wait(void *unused, size_t index)
{
	static struct errand errands[2];
	struct errand *errand = &errands[index];

	(void)unused;
	errand->task.run = run_errand;
	for (int i = 1; i <= 2000; i++) {
		weir__loop_post(&loop, &errand->task);
		for (int tries = 0; tries < 2000 && errand->runs != i; tries++)
			;
		wait_until(errand->runs == i);
	}
}

TEST_EACH(no_post_is_lost_as_the_loop_falls_asleep, 2)
{
	loop.spin_tries = variant ? 20 : 0;
	assert_ok(weir__loop_start(&loop, "weir-test"));
	threads_run(2, post_and_wait, NULL);
	settle();
	weir__loop_stop(&loop);
}

static struct gate gate;

static void hold_up(struct weir_task *task)
{
	(void)task;
	gate_pass(&gate);
}

static void hold_loop(void)
{
	static struct weir_task task = {.run = hold_up};

	gate_close(&gate);
	weir__loop_post(&loop, &task);
	wait_until(gate.waiting == 1);
}

TEST(posts_to_a_busy_loop_write_nothing_and_share_a_round)
{
	struct weir_task tasks[100];
	eventfd_t writes;
	size_t before;

	loop.after_batch = count_batch;
	assert_ok(weir__loop_start(&loop, "weir-test"));
	settle();
	hold_loop();
	before = batches;
	for (size_t i = 0; i < length_of(tasks); i++) {
		tasks[i] = (struct weir_task){.run = count_run};
		weir__loop_post(&loop, &tasks[i]);
	}
	ck_assert(eventfd_read(loop.wake_fd, &writes) == 0 && writes == 1);
	ck_assert(!weir__loop_is_current(&loop));
	gate_open(&gate);
	wait_until(batches == before + 2);
	ck_assert_uint_eq(runs, length_of(tasks));
	weir__loop_stop(&loop);
}

static void post_again(struct weir_task *task)
{
	if (++runs < 1000)
		weir__loop_post(&loop, task);
}

TEST(a_stop_runs_what_was_posted_and_what_that_posts)
{
	struct weir_task task = {.run = post_again};

	assert_ok(weir__loop_start(&loop, "weir-test"));
	weir__loop_post(&loop, &task);
	weir__loop_stop(&loop);
	ck_assert_uint_eq(runs, 1000);
}

static struct weir_loop_watch watches[2];

static void remove_both(struct weir_loop_watch *watch, uint32_t events)
{
	(void)watch;
	ck_assert_uint_eq(events, EPOLLIN);
	runs++;
	weir__loop_remove(&loop, &watches[0]);
	weir__loop_remove(&loop, &watches[1]);
}

TEST(a_removed_watch_misses_its_event_in_the_current_batch)
{
	assert_ok(weir__loop_start(&loop, "weir-test"));
	hold_loop();
	for (size_t i = 0; i < length_of(watches); i++) {
		watches[i].on_ready = remove_both;
		assert_ok(weir__loop_add(&loop, &watches[i], eventfd(1, EFD_CLOEXEC), EPOLLIN));
	}
	gate_open(&gate);
	weir__loop_stop(&loop);
	ck_assert_uint_eq(runs, 1);
	close(watches[0].fd);
	close(watches[1].fd);
}

static void count_event(struct weir_loop_watch *watch, uint32_t events)
{
	(void)watch;
	ck_assert_uint_eq(events, EPOLLOUT);
	runs++;
}

TEST(another_thread_can_change_the_interest)
{
	struct weir_loop_watch watch = {.on_ready = count_event};

	assert_ok(weir__loop_start(&loop, "weir-test"));
	assert_fails(weir__loop_add(&loop, &watch, -1, EPOLLIN), -EBADF, "cannot watch");
	assert_ok(weir__loop_add(&loop, &watch, eventfd(0, EFD_CLOEXEC), EPOLLIN));
	weir__loop_change(&loop, &watch, EPOLLOUT | EPOLLET);
	wait_until(runs == 1);
	settle();
	ck_assert_uint_eq(runs, 1);
	weir__loop_change(&loop, &watch, EPOLLOUT);
	wait_until(runs > 10);
	weir__loop_stop(&loop);
	close(watch.fd);
}

TEST(a_loop_whose_thread_will_not_start_leaves_nothing_open)
{
	const size_t before = count_descriptors();

	faults_fail_all(FAULT_THREAD);
	assert_fails(weir__loop_start(&loop, "weir-test"), -EAGAIN, "weir-test");
	faults_stop();
	ck_assert_uint_eq(count_descriptors(), before);
}

/* Strands and alarms. */
#include "base/strand.h"
#include "base/threads.h"
#include "job.h"

#define POSTERS 4
#define POSTS 5000

static struct owner owner = LIVE_OWNER;
static struct weir_strand strand;

static void start(void)
{
	start_threads_frozen();
	weir__strand_init(&strand, &owner.ref);
}

static struct letter {
	struct weir_task task;
	size_t poster, number;
} letters[POSTERS][POSTS];

/* Not atomic: only the strand orders them. */
static size_t next_number[POSTERS], letters_read;

static void read_letter(struct weir_task *task)
{
	const struct letter *letter = container_of(task, struct letter, task);

	ck_assert_uint_eq(letter->number, next_number[letter->poster]++);
	letters_read++;
}

static void post_letters(void *unused, size_t poster)
{
	(void)unused;
	for (size_t i = 0; i < POSTS; i++) {
		letters[poster][i] = (struct letter){{.run = read_letter}, poster, i};
		weir__strand_post(&strand, &letters[poster][i].task);
	}
}

TEST(a_strand_runs_its_tasks_in_order_and_one_at_a_time)
{
	start();
	threads_run(POSTERS, post_letters, NULL);
	weir__threads_release();
	ck_assert_uint_eq(letters_read, (size_t)POSTERS * POSTS);
}

TEST(a_blocked_strand_holds_up_its_own_tasks_and_no_others)
{
	struct job blocker = HELD_JOB, behind = OPEN_JOB, beside = OPEN_JOB;
	struct weir_strand other;

	start();
	weir__strand_init(&other, &owner.ref);
	weir__strand_post(&strand, &blocker.task);
	weir__strand_post(&strand, &behind.task);
	weir__strand_post(&strand, &behind.task);
	weir__strand_post(&other, &beside.task);
	settle();
	ck_assert(beside.runs == 1 && behind.runs == 0);
	gate_open(&blocker.gate);
	weir__threads_release();
	ck_assert_int_eq(behind.runs, 1);
}

static struct job opener = HELD_JOB, sequels[3];
static size_t sequels_run;

static void run_in_its_place(struct weir_task *task)
{
	ck_assert_ptr_eq(task, &sequels[sequels_run++].task);
}

static void post_around_a_pause(struct weir_task *task)
{
	weir__strand_post(&strand, &sequels[0].task);
	run_job(task);
	weir__strand_post_once(&strand, &sequels[2].task);
}

TEST(what_a_task_posts_to_its_own_strand_keeps_its_place_among_other_threads_posts)
{
	start();
	for (size_t i = 0; i < length_of(sequels); i++)
		sequels[i].task.run = run_in_its_place;
	opener.task.run = post_around_a_pause;
	weir__strand_post(&strand, &opener.task);
	wait_until(opener.gate.waiting == 1);
	weir__strand_post(&strand, &sequels[1].task);
	gate_open(&opener.gate);
	weir__threads_release();
	ck_assert_uint_eq(sequels_run, 3);
}

static struct weir_strand other_strand;
static struct job crosser = HELD_JOB, crossed = OPEN_JOB;

static void post_across_and_pause(struct weir_task *task)
{
	weir__strand_post(&other_strand, &crossed.task);
	run_job(task);
}

TEST(what_a_task_posts_to_another_strand_does_not_wait_for_it)
{
	start();
	weir__strand_init(&other_strand, &owner.ref);
	crosser.task.run = post_across_and_pause;
	weir__strand_post(&strand, &crosser.task);
	wait_until(crossed.runs == 1);
	gate_open(&crosser.gate);
	weir__threads_release();
}

TEST(a_strand_keeps_its_owner_alive_while_it_has_tasks)
{
	struct job job = HELD_JOB;

	start();
	weir__strand_post(&strand, &job.task);
	weir__ref_drop(&owner.ref);
	settle();
	ck_assert(!owner.is_gone);
	gate_open(&job.gate);
	wait_until(owner.is_gone);
	weir__threads_release();
}

static atomic_int alarms;

static void count_alarm(struct weir_task *task)
{
	(void)task;
	alarms++;
}

TEST(an_alarm_runs_on_the_strand_unless_the_owner_has_gone)
{
	struct weir_alarm alarm;

	start();
	weir__alarm_init(&alarm, &strand, count_alarm);
	weir__timer_arm(&alarm.timer, clock_now() + WEIR_SECOND);
	clock_run_for(weir_seconds(1));
	ck_assert_int_eq(alarms, 1);
	weir__timer_arm(&alarm.timer, clock_now() + WEIR_SECOND);
	weir__ref_drop(&owner.ref);
	clock_run_for(weir_seconds(1));
	ck_assert_int_eq(alarms, 1);
	weir__threads_release();
}

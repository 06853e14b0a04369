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
	clock_freeze();
	assert_ok(weir__threads_acquire());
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

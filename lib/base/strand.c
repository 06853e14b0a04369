/*
 * An idle strand's inbox is NULL. From the first post until it runs dry, the
 * inbox is never NULL: `turn` itself marks the floor. So the poster that finds
 * NULL is the one to ask for a worker.
 */
#include "base/strand.h"

#include "base/fork.h"
#include "base/worker.h"

/*
 * What a strand's tasks post to it while its inbox is empty. Those come next in
 * order anyway, so they are chained here, with no locked instruction.
 */
struct sequel {
	const struct weir_strand *strand;
	struct weir_task *first;
	struct weir_task **end;
};

static WEIR_THREAD_LOCAL struct sequel *sequel;

static void forget_sequel(void)
{
	sequel = NULL;
}

WEIR_ON_FORK(forget_sequel)

static void run_with_sequels(const struct weir_strand *strand, struct weir_task *chain)
{
	struct sequel own = {.strand = strand};

	sequel = &own;
	for (; chain; chain = own.first) {
		own.first = NULL;
		own.end = &own.first;
		weir__tasks_run(chain);
	}
	sequel = NULL;
}

static void take_turn(struct weir_task *turn)
{
	struct weir_strand *strand = container_of(turn, struct weir_strand, turn);
	struct weir_ref *owner = strand->owner;
	struct weir_task *floor;

	/* The exchange pairs with weir__inbox_push(): the next turn sees what this one did. */
	do {
		run_with_sequels(strand, weir__inbox_take(&strand->inbox, turn));
		floor = turn;
	} while (!atomic_compare_exchange_strong(&strand->inbox.newest, &floor, NULL));
	weir__ref_drop(owner);
}

void weir__strand_init(struct weir_strand *strand, struct weir_ref *owner)
{
	*strand = (struct weir_strand){.turn = {.run = take_turn}, .owner = owner};
}

static bool join_sequel(const struct weir_strand *strand, struct weir_task *task)
{
	/* Relaxed is enough to see every post that happened before this one. */
	if (!sequel || sequel->strand != strand ||
	    atomic_load_explicit(&strand->inbox.newest, memory_order_relaxed) != &strand->turn)
		return false;
	task->next = NULL;
	*sequel->end = task;
	sequel->end = &task->next;
	return true;
}

void weir__strand_post_once(struct weir_strand *strand, struct weir_task *task)
{
	if (join_sequel(strand, task) || weir__inbox_push(&strand->inbox, task))
		return;
	weir__ref_take(strand->owner);
	weir__worker_post(&strand->turn);
}

void weir__strand_post(struct weir_strand *strand, struct weir_task *task)
{
	if (weir__task_reserve(task))
		weir__strand_post_once(strand, task);
}

static void ring_alarm(struct weir_timer *timer)
{
	struct weir_alarm *alarm = container_of(timer, struct weir_alarm, timer);
	struct weir_ref *owner = alarm->strand->owner;

	if (!weir__ref_try_take(owner))
		return;
	weir__strand_post(alarm->strand, &alarm->task);
	weir__ref_drop(owner);
}

void weir__alarm_init(struct weir_alarm *alarm, struct weir_strand *strand,
		      void (*run)(struct weir_task *task))
{
	*alarm = (struct weir_alarm){
		.timer = {.fire = ring_alarm}, .task = {.run = run}, .strand = strand};
}

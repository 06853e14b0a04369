/*
 * A maker allocates and deallocates on a worker until the pool has no job for
 * it. It holds upkeep's lock, except while it runs the user's code.
 */
#include <errno.h>

#include "base/clock.h"
#include "pool/check.h"
#include "pool/events.h"
#include "pool/source.h"
#include "pool/supply.h"
#include "pool/tend.h"
#include "pool/upkeep.h"

struct attempt {
	struct maker *maker;
	struct slot *slot;
	int64_t began;
	uint64_t epoch;
	bool on_probation;
	int result;
	enum weir_reason flaw;
	struct weir_error failure;
};

/* The clock costs as much as the rest of a job, so it is read once for each. */
static void lock(struct maker *maker)
{
	upkeep_lock(maker->pool);
	maker->since = weir__clock_now();
}

static void unlock(const struct maker *maker)
{
	weir__upkeep_unlock_at(maker->pool, maker->since);
}

/* Leaves only the marks that belong to the slot rather than to its object. */
static void vacate(struct slot *slot, enum slot_state state)
{
	uint64_t word = slot_word(slot);

	while (!slot_change(slot, &word, word_renewed(word & ~WORD_DOOM, state)))
		;
}

static void empty_slot(struct slot *slot)
{
	struct upkeep *upkeep = &slot->pool->life.upkeep;
	const bool was_revoked = word_doom(slot_word(slot)) == WEIR_REASON_REVOKED;

	vacate(slot, SLOT_EMPTY);
	slot_chain_push(&upkeep->emptied, slot);
	atomic_fetch_sub_explicit(was_revoked ? &upkeep->revoked : &upkeep->total, 1,
				  memory_order_relaxed);
}

static void deallocate(struct maker *maker, struct slot *slot)
{
	unlock(maker);
	weir__source_unmake(slot);
	lock(maker);
	empty_slot(slot);
}

static void begin_life(struct slot *slot)
{
	slot->born_at = weir__clock_coarse();
	slot->claims_at_birth = atomic_load_explicit(&slot->claims, memory_order_relaxed);
	slot->next_check_at = 0;
	atomic_store_explicit(&slot->released_at, slot->born_at, memory_order_relaxed);
}

static void count_creation(const struct slot *slot, int64_t took)
{
	struct weir_pool *pool = slot->pool;

	atomic_fetch_add_explicit(&pool->alive, 1, memory_order_relaxed);
	weir__histogram_record(&pool->life.counters.allocation, took);
	events_send(pool, &(struct weir_event){.kind = WEIR_EVENT_CREATED,
					       .object = slot->object,
					       .burst = pool_has_surplus(pool)});
}

/* Under the lock, so that whoever closes the pool or expires it next finds the slot alive. */
static void publish(struct slot *slot, int64_t now)
{
	weir__tend_welcome(slot, now);
	slot_renew(slot, SLOT_CLAIMED);
	weir__supply_offer_new(slot);
}

static enum weir_reason find_flaw(const struct attempt *attempt)
{
	const struct weir_pool *pool = attempt->maker->pool;

	if (pool_is_closing(pool))
		return WEIR_REASON_SHUTDOWN;
	return attempt->epoch != pool->life.upkeep.epoch ? WEIR_REASON_EXPIRE_ALL : attempt->flaw;
}

static void conclude_success(const struct attempt *attempt)
{
	struct slot *slot = attempt->slot;
	struct upkeep *upkeep = &slot->pool->life.upkeep;
	const enum weir_reason flaw = find_flaw(attempt);
	const int64_t now = attempt->maker->since;
	/* An attempt from before the probation was not checked, and does not end it. */
	const bool is_sound =
		attempt->on_probation
			? !attempt->flaw
			: !atomic_load_explicit(&upkeep->pacing.on_probation, memory_order_relaxed);

	weir__pacing_record(upkeep, now, NULL, is_sound);
	count_creation(slot, now - attempt->began);
	if (flaw) {
		weir__supply_condemn(slot, flaw);
		weir__upkeep_count_retirement(slot, now);
	} else {
		atomic_store_explicit(&upkeep->missed, false, memory_order_relaxed);
		publish(slot, now);
	}
}

static void conclude_failure(const struct attempt *attempt)
{
	struct weir_pool *pool = attempt->maker->pool;

	weir__pacing_record(&pool->life.upkeep, attempt->maker->since, &attempt->failure, false);
	weir__events_report_failure(pool, pool->settings.is_fixed ? "reset" : "allocate", NULL,
				    &attempt->failure);
	weir__bell_ring(&pool->changed);
}

/* False if `make` failed. */
static bool run(struct attempt *attempt, int (*make)(struct slot *slot, struct weir_error *failure))
{
	struct slot *slot = attempt->slot;
	const struct upkeep *upkeep = &slot->pool->life.upkeep;

	attempt->began = attempt->maker->since;
	attempt->epoch = upkeep->epoch;
	attempt->on_probation =
		atomic_load_explicit(&upkeep->pacing.on_probation, memory_order_relaxed);
	attempt->flaw = WEIR_REASON_NONE;
	vacate(slot, SLOT_MAKING);
	unlock(attempt->maker);
	attempt->result = make(slot, &attempt->failure);
	if (!attempt->result) {
		begin_life(slot);
		if (attempt->on_probation)
			attempt->flaw = weir__check_idle(slot);
	}
	lock(attempt->maker);
	return attempt->result == 0;
}

/* The claim that missed has had its attempt. If that is a burst, shrinking has been overtaken. */
static void note_attempt(struct weir_pool *pool)
{
	atomic_store_explicit(&pool->life.upkeep.missed, false, memory_order_relaxed);
	if (upkeep_total(pool) > pool_target(pool))
		/* seq_cst: pairs with pool_attention(). */
		atomic_fetch_and(&pool->attention, ~ATTENTION_SHRINK);
}

/* Oldest first: one of the caller's own objects that never resets must not hide the others. */
static struct slot *take_empty_slot(struct weir_pool *pool)
{
	struct upkeep *upkeep = &pool->life.upkeep;

	if (!upkeep->empty)
		slot_chain_reverse(&upkeep->emptied, &upkeep->empty);
	return upkeep->empty ? slot_chain_pop(&upkeep->empty) : weir__table_add(&pool->table, pool);
}

static void allocate(struct maker *maker)
{
	struct weir_pool *pool = maker->pool;
	struct upkeep *upkeep = &pool->life.upkeep;
	struct attempt attempt;

	attempt.maker = maker;
	attempt.slot = take_empty_slot(pool);
	if (!attempt.slot) {
		attempt.failure = (struct weir_error){
			.cause = -ENOMEM, .message = "out of memory for the pool's slots"};
		conclude_failure(&attempt);
		return;
	}
	atomic_fetch_add_explicit(&upkeep->total, 1, memory_order_relaxed);
	note_attempt(pool);
	if (run(&attempt, weir__source_make)) {
		conclude_success(&attempt);
	} else {
		empty_slot(attempt.slot);
		conclude_failure(&attempt);
	}
}

/* A failure here says nothing of the allocator, which is tried next and paced by its own result. */
static void reallocate(struct maker *maker)
{
	struct attempt attempt;

	attempt.maker = maker;
	attempt.slot = slot_chain_pop(&maker->pool->life.upkeep.retired);
	note_attempt(maker->pool);
	if (run(&attempt, weir__source_refresh)) {
		conclude_success(&attempt);
		return;
	}
	weir__events_report_failure(maker->pool, "reallocate", attempt.slot->object,
				    &attempt.failure);
	maker->job = JOB_DEALLOCATE;
	deallocate(maker, attempt.slot);
}

static enum job next_job(struct maker *maker)
{
	struct activity activity;

	maker->job = JOB_STARTING;
	activity = weir__upkeep_survey(maker->pool, maker->since);
	maker->job = weir__upkeep_choose_job(maker->pool, &activity);
	return maker->job;
}

void weir__maker_work(struct weir_task *task)
{
	struct maker *maker = container_of(task, struct maker, task);
	struct weir_pool *pool = maker->pool;

	lock(maker);
	for (enum job job = next_job(maker); job != JOB_NONE; job = next_job(maker)) {
		if (job == JOB_ALLOCATE)
			allocate(maker);
		else if (job == JOB_REALLOCATE)
			reallocate(maker);
		else
			deallocate(maker, slot_chain_pop(&pool->life.upkeep.retired));
	}
	unlock(maker);
	weir__ref_drop(&pool->ref);
}

void weir__maker_adopt(struct slot *slot)
{
	struct weir_pool *pool = slot->pool;

	atomic_fetch_add_explicit(&pool->life.upkeep.total, 1, memory_order_relaxed);
	begin_life(slot);
	count_creation(slot, 0);
	publish(slot, slot->born_at);
}

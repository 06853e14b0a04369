/* These walk the table and not a list, so no cache can hide a slot from them. */
#include "pool/tend.h"

#include "base/clock.h"
#include "pool/check.h"
#include "pool/supply.h"
#include "pool/upkeep.h"

/*
 * Age limits fall on a grid with this many steps in the last fifth of max_age.
 * So a pool of any size is walked a bounded number of times in a lifetime.
 */
#define AGE_STEPS 64
/* How many times in each burst_idle a pool above its target looks for idle objects. */
#define THINNING_LOOKS 4
#define BATCH_LENGTH 1024

static int64_t draw_expiry(struct weir_pool *pool, int64_t now)
{
	const int64_t max_age = pool->settings.max_age;
	const int64_t step = max_age / 5 / AGE_STEPS + 1;
	const int64_t latest = weir__after(now, max_age);

	if (latest == WEIR_NEVER)
		return WEIR_NEVER;
	return latest - latest % step -
	       step * (int64_t)upkeep_random(&pool->life.upkeep, AGE_STEPS - 1);
}

/* No walk repeats sooner than a millisecond, however short the setting. */
static void arm_after(struct weir_alarm *alarm, int64_t now, int64_t span)
{
	weir__timer_arm(&alarm->timer,
			weir__after(now, span > WEIR_MILLISECOND ? span : WEIR_MILLISECOND));
}

static void arm_aging(struct weir_pool *pool, int64_t now, int64_t expires_at)
{
	if (expires_at != WEIR_NEVER)
		arm_after(&pool->life.aging, now, expires_at - now);
}

static void arm_thinning(struct weir_pool *pool, int64_t now)
{
	const int64_t burst_idle = pool->settings.burst_idle;

	if (pool->settings.config.burst && burst_idle != WEIR_NEVER && pool_has_surplus(pool))
		arm_after(&pool->life.thinning, now, burst_idle / THINNING_LOOKS);
}

void weir__tend_welcome(struct slot *slot, int64_t now)
{
	struct weir_pool *pool = slot->pool;
	const int64_t expires_at = draw_expiry(pool, now);

	atomic_store_explicit(&slot->expires_at, expires_at, memory_order_relaxed);
	if (expires_at < pool->life.upkeep.aging_at) {
		pool->life.upkeep.aging_at = expires_at;
		arm_aging(pool, now, expires_at);
	}
	arm_thinning(pool, now);
	arm_after(&pool->life.sweep, now, pool->settings.sweep_interval);
}

/* Slots on their way to upkeep. Taking its lock for each would be a fight with the makers. */
struct batch {
	struct slot *chain;
	unsigned length;
};

static void flush(struct weir_pool *pool, struct batch *batch)
{
	if (batch->length)
		weir__upkeep_receive_chain(pool, &batch->chain);
	batch->length = 0;
}

static void retire(struct slot *slot, enum weir_reason reason, struct batch *batch)
{
	weir__supply_condemn(slot, reason);
	slot_chain_push(&batch->chain, slot);
	if (++batch->length == BATCH_LENGTH)
		flush(slot->pool, batch);
}

struct dooming {
	struct batch batch;
	enum weir_reason reason;
	int64_t due_by;
	int64_t next_due;
	bool met_bias;
};

static void doom_if_due(struct slot *slot, struct dooming *dooming)
{
	uint64_t word = slot_word(slot), next;

	do {
		const int64_t expires_at =
			atomic_load_explicit(&slot->expires_at, memory_order_relaxed);

		if (!word_is_alive(word) || word_doom(word))
			return;
		if (expires_at > dooming->due_by) {
			dooming->next_due = weir__earlier(dooming->next_due, expires_at);
			return;
		}
		next = word_with_doom(word, dooming->reason);
		if (word_state(word) == SLOT_IDLE)
			next = word_with_state(next, SLOT_CLAIMED);
	} while (!slot_change(slot, &word, next));
	dooming->met_bias |= word_is_biased(word);
	if (word_state(word) == SLOT_IDLE)
		retire(slot, dooming->reason, &dooming->batch);
}

/* Drops retired slots from the top of the list, which the next claim would have to do. */
static void trim_list(struct weir_pool *pool)
{
	for (uint32_t top; (top = list_top(list_head(pool)));) {
		struct slot *slot;

		if (word_is_alive(slot_word(table_slot(&pool->table, top - 1))))
			return;
		slot = list_pop(pool);
		if (slot && list_settle(slot))
			weir__supply_offer(slot);
	}
}

/* Returns the earliest age limit among the objects that are left. */
static int64_t doom(struct weir_pool *pool, enum weir_reason reason, int64_t due_by)
{
	struct dooming dooming = {.reason = reason, .due_by = due_by, .next_due = WEIR_NEVER};
	const uint32_t count = table_count(&pool->table);

	for (uint32_t i = 0; i < count; i++)
		doom_if_due(table_slot(&pool->table, i), &dooming);
	flush(pool, &dooming.batch);
	if (dooming.met_bias)
		weir__bias_revoke_all(pool);
	trim_list(pool);
	return dooming.next_due;
}

void weir__tend_doom_all(struct weir_pool *pool, enum weir_reason reason)
{
	doom(pool, reason, WEIR_NEVER);
}

static void age(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.aging.task);
	const int64_t now = weir__clock_now();

	/* An object that counts on this alarm is alive before the lock is free, so before the walk.
	 */
	upkeep_lock(pool);
	pool->life.upkeep.aging_at = WEIR_NEVER;
	weir__upkeep_unlock(pool);
	arm_aging(pool, now, doom(pool, WEIR_REASON_AGE, now));
}

/* Takes the slot if nobody has released it since `cutoff`. */
static bool take_if_idle_since(struct slot *slot, int64_t cutoff)
{
	uint64_t word = slot_word(slot);

	return word_state(word) == SLOT_IDLE &&
	       atomic_load_explicit(&slot->released_at, memory_order_relaxed) <= cutoff &&
	       slot_change(slot, &word, word_with_state(word, SLOT_CLAIMED));
}

static void shed(struct slot *slot, struct batch *batch)
{
	if (weir__supply_shed_one(slot->pool))
		retire(slot, WEIR_REASON_SURPLUS, batch);
	else
		weir__supply_offer(slot);
}

/* Retires surplus objects that have been idle for burst_idle. */
static void thin(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.thinning.task);
	const int64_t now = weir__clock_now();
	const int64_t cutoff = weir__clock_coarse() - pool->settings.burst_idle;
	struct batch batch = {0};

	/* Thread caches would keep one object warm for each thread, however light the load. */
	if (pool_has_surplus(pool))
		weir__bias_revoke_all(pool);
	for (uint32_t i = table_count(&pool->table); i-- && pool_has_surplus(pool);)
		if (take_if_idle_since(table_slot(&pool->table, i), cutoff))
			shed(table_slot(&pool->table, i), &batch);
	flush(pool, &batch);
	trim_list(pool);
	arm_thinning(pool, now);
}

/* After a lower target: the idle objects go now, and releases shed the rest. */
static void shrink(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.shrinking);
	struct slot *slot;
	struct batch batch = {0};
	uint64_t asked;

	upkeep_lock(pool);
	asked = pool->life.upkeep.shrinks_asked;
	weir__upkeep_unlock(pool);
	weir__bias_revoke_all(pool);
	while (pool_attention(pool) & ATTENTION_SHRINK && pool_has_surplus(pool) &&
	       (slot = list_take(pool)))
		shed(slot, &batch);
	flush(pool, &batch);
	upkeep_lock(pool);
	pool->life.upkeep.shrinks_done = asked;
	weir__upkeep_unlock(pool);
}

static void sweep(struct weir_task *task)
{
	struct weir_pool *pool = container_of(task, struct weir_pool, life.sweep.task);
	const uint32_t count = table_count(&pool->table);

	weir__bias_revoke_all(pool);
	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = table_slot(&pool->table, i);
		enum weir_reason reason;

		if (!slot_take(slot))
			continue;
		reason = weir__check_idle(slot);
		if (reason)
			weir__supply_retire(slot, reason);
		else
			weir__supply_offer(slot);
	}
	if (pool_alive(pool))
		arm_after(&pool->life.sweep, weir__clock_now(), pool->settings.sweep_interval);
}

void weir__tend_prepare(struct weir_pool *pool)
{
	struct life *life = &pool->life;

	weir__strand_init(&life->chores, &pool->ref);
	weir__strand_init(&life->sweeps, &pool->ref);
	weir__alarm_init(&life->aging, &life->chores, age);
	weir__alarm_init(&life->thinning, &life->chores, thin);
	weir__alarm_init(&life->sweep, &life->sweeps, sweep);
	life->shrinking.run = shrink;
}

/* Tracked leases: who holds them, until when, and their revocation. See hold.c. */
#ifndef WEIR_POOL_HOLD_H
#define WEIR_POOL_HOLD_H

#include "pool/bias.h"

/* A hold's state: these marks, and a serial that each lease and each renewal raises. */
#define HOLD_ACTIVE UINT64_C(0x01)
#define HOLD_PINNED UINT64_C(0x02)   /* someone is running callbacks on the lease */
#define HOLD_LET_GO UINT64_C(0x04)   /* released meanwhile: the pinner finishes the release */
#define HOLD_REPORTED UINT64_C(0x08) /* as overdue */
#define HOLD_WANTED UINT64_C(0x10)   /* by a forced shutdown: the pinner revokes it */
#define HOLD_REVOKED UINT64_C(0x20)
#define HOLD_SERIAL UINT64_C(0x40)

static inline struct hold *slot_hold(const struct slot *slot)
{
	return table_hold(&slot->pool->table, slot->index);
}

static inline void *hold_user(const struct hold *hold)
{
	return atomic_load_explicit(&hold->user, memory_order_relaxed);
}

static inline uint64_t hold_state(const struct hold *hold)
{
	return atomic_load(&hold->state); /* seq_cst: see hold.c */
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the CAS writes through it */
static inline bool hold_change(struct hold *hold, uint64_t *state, uint64_t next)
{
	return atomic_compare_exchange_strong(&hold->state, state, next);
}

void weir__hold_begin(struct slot *slot, const struct weir_claim_options *options,
		      const void *caller, int thread);

/* False if the lease is pinned, and the rest of its release has passed to the pinner. */
bool weir__hold_end(struct grip *grip);

/* For the pinner. Sets `mark`, unless the lease has been renewed or released since `pinned`. */
bool weir__hold_mark(struct hold *hold, uint64_t pinned, uint64_t mark);

/* For the pinner, once it has set HOLD_REVOKED. */
void weir__hold_revoke(struct slot *slot);
void weir__hold_unpin(struct slot *slot);

/* Revokes the slot's lease, if it has a tracked one. */
void weir__hold_force(struct slot *slot);

/* holders.c. False if the slot has no tracked lease. */
bool weir__holder_read(const struct slot *slot, struct weir_holder *holder);
/* In a pool that was searched just before, it may look only at the first slots. */
bool weir__holder_find_oldest(struct weir_pool *pool, bool is_hasty, struct weir_holder *oldest);
void weir__holder_report(const struct slot *slot, enum weir_event_kind kind,
			 const struct weir_holder *holder);

/* watchdog.c */
void weir__watchdog_patrol(struct weir_task *task);
/* Sets the alarm for life.watch_at. */
void weir__watchdog_arm(struct weir_pool *pool);

#endif

/* Slows the attempts of an allocator that fails, or whose objects are dead on arrival. */
#include "base/clock.h"
#include "pool/upkeep.h"

#define URGENT_PAUSE (50 * WEIR_MILLISECOND)
#define LONGEST_PAUSE (5 * WEIR_SECOND)

bool weir__pacing_is_slow(const struct pacing *pacing)
{
	return atomic_load_explicit(&pacing->is_failing, memory_order_relaxed) ||
	       atomic_load_explicit(&pacing->on_probation, memory_order_relaxed);
}

int64_t weir__pacing_next_attempt(const struct pacing *pacing, bool is_urgent)
{
	const bool is_brief = is_urgent || pacing->pause < URGENT_PAUSE;

	return pacing->last_attempt_ended + (is_brief ? URGENT_PAUSE : pacing->pause);
}

/* The jitter keeps many clients of one server from trying it in step. */
static void back_off(struct upkeep *upkeep)
{
	struct pacing *pacing = &upkeep->pacing;

	pacing->backoff =
		pacing->backoff ? weir__earlier(2 * pacing->backoff, LONGEST_PAUSE) : URGENT_PAUSE;
	pacing->pause =
		pacing->backoff - (int64_t)upkeep_random(upkeep, (uint64_t)pacing->backoff / 4);
}

void weir__pacing_record(struct upkeep *upkeep, int64_t now, const struct weir_error *failure,
			 bool is_sound)
{
	struct pacing *pacing = &upkeep->pacing;

	pacing->last_attempt_ended = now;
	if (failure) {
		pthread_mutex_lock(&pacing->latest_lock);
		pacing->latest = *failure;
		pthread_mutex_unlock(&pacing->latest_lock);
		count_one(&pacing->failures);
	} else {
		atomic_store_explicit(&pacing->on_probation, !is_sound, memory_order_relaxed);
	}
	/* Release: pairs with report.c, which then takes latest_lock after the text is there. */
	atomic_store_explicit(&pacing->is_failing, failure != NULL, memory_order_release);
	if (weir__pacing_is_slow(pacing))
		back_off(upkeep);
	else
		pacing->backoff = pacing->pause = 0;
}

void weir__pacing_latest_failure(struct pacing *pacing, struct weir_error *failure)
{
	pthread_mutex_lock(&pacing->latest_lock);
	*failure = pacing->latest;
	pthread_mutex_unlock(&pacing->latest_lock);
}

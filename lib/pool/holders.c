/* Reads and describes tracked leases, from any thread and without disturbing them. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "pool/events.h"
#include "pool/hold.h"

/* Not every timeout message may cost a walk over a million slots, least of all with no wait. */
#define LONG_SEARCH 1024U
#define SHORT_SEARCH 8U

static void read_fields(const struct hold *hold, struct weir_holder *holder)
{
	/* Each acquire pairs with weir__hold_begin(), and precedes the second look at the state. */
	const int64_t since = atomic_load_explicit(&hold->since, memory_order_acquire);
	const int64_t due_at = atomic_load_explicit(&hold->due_at, memory_order_acquire);
	const void *site = atomic_load_explicit(&hold->site, memory_order_acquire);
	const bool has_text = atomic_load_explicit(&hold->has_text, memory_order_acquire);

	*holder = (struct weir_holder){
		.object = atomic_load_explicit(&hold->object, memory_order_acquire),
		.user = atomic_load_explicit(&hold->user, memory_order_acquire),
		.site = has_text ? site : NULL,
		.caller = has_text ? NULL : site,
		.thread = atomic_load_explicit(&hold->thread, memory_order_acquire),
		.age = {-since},
		.limit = {due_at == WEIR_NEVER ? WEIR_OFF : due_at - since},
	};
}

static bool read_as_of(const struct slot *slot, int64_t now, struct weir_holder *holder)
{
	const struct hold *hold = slot_hold(slot);
	uint64_t state;

	do {
		state = hold_state(hold);
		if (!(state & HOLD_ACTIVE) || state & HOLD_LET_GO)
			return false;
		read_fields(hold, holder);
	} while (hold_state(hold) != state);
	holder->age.ns = holder->age.ns + now > 0 ? holder->age.ns + now : 0;
	holder->revoked = state & HOLD_REVOKED;
	return true;
}

bool weir__holder_read(const struct slot *slot, struct weir_holder *holder)
{
	return read_as_of(slot, weir__clock_coarse(), holder);
}

/* How many slots this search may visit. Full walks take about a hundredth of one core at most. */
static uint32_t search_range(struct weir_pool *pool, int64_t now, uint32_t usual_range)
{
	const uint32_t count = table_count(&pool->table);
	_Atomic int64_t *next_walk_at = &pool->life.oldest.next_walk_at;
	int64_t walk_at = atomic_load_explicit(next_walk_at, memory_order_relaxed);

	if (count <= usual_range ||
	    (now >= walk_at && atomic_compare_exchange_strong_explicit(
				       next_walk_at, &walk_at, now + count * WEIR_MICROSECOND,
				       memory_order_relaxed, memory_order_relaxed)))
		return count;
	return usual_range;
}

/* `found` says whether *oldest has a lease to begin with. */
static bool search(struct weir_pool *pool, int64_t now, uint32_t range, bool found,
		   struct weir_holder *oldest)
{
	struct oldest_lease *known = &pool->life.oldest;
	struct weir_holder holder;

	for (uint32_t i = 0; i < range; i++) {
		if (read_as_of(table_slot(&pool->table, i), now, &holder) &&
		    (!found || holder.age.ns > oldest->age.ns)) {
			*oldest = holder;
			found = true;
			atomic_store_explicit(&known->index, i, memory_order_relaxed);
		}
	}
	if (found && range == table_count(&pool->table))
		atomic_store_explicit(&known->since, now - oldest->age.ns, memory_order_relaxed);
	return found;
}

bool weir__holder_find_oldest(struct weir_pool *pool, bool is_hasty, struct weir_holder *oldest)
{
	const struct oldest_lease *known = &pool->life.oldest;
	const int64_t now = weir__clock_coarse();
	const uint32_t index = atomic_load_explicit(&known->index, memory_order_relaxed);
	const bool found = index < table_count(&pool->table) &&
			   read_as_of(table_slot(&pool->table, index), now, oldest);

	/* The oldest stays so until it ends, as no lease begins in the past. */
	if (found &&
	    now - oldest->age.ns <= atomic_load_explicit(&known->since, memory_order_relaxed))
		return true;
	return search(pool, now, search_range(pool, now, is_hasty ? SHORT_SEARCH : LONG_SEARCH),
		      found, oldest);
}

/* As file+offset, which addr2line takes. The return address less one lies in the call itself. */
static void describe_caller(const void *caller, char *text, size_t capacity)
{
	struct link_map *module = NULL;
	Dl_info symbol;

	if (!dladdr1(caller, &symbol, (void **)&module, RTLD_DL_LINKMAP)) {
		snprintf(text, capacity, "%p", caller);
		return;
	}
	snprintf(text, capacity, "%s%s%s+%#zx", symbol.dli_sname ? symbol.dli_sname : "",
		 symbol.dli_sname ? " in " : "", basename(symbol.dli_fname),
		 (size_t)((uintptr_t)caller - 1 - module->l_addr));
}

int weir_holder_describe(const struct weir_holder *holder, char *text, size_t capacity)
{
	char caller[192];

	if (!holder || (!text && capacity))
		return weir__fail_null(__func__, holder ? "text" : "holder");
	if (!holder->site)
		describe_caller(holder->caller, caller, sizeof(caller));
	return snprintf(text, capacity, "held for %s by thread %d, claimed at %s%s",
			weir__span_text(holder->age.ns).text, holder->thread,
			holder->site ? holder->site : caller, holder->revoked ? ", revoked" : "");
}

void weir__holder_report(const struct slot *slot, enum weir_event_kind kind,
			 const struct weir_holder *holder)
{
	char text[WEIR_MESSAGE_CAPACITY];

	if (!events_are_heard(slot->pool, kind))
		return;
	weir_holder_describe(holder, text, sizeof(text));
	events_send(slot->pool, &(struct weir_event){.kind = kind,
						     .object = holder->object,
						     .user = holder->user,
						     .message = text});
}

static int compare_ages(const void *one, const void *other)
{
	const int64_t left = ((const struct weir_holder *)one)->age.ns;
	const int64_t right = ((const struct weir_holder *)other)->age.ns;

	return (left < right) - (left > right);
}

int weir_pool_list_holders(struct weir_pool *pool,
			   void (*visit)(void *context, const struct weir_holder *holder),
			   void *context)
{
	const int error = pool_enter(pool, __func__);
	const int64_t now = weir__clock_coarse();
	struct weir_holder *holders;
	uint32_t slots, count = 0;

	if (error)
		return error;
	if (!visit)
		return weir__fail_null(__func__, "visit");
	slots = table_count(&pool->table);
	holders = malloc((slots + 1) * sizeof(*holders));
	if (!holders)
		return weir__fail_memory("the list of holders");
	for (uint32_t i = 0; i < slots; i++)
		count += read_as_of(table_slot(&pool->table, i), now, &holders[count]);
	qsort(holders, count, sizeof(*holders), compare_ages);
	for (uint32_t i = 0; i < count; i++)
		visit(context, &holders[i]);
	free(holders);
	return (int)count;
}

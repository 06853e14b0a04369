/*
 * Checks the checker: it must find what weak memory allows, and nothing that C11 or Linux
 * forbids.
 */
#include <stdlib.h>

#include "base/kernel.h"
#include "base/park.h"
#include "model/model.h"

#define LITMUS(sentence, ...)                                                                      \
	SCENARIO(sentence, .set_up = weir__fences_prepare, .executions = 3000, __VA_ARGS__)

static atomic_int flags[2];
static int seen[2], message;

#define STORE_THEN_LOAD(name, side, store_order, fence, load_order)                                \
	static void name(void)                                                                     \
	{                                                                                          \
		atomic_store_explicit(&flags[side], 1, memory_order_##store_order);                \
		fence;                                                                             \
		seen[side] = atomic_load_explicit(&flags[!(side)], memory_order_##load_order);     \
	}

STORE_THEN_LOAD(left_seq_cst, 0, seq_cst, , seq_cst)
STORE_THEN_LOAD(right_seq_cst, 1, seq_cst, , seq_cst)
STORE_THEN_LOAD(right_release, 1, release, , seq_cst)
STORE_THEN_LOAD(right_acquire, 1, seq_cst, , acquire)
STORE_THEN_LOAD(left_light, 0, relaxed, weir__fence_light(), relaxed)
STORE_THEN_LOAD(right_light, 1, relaxed, weir__fence_light(), relaxed)
STORE_THEN_LOAD(right_heavy, 1, relaxed, weir__fence_heavy(), relaxed)
STORE_THEN_LOAD(right_fenced, 1, relaxed, atomic_thread_fence(memory_order_seq_cst), relaxed)

static void one_saw_the_other(void)
{
	model_assert(seen[0] || seen[1]);
}

LITMUS(two_seq_cst_sides_never_miss_each_other,
       .parts = {{.run = left_seq_cst}, {.run = right_seq_cst}}, .check = one_saw_the_other)
LITMUS(a_release_store_can_pass_a_later_seq_cst_load,
       .parts = {{.run = left_seq_cst}, {.run = right_release}}, .check = one_saw_the_other,
       .failure = "seen")
LITMUS(an_acquire_load_can_pass_an_earlier_seq_cst_store,
       .parts = {{.run = left_seq_cst}, {.run = right_acquire}}, .check = one_saw_the_other,
       .failure = "seen")
LITMUS(a_light_and_a_heavy_fence_never_miss_each_other,
       .parts = {{.run = left_light}, {.run = right_heavy}}, .check = one_saw_the_other)
LITMUS(an_ordinary_fence_is_no_partner_for_a_light_one,
       .parts = {{.run = left_light}, {.run = right_fenced}}, .check = one_saw_the_other,
       .failure = "seen")
LITMUS(a_bystanders_heavy_fence_does_not_pair_two_light_ones,
       .parts = {{.run = left_light}, {.run = right_light}, {.run = weir__fence_heavy}},
       .check = one_saw_the_other, .failure = "seen")

/* The ordering passes through a third thread, as when one revoker finishes another's work. */
static atomic_int relay;

static void fence_then_relay(void)
{
	atomic_store_explicit(&flags[1], 1, memory_order_relaxed);
	weir__fence_heavy();
	atomic_store_explicit(&relay, 1, memory_order_release);
}

static void load_after_relay(void)
{
	seen[1] = !atomic_load_explicit(&relay, memory_order_acquire) ||
		  atomic_load_explicit(&flags[0], memory_order_relaxed);
}

LITMUS(a_heavy_fence_serves_whoever_learns_that_it_is_over,
       .parts = {{.run = left_light}, {.run = fence_then_relay}, {.run = load_after_relay}},
       .check = one_saw_the_other)

static void send(void)
{
	message = 1;
	atomic_store_explicit(&flags[0], 1, memory_order_release);
}

static void receive(void)
{
	model_assert(!atomic_load_explicit(&flags[0], memory_order_acquire) || message);
}

static void receive_relaxed(void)
{
	model_assert(!atomic_load_explicit(&flags[0], memory_order_relaxed) || message);
}

static void update_another_word_then_receive(void)
{
	const int flag = atomic_load_explicit(&flags[0], memory_order_relaxed);

	flags[1]++;
	model_assert(!flag || message);
}

LITMUS(release_and_acquire_pass_plain_data_on, .parts = {{.run = send}, {.run = receive}})
LITMUS(a_relaxed_load_passes_no_plain_data_on, .parts = {{.run = send}, {.run = receive_relaxed}},
       .failure = "data race")
LITMUS(a_seq_cst_update_is_no_fence,
       .parts = {{.run = send}, {.run = update_another_word_then_receive}}, .failure = "data race")

static int *block;
static unsigned was_freed;

static void make_block(void)
{
	block = malloc(sizeof(*block));
}

static void free_block(void)
{
	free(block);
	model_add(&was_freed, 1);
}

static void use_block(void)
{
	model_await(&was_freed);
	*block = 1;
}

LITMUS(a_use_after_free_is_found, .parts = {{make_block, free_block}, {.run = use_block}},
       .failure = "use after free")

static struct weir_parker parker;

static void park(void)
{
	(void)weir__park(&parker, INT64_MAX);
}

LITMUS(a_thread_that_nobody_wakes_is_found, .parts = {{.run = park}}, .failure = "sleeps for ever")

/* The pairing heap, against a plain search. */
#include "base/heap.h"
#include "support/test.h"

#define NODES 200

static struct weir_heap heap;
static struct weir_heap_node nodes[NODES];
static bool is_in[NODES];

static bool least_is_right(void)
{
	const struct weir_heap_node *least = NULL;

	for (size_t i = 0; i < NODES; i++)
		if (is_in[i] && (!least || nodes[i].key < least->key))
			least = &nodes[i];
	if (!least || !heap.least)
		return least == heap.least;
	return is_in[heap.least - nodes] && heap.least->key == least->key;
}

/* Variant 0 has many equal keys. */
TEST_EACH(the_least_key_is_on_top_after_any_inserts_and_removals, 2)
{
	struct random random = random_start(0);

	for (int step = 0; step < 30000; step++) {
		const bool pops = heap.least && random_below(&random, 4) == 0;
		const size_t i = pops ? (size_t)(heap.least - nodes) : random_below(&random, NODES);

		if (is_in[i]) {
			weir__heap_remove(&heap, &nodes[i]);
		} else {
			nodes[i].key = (int64_t)random_below(&random, variant ? INT64_MAX : 8);
			weir__heap_insert(&heap, &nodes[i]);
		}
		is_in[i] = !is_in[i];
		if (!least_is_right())
			ck_abort_msg("the wrong node is on top after step %d", step);
	}
}

TEST(half_a_million_keys_come_out_in_order_without_deep_recursion)
{
	static struct weir_heap_node many[500000];
	size_t in_order = 0;

	for (size_t i = 0; i < length_of(many); i++) {
		many[i].key = (int64_t)i;
		weir__heap_insert(&heap, &many[i]);
	}
	while (heap.least == &many[in_order])
		weir__heap_remove(&heap, &many[in_order++]);
	ck_assert_uint_eq(in_order, length_of(many));
	ck_assert_ptr_null(heap.least);
}

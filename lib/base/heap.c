/* The two-pass pairing heap of Fredman, Sedgewick, Sleator and Tarjan, without recursion. */
#include "base/heap.h"

/* Both are roots, or NULL. The root's own sibling and `before` mean nothing. */
static struct weir_heap_node *meld(struct weir_heap_node *one, struct weir_heap_node *other)
{
	struct weir_heap_node *parent, *child;

	if (!one || !other)
		return one ? one : other;
	parent = other->key < one->key ? other : one;
	child = parent == one ? other : one;
	child->before = parent;
	child->sibling = parent->child;
	if (child->sibling)
		child->sibling->before = child;
	parent->child = child;
	return parent;
}

static struct weir_heap_node *meld_siblings(struct weir_heap_node *first)
{
	struct weir_heap_node *pairs = NULL, *root = NULL;

	while (first) {
		struct weir_heap_node *second = first->sibling;
		struct weir_heap_node *rest = second ? second->sibling : NULL;
		struct weir_heap_node *pair = meld(first, second);

		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct weir_heap_node *rest = pairs->sibling;

		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void weir__heap_insert(struct weir_heap *heap, struct weir_heap_node *node)
{
	node->child = NULL;
	heap->least = meld(heap->least, node);
}

void weir__heap_remove(struct weir_heap *heap, struct weir_heap_node *node)
{
	if (node == heap->least) {
		heap->least = NULL;
	} else {
		if (node->before->child == node)
			node->before->child = node->sibling;
		else
			node->before->sibling = node->sibling;
		if (node->sibling)
			node->sibling->before = node->before;
	}
	heap->least = meld(heap->least, meld_siblings(node->child));
}

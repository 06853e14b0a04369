/* What gcc and clang call for each access under -fsanitize=thread. */
#include "model/checker.h"

#define CALLER __builtin_return_address(0)
#define HOOK(type, name, parameters)                                                               \
	type __tsan_##name parameters;                                                             \
	type __tsan_##name parameters

static struct access begin(void *address, size_t size, int order, const void *code)
{
	step();
	return (struct access){address, size, order, code};
}

/* Returns what it found. */
static uint64_t compare_exchange(struct access access, uint64_t expected, uint64_t value,
				 int failure_order)
{
	const uint64_t found = memory_peek(&access);

	if (found == expected) {
		memory_update(&access, value);
	} else {
		access.order = failure_order;
		memory_load_latest(&access);
	}
	return found;
}

/* clang-format off */
#define PLAIN_HOOKS(prefix, size)                                                                  \
	HOOK(void, prefix##read##size, (void *address))                                            \
	{                                                                                          \
		memory_touch(address, size, false, CALLER);                                        \
	}                                                                                          \
	HOOK(void, prefix##write##size, (void *address))                                           \
	{                                                                                          \
		memory_touch(address, size, true, CALLER);                                         \
	}

#define UPDATE_HOOK(bits, name, result)                                                            \
	HOOK(uint##bits##_t, atomic##bits##_##name, (void *address, uint##bits##_t value, int order)) \
	{                                                                                          \
		const struct access access = begin(address, sizeof(value), order, CALLER);         \
		const uint64_t found = memory_peek(&access);                                       \
                                                                                                   \
		memory_update(&access, result);                                                    \
		return (uint##bits##_t)found;                                                      \
	}

#define CAS_HOOK(bits, name, fails_spuriously)                                                     \
	HOOK(int, atomic##bits##_compare_exchange_##name,                                          \
	     (void *address, uint##bits##_t *expected, uint##bits##_t value, int order, int failure)) \
	{                                                                                          \
		const uint##bits##_t hoped = *expected;                                            \
                                                                                                   \
		if (fails_spuriously)                                                              \
			return false;                                                              \
		*expected = (uint##bits##_t)compare_exchange(                                      \
			begin(address, sizeof(value), order, CALLER), hoped, value, failure);      \
		return *expected == hoped;                                                         \
	}

#define ATOMIC_HOOKS(bits)                                                                         \
	HOOK(uint##bits##_t, atomic##bits##_load, (void *address, int order))                      \
	{                                                                                          \
		const struct access access = begin(address, (bits) / 8, order, CALLER);            \
                                                                                                   \
		return (uint##bits##_t)memory_load(&access);                                       \
	}                                                                                          \
	HOOK(void, atomic##bits##_store, (void *address, uint##bits##_t value, int order))         \
	{                                                                                          \
		const struct access access = begin(address, sizeof(value), order, CALLER);         \
                                                                                                   \
		memory_store(&access, value);                                                      \
	}                                                                                          \
	HOOK(uint##bits##_t, atomic##bits##_compare_exchange_val,                                  \
	     (void *address, uint##bits##_t expected, uint##bits##_t value, int order, int failure)) \
	{                                                                                          \
		return (uint##bits##_t)compare_exchange(                                           \
			begin(address, sizeof(value), order, CALLER), expected, value, failure);   \
	}                                                                                          \
	CAS_HOOK(bits, strong, false)                                                              \
	CAS_HOOK(bits, weak, is_racing && !model_choose(16))                                       \
	UPDATE_HOOK(bits, exchange, value)                                                         \
	UPDATE_HOOK(bits, fetch_add, found + value)                                                \
	UPDATE_HOOK(bits, fetch_sub, found - value)                                                \
	UPDATE_HOOK(bits, fetch_and, (found & value))                                              \
	UPDATE_HOOK(bits, fetch_or, found | value)                                                 \
	UPDATE_HOOK(bits, fetch_xor, found ^ value)

PLAIN_HOOKS(, 1)
PLAIN_HOOKS(, 2)
PLAIN_HOOKS(, 4)
PLAIN_HOOKS(, 8)
PLAIN_HOOKS(, 16)
PLAIN_HOOKS(unaligned_, 2)
PLAIN_HOOKS(unaligned_, 4)
PLAIN_HOOKS(unaligned_, 8)
PLAIN_HOOKS(unaligned_, 16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

HOOK(void, read_range, (void *address, size_t size))
{
	memory_touch(address, size, false, CALLER);
}

HOOK(void, write_range, (void *address, size_t size))
{
	memory_touch(address, size, true, CALLER);
}

HOOK(void, atomic_thread_fence, (int order))
{
	step();
	relacy_fence(running, order);
}

HOOK(void, atomic_signal_fence, (__attribute__((unused)) int order)) {}
HOOK(void, func_entry, (__attribute__((unused)) void *caller)) {}
HOOK(void, func_exit, (void)) {}
HOOK(void, init, (void)) {}
/* clang-format on */

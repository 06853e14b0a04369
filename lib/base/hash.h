/*
 * A fast hash of bytes, by folded multiplication. It is not cryptographic, but
 * both factors are masked by a secret, so colliding keys cannot be prepared.
 */
#ifndef WEIR_BASE_HASH_H
#define WEIR_BASE_HASH_H

#include <string.h>

#include "base/internal.h"

struct weir_hash_seed {
	uint64_t left;
	uint64_t right;
};

/* The two halves of the full product, folded together. */
WEIR_INLINE uint64_t weir__hash_fold(uint64_t one, uint64_t other)
{
#ifdef __SIZEOF_INT128__
	const __uint128_t product = (__uint128_t)one * other;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
	return one * other ^ ((one >> 32) * (other >> 32) + ((one >> 32) * (uint32_t)other >> 32) +
			      ((other >> 32) * (uint32_t)one >> 32));
#endif
}

WEIR_INLINE uint64_t weir__hash_load(const unsigned char *bytes, size_t width)
{
	uint64_t word = 0;

	memcpy(&word, bytes, width);
	return word;
}

WEIR_INLINE uint64_t weir__hash(const struct weir_hash_seed *seed, const void *key, size_t length)
{
	const unsigned char *bytes = key;
	uint64_t state = seed->right, head = 0, tail = 0;
	size_t rest = length;

	for (; rest > 16; rest -= 16, bytes += 16)
		state = seed->right ^ weir__hash_fold(weir__hash_load(bytes, 8) ^ seed->left,
						      weir__hash_load(bytes + 8, 8) ^ state);
	/* The two loads may overlap; with the length, they still tell any two keys apart. */
	if (rest >= 8) {
		head = weir__hash_load(bytes, 8);
		tail = weir__hash_load(bytes + rest - 8, 8);
	} else if (rest >= 4) {
		head = weir__hash_load(bytes, 4);
		tail = weir__hash_load(bytes + rest - 4, 4);
	} else if (rest) {
		head = (uint64_t)bytes[0] << 16 | (uint64_t)bytes[rest / 2] << 8 | bytes[rest - 1];
	}
	return weir__hash_fold(weir__hash_fold(head ^ seed->left, tail ^ state) ^ length,
			       UINT64_C(0x9e3779b97f4a7c15));
}

#endif

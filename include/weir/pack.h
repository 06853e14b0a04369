/**
 * @file
 * MessagePack to and from C values, by format string. pkg-config: weir-rpc.
 *
 * | Letter | Object | weir_pack() takes | weir_unpack() takes |
 * |---|---|---|---|
 * | `n` | nil | nothing | nothing |
 * | `b` | boolean | bool | bool * |
 * | `i` | integer | int | int * |
 * | `I` | integer | int64_t | int64_t * |
 * | `U` | integer | uint64_t | uint64_t * |
 * | `f` | float; unpacks an integer too | double | double * |
 * | `s` | string, NUL-terminated in C | const char * | char *, size_t capacity |
 * | `S` | string | struct weir_bytes | struct weir_bytes * |
 * | `B` | binary | struct weir_bytes | struct weir_bytes * |
 * | `e` | extension | int, struct weir_bytes | int *, struct weir_bytes * |
 * | `o` | any one object, encoded | struct weir_bytes | struct weir_bytes * |
 * | `a` | an array's header: its length | size_t | size_t * |
 * | `m` | a map's header: how many pairs | size_t | size_t * |
 * | `[...]` | an array of just these | | |
 * | `{s:i, ...}` | a map | each key and value | each key to find, and its value's place |
 *
 * Spaces, commas and colons are ignored. `a` and `m` stand outside brackets, and
 * their elements follow, in the same call or later ones.
 */
#ifndef WEIR_PACK_H
#define WEIR_PACK_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

/** How deep arrays and maps may nest. In a message, its own array is the first level. */
#define WEIR_MAX_NESTING 64

/** Bytes that belong to someone else. All zero is empty. */
struct weir_bytes {
	const void *data; /**< the first */
	size_t size;	  /**< how many */
};

/** A struct weir_bytes as an expression. */
static inline struct weir_bytes weir_bytes_of(const void *data, size_t size)
{
	const struct weir_bytes bytes = {data, size};

	return bytes;
}

/** Collects encoded objects. All zero is empty. It points into itself, so do not copy it. */
struct weir_packer {
	struct weir_bytes bytes; /**< what has been packed so far */
	char *private_heap;	 /**< Weir's own */
	size_t private_capacity; /**< Weir's own */
	char private_room[4096]; /**< Weir's own: nearly this much needs no malloc */
};

/**
 * Appends objects to packer->bytes. On failure it appends nothing. As with
 * printf(), each argument must have just the type that its letter names.
 *
 * @retval -EINVAL the format or an argument is bad
 */
WEIR_API WEIR_MUST_CHECK int weir_pack(struct weir_packer *packer, const char *format, ...);

/** Frees what the packer took from the heap, and empties it for another use. */
WEIR_API void weir_packer_clear(struct weir_packer *packer);

/**
 * Decodes objects from the front of *from, and on success moves it past them.
 * Each struct weir_bytes that it fills in points into the input. A NULL place
 * skips its object. `s`, `S` and `B` each accept both strings and binary, and
 * `{...}` finds its keys in any order, among any others. Of a key that is there
 * twice, it finds the first.
 *
 * @retval -EBADMSG the input is not what the format says; the message says where
 * @retval -ERANGE a number or a string does not fit its place
 * @retval -EINVAL the format is bad
 */
WEIR_API WEIR_MUST_CHECK int weir_unpack(struct weir_bytes *from, const char *format, ...);

WEIR_END_DECLS

#endif

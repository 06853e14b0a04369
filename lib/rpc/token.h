/* MessagePack's tokens, read and written by libmpack. */
#ifndef WEIR_RPC_TOKEN_H
#define WEIR_RPC_TOKEN_H

#include <stdbool.h> /* first, or mpack.h defines a bool of its own */

#include <mpack.h>
#include <weir/pack.h>

#include "base/internal.h"

static inline struct weir_bytes weir__bytes_after(struct weir_bytes bytes, size_t count)
{
	return weir_bytes_of((const char *)bytes.data + count, bytes.size - count);
}

/* Strings, binary and extensions: token->length bytes follow the token. */
static inline bool weir__token_has_payload(const mpack_token_t *token)
{
	return token->type > MPACK_TOKEN_MAP;
}

/* Peers differ on which of the two they send. */
static inline bool weir__token_is_text(const mpack_token_t *token)
{
	return token->type == MPACK_TOKEN_STR || token->type == MPACK_TOKEN_BIN;
}

/* How many objects follow as its contents. */
static inline uint64_t weir__token_children(const mpack_token_t *token)
{
	if (token->type == MPACK_TOKEN_MAP)
		return 2 * (uint64_t)token->length;
	return token->type == MPACK_TOKEN_ARRAY ? token->length : 0;
}

/* The size of the token that starts the bytes, 0 if it is cut short, or -1. Sets no message. */
static inline int weir__token_read(struct weir_bytes bytes, mpack_token_t *token)
{
	/* A token is at most nine bytes, so starting it again is cheaper than keeping state. */
	mpack_tokbuf_t state;
	const char *at = bytes.data;
	size_t left = bytes.size;
	int status;

	if (!left)
		return 0;
	state.ppos = state.plen = state.passthrough = 0;
	status = mpack_read(&state, &at, &left, token);
	if (unlikely(status != MPACK_OK))
		return status == MPACK_EOF ? 0 : -1;
	return (int)(bytes.size - left);
}

/* These write at most MPACK_MAX_TOKEN_LEN bytes, and return the end. */
static inline char *weir__token_write(char *at, const mpack_token_t *token)
{
	mpack_tokbuf_t state;
	size_t room = MPACK_MAX_TOKEN_LEN;

	state.ppos = state.plen = state.passthrough = 0;
	mpack_write(&state, &at, &room, token);
	return at;
}

/* For a string, binary, an array or a map. */
static inline char *weir__token_write_header(char *at, mpack_token_type_t type, size_t length)
{
	const mpack_token_t token = {.type = type, .length = (mpack_uint32_t)length};

	return weir__token_write(at, &token);
}

static inline char *weir__token_write_unsigned(char *at, uint64_t value)
{
	const mpack_token_t token = {
		.type = MPACK_TOKEN_UINT,
		.data.value = {.lo = (uint32_t)value, .hi = (uint32_t)(value >> 32)},
	};

	return weir__token_write(at, &token);
}

char *weir__token_write_signed(char *at, int64_t value);
char *weir__token_write_extension(char *at, int8_t type, uint32_t length);

/* "an integer", "a map" and so on. */
const char *weir__token_name(const mpack_token_t *token);

/* Narrows a whole binary or string, perhaps alone in an array, to its bytes; or is false. */
bool weir__bytes_unwrap(struct weir_bytes *object, bool is_in_array);

#endif

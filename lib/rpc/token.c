/* The tokens that libmpack needs help with. */
#include "rpc/token.h"

/* From the marker of an unsigned integer to that of the signed one of the same width. */
#define SIGNED_MARKER_OFFSET 4

/*
 * libmpack 1.0 picks too narrow a width for -129, for -32769 and for half of all
 * numbers below INT32_MIN. So the two's complement goes out unsigned, relabelled.
 */
char *weir__token_write_signed(char *at, int64_t value)
{
	uint64_t bits = (uint64_t)value;
	char *end;

	if (value >= 0)
		return weir__token_write_unsigned(at, bits);
	if (value >= -32) {
		const mpack_token_t token = mpack_pack_sint(value);

		return weir__token_write(at, &token);
	}
	if (value >= INT8_MIN)
		bits &= UINT8_MAX;
	else if (value >= INT16_MIN)
		bits &= UINT16_MAX;
	else if (value >= INT32_MIN)
		bits &= UINT32_MAX;
	end = weir__token_write_unsigned(at, bits);
	*at = (char)(*at + SIGNED_MARKER_OFFSET);
	return end;
}

/* libmpack aborts on a negative type, such as the timestamp's. The type is the last byte. */
char *weir__token_write_extension(char *at, int8_t type, uint32_t length)
{
	char *end = weir__token_write_header(at, MPACK_TOKEN_EXT, length);

	end[-1] = (char)type;
	return end;
}

const char *weir__token_name(const mpack_token_t *token)
{
	static const char *const names[] = {
		[MPACK_TOKEN_NIL] = "nil",	   [MPACK_TOKEN_BOOLEAN] = "a boolean",
		[MPACK_TOKEN_UINT] = "an integer", [MPACK_TOKEN_SINT] = "an integer",
		[MPACK_TOKEN_FLOAT] = "a float",   [MPACK_TOKEN_ARRAY] = "an array",
		[MPACK_TOKEN_MAP] = "a map",	   [MPACK_TOKEN_BIN] = "binary",
		[MPACK_TOKEN_STR] = "a string",	   [MPACK_TOKEN_EXT] = "an extension",
	};

	return names[token->type];
}

bool weir__bytes_unwrap(struct weir_bytes *object, bool is_in_array)
{
	struct weir_bytes rest = *object;
	mpack_token_t token;
	int size = weir__token_read(rest, &token);

	if (is_in_array) {
		if (size <= 0 || token.type != MPACK_TOKEN_ARRAY || token.length != 1)
			return false;
		rest = weir__bytes_after(rest, (size_t)size);
		size = weir__token_read(rest, &token);
	}
	if (size <= 0 || !weir__token_is_text(&token))
		return false;
	*object = weir__bytes_after(rest, (size_t)size);
	return true;
}

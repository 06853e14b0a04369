/* The scanner counts what containers have announced, and so needs no recursion. */
#include "rpc/scan.h"

#include <errno.h>

static int take_token(struct weir_scan *scan, const mpack_token_t *token, size_t size, size_t limit)
{
	const uint64_t children = weir__token_children(token);
	const uint64_t end =
		(uint64_t)scan->size + size + (weir__token_has_payload(token) ? token->length : 0);
	const uint64_t siblings = scan->owed - 1;

	if (unlikely(end + siblings + children > limit))
		return weir_fail(-EMSGSIZE, "it announces more than the limit of %zu bytes", limit);
	scan->size = (size_t)end;
	scan->owed = siblings + children;
	if (token->type == MPACK_TOKEN_ARRAY || token->type == MPACK_TOKEN_MAP) {
		if (unlikely(scan->depth == WEIR_MAX_NESTING))
			return weir_fail(-EBADMSG, "it nests deeper than %d levels",
					 WEIR_MAX_NESTING);
		scan->floors[scan->depth++] = (uint32_t)siblings;
	}
	while (scan->depth && scan->floors[scan->depth - 1] == scan->owed)
		scan->depth--;
	return 0;
}

int weir__scan(struct weir_scan *scan, struct weir_bytes bytes, size_t limit)
{
	while (scan->owed && scan->size < bytes.size) {
		mpack_token_t token;
		int result = weir__token_read(weir__bytes_after(bytes, scan->size), &token);

		if (unlikely(result < 0))
			return weir_fail(-EBADMSG, "byte %zu is not MessagePack", scan->size);
		if (!result)
			return 0;
		result = take_token(scan, &token, (size_t)result, limit);
		if (unlikely(result))
			return result;
	}
	return !scan->owed && scan->size <= bytes.size;
}

int weir__object_measure(struct weir_bytes bytes, unsigned depth, size_t *size)
{
	struct weir_scan scan;
	int result;

	weir__scan_begin(&scan, 0, 1, depth);
	result = weir__scan(&scan, bytes, UINT32_MAX);
	*size = scan.size;
	if (!result || result == -EMSGSIZE)
		return weir_fail(-EBADMSG, "it ends in the middle of an object");
	return result < 0 ? result : 0;
}

int weir__object_check(struct weir_bytes bytes, unsigned depth, const char *what)
{
	size_t size;

	if (!bytes.data)
		return weir_fail(-EINVAL, "bad %s: the data is NULL", what);
	if (weir__object_measure(bytes, depth, &size))
		return weir_fail(-EINVAL, "bad %s: %s", what, weir_error_message());
	if (size < bytes.size)
		return weir_fail(-EINVAL, "bad %s: %zu bytes follow the first object", what,
				 bytes.size - size);
	return 0;
}

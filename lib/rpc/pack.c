/* Encodes C values as a format string says. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "rpc/format.h"
#include "rpc/scan.h"

/* One letter's output. Its token is written in place, and its payload is copied after it. */
struct item {
	char *token;
	char *end;
	struct weir_bytes payload;
};

static char *storage_of(struct weir_packer *packer)
{
	return packer->private_heap ? packer->private_heap : packer->private_room;
}

static size_t room_of(const struct weir_packer *packer)
{
	return (packer->private_heap ? packer->private_capacity : sizeof(packer->private_room)) -
	       packer->bytes.size;
}

/* It leaves `kept` allocated, as arguments may point into that. */
static int grow(struct weir_packer *packer, size_t extra, const char *kept)
{
	const size_t used = packer->bytes.size;
	/* With some to spare, or the next letter would have a large payload copied again. */
	const size_t wanted = used + (extra > used ? extra : used) + sizeof(packer->private_room);
	char *heap = wanted > extra ? malloc(wanted) : NULL;

	if (!heap)
		return weir__fail_memory("packed objects");
	memcpy(heap, storage_of(packer), used);
	if (packer->private_heap != kept)
		free(packer->private_heap);
	packer->private_heap = heap;
	packer->private_capacity = wanted;
	return 0;
}

static int reserve(struct weir_packer *packer, size_t extra, const char *kept)
{
	return likely(extra <= room_of(packer)) ? 0 : grow(packer, extra, kept);
}

static int set_token(struct item *item, mpack_token_t token)
{
	item->end = weir__token_write(item->token, &token);
	return 0;
}

static int set_header(struct item *item, mpack_token_type_t type, size_t length)
{
	if ((uint64_t)length >> 32)
		return weir_fail(-EINVAL, "a length of %zu is more than MessagePack allows",
				 length);
	item->end = weir__token_write_header(item->token, type, length);
	return 0;
}

static int set_payload(struct item *item, mpack_token_type_t type, struct weir_bytes payload)
{
	if (payload.size && !payload.data)
		return weir_fail(-EINVAL, "cannot pack %zu bytes from NULL", payload.size);
	item->payload = payload;
	return set_header(item, type, payload.size);
}

static int set_string(struct item *item, const char *string)
{
	if (!string)
		return weir_fail(-EINVAL, "cannot pack a NULL string");
	return set_payload(item, MPACK_TOKEN_STR, weir_bytes_of(string, strlen(string)));
}

static int set_extension(struct item *item, va_list *arguments)
{
	const int type = va_arg(*arguments, int);
	const int error = set_payload(item, MPACK_TOKEN_EXT, va_arg(*arguments, struct weir_bytes));

	if (error)
		return error;
	if (type < INT8_MIN || type > INT8_MAX)
		return weir_fail(-EINVAL, "an extension's type is from -128 to 127, not %d", type);
	item->end = weir__token_write_extension(item->token, (int8_t)type,
						(uint32_t)item->payload.size);
	return 0;
}

/* `rest` is the format after the letter. */
static int encode(struct item *item, char letter, const char *rest, va_list *arguments)
{
	switch (letter) {
	case 'n':
		return set_token(item, mpack_pack_nil());
	case 'b':
		return set_token(item, mpack_pack_boolean(va_arg(*arguments, int) != 0));
	case 'i':
	case 'I':
		item->end = weir__token_write_signed(
			item->token, letter == 'i' ? (int64_t)va_arg(*arguments, int)
						   : va_arg(*arguments, int64_t));
		return 0;
	case 'U':
		item->end = weir__token_write_unsigned(item->token, va_arg(*arguments, uint64_t));
		return 0;
	case 'f':
		return set_token(item, mpack_pack_float_fast(va_arg(*arguments, double)));
	case 's':
		return set_string(item, va_arg(*arguments, const char *));
	case 'S':
	case 'B':
		return set_payload(item, letter == 'S' ? MPACK_TOKEN_STR : MPACK_TOKEN_BIN,
				   va_arg(*arguments, struct weir_bytes));
	case 'e':
		return set_extension(item, arguments);
	case 'o':
		item->payload = va_arg(*arguments, struct weir_bytes);
		return weir__object_check(item->payload, 0, "object");
	case 'a':
	case 'm':
		return set_header(item, letter == 'a' ? MPACK_TOKEN_ARRAY : MPACK_TOKEN_MAP,
				  va_arg(*arguments, size_t));
	case '[':
		return set_header(item, MPACK_TOKEN_ARRAY, weir__format_count(rest));
	case '{':
		return set_header(item, MPACK_TOKEN_MAP, weir__format_count(rest) / 2);
	default: /* a closing bracket */
		return 0;
	}
}

static int append(struct weir_packer *packer, char letter, const char *rest, va_list *arguments,
		  const char *kept)
{
	int error = reserve(packer, MPACK_MAX_TOKEN_LEN, kept);
	char *end = storage_of(packer) + packer->bytes.size;
	struct item item = {.token = end, .end = end};

	if (!error)
		error = encode(&item, letter, rest, arguments);
	packer->bytes.size += (size_t)(item.end - item.token);
	if (error || !item.payload.size)
		return error;
	error = reserve(packer, item.payload.size, kept);
	if (error)
		return error;
	memcpy(storage_of(packer) + packer->bytes.size, item.payload.data, item.payload.size);
	packer->bytes.size += item.payload.size;
	return 0;
}

int weir__pack_list(struct weir_packer *packer, const char *format, va_list *arguments)
{
	const size_t size_before = packer->bytes.size;
	char *heap_before = packer->private_heap;
	int error = weir__format_check(format);
	char letter;

	while (!error && (letter = weir__format_next(&format)))
		error = append(packer, letter, format, arguments, heap_before);
	if (packer->private_heap != heap_before)
		free(heap_before);
	packer->bytes.data = storage_of(packer);
	if (error)
		packer->bytes.size = size_before;
	return error;
}

int weir_pack(struct weir_packer *packer, const char *format, ...)
{
	va_list arguments;
	int error;

	if (!packer)
		return weir__fail_null(__func__, "packer");
	va_start(arguments, format);
	error = weir__pack_list(packer, format, &arguments);
	va_end(arguments);
	return error;
}

void weir_packer_clear(struct weir_packer *packer)
{
	if (!packer)
		return;
	free(packer->private_heap);
	weir__packer_init(packer);
}

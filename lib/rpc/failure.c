/* Turns codes into error strings, and any peer's error objects into codes and text. */
#include "rpc/failure.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "rpc/token.h"

#define UNKNOWN_METHOD "unknown method: "
#define BUSY "busy, retry: "
#define NEOVIM_UNKNOWN_METHOD "Invalid method: "
/* Put before a handler's text that would otherwise pass for one of those. */
#define FAILED "failed: "

/* The last first byte of a character that Unicode has assigned. */
#define LAST_LEAD_BYTE 0xf3

static bool starts_with(struct weir_bytes text, const char *prefix)
{
	return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static int classify(struct weir_bytes text)
{
	if (starts_with(text, UNKNOWN_METHOD) || starts_with(text, NEOVIM_UNKNOWN_METHOD))
		return WEIR_ENOMETHOD;
	return starts_with(text, BUSY) ? -EAGAIN : WEIR_EREMOTE;
}

/* Many clients give up the connection over a string that is not UTF-8. */
static void mend_utf8(char *text, size_t size)
{
	iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
	const bool can_decode = (intptr_t)decoder != -1;
	wchar_t decoded[WEIR_MESSAGE_CAPACITY];

	while (size) {
		char *out = (char *)decoded;
		size_t room = sizeof(decoded);

		if (can_decode && iconv(decoder, &text, &size, &out, &room) != (size_t)-1)
			break;
		if ((unsigned char)*text >= 0x80)
			*text = '?';
		text++;
		size--;
	}
	if (can_decode)
		iconv_close(decoder);
}

void weir__failure_write(struct weir_failure_text *out, int code, struct weir_bytes detail)
{
	const char *prefix = classify(detail) == WEIR_EREMOTE ? "" : FAILED;
	const unsigned char *from = detail.data;
	bool is_ascii = true;
	size_t size;

	if (code != WEIR_EREMOTE)
		prefix = code == WEIR_ENOMETHOD ? UNKNOWN_METHOD : BUSY;
	size = (size_t)(stpcpy(out->text, prefix) - out->text);
	for (size_t i = 0; i < detail.size && size < sizeof(out->text) - 1; i++) {
		out->text[size++] = (char)(from[i] && from[i] <= LAST_LEAD_BYTE ? from[i] : '?');
		is_ascii &= from[i] < 0x80;
	}
	out->text[size] = '\0';
	if (!is_ascii)
		mend_utf8(out->text, size);
}

static int printable_size(size_t size)
{
	return size < WEIR_MESSAGE_CAPACITY ? (int)size : WEIR_MESSAGE_CAPACITY;
}

static void add_token(struct weir_text *line, mpack_token_t token, const char *payload)
{
	if (weir__token_is_text(&token))
		text_append(line, "\"%.*s\"", printable_size(token.length), payload);
	else if (token.type == MPACK_TOKEN_UINT)
		text_append(line, "%llu", mpack_unpack_uint(token));
	else if (token.type == MPACK_TOKEN_SINT)
		text_append(line, "%lld", mpack_unpack_sint(token));
	else if (token.type == MPACK_TOKEN_FLOAT)
		text_append(line, "%g", mpack_unpack_float_fast(token));
	else if (token.type == MPACK_TOKEN_BOOLEAN)
		text_append(line, token.data.value.lo ? "true" : "false");
	else if (token.type == MPACK_TOKEN_ARRAY || token.type == MPACK_TOKEN_MAP)
		text_append(line, token.type == MPACK_TOKEN_MAP ? "{" : "[");
	else
		text_append(line, "%s", weir__token_name(&token));
}

/* Writes the object much as JSON would. */
static void add_object(struct weir_text *line, struct weir_bytes object)
{
	struct {
		uint64_t left;
		bool is_map;
	} open[WEIR_MAX_NESTING];
	size_t depth = 0;
	mpack_token_t token;
	int size;

	while (line->length < sizeof(line->bytes) - 1 && depth < WEIR_MAX_NESTING &&
	       (size = weir__token_read(object, &token)) > 0) {
		bool has_opened = token.type == MPACK_TOKEN_ARRAY || token.type == MPACK_TOKEN_MAP;

		object = weir__bytes_after(object, (size_t)size);
		add_token(line, token, object.data);
		if (weir__token_has_payload(&token))
			object = weir__bytes_after(object, token.length);
		if (depth)
			open[depth - 1].left--;
		if (has_opened) {
			open[depth].left = weir__token_children(&token);
			open[depth++].is_map = token.type == MPACK_TOKEN_MAP;
		}
		for (; depth && !open[depth - 1].left; has_opened = false)
			text_append(line, open[--depth].is_map ? "}" : "]");
		if (depth && !has_opened)
			text_append(line, open[depth - 1].is_map && open[depth - 1].left % 2
						  ? ": "
						  : ", ");
	}
}

int weir__failure_read(struct weir_bytes object, const char *method)
{
	struct weir_bytes input = object, text = {0};
	struct weir_text line = {.length = 0};

	if (weir_unpack(&input, "S", &text) == 0) {
		text_append(&line, "%.*s", printable_size(text.size), (const char *)text.data);
	} else {
		/* Neovim's form is [type, text]. */
		if (weir_unpack(&input, "[IS]", (int64_t *)NULL, &text) != 0)
			text.size = 0;
		add_object(&line, object);
	}
	return weir_fail(classify(text), "the call to %s failed: %s", method, line.bytes);
}

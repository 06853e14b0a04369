/* Turns codes into error strings, and any peer's error objects into codes and text. */
#include "rpc/failure.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "rpc/token.h"

#define UNKNOWN_METHOD "unknown method: "
#define BUSY "busy, retry: "
#define NEOVIM_UNKNOWN_METHOD "Invalid method: "
/* Put before a handler's text that would otherwise pass for one of those. */
#define FAILED "failed: "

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
static void append_as_utf8(struct weir_failure_text *out, size_t used, struct weir_bytes detail)
{
	struct weir_utf8 utf8 = {0};

	while (detail.size) {
		const char *next = detail.data;
		const size_t length = *next ? weir__utf8_measure(&utf8, next, detail.size) : 0;
		const size_t written = length ? length : strlen(WEIR_REPLACEMENT_CHARACTER);

		if (used + written >= sizeof(out->text))
			break;
		memcpy(out->text + used, length ? next : WEIR_REPLACEMENT_CHARACTER, written);
		used += written;
		detail = weir__bytes_after(detail, length ? length : 1);
	}
	out->text[used] = '\0';
	weir__utf8_close(&utf8);
}

void weir__failure_write(struct weir_failure_text *out, int code, struct weir_bytes detail)
{
	const char *prefix = classify(detail) == WEIR_EREMOTE ? "" : FAILED;

	if (code != WEIR_EREMOTE)
		prefix = code == WEIR_ENOMETHOD ? UNKNOWN_METHOD : BUSY;
	append_as_utf8(out, (size_t)(stpcpy(out->text, prefix) - out->text), detail);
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

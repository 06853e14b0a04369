/* Encodes the envelope around a call, a reply or a notification. */
#include "rpc/outgoing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "net/transport.h"

/* The array, the kind and the widest id. */
#define LARGEST_HEAD 7

enum part {
	HEAD,
	LABEL_HEADER,
	LABEL,
	BODY_HEADER,
	BODY,
};

static const mpack_token_t nil = {.type = MPACK_TOKEN_NIL};

static void set_part(struct weir_outgoing *message, enum part part, const void *data, size_t size)
{
	message->parts[part] = weir__part(data, size);
	message->size += size;
}

static int check_body(const struct weir_contents *contents)
{
	const bool is_result = contents->kind == WEIR_RESPONSE;
	mpack_token_t token;
	int error;

	if (!contents->body.size)
		return 0;
	if (contents->is_plain)
		return contents->body.data ? 0 : weir_fail(-EINVAL, "the data is NULL");
	error = weir__object_check(contents->body, 1, is_result ? "result" : "parameters");
	if (!error && !is_result && weir__token_read(contents->body, &token) > 0 &&
	    token.type != MPACK_TOKEN_ARRAY)
		return weir_fail(-EINVAL, "bad parameters: expected an array, found %s",
				 weir__token_name(&token));
	return error;
}

static char *write_body_header(char *at, const struct weir_contents *contents)
{
	const bool is_result = contents->kind == WEIR_RESPONSE;

	if (contents->is_plain) {
		if (!is_result)
			at = weir__token_write_header(at, MPACK_TOKEN_ARRAY, 1);
		return weir__token_write_header(at, MPACK_TOKEN_BIN, contents->body.size);
	}
	if (contents->body.size)
		return at;
	return is_result ? weir__token_write(at, &nil)
			 : weir__token_write_header(at, MPACK_TOKEN_ARRAY, 0);
}

int weir__outgoing_make(struct weir_outgoing *message, const struct weir_contents *contents,
			size_t max_message)
{
	const size_t label_size = contents->label ? strlen(contents->label) : 0;
	const char *end;

	message->kind = contents->kind;
	message->size = 0;
	set_part(message, HEAD, message->head, 0);
	end = contents->label
		      ? weir__token_write_header(message->label_header, MPACK_TOKEN_STR, label_size)
		      : weir__token_write(message->label_header, &nil);
	set_part(message, LABEL_HEADER, message->label_header,
		 (size_t)(end - message->label_header));
	set_part(message, LABEL, contents->label, label_size);
	end = write_body_header(message->body_header, contents);
	set_part(message, BODY_HEADER, message->body_header, (size_t)(end - message->body_header));
	set_part(message, BODY, contents->body.data, contents->body.size);
	if (contents->body.size > max_message || LARGEST_HEAD + message->size > max_message)
		return weir_fail(-EMSGSIZE,
				 "a message with a body of %zu bytes is over max_message, %zu",
				 contents->body.size, max_message);
	return check_body(contents);
}

void weir__outgoing_set_id(struct weir_outgoing *message, uint32_t id)
{
	const bool has_id = message->kind != WEIR_NOTIFICATION;
	char *end = weir__token_write_header(message->head, MPACK_TOKEN_ARRAY, has_id ? 4 : 3);

	end = weir__token_write_unsigned(end, message->kind);
	if (has_id)
		end = weir__token_write_unsigned(end, id);
	message->size -= message->parts[HEAD].iov_len;
	set_part(message, HEAD, message->head, (size_t)(end - message->head));
}

struct weir_outgoing *weir__outgoing_copy(const struct weir_outgoing *message)
{
	const size_t size = message->size - message->parts[HEAD].iov_len;
	struct weir_outgoing *copy = malloc(sizeof(*copy) + size);

	if (!copy)
		return NULL;
	*copy = (struct weir_outgoing){.kind = message->kind};
	weir__parts_gather((char *)(copy + 1), &message->parts[HEAD + 1], WEIR_OUTGOING_PARTS - 1);
	set_part(copy, BODY, copy + 1, size);
	return copy;
}

void weir__parts_gather(char *to, const struct iovec *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (parts[i].iov_len)
			to = mempcpy(to, parts[i].iov_base, parts[i].iov_len);
}

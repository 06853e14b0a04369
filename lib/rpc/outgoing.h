/* A message on its way out, as parts that still point to the sender's own bytes. */
#ifndef WEIR_RPC_OUTGOING_H
#define WEIR_RPC_OUTGOING_H

#include "rpc/framer.h"

#define WEIR_OUTGOING_PARTS 5

/* It points into itself, so it stays where it was made. */
struct weir_outgoing {
	enum weir_message_kind kind;
	size_t size;
	struct iovec parts[WEIR_OUTGOING_PARTS];
	char head[3 * MPACK_MAX_TOKEN_LEN];
	char label_header[MPACK_MAX_TOKEN_LEN];
	char body_header[2 * MPACK_MAX_TOKEN_LEN];
};

struct weir_contents {
	enum weir_message_kind kind;
	const char *label; /* the method's name, or a response's error; NULL for no error */
	struct weir_bytes body;
	bool is_plain; /* the body is to be wrapped, as WEIR_RPC_BYTES says */
};

/*
 * Checks the contents, as one bad message would cost everyone the connection.
 * Fails with -EINVAL or -EMSGSIZE. Follow it with weir__outgoing_set_id().
 */
int weir__outgoing_make(struct weir_outgoing *message, const struct weir_contents *contents,
			size_t max_message);

/* A notification ignores the id. */
void weir__outgoing_set_id(struct weir_outgoing *message, uint32_t id);

/* A copy that has its own bytes, for free(); or NULL. */
struct weir_outgoing *weir__outgoing_copy(const struct weir_outgoing *message);

/* Copies the parts, one after another. */
void weir__parts_gather(char *to, const struct iovec *parts, size_t count);

#endif

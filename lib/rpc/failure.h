/* Errors on the wire. We send strings, told apart by their first words, and accept anything. */
#ifndef WEIR_RPC_FAILURE_H
#define WEIR_RPC_FAILURE_H

#include <weir/rpc.h>

#include "base/error.h"

struct weir_failure_text {
	char text[WEIR_MESSAGE_CAPACITY];
};

/* The string for WEIR_ENOMETHOD, -EAGAIN or WEIR_EREMOTE. It is UTF-8, whatever `detail` is. */
void weir__failure_write(struct weir_failure_text *out, int code, struct weir_bytes detail);

/* Fails with the code that an error object stands for, and quotes it. The object is whole. */
int weir__failure_read(struct weir_bytes object, const char *method);

#endif

/* The thread's latest failure, and ways to carry one between threads. */
#ifndef WEIR_BASE_ERROR_H
#define WEIR_BASE_ERROR_H

#include "base/internal.h"

#define WEIR_MESSAGE_CAPACITY 512

struct weir_error {
	int cause;
	char message[WEIR_MESSAGE_CAPACITY];
};

/* weir_fail() with a different code underneath. Neither changes errno. */
WEIR_PRIVATE int weir__fail_because(int code, int cause, const char *format, ...) WEIR_PRINTF(3, 4);

/* -EINVAL, saying that an argument of `function` is NULL. */
WEIR_PRIVATE int weir__fail_null(const char *function, const char *argument);

/* -ENOMEM, saying what the memory was for. */
WEIR_PRIVATE int weir__fail_memory(const char *purpose);

/* Catches the failures of a user's callback, and leaves the thread's own and errno as they were. */
struct weir_error_scope {
	struct weir_error *outer;
	int outer_errno;
	struct weir_error caught;
};

WEIR_PRIVATE void weir__error_scope_enter(struct weir_error_scope *scope);

/*
 * `result` is what the callback returned. Unless that is zero, scope->caught
 * has it as the cause, and a message even if the callback gave none.
 */
WEIR_PRIVATE void weir__error_scope_leave(struct weir_error_scope *scope, int result);

#endif

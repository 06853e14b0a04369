/* The thread's latest failure, and ways to carry one between threads. */
#ifndef WEIR_BASE_ERROR_H
#define WEIR_BASE_ERROR_H

#include "base/internal.h"

#define WEIR_MESSAGE_CAPACITY 512

struct weir_error {
	_Alignas(max_align_t) char message[WEIR_MESSAGE_CAPACITY];
	int cause;
	/* If set, `message` holds only the facts, from which this will word it. */
	void (*word)(const void *facts);
};

/* weir_fail() with a different code underneath. Neither changes errno. */
WEIR_PRIVATE int weir__fail_because(int code, int cause, const char *format, ...) WEIR_PRINTF(3, 4);

/*
 * For a failure that is common and whose message is seldom read: formatting
 * would cost ten times the rest. Put the facts in the room that this returns,
 * which is a message's size. `word` gets a copy when the thread first asks, and
 * calls weir_fail() with the same code. NULL, with nothing done, if there is no room yet.
 */
void *weir__fail_lazily(int code, void (*word)(const void *facts));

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

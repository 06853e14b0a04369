/* The thread's latest failure. It lives on the heap, to keep thread-local data small. */
#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static WEIR_THREAD_LOCAL struct weir_error *latest;
/* The cause of a failure that found no memory for its message. */
static WEIR_THREAD_LOCAL int unrecorded_cause;

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;

static void free_at_exit(void *error)
{
	latest = NULL;
	free(error);
}

static void make_key(void)
{
	has_key = pthread_key_create(&key, free_at_exit) == 0;
}

static struct weir_error *make_record(void)
{
	struct weir_error *error;

	pthread_once(&key_once, make_key);
	error = has_key ? malloc(sizeof(*error)) : NULL;
	if (error && pthread_setspecific(key, error) != 0) {
		free(error);
		return NULL;
	}
	return error;
}

/* Users' text goes into messages, and must not be able to start a new line in a log. */
static void copy_as_one_line(char *to, const char *from)
{
	char *end = to;

	for (; *from; from++) {
		const bool is_blank = (unsigned char)*from <= ' ' || *from == 0x7f;

		*to++ = (char)(is_blank ? ' ' : *from);
		if (!is_blank)
			end = to;
	}
	*end = '\0';
}

WEIR_PRINTF(2, 0) static void record(int cause, const char *format, va_list arguments)
{
	const int saved_errno = errno;
	char text[WEIR_MESSAGE_CAPACITY]; /* apart, as an argument may be the previous message */

	if (!format || vsnprintf(text, sizeof(text), format, arguments) < 0)
		text[0] = '\0';
	if (!latest)
		latest = make_record();
	if (latest) {
		latest->cause = cause;
		latest->word = NULL;
		copy_as_one_line(latest->message, text);
	} else {
		unrecorded_cause = cause;
	}
	errno = saved_errno;
}

int weir_fail(int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(code, format, arguments);
	va_end(arguments);
	return code;
}

int weir__fail_because(int code, int cause, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(cause, format, arguments);
	va_end(arguments);
	return code;
}

void *weir__fail_lazily(int code, void (*word)(const void *facts))
{
	if (!latest)
		return NULL;
	latest->cause = code;
	latest->word = word;
	return latest->message;
}

static void finish_wording(void)
{
	_Alignas(max_align_t) char facts[WEIR_MESSAGE_CAPACITY];

	if (latest && latest->word)
		latest->word(memcpy(facts, latest->message, sizeof(facts)));
}

int weir__fail_null(const char *function, const char *argument)
{
	return weir_fail(-EINVAL, "%s: %s is NULL", function, argument);
}

int weir__fail_memory(const char *purpose)
{
	return weir_fail(-ENOMEM, "out of memory for %s", purpose);
}

const char *weir_error_message(void)
{
	finish_wording();
	if (latest)
		return latest->message;
	return unrecorded_cause ? "out of memory for the error message" : "no error";
}

int weir_error_cause(void)
{
	return latest ? latest->cause : unrecorded_cause;
}

void weir__error_scope_enter(struct weir_error_scope *scope)
{
	scope->outer = latest;
	scope->outer_errno = errno;
	scope->caught.cause = 0;
	scope->caught.word = NULL;
	scope->caught.message[0] = '\0';
	latest = &scope->caught;
}

static void describe_bare_code(struct weir_error *error, int code)
{
	char buffer[128];

	if (code < 0 && code > -4096)
		snprintf(error->message, sizeof(error->message), "%s (%d)",
			 strerror_r(-code, buffer, sizeof(buffer)), code);
	else
		snprintf(error->message, sizeof(error->message), "it returned %d", code);
}

void weir__error_scope_leave(struct weir_error_scope *scope, int result)
{
	if (result) {
		finish_wording();
		scope->caught.cause = result;
		if (!scope->caught.message[0])
			describe_bare_code(&scope->caught, result);
	}
	latest = scope->outer;
	errno = scope->outer_errno;
}

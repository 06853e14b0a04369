/* A message that is built up in pieces, and cut off where it is full. All zero is empty. */
#ifndef WEIR_BASE_TEXT_H
#define WEIR_BASE_TEXT_H

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"

struct weir_text {
	char bytes[WEIR_MESSAGE_CAPACITY];
	size_t length;
};

WEIR_PRINTF(2, 3) static inline void text_append(struct weir_text *text, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(text->bytes + text->length, sizeof(text->bytes) - text->length, format,
			   arguments);
	va_end(arguments);
	text->length += length > 0 ? (size_t)length : 0;
	if (text->length >= sizeof(text->bytes))
		text->length = sizeof(text->bytes) - 1;
}

#endif

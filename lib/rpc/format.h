/* The format strings that packing and unpacking share. */
#ifndef WEIR_RPC_FORMAT_H
#define WEIR_RPC_FORMAT_H

#include <stdarg.h>
#include <weir/pack.h>

/* Fails with -EINVAL unless every letter is known and every bracket is in its place. */
int weir__format_check(const char *format);

/* Moves past the next letter or bracket, and returns it; NUL at the end. */
static inline char weir__format_next(const char **format)
{
	while (**format == ' ' || **format == ',' || **format == ':')
		++*format;
	if (!**format)
		return '\0';
	return *(*format)++;
}

/* How many items a checked format has before the bracket that closes the current one. */
size_t weir__format_count(const char *format);

/* Cheaper than zeroing a packer's room. */
static inline void weir__packer_init(struct weir_packer *packer)
{
	packer->bytes = weir_bytes_of(NULL, 0);
	packer->private_heap = NULL;
}

int weir__pack_list(struct weir_packer *packer, const char *format, va_list *arguments);

#endif

/* Tells UTF-8 from other bytes, for a user's text that goes where only UTF-8 may. */
#ifndef WEIR_BASE_UTF8_H
#define WEIR_BASE_UTF8_H

#include <iconv.h>

#include "base/internal.h"

/* U+FFFD, which stands for a byte that is not part of a character. */
#define WEIR_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* All zero to begin with. It takes memory only once it meets a byte that is not ASCII. */
struct weir_utf8 {
	iconv_t decoder;
	bool is_open;
	bool has_failed; /* there was no memory, so it took only ASCII for UTF-8 */
};

/* The length of the character that starts the bytes, or zero if none does. `size` is not zero. */
WEIR_PRIVATE size_t weir__utf8_measure(struct weir_utf8 *utf8, const char *bytes, size_t size);

WEIR_PRIVATE void weir__utf8_close(struct weir_utf8 *utf8);

#endif

/* Decodes through iconv(), which does not depend on the locale. */
#include "base/utf8.h"

#include <string.h>

#define LONGEST_CHARACTER 4
/* iconv() decodes numbers past this, which other decoders refuse. */
#define LAST_CODE_POINT 0x10ffff

static bool opens(struct weir_utf8 *utf8)
{
	if (!utf8->is_open && !utf8->has_failed) {
		utf8->decoder = iconv_open("WCHAR_T", "UTF-8");
		utf8->is_open = (intptr_t)utf8->decoder != -1;
		utf8->has_failed = !utf8->is_open;
	}
	return utf8->is_open;
}

size_t weir__utf8_measure(struct weir_utf8 *utf8, const char *bytes, size_t size)
{
	char copy[LONGEST_CHARACTER], *in = copy;
	size_t in_left = size < sizeof(copy) ? size : sizeof(copy), out_left = sizeof(wchar_t);
	wchar_t character = 0;
	char *out = (char *)&character;

	if ((unsigned char)*bytes < 0x80)
		return 1;
	if (!opens(utf8))
		return 0;
	memcpy(copy, bytes, in_left);
	iconv(utf8->decoder, &in, &in_left, &out, &out_left);
	return character <= LAST_CODE_POINT ? (size_t)(in - copy) : 0;
}

void weir__utf8_close(struct weir_utf8 *utf8)
{
	if (utf8->is_open)
		iconv_close(utf8->decoder);
}

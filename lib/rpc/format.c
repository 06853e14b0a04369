/* Checks a format string, so that its two interpreters can trust it. */
#include "rpc/format.h"

#include <errno.h>
#include <limits.h>

struct level {
	char closer;
	bool wants_value; /* in a map, after a key */
};

static bool is_known(char letter)
{
	static const bool known[UCHAR_MAX + 1] = {
		['n'] = true, ['b'] = true, ['i'] = true, ['I'] = true, ['U'] = true,
		['f'] = true, ['s'] = true, ['S'] = true, ['B'] = true, ['e'] = true,
		['o'] = true, ['a'] = true, ['m'] = true, ['['] = true, ['{'] = true,
	};

	return known[(unsigned char)letter];
}

static const char *find_letter_fault(char letter, const struct level *level)
{
	if (letter == ']' || letter == '}') {
		if (letter != level->closer)
			return "a bracket closes nothing";
		return level->wants_value ? "a key has no value" : NULL;
	}
	if (!is_known(letter))
		return "it has an unknown letter";
	if ((letter == 'a' || letter == 'm') && level->closer)
		return "a and m cannot stand inside brackets";
	if (level->closer == '}' && !level->wants_value && letter != 's')
		return "each key must be s";
	return NULL;
}

static const char *find_fault(const char *format)
{
	struct level levels[WEIR_MAX_NESTING + 1];
	struct level *level = levels;
	char letter;

	*level = (struct level){0};
	while ((letter = weir__format_next(&format))) {
		const char *fault = find_letter_fault(letter, level);

		if (fault)
			return fault;
		if (letter == level->closer) {
			level--;
			continue;
		}
		level->wants_value = level->closer == '}' && !level->wants_value;
		if (letter != '[' && letter != '{')
			continue;
		if (level == &levels[WEIR_MAX_NESTING])
			return "it nests too deeply";
		*++level = (struct level){.closer = letter == '[' ? ']' : '}'};
	}
	return level > levels ? "a bracket is not closed" : NULL;
}

int weir__format_check(const char *format)
{
	const char *fault;

	if (!format)
		return weir_fail(-EINVAL, "the format is NULL");
	/* A list is packed and unpacked a letter at a time. */
	if (is_known(format[0]) && format[0] != '[' && format[0] != '{' && !format[1])
		return 0;
	fault = find_fault(format);
	return fault ? weir_fail(-EINVAL, "bad format \"%.200s\": %s", format, fault) : 0;
}

size_t weir__format_count(const char *format)
{
	size_t count = 0;

	for (int depth = 0; depth >= 0;) {
		const char letter = weir__format_next(&format);

		if (letter == ']' || letter == '}') {
			depth--;
		} else {
			count += depth == 0;
			depth += letter == '[' || letter == '{';
		}
	}
	return count;
}

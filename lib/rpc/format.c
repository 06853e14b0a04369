/* Checks a format string, so that its two interpreters can trust it. */
#include "rpc/format.h"

#include <errno.h>
#include <string.h>

struct level {
	char closer;
	bool wants_value; /* in a map, after a key */
};

static const char *find_fault(const char *format)
{
	struct level levels[WEIR_MAX_NESTING + 1];
	struct level *level = levels;
	char letter;

	*level = (struct level){0};
	while ((letter = weir__format_next(&format))) {
		if (letter == ']' || letter == '}') {
			if (letter != level->closer)
				return "a bracket closes nothing";
			if (level->wants_value)
				return "a key has no value";
			level--;
			continue;
		}
		if (!strchr("nbiIUfsSBeoam[{", letter))
			return "it has an unknown letter";
		if ((letter == 'a' || letter == 'm') && level > levels)
			return "a and m cannot stand inside brackets";
		if (level->closer == '}' && !level->wants_value && letter != 's')
			return "each key must be s";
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

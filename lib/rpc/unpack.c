/* Decodes into C values as a format string says. The input may be anything. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "rpc/format.h"
#include "rpc/scan.h"

struct item {
	mpack_token_t token;
	struct weir_bytes payload;
};

/* A bracket that is open. Only a map uses the rest. */
struct level {
	bool is_map;
	struct weir_bytes pairs;
	size_t count;
	size_t next;	 /* the pair that the input is at, between values */
	uint64_t passed; /* has the bit_of() each key before that */
};

struct reading {
	struct weir_bytes input;
	const char *format;
	va_list arguments;
	struct level *level;
	struct level levels[WEIR_MAX_NESTING + 1];
};

/* Takes a token and its payload, but not a container's elements. */
static int take_item(struct weir_bytes *input, struct item *item)
{
	const int size = weir__token_read(*input, &item->token);
	struct weir_bytes rest;

	if (size <= 0)
		return weir_fail(-EBADMSG, size ? "it is not MessagePack" : "the input has ended");
	rest = weir__bytes_after(*input, (size_t)size);
	item->payload = weir_bytes_of(
		rest.data, weir__token_has_payload(&item->token) ? item->token.length : 0);
	/* So a length that the caller allocates by is never more than the input's. */
	if (item->payload.size + weir__token_children(&item->token) > rest.size)
		return weir_fail(-EBADMSG, "it announces more than the input holds");
	*input = weir__bytes_after(rest, item->payload.size);
	return 0;
}

static int take_object(struct weir_bytes *input, struct weir_bytes *object)
{
	size_t size;
	const int error = weir__object_measure(*input, 0, &size);

	if (error)
		return error;
	if (object)
		*object = weir_bytes_of(input->data, size);
	*input = weir__bytes_after(*input, size);
	return 0;
}

/* What the letter needs that the token is not, or NULL if they agree. */
static const char *find_mismatch(char letter, const mpack_token_t *token)
{
	const bool is_integer = token->type == MPACK_TOKEN_UINT || token->type == MPACK_TOKEN_SINT;

	switch (letter) {
	case 'n':
		return token->type == MPACK_TOKEN_NIL ? NULL : "nil";
	case 'b':
		return token->type == MPACK_TOKEN_BOOLEAN ? NULL : "a boolean";
	case 'i':
	case 'I':
	case 'U':
		return is_integer ? NULL : "an integer";
	case 'f':
		return is_integer || token->type == MPACK_TOKEN_FLOAT ? NULL : "a number";
	case 'e':
		return token->type == MPACK_TOKEN_EXT ? NULL : "an extension";
	case 'a':
	case '[':
		return token->type == MPACK_TOKEN_ARRAY ? NULL : "an array";
	case 'm':
	case '{':
		return token->type == MPACK_TOKEN_MAP ? NULL : "a map";
	default:
		return weir__token_is_text(token) ? NULL : "a string or binary";
	}
}

/* Takes the next argument as a place for a `type`, and fills it unless it is NULL. */
#define store(reading, type, value)                                                                \
	do {                                                                                       \
		__typeof__(type) *place = va_arg((reading)->arguments, __typeof__(type) *);        \
		if (place)                                                                         \
			*place = (value);                                                          \
	} while (0)

static int check_range(mpack_token_t token, int64_t least, uint64_t most)
{
	if (token.type == MPACK_TOKEN_SINT && mpack_unpack_sint(token) < least)
		return weir_fail(-ERANGE, "%lld is below %" PRId64, mpack_unpack_sint(token),
				 least);
	if (token.type == MPACK_TOKEN_UINT && mpack_unpack_uint(token) > most)
		return weir_fail(-ERANGE, "%llu is above %" PRIu64, mpack_unpack_uint(token), most);
	return 0;
}

static int64_t signed_value(mpack_token_t token)
{
	return token.type == MPACK_TOKEN_SINT ? mpack_unpack_sint(token)
					      : (int64_t)mpack_unpack_uint(token);
}

static double real_value(mpack_token_t token)
{
	if (token.type == MPACK_TOKEN_FLOAT)
		return mpack_unpack_float_fast(token);
	return token.type == MPACK_TOKEN_SINT ? (double)mpack_unpack_sint(token)
					      : (double)mpack_unpack_uint(token);
}

static int store_integer(struct reading *reading, char letter, mpack_token_t token)
{
	const int error = letter == 'i'	  ? check_range(token, INT_MIN, INT_MAX)
			  : letter == 'I' ? check_range(token, INT64_MIN, INT64_MAX)
					  : check_range(token, 0, UINT64_MAX);

	if (error)
		return error;
	if (letter == 'i')
		store(reading, int, (int)signed_value(token));
	else if (letter == 'I')
		store(reading, int64_t, signed_value(token));
	else
		store(reading, uint64_t, mpack_unpack_uint(token));
	return 0;
}

static int store_string(struct reading *reading, struct weir_bytes text)
{
	char *place = va_arg(reading->arguments, char *);
	const size_t capacity = va_arg(reading->arguments, size_t);

	if (!place)
		return 0;
	if (text.size >= capacity)
		return weir_fail(-ERANGE, "a string of %zu bytes and its NUL do not fit in %zu",
				 text.size, capacity);
	if (memchr(text.data, '\0', text.size))
		return weir_fail(-EBADMSG, "the string has a NUL in it");
	*(char *)mempcpy(place, text.data, text.size) = '\0';
	return 0;
}

static int open_array(struct reading *reading, size_t length)
{
	const size_t expected = weir__format_count(reading->format);

	if (length != expected)
		return weir_fail(-EBADMSG, "expected an array of %zu, found one of %zu", expected,
				 length);
	(++reading->level)->is_map = false;
	return 0;
}

static int open_map(struct reading *reading, size_t count)
{
	*++reading->level = (struct level){.is_map = true, .pairs = reading->input, .count = count};
	return 0;
}

static int close_map(struct reading *reading)
{
	const struct level *map = reading->level;
	int error = 0;

	for (size_t i = 2 * map->next; !error && i < 2 * map->count; i++)
		error = take_object(&reading->input, NULL);
	return error;
}

/* Keys that differ may share a bit, which costs only time. */
static uint64_t bit_of(struct weir_bytes key)
{
	const unsigned char *bytes = key.data;
	const size_t mix = key.size ? 7 * (key.size + bytes[key.size / 2]) + (size_t)11 * bytes[0] +
					      bytes[key.size - 1]
				    : 0;

	return UINT64_C(1) << mix % 64;
}

/* 1 if the key that it takes is this one, and 0 if it is another. */
static int take_key(struct reading *reading, struct weir_bytes key)
{
	struct weir_bytes rest = reading->input;
	struct item item = {0};
	const int error = take_item(&rest, &item);

	if (error || !weir__token_is_text(&item.token))
		return error ? error : take_object(&reading->input, NULL);
	reading->input = rest;
	reading->level->passed |= bit_of(item.payload);
	return item.payload.size == key.size && memcmp(item.payload.data, key.data, key.size) == 0;
}

/*
 * Moves the input to the first value of the key that is the next argument. It starts
 * over only if it may have passed that key, so keys in the format's order take one pass.
 */
static int find_key(struct reading *reading)
{
	const char *name = va_arg(reading->arguments, const char *);
	struct level *map = reading->level;
	struct weir_bytes key;

	if (!name)
		return weir_fail(-EINVAL, "a key is NULL");
	key = weir_bytes_of(name, strlen(name));
	if (map->passed & bit_of(key)) {
		reading->input = map->pairs;
		map->next = 0;
		map->passed = 0;
	}
	while (map->next++ < map->count) {
		int result = take_key(reading, key);

		if (!result)
			result = take_object(&reading->input, NULL);
		if (result)
			return result < 0 ? result : 0;
	}
	return weir_fail(-EBADMSG, "the map has no key \"%.100s\"", name);
}

static int store_item(struct reading *reading, char letter, const struct item *item)
{
	switch (letter) {
	case 'n':
		return 0;
	case 'b':
		store(reading, bool, item->token.data.value.lo != 0);
		return 0;
	case 'f':
		store(reading, double, real_value(item->token));
		return 0;
	case 's':
		return store_string(reading, item->payload);
	case 'e':
		/* libmpack reads the signed type as unsigned. */
		store(reading, int, (item->token.data.ext_type ^ 0x80) - 0x80);
		__attribute__((fallthrough));
	case 'S':
	case 'B':
		store(reading, struct weir_bytes, item->payload);
		return 0;
	case 'a':
	case 'm':
		store(reading, size_t, item->token.length);
		return 0;
	case '[':
		return open_array(reading, item->token.length);
	case '{':
		return open_map(reading, item->token.length);
	default:
		return store_integer(reading, letter, item->token);
	}
}

static int read_value(struct reading *reading, char letter)
{
	const char *expected;
	struct item item = {0};
	int error;

	if (letter == 'o')
		return take_object(&reading->input,
				   va_arg(reading->arguments, struct weir_bytes *));
	error = take_item(&reading->input, &item);
	if (error)
		return error;
	expected = find_mismatch(letter, &item.token);
	if (expected)
		return weir_fail(-EBADMSG, "expected %s, found %s", expected,
				 weir__token_name(&item.token));
	return store_item(reading, letter, &item);
}

static int read_letter(struct reading *reading, char letter)
{
	int error;

	if (letter == ']' || letter == '}') {
		error = reading->level->is_map ? close_map(reading) : 0;
		reading->level--;
		return error;
	}
	if (!reading->level->is_map)
		return read_value(reading, letter);
	error = find_key(reading);
	return error ? error : read_value(reading, weir__format_next(&reading->format));
}

int weir_unpack(struct weir_bytes *from, const char *format, ...)
{
	struct reading reading;
	int error = weir__format_check(format);
	char letter;

	if (!from || (from->size && !from->data))
		return weir__fail_null(__func__, "the input");
	if (error)
		return error;
	reading.input = *from;
	reading.format = format;
	reading.level = reading.levels;
	reading.level->is_map = false;
	va_start(reading.arguments, format);
	while (!error && (letter = weir__format_next(&reading.format)))
		error = read_letter(&reading, letter);
	va_end(reading.arguments);
	if (error)
		return weir_fail(error, "cannot unpack \"%.200s\" at character %td: %s", format,
				 reading.format - format, weir_error_message());
	*from = reading.input;
	return 0;
}

/* Counts and spans of time, read and written as people write them. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/harness.h"

struct unit {
	const char *names; /* a list */
	double scale;
};

static const struct unit count_units[] = {
	{"b", 1},	  {"k,kb", 1e3},       {"m,mb", 1e6},	    {"g,gb", 1e9},
	{"ki,kib", 1024}, {"mi,mib", 1 << 20}, {"gi,gib", 1 << 30}, {NULL, 0},
};

static const struct unit span_units[] = {
	{"ns,nsec,nanosecond,nanoseconds", 1},
	{"us,\u00b5s,\u03bcs,usec,microsecond,microseconds", 1e3},
	{"ms,msec,millisecond,milliseconds", 1e6},
	{"s,sec,secs,second,seconds", 1e9},
	{"m,min,mins,minute,minutes", 60e9},
	{"h,hr,hour,hours", 3600e9},
	{NULL, 0},
};

/* A comma counts only before a group of three digits: "1,5" is not fifteen. */
static bool is_filler(const char *at)
{
	return isspace((unsigned char)*at) || *at == '_' ||
	       (*at == ',' && strspn(at + 1, "0123456789") == 3);
}

static double parse(const char *text, const struct unit *units, double bare_unit)
{
	char plain[64], *suffix;
	size_t length = 0;
	double number;

	if (strlen(text) >= sizeof(plain))
		return NAN;
	for (; *text; text++)
		if (!is_filler(text))
			plain[length++] = *text;
	plain[length] = '\0';

	number = strtod(plain, &suffix);
	if (suffix == plain)
		return NAN;
	if (!*suffix)
		return number == 0 ? 0 : number * bare_unit;
	for (; units->names; units++)
		if (list_has(units->names, suffix))
			return number * units->scale;
	return NAN;
}

double parse_count(const char *text)
{
	return parse(text, count_units, 1);
}

double parse_span(const char *text, double bare_unit)
{
	return parse(text, span_units, bare_unit);
}

/* Three figures, and the one of four units, each a thousand of the last, that suits them. */
static struct text format(double value, const char *const units[4])
{
	struct text result;
	size_t unit = 0;

	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), value < 999.5 ? "%.3g%s" : "%.0f%s", value,
		 units[unit]);
	return result;
}

struct text format_count(double count)
{
	return format(count, (const char *const[]){"", " k", " M", " G"});
}

struct text format_span(double span)
{
	return format(span, (const char *const[]){" ns", " us", " ms", " s"});
}

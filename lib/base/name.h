/* The names by which messages and metrics tell pools, buses and subscribers apart. */
#ifndef WEIR_BASE_NAME_H
#define WEIR_BASE_NAME_H

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <weir/pool.h>

/* `name` may be NULL. `place` says where it was given, such as "config". */
static inline int weir__name_check(const char *name, const char *place)
{
	if (name && strnlen(name, WEIR_MAX_NAME + 1) > WEIR_MAX_NAME)
		return weir_fail(-EINVAL, "%s: name is longer than %d bytes", place, WEIR_MAX_NAME);
	return 0;
}

/*
 * A copy for free(), or NULL. In place of a name that is NULL or empty it makes
 * one such as "pool-3", from `kind` and the count of those that had none.
 */
static inline char *weir__name_copy(const char *name, const char *kind, atomic_ulong *unnamed)
{
	char numbered[WEIR_MAX_NAME + 1];

	if (name && name[0])
		return strdup(name);
	snprintf(numbered, sizeof(numbered), "%s-%lu", kind,
		 atomic_fetch_add_explicit(unnamed, 1, memory_order_relaxed) + 1);
	return strdup(numbered);
}

#endif

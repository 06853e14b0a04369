/* Public structs that grow: the caller says how large its version is. */
#ifndef WEIR_BASE_SIZED_H
#define WEIR_BASE_SIZED_H

#include "base/internal.h"

/*
 * Copies the caller's struct into ours. Fields that it lacks become zero. One
 * that sets a field that we lack gets -EINVAL, with `what` in the message.
 */
WEIR_PRIVATE int weir__sized_import(void *ours, size_t our_size, const void *theirs,
				    size_t their_size, const char *what);

/* Copies as much of ours as fits, and zeroes the rest of theirs. */
WEIR_PRIVATE void weir__sized_export(void *theirs, size_t their_size, const void *ours,
				     size_t our_size);

#endif

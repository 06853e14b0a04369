/* Copies between two versions of a public struct. */
#include "base/sized.h"

#include <errno.h>
#include <string.h>

/* No version of any struct comes near this, so a larger size is a mistake. */
#define LARGEST_STRUCT 4096

static void copy_what_fits(void *to, size_t to_size, const void *from, size_t from_size)
{
	const size_t shared = from_size < to_size ? from_size : to_size;

	memcpy(to, from, shared);
	memset((char *)to + shared, 0, to_size - shared);
}

int weir__sized_import(void *ours, size_t our_size, const void *theirs, size_t their_size,
		       const char *what)
{
	const unsigned char *bytes = theirs;

	if (their_size % sizeof(int) || their_size > LARGEST_STRUCT)
		return weir_fail(-EINVAL, "no version of %s has a size of %zu bytes", what,
				 their_size);
	for (size_t i = our_size; i < their_size; i++)
		if (bytes[i])
			return weir_fail(-EINVAL, "%s sets a field that this older Weir lacks",
					 what);
	copy_what_fits(ours, our_size, theirs, their_size);
	return 0;
}

void weir__sized_export(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	copy_what_fits(theirs, their_size, ours, our_size);
}

/* Memory that is never freed: headers, caches, small segments of slots, and keys. */
#ifndef WEIR_POOL_LASTING_H
#define WEIR_POOL_LASTING_H

#include <stddef.h>

/* Zeroed whole cache lines, a megabyte at most, or NULL for want of memory. It may take a lock. */
void *weir__lasting_allocate(size_t size);

#endif

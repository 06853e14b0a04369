/* The one look inside a lease that tests need. */
#ifndef WEIR_TEST_BIAS_H
#define WEIR_TEST_BIAS_H

#include <weir/pool.h>

#include "pool/ticket.h"

/* Whether it came from its thread's cache. */
static inline bool lease_is_biased(const struct weir_lease *lease)
{
	return !(lease->private_ticket & TICKET_UNBIASED);
}

#endif

/* The linker sends the fast paths' calls to the slow ones here. */
#include "support/detours.h"

#include "pool/claim.h"
#include "pool/keyed.h"
#include "pool/release.h"

static _Thread_local struct detours detours;

__typeof__(weir__claim_unbiased) __real_weir__claim_unbiased, __wrap_weir__claim_unbiased;
__typeof__(weir__claim_grabbed) __real_weir__claim_grabbed, __wrap_weir__claim_grabbed;
__typeof__(weir__release_slowly) __real_weir__release_slowly, __wrap_weir__release_slowly;
__typeof__(weir__key_admit) __real_weir__key_admit, __wrap_weir__key_admit;

int __wrap_weir__claim_unbiased(struct weir_pool *pool, weir_duration timeout,
				struct weir_lease *lease, const void *caller)
{
	detours.claims++;
	return __real_weir__claim_unbiased(pool, timeout, lease, caller);
}

int __wrap_weir__claim_grabbed(struct weir_pool *pool, weir_duration timeout,
			       struct weir_lease *lease, const void *caller, struct entry *entry)
{
	detours.claims++;
	return __real_weir__claim_grabbed(pool, timeout, lease, caller, entry);
}

int __wrap_weir__release_slowly(struct weir_lease *lease)
{
	detours.releases++;
	return __real_weir__release_slowly(lease);
}

int __wrap_weir__key_admit(struct weir_keyed *keyed, const void *bytes, size_t length,
			   weir_duration *timeout, struct key **key)
{
	detours.admissions++;
	return __real_weir__key_admit(keyed, bytes, length, timeout, key);
}

struct detours detours_take(void)
{
	const struct detours taken = detours;

	detours = (struct detours){0};
	return taken;
}

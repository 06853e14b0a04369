/* Part of the module, whose revocations the linker sends here. */
#include "freeze/seam.h"

#include "pool/bias.h"

__typeof__(weir__bias_revoke_all) __real_weir__bias_revoke_all, __wrap_weir__bias_revoke_all;

void __wrap_weir__bias_revoke_all(struct weir_pool *pool)
{
	before_revoking_biases();
	__real_weir__bias_revoke_all(pool);
}

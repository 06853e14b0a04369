/* Calls the allocator, and catches what it says. */
#include "pool/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "pool/self.h"

struct call {
	struct weir_frame frame;
	struct weir_error_scope scope;
};

static void call_begin(struct call *call, const struct weir_pool *pool)
{
	frame_enter(&call->frame, pool);
	weir__error_scope_enter(&call->scope);
}

static int call_end(struct call *call, int result, struct weir_error *failure)
{
	weir__error_scope_leave(&call->scope, result);
	frame_leave(&call->frame);
	if (result)
		*failure = call->scope.caught;
	return result;
}

static int make_block(const struct weir_pool_config *config, void **object)
{
	if (posix_memalign(object, config->object_alignment, config->object_size) != 0)
		return weir_fail(-ENOMEM, "out of memory for a block of %zu bytes",
				 config->object_size);
	memset(*object, 0, config->object_size);
	return 0;
}

static int refuse_null(const char *callback)
{
	return weir_fail(-EFAULT, "%s returned success, but a NULL object", callback);
}

int weir__source_make(struct slot *slot, struct weir_error *failure)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;
	struct call call;
	int result;

	/* Such an object left only because its reset failed, and returns once one succeeds. */
	if (slot->pool->settings.is_fixed)
		return weir__source_reset(slot->pool, slot->object, failure);
	slot->object = NULL;
	call_begin(&call, slot->pool);
	result = config->allocate ? config->allocate(config->context, &slot->object)
				  : make_block(config, &slot->object);
	if (!result && !slot->object)
		result = refuse_null("allocate");
	return call_end(&call, result, failure);
}

int weir__source_refresh(struct slot *slot, struct weir_error *failure)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;
	struct call call;
	int result;

	call_begin(&call, slot->pool);
	result = config->reallocate(config->context, &slot->object);
	if (!result && !slot->object)
		result = refuse_null("reallocate");
	return call_end(&call, result, failure);
}

int weir__source_reset(const struct weir_pool *pool, void *object, struct weir_error *failure)
{
	const struct weir_pool_config *config = &pool->settings.config;
	struct call call;

	call_begin(&call, pool);
	return call_end(&call, config->reset(config->context, object), failure);
}

void weir__source_unmake(struct slot *slot)
{
	const struct weir_pool_config *config = &slot->pool->settings.config;
	struct weir_frame frame;

	if (slot->pool->settings.is_fixed || !slot->object)
		return;
	frame_enter(&frame, slot->pool);
	if (config->deallocate)
		config->deallocate(config->context, slot->object);
	else
		free(slot->object);
	frame_leave(&frame);
	slot->object = NULL;
}

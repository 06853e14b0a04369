/*
 * Connections as the objects of a pool, through its public header alone. The
 * pool's context is ours, so each of the user's callbacks is wrapped to get theirs.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "net/dialer.h"

#define DEFAULT_MAX_ALLOCATING 4

struct allocator {
	struct weir_pool_config user;
	struct weir_dialer dialer;
};

static void free_context(void *context)
{
	struct allocator *allocator = context;

	weir__dialer_finish(&allocator->dialer);
	if (allocator->user.free_context)
		allocator->user.free_context(allocator->user.context);
	free(allocator);
}

static int allocate(void *context, void **object)
{
	struct allocator *allocator = context;
	struct weir_conn *conn;
	const int error = weir__dial(&allocator->dialer, &conn);

	if (!error)
		*object = conn;
	return error;
}

static void deallocate(void *context, void *object)
{
	(void)context;
	weir__conn_close(object);
}

/* A callback that reports success has thereby said that its own exchange is over. */
static int settle_after_callback(struct weir_conn *conn)
{
	weir_conn_done(conn);
	return weir__conn_settle(conn);
}

static int reset(void *context, void *object)
{
	const struct weir_pool_config *user = context;
	struct weir_conn *conn = object;
	int error = weir__conn_settle(conn);

	if (!error && user->reset) {
		error = user->reset(user->context, conn);
		if (error)
			weir__conn_mark(conn);
		else
			error = settle_after_callback(conn);
	}
	conn->reused = true;
	return error;
}

static bool probe(void *context, void *object)
{
	(void)context;
	return weir__conn_is_broken(object);
}

static bool is_broken(void *context, void *object)
{
	const struct weir_pool_config *user = context;

	if (weir__conn_is_broken(object))
		return true;
	if (user->is_broken(user->context, object))
		weir__conn_mark(object);
	return settle_after_callback(object) != 0;
}

static bool has_expired(void *context, const struct weir_slot_info *slot)
{
	const struct weir_pool_config *user = context;
	const bool expired = user->has_expired(user->context, slot);

	return settle_after_callback(weir_slot_object(slot)) || expired;
}

static bool accepts(void *context, const struct weir_slot_info *slot)
{
	const struct weir_pool_config *user = context;
	const bool accepted = user->accept(user->context, slot);

	return !settle_after_callback(weir_slot_object(slot)) && accepted;
}

static int refresh(struct allocator *allocator, struct weir_conn *conn)
{
	const struct weir_pool_config *user = &allocator->user;
	struct weir_stoppable attempt;
	void *object = conn;
	int error;

	weir__conn_limit(conn, weir__after(weir__clock_now(), allocator->dialer.connect_timeout));
	weir__stopper_add(&allocator->dialer.stopper, &attempt, conn);
	error = user->reallocate(user->context, &object);
	weir__stopper_remove(&attempt);
	if (!error && object != conn)
		return weir_fail(-EINVAL, "reallocate cannot put another object in the place of "
					  "a connection");
	return error ? error : settle_after_callback(conn);
}

/* The user's callback sees only a connection that works. Any other is dialled anew. */
static int reallocate(void *context, void **object)
{
	struct weir_conn *old = *object;
	int error;

	if (!weir__conn_settle(old) && !weir__conn_is_broken(old))
		return refresh(context, old);
	/* The server sees it end first, so that the pool's size also holds there. */
	weir__conn_interrupt(old, WEIR_EBROKEN);
	error = allocate(context, object);
	if (!error)
		weir__conn_close(old);
	return error;
}

static void interrupt_allocations(void *context)
{
	struct allocator *allocator = context;

	weir__dialer_stop(&allocator->dialer);
	if (allocator->user.interrupt_allocations)
		allocator->user.interrupt_allocations(allocator->user.context);
}

static void abandon(void *context, void *object)
{
	const struct weir_pool_config *user = context;

	if (user->abandon)
		user->abandon(user->context, object);
	weir__conn_abandon(object);
}

static bool is_overdue(void *context, const struct weir_holder *holder)
{
	const struct weir_pool_config *user = context;

	return user->is_overdue(user->context, holder);
}

static bool should_revoke(void *context, const struct weir_holder *holder)
{
	const struct weir_pool_config *user = context;

	return user->should_revoke(user->context, holder);
}

static void interrupt(void *context, void *object)
{
	const struct weir_pool_config *user = context;

	weir__conn_interrupt(object, WEIR_EREVOKED);
	if (user->interrupt)
		user->interrupt(user->context, object);
}

_Static_assert(offsetof(struct allocator, user) == 0, "the callbacks take one for the other");

static struct weir_pool_config wrap_config(struct allocator *allocator)
{
	struct weir_pool_config config = allocator->user;

	config.context = allocator;
	config.free_context = free_context;
	config.allocate = allocate;
	config.deallocate = deallocate;
	config.reset = reset;
	config.is_broken = config.is_broken ? is_broken : probe;
	config.interrupt_allocations = interrupt_allocations;
	config.abandon = abandon;
	config.interrupt = interrupt;
	config.has_expired = config.has_expired ? has_expired : NULL;
	config.accept = config.accept ? accepts : NULL;
	config.reallocate = config.reallocate ? reallocate : NULL;
	config.is_overdue = config.is_overdue ? is_overdue : NULL;
	config.should_revoke = config.should_revoke ? should_revoke : NULL;
	if (!config.max_allocating)
		config.max_allocating = DEFAULT_MAX_ALLOCATING;
	return config;
}

static int create(struct weir_pool **pool, const struct weir_net_config *net,
		  const struct weir_pool_config *user)
{
	struct allocator *allocator = malloc(sizeof(*allocator));
	struct weir_pool_config config;
	int error;

	if (!allocator)
		return weir__fail_memory("a connection pool");
	allocator->user = *user;
	error = weir__dialer_init(&allocator->dialer, net, user->context);
	if (!error) {
		config = wrap_config(allocator);
		error = weir_pool_create(pool, &config);
		if (error)
			weir__dialer_finish(&allocator->dialer);
	}
	if (error)
		free(allocator);
	return error;
}

int weir_net_pool_create_sized(struct weir_pool **pool, const struct weir_net_config *net,
			       size_t net_size, const struct weir_pool_config *config,
			       size_t config_size)
{
	struct weir_net_config our_net;
	struct weir_pool_config user;
	int error;

	if (!pool)
		return weir__fail_null("weir_net_pool_create", "pool");
	*pool = NULL;
	if (!net || !config)
		return weir__fail_null("weir_net_pool_create", net ? "config" : "net");
	error = weir__sized_import(&our_net, sizeof(our_net), net, net_size,
				   "struct weir_net_config");
	if (!error)
		error = weir__sized_import(&user, sizeof(user), config, config_size,
					   "struct weir_pool_config");
	if (error)
		return error;
	if (user.allocate || user.deallocate || user.object_size || user.objects)
		return weir_fail(-EINVAL, "a connection pool makes its own objects: leave "
					  "allocate, deallocate, object_size and objects unset");
	return create(pool, &our_net, &user);
}

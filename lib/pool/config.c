/* What a config may say, and its defaults. */
#include "pool/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/name.h"
#include "pool/quota.h"

#define DEFAULT_PENDING_EVENTS 65536
#define MOST_PENDING_EVENTS ((size_t)1 << 24)

enum source {
	FROM_ALLOCATE = 1,
	FROM_SIZE = 2,
	FROM_OBJECTS = 4,
	REPLACEABLE = FROM_ALLOCATE | FROM_SIZE,
};

static int find_source(const struct weir_pool_config *config)
{
	const int sources = (config->allocate ? FROM_ALLOCATE : 0) |
			    (config->object_size ? FROM_SIZE : 0) |
			    (config->objects ? FROM_OBJECTS : 0);

	if (__builtin_popcount((unsigned)sources) != 1)
		return weir_fail(-EINVAL,
				 "config: set exactly one of allocate, object_size and objects; %s",
				 sources ? "more than one is set" : "none is set");
	if (config->allocate && !config->deallocate)
		return weir_fail(-EINVAL, "config: deallocate is required with allocate");
	return sources;
}

static int check_fits_source(const struct weir_pool_config *config, int source)
{
	const struct {
		const char *name;
		bool is_set;
		int sources;
	} fields[] = {
		{"deallocate", config->deallocate != NULL, FROM_ALLOCATE},
		{"reallocate", config->reallocate != NULL, FROM_ALLOCATE},
		{"interrupt_allocations", config->interrupt_allocations != NULL, FROM_ALLOCATE},
		{"object_alignment", config->object_alignment != 0, FROM_SIZE},
		{"max_allocating", config->max_allocating > 1, REPLACEABLE},
		{"burst", config->burst != 0, REPLACEABLE},
		{"burst_idle", config->burst_idle.ns > 0, REPLACEABLE},
		{"max_age", config->max_age.ns > 0, REPLACEABLE},
		{"max_claims", config->max_claims != 0, REPLACEABLE},
		{"has_expired", config->has_expired != NULL, REPLACEABLE},
		{"is_broken", config->is_broken != NULL, REPLACEABLE},
		{"check_interval", config->check_interval.ns > 0, REPLACEABLE},
		{"check_after_idle", config->check_after_idle.ns > 0, REPLACEABLE},
		{"sweep_interval", config->sweep_interval.ns > 0, REPLACEABLE},
		{"should_revoke", config->should_revoke != NULL, REPLACEABLE},
		{"abandon", config->abandon != NULL, REPLACEABLE},
		{"a keyed pool's config", config->private_share != NULL, REPLACEABLE},
	};
	const char *mode = source == FROM_SIZE ? "object_size" : "objects";

	for (size_t i = 0; i < length_of(fields); i++)
		if (fields[i].is_set && !(fields[i].sources & source))
			return weir_fail(-EINVAL, "config: %s cannot be set together with %s",
					 fields[i].name, config->allocate ? "allocate" : mode);
	return 0;
}

int weir__check_size(size_t size, size_t burst)
{
	if (size > WEIR_MAX_OBJECTS || burst > WEIR_MAX_OBJECTS - size)
		return weir_fail(-EINVAL, "size %zu + burst %zu is past the limit of %zu objects",
				 size, burst, WEIR_MAX_OBJECTS);
	return 0;
}

static int check_limits(const struct weir_pool_config *config)
{
	if (!config->size && !config->burst)
		return weir_fail(-EINVAL, "config: size + burst must be at least 1");
	if (weir__name_check(config->name, "config"))
		return -EINVAL;
	if (config->max_allocating > WEIR_MAX_ALLOCATING)
		return weir_fail(-EINVAL, "config: max_allocating %u is past the limit of %d",
				 config->max_allocating, WEIR_MAX_ALLOCATING);
	if (config->object_size > PTRDIFF_MAX / 2)
		return weir_fail(-EINVAL, "config: object_size %zu is larger than any memory",
				 config->object_size);
	if (config->object_alignment & (config->object_alignment - 1))
		return weir_fail(-EINVAL, "config: object_alignment %zu is not a power of two",
				 config->object_alignment);
	if (config->max_pending_events > MOST_PENDING_EVENTS)
		return weir_fail(-EINVAL, "config: max_pending_events %zu is past the limit of %zu",
				 config->max_pending_events, MOST_PENDING_EVENTS);
	if (config->listener_count && !config->listeners)
		return weir_fail(-EINVAL, "config: listener_count is set, but listeners is NULL");
	if (config->listeners && !config->listener_count)
		return weir_fail(-EINVAL, "config: listeners is set, but listener_count is 0");
	return weir__check_size(config->size, config->burst);
}

static int compare_addresses(const void *one, const void *other)
{
	const uintptr_t left = *(const uintptr_t *)one, right = *(const uintptr_t *)other;

	return (left > right) - (left < right);
}

/* An object listed twice would be lent to two holders at once. */
static int check_objects(void *const *objects, size_t count)
{
	uintptr_t *sorted = malloc(count * sizeof(*sorted));
	int error = 0;

	if (!sorted)
		return weir__fail_memory("checking the objects");
	for (size_t i = 0; i < count && !error; i++) {
		sorted[i] = (uintptr_t)objects[i];
		if (!objects[i])
			error = weir_fail(-EINVAL, "config: objects[%zu] is NULL", i);
	}
	if (!error)
		qsort(sorted, count, sizeof(*sorted), compare_addresses);
	for (size_t i = 1; i < count && !error; i++)
		if (sorted[i] == sorted[i - 1])
			error = weir_fail(-EINVAL, "config: objects lists one object twice");
	free(sorted);
	return error;
}

static int check(const struct weir_pool_config *config)
{
	const int source = find_source(config);
	int error = source < 0 ? source : check_fits_source(config, source);

	if (!error)
		error = check_limits(config);
	if (!error && config->objects)
		error = check_objects(config->objects, config->size);
	return error;
}

static void fill_defaults(struct weir_pool_config *config)
{
	if (!config->max_allocating)
		config->max_allocating = 1;
	if (!config->object_alignment)
		config->object_alignment = WEIR_CACHE_LINE;
	if (config->object_alignment < sizeof(void *))
		config->object_alignment = sizeof(void *);
	if (!config->max_pending_events)
		config->max_pending_events = DEFAULT_PENDING_EVENTS;
	/* These point into the caller's memory, which may go once the pool is made. */
	config->objects = NULL;
	config->listeners = NULL;
}

static int64_t unless_off(weir_duration span)
{
	return span.ns > 0 ? span.ns : 0;
}

int weir__settings_make(struct settings *settings, const struct weir_pool_config *config)
{
	static atomic_ulong unnamed;
	const bool has_checks = config->has_expired || config->is_broken;
	int error = check(config);

	if (!error && config->private_share)
		error = weir__share_attach(config->private_share);
	if (error)
		return error;
	*settings = (struct settings){
		.config = *config,
		.name = weir__name_copy(config->name, "pool", &unnamed),
		.is_fixed = config->objects != NULL,
		.stamps_releases = config->has_expired || config->accept || config->burst,
		.burst_idle = weir__setting(config->burst_idle, WEIR_MINUTE),
		.max_age = weir__setting(config->max_age,
					 config->allocate ? 10 * WEIR_MINUTE : WEIR_NEVER),
		.check_interval = unless_off(config->check_interval),
		.check_after_idle = unless_off(config->check_after_idle),
		.sweep_interval = has_checks
					  ? weir__setting(config->sweep_interval, 30 * WEIR_SECOND)
					  : WEIR_NEVER,
		.hold_limit = weir__setting(config->hold_limit, WEIR_NEVER),
		.hold_check_interval =
			config->is_overdue ? weir__setting(config->hold_check_interval, WEIR_SECOND)
					   : WEIR_NEVER,
	};
	settings->config.name = settings->name;
	fill_defaults(&settings->config);
	if (!settings->name)
		return weir__fail_memory("a pool's name");
	settings->name_size = strlen(settings->name) + 1;
	return 0;
}

void weir__settings_free(struct settings *settings)
{
	if (settings->config.private_share)
		weir__share_detach(settings->config.private_share);
	free(settings->name);
	*settings = (struct settings){0};
}

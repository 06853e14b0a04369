/* Checks a config, and turns it into the settings that a pool runs on. */
#ifndef WEIR_POOL_CONFIG_H
#define WEIR_POOL_CONFIG_H

#include <weir/pool.h>

/* Fixed for the life of a pool. Spans are in nanoseconds, and WEIR_NEVER is off. */
struct settings {
	/* The user's, with defaults filled in and its own copy of the name. */
	struct weir_pool_config config;
	char *name;
	size_t name_size;     /* with its terminator */
	bool is_fixed;	      /* a pool of `objects` */
	bool stamps_releases; /* something reads how long an object has been idle */
	int64_t burst_idle;
	int64_t max_age;
	int64_t check_interval;
	int64_t check_after_idle;
	int64_t sweep_interval;
	int64_t hold_limit;
	int64_t hold_check_interval;
};

int weir__settings_make(struct settings *settings, const struct weir_pool_config *config);
void weir__settings_free(struct settings *settings);

int weir__check_size(size_t size, size_t burst);

#endif

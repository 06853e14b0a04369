/* One keyed pool for a test. A key's first letter, from a to z, picks its allocator. */
#ifndef WEIR_TEST_KEYED_FIXTURE_H
#define WEIR_TEST_KEYED_FIXTURE_H

#include <weir/keyed.h>

#include "support/test.h"

#define LETTERS 26

extern struct weir_keyed *keyed;
/* What start() creates it from. */
extern struct weir_keyed_config config;
extern struct weir_pool_config each;

/* Objects alive, being made or being deallocated, for all keys. */
extern atomic_size_t footprint, largest_footprint;
extern atomic_size_t contexts_freed;

struct test_allocator *allocator_of(const char *key);

void start(size_t size, size_t burst);
/* With the clock frozen, no timer can be what makes way. */
void start_frozen(size_t max_total, size_t size, size_t burst);
/* Destroys it, and checks that nothing is left and that no limit was ever passed. */
void finish(void);

int try_claim(const char *key, weir_duration timeout, struct weir_lease *lease);
/* These succeed, with an object that was made for the key. */
struct weir_lease claim(const char *key);
void use(const char *key);
struct weir_future *claim_later(const char *key);
/* A claim that is known to be waiting. */
struct weir_future *join_queue(const char *key);
struct weir_lease take(struct weir_future *future);
void give_back(struct weir_lease lease);

/* Claims and releases until the object lies in this thread's cache. */
void use_heavily(const char *key);

int drop(const char *key);
struct weir_keyed_stats stats(void);
struct weir_pool_stats sum(void);

/* A create_pool that does for each key what the fixture's allocate does. */
int create_plain_pool(void *context, const struct weir_key *key, struct weir_pool_config *adjusted,
		      struct weir_pool **pool);

/* A visitor that returns how many keys there are. */
weir_keyed_visitor count_keys;

#endif

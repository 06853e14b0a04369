/* Repeatable random numbers. Each run prints its seed, and WEIR_TEST_SEED sets it. */
#ifndef WEIR_TEST_RANDOM_H
#define WEIR_TEST_RANDOM_H

#include <stdint.h>

struct random {
	uint64_t state;
};

uint64_t random_run_seed(void);

/* A generator for one thread. Give each thread its own `stream`. */
struct random random_start(uint64_t stream);
uint64_t random_next(struct random *random);
uint64_t random_below(struct random *random, uint64_t limit);

#endif

/* SplitMix64, by Steele, Lea and Flood. */
#include "support/random.h"

#include <stdlib.h>

#include "support/clock.h"

/* main() makes the first call, before there is any other thread. */
uint64_t random_run_seed(void)
{
	static uint64_t seed;

	if (!seed) {
		const char *setting = secure_getenv("WEIR_TEST_SEED");

		seed = setting ? strtoull(setting, NULL, 0) : (uint64_t)clock_real();
	}
	return seed;
}

struct random random_start(uint64_t stream)
{
	struct random mixer = {stream};

	return (struct random){random_run_seed() ^ random_next(&mixer)};
}

uint64_t random_next(struct random *random)
{
	uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

uint64_t random_below(struct random *random, uint64_t limit)
{
	return random_next(random) % limit;
}

/* Counts forks. */
#include "base/fork.h"

unsigned weir__forks;

static void count_fork(void)
{
	weir__forks++;
}

WEIR_ON_FORK(count_fork)

unsigned weir__fork_count(void)
{
	return weir__forks;
}

/* Thread numbers. Reusing them bounds the caches by the peak number of threads. */
#include "pool/self.h"

#include <stdlib.h>

#include "base/fork.h"

WEIR_THREAD_LOCAL struct self weir__self;

struct number {
	uint32_t value;
	struct number *next_spare;
};

/* The lock also hands an exited thread's caches to the thread that takes its number. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct number *spare;
static uint32_t highest;
static pthread_key_t key;
static bool has_key;

static void give_back(void *argument)
{
	struct number *number = argument;

	weir__self.number = 0;
	pthread_mutex_lock(&lock);
	number->next_spare = spare;
	spare = number;
	pthread_mutex_unlock(&lock);
}

/* No number from before is used again, so no fast path can reach a parent's object. */
static void forget_numbers(void)
{
	pthread_mutex_init(&lock, NULL);
	spare = NULL;
	if (weir__self.number)
		pthread_setspecific(key, NULL);
	weir__self.number = 0;
	weir__self.id = 0;
}

WEIR_ON_FORK(forget_numbers)

static struct number *take_number(void)
{
	struct number *number;

	pthread_mutex_lock(&lock);
	if (!has_key)
		has_key = pthread_key_create(&key, give_back) == 0;
	number = spare;
	if (number) {
		spare = number->next_spare;
	} else if (has_key) {
		number = malloc(sizeof(*number));
		if (number)
			number->value = ++highest;
	}
	pthread_mutex_unlock(&lock);
	return number;
}

bool weir__self_enrol(void)
{
	struct number *number = take_number();

	if (!number)
		return false;
	if (pthread_setspecific(key, number) != 0) {
		give_back(number);
		return false;
	}
	weir__self.number = number->value;
	return true;
}

/*
 * The memory of keys. Among thousands, a look-up would miss the TLB at each key
 * that malloc had placed, so those come from lasting memory, and are reused.
 */
#include <stdlib.h>

#include "base/rcu.h"
#include "pool/keyed.h"
#include "pool/lasting.h"

#define MANY_KEYS 1024
/* With room for a key of 103 bytes. A longer one always comes from malloc. */
#define LASTING_SIZE (sizeof(struct key) + WEIR_CACHE_LINE)

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct weir_task *spare; /* each is a key's `burial` */

static void forget_spares(void)
{
	pthread_mutex_init(&spare_lock, NULL);
	spare = NULL;
}

WEIR_ON_FORK(forget_spares)

static struct key *take_lasting(void)
{
	struct weir_task *task;

	pthread_mutex_lock(&spare_lock);
	task = spare;
	if (task)
		spare = task->next;
	pthread_mutex_unlock(&spare_lock);
	return task ? container_of(task, struct key, burial) : weir__lasting_allocate(LASTING_SIZE);
}

struct key *weir__key_allocate(const void *bytes, size_t length, size_t others)
{
	const size_t size =
		((offsetof(struct key, bytes) + length) / WEIR_CACHE_LINE + 1) * WEIR_CACHE_LINE;
	const bool is_lasting = others >= MANY_KEYS && size <= LASTING_SIZE;
	struct key *key = is_lasting ? take_lasting() : aligned_alloc(WEIR_CACHE_LINE, size);

	if (!key)
		return NULL;
	memset(key, 0, size);
	if (length)
		memcpy(key->bytes, bytes, length);
	key->entry = (struct weir_table_entry){.key = key->bytes, .length = length};
	key->is_lasting = is_lasting;
	return key;
}

static void free_key(struct weir_task *task)
{
	struct key *key = container_of(task, struct key, burial);

	if (!key->is_lasting) {
		free(key);
		return;
	}
	pthread_mutex_lock(&spare_lock);
	task->next = spare;
	spare = task;
	pthread_mutex_unlock(&spare_lock);
}

void weir__key_free_later(struct key *key)
{
	weir__rcu_defer(&key->burial, free_key);
}

/* Makes a keyed pool and each key's pool, and starts afresh in a forked child. */
#include "pool/keyed.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/sized.h"
#include "base/threads.h"
#include "pool/self.h"

#define DEFAULT_MAX_KEYS 250000
#define DEFAULT_MAX_ALLOCATING 128
#define DEFAULT_KEY_IDLE (5 * WEIR_MINUTE)
/* A key's name is written until it is too long, by one escape at most. */
#define NAME_ROOM (WEIR_MAX_NAME + sizeof("%XX"))
#define DIGEST_LENGTH 17 /* a tilde and 64 bits in hex */

static pthread_mutex_t restart_lock = PTHREAD_MUTEX_INITIALIZER;

static void forget_lock(void)
{
	pthread_mutex_init(&restart_lock, NULL);
}

WEIR_ON_FORK(forget_lock)

/* The frame round this call names the pool, so the other callbacks need no wrapping. */
static int allocate_for_key(void *context, void **object)
{
	const struct key *key = pool_key(weir__self.frames.innermost->owner);
	const struct weir_key view = key_view(key);

	return key->keyed->config.allocate(context, &view, object);
}

/*
 * Keys that begin alike would share a name once it is cut, and so swap their series in the
 * metrics when one is dropped. The seed is fixed, so that a name outlives the process.
 */
static void cut_and_add_digest(const struct key *key, char name[static NAME_ROOM])
{
	static const struct weir_hash_seed seed = {0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f};
	size_t length = WEIR_MAX_NAME - DIGEST_LENGTH;

	/* Neither inside a UTF-8 character of the keyed pool's name, nor inside an escape. */
	while (length && ((unsigned char)name[length] & 0xc0) == 0x80)
		length--;
	if (length >= 2 && (name[length - 1] == '%' || name[length - 2] == '%'))
		length -= name[length - 1] == '%' ? 1 : 2;
	snprintf(name + length, DIGEST_LENGTH + 1, "~%016" PRIx64,
		 weir__hash(&seed, key->bytes, key->entry.length));
}

/* "name/key", with %XX for each byte that is not plain text. */
static void name_pool(const struct key *key, char name[static NAME_ROOM])
{
	size_t length = (size_t)snprintf(name, NAME_ROOM, "%s/", key->keyed->name);

	for (size_t i = 0; i < key->entry.length && length <= WEIR_MAX_NAME; i++) {
		const unsigned char byte = (unsigned char)key->bytes[i];

		if (byte >= ' ' && byte <= '~' && byte != '%' && byte != '"')
			name[length++] = (char)byte;
		else
			length += (size_t)snprintf(name + length, sizeof("%XX"), "%%%02X", byte);
	}
	name[length] = '\0';
	if (length > WEIR_MAX_NAME)
		cut_and_add_digest(key, name);
}

static int call_create_pool(const struct key *key, struct weir_pool_config *config,
			    struct weir_pool **pool)
{
	const struct weir_keyed *keyed = key->keyed;
	const struct weir_key view = key_view(key);
	struct weir_error_scope scope;
	int result;

	weir__error_scope_enter(&scope);
	result = keyed->config.create_pool(keyed->each.context, &view, config, pool);
	if (!result && !*pool) {
		result = weir_fail(-EFAULT, "it returned success, but a NULL pool");
	} else if (!result && pool_share(*pool) != &key->share) {
		weir_pool_destroy(*pool, weir_ns(0));
		result =
			weir_fail(-EINVAL, "it did not make its pool from the config it was given");
	}
	weir__error_scope_leave(&scope, result);
	if (!result)
		return 0;
	return weir__fail_because(result < 0 ? result : WEIR_EALLOCATE, result,
				  "keyed pool \"%s\": create_pool failed: %s", keyed->name,
				  scope.caught.message);
}

int weir__keyed_create_pool(struct key *key, struct weir_pool **pool)
{
	const struct weir_keyed *keyed = key->keyed;
	char name[NAME_ROOM];
	/* The zeroes are for a callback that was compiled against a later, larger config. */
	struct {
		struct weir_pool_config config;
		char growth[sizeof(struct weir_pool_config)];
	} copy = {.config = keyed->each};

	name_pool(key, name);
	copy.config.name = name;
	copy.config.free_context = NULL;
	copy.config.interrupt_allocations = NULL;
	copy.config.private_share = &key->share;
	*pool = NULL;
	if (keyed->config.create_pool)
		return call_create_pool(key, &copy.config, pool);
	return weir_pool_create(pool, &copy.config);
}

/* What create_pool may yet adjust is checked when it makes a pool. */
static int check(const struct weir_keyed_config *config, const struct weir_pool_config *each)
{
	struct settings settings = {.name = NULL};
	int error;

	if (config->allocate && config->create_pool)
		return weir_fail(-EINVAL, "keyed config: set allocate or create_pool, not both");
	if (each->objects || each->private_share)
		return weir_fail(-EINVAL, "keyed config: the template cannot %s",
				 each->objects ? "have objects" : "be a key's config");
	if (config->create_pool)
		return weir__name_check(each->name, "config");
	error = weir__settings_make(&settings, each);
	weir__settings_free(&settings);
	return error;
}

static int copy_template(struct weir_keyed *keyed)
{
	static atomic_ulong unnamed;
	struct weir_pool_config *each = &keyed->each;
	const bool has_listeners = each->listeners && each->listener_count;

	keyed->name = weir__name_copy(each->name, "keyed", &unnamed);
	if (has_listeners)
		keyed->listeners = calloc(each->listener_count, sizeof(*keyed->listeners));
	if (!keyed->name || (has_listeners && !keyed->listeners))
		return weir__fail_memory("a keyed pool");
	if (has_listeners) {
		memcpy(keyed->listeners, each->listeners,
		       each->listener_count * sizeof(*keyed->listeners));
		each->listeners = keyed->listeners;
	}
	each->name = keyed->name;
	return 0;
}

static int configure(struct weir_keyed *keyed)
{
	struct weir_keyed_config *config = &keyed->config;
	int error;

	if (config->allocate && (keyed->each.allocate || keyed->each.object_size))
		return weir_fail(-EINVAL, "keyed config: allocate cannot be set together with the "
					  "template's allocate or object_size");
	if (config->allocate)
		keyed->each.allocate = allocate_for_key;
	error = check(config, &keyed->each);
	if (error)
		return error;
	if (!config->max_total)
		config->max_total = SIZE_MAX;
	if (!config->max_keys)
		config->max_keys = DEFAULT_MAX_KEYS;
	if (!config->max_allocating)
		config->max_allocating = DEFAULT_MAX_ALLOCATING;
	keyed->key_idle = weir__setting(config->key_idle, DEFAULT_KEY_IDLE);
	return copy_template(keyed);
}

/* The parent's pools stay until the handle goes, as inherited leases are abandoned through them. */
static void inherit_key(struct weir_keyed *keyed, struct key *key)
{
	weir__key_prepare(key, keyed);
	atomic_init(&key->share.is_attached, true); /* the pool has the one reference */
	key->state = KEY_DROPPED;
	key->is_inherited = true;
	TAILQ_INSERT_TAIL(&keyed->life.keys, key, link);
}

/* The parent's table is whole, whatever its threads were doing, since readers take no lock. */
static void inherit_keys(struct weir_keyed *keyed, const struct weir_table *table)
{
	struct weir_table_entry *entry;
	size_t cursor = 0;

	while ((entry = weir__table_next(table, &cursor))) {
		struct key *key = container_of(entry, struct key, entry);

		if (key->state == KEY_LIVE && key_pool(key))
			inherit_key(keyed, key);
	}
}

static int begin_life(struct weir_keyed *keyed)
{
	struct keyed_life *life = &keyed->life;
	const struct weir_table inherited = life->table;
	const int error = weir__threads_acquire();

	if (error)
		return error;
	memset(life, 0, sizeof(*life));
	weir__table_init(&life->table);
	pthread_mutex_init(&life->lock, NULL);
	TAILQ_INIT(&life->keys);
	TAILQ_INIT(&life->unmade);
	weir__ref_init(&life->ref, 1, weir__keyed_end);
	weir__strand_init(&life->chores, &life->ref);
	weir__strand_init(&life->burials, &life->ref);
	weir__alarm_init(&life->round, &life->chores, weir__keyed_go_round);
	weir__quota_init(&life->quota, keyed->config.max_total, keyed->config.max_allocating,
			 &life->ref);
	inherit_keys(keyed, &inherited);
	/* Release: pairs with keyed_is_inherited(). */
	atomic_store_explicit(&keyed->forks, weir__forks, memory_order_release);
	return 0;
}

/* Shutting an inherited pool down abandons its idle objects, and makes none. */
static int restart(struct weir_keyed *keyed)
{
	bool is_first;
	int error = 0;

	pthread_mutex_lock(&restart_lock);
	is_first = keyed_is_inherited(keyed);
	if (is_first)
		error = begin_life(keyed);
	pthread_mutex_unlock(&restart_lock);
	if (error || !is_first)
		return error;
	for (struct key *key = NULL; (key = weir__key_next(keyed, key));)
		if (key_pool(key)->created_forks != weir__forks)
			weir__key_close(key, false);
	return 0;
}

int weir__keyed_enter(struct weir_keyed *keyed, const char *function)
{
	if (!keyed)
		return weir__fail_null(function, "keyed");
	return keyed_is_inherited(keyed) ? restart(keyed) : 0;
}

int weir__keyed_enter_with(struct weir_keyed *keyed, const void *bytes, size_t length,
			   const char *function)
{
	if (!bytes && length)
		return weir__fail_null(function, "key");
	if (length > WEIR_MAX_KEY)
		return weir_fail(-ENAMETOOLONG, "%s: a key of %zu bytes is past the limit of %d",
				 function, length, WEIR_MAX_KEY);
	return weir__keyed_enter(keyed, function);
}

void weir__keyed_free(struct weir_keyed *keyed)
{
	free(keyed->listeners);
	free(keyed->name);
	free(keyed);
}

int weir_keyed_create_sized(struct weir_keyed **keyed, const struct weir_keyed_config *config,
			    size_t config_size, const struct weir_pool_config *each,
			    size_t each_size)
{
	struct weir_keyed *made;
	int error;

	if (!keyed)
		return weir__fail_null("weir_keyed_create", "keyed");
	*keyed = NULL;
	if (!config || !each)
		return weir__fail_null("weir_keyed_create", config ? "the template" : "config");
	made = aligned_alloc(alignof(struct weir_keyed), sizeof(*made));
	if (!made)
		return weir__fail_memory("a keyed pool");
	memset(made, 0, sizeof(*made));
	error = weir__sized_import(&made->config, sizeof(made->config), config, config_size,
				   "struct weir_keyed_config");
	if (!error)
		error = weir__sized_import(&made->each, sizeof(made->each), each, each_size,
					   "struct weir_pool_config");
	if (!error)
		error = configure(made);
	if (!error)
		error = begin_life(made);
	if (error)
		weir__keyed_free(made);
	else
		*keyed = made;
	return error;
}

/*
 * Loading the system's authorities takes as long as several handshakes, and much
 * memory. So contexts share one store, until its file or its folder changes.
 * A store also keeps what it has looked up in the folder, where a file can be
 * overwritten unseen. So one that has grown is not handed out again.
 */
#include "net/tls_trust.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weir/net.h>

#include "net/tls_context.h"

struct places {
	struct stat file, folder;
};

/* Taken only while forks are held off. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static X509_STORE *shared;
static struct places shared_from;
static int loaded_count;

/* OpenSSL finds each place in the same way. */
static bool examine(const char *variable, const char *fallback, struct stat *status)
{
	const char *path = secure_getenv(variable);

	return stat(path ? path : fallback, status) == 0;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
	return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
	       then->st_size == now->st_size && then->st_ctim.tv_sec == now->st_ctim.tv_sec &&
	       then->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static int load(SSL_CTX *context)
{
	if (SSL_CTX_set_default_verify_paths(context) == 1)
		return 0;
	return weir__fail_openssl(WEIR_ETLS, "cannot load the system's certificates");
}

static int count_entries(X509_STORE *store)
{
	int count;

	if (X509_STORE_lock(store) != 1)
		return -1;
	count = sk_X509_OBJECT_num(X509_STORE_get0_objects(store));
	X509_STORE_unlock(store);
	return count;
}

static int share(SSL_CTX *context, const struct places *now)
{
	int error, count;

	if (shared && is_unchanged(&shared_from.file, &now->file) &&
	    is_unchanged(&shared_from.folder, &now->folder) &&
	    count_entries(shared) == loaded_count) {
		SSL_CTX_set1_cert_store(context, shared);
		return 0;
	}
	error = load(context);
	count = count_entries(SSL_CTX_get_cert_store(context));
	/* OpenSSL hides a failure to read the file, and that must not outlast this context. */
	if (error || count <= 0)
		return error;
	X509_STORE_free(shared);
	shared = SSL_CTX_get_cert_store(context);
	X509_STORE_up_ref(shared);
	shared_from = *now;
	loaded_count = count;
	return 0;
}

int weir__tls_trust_system(SSL_CTX *context)
{
	struct places now;
	int error;

	if (!examine(X509_get_default_cert_file_env(), X509_get_default_cert_file(), &now.file) ||
	    !examine(X509_get_default_cert_dir_env(), X509_get_default_cert_dir(), &now.folder))
		return load(context);
	pthread_mutex_lock(&lock);
	error = share(context, &now);
	pthread_mutex_unlock(&lock);
	return error;
}

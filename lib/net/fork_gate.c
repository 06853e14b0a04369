/* Keeps fork() apart from the calls into OpenSSL that it would cut short. */
#include "net/fork_gate.h"

#include <openssl/err.h>
#include <pthread.h>

#include "base/internal.h"

static struct fork_gate {
	pthread_mutex_t lock; /* held across the fork */
	pthread_cond_t changed;
	size_t holders;
	size_t forkers;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static WEIR_THREAD_LOCAL unsigned holds;
static WEIR_THREAD_LOCAL bool is_enrolled;
/* Made at load time, so that its destructor runs ahead of OpenSSL's own. */
static pthread_key_t exit_key;
static bool has_exit_key;

/* A fork that is waiting keeps new holders out, or overlapping ones could delay it for ever. */
static void join_holders(void)
{
	pthread_mutex_lock(&gate.lock);
	while (gate.forkers)
		pthread_cond_wait(&gate.changed, &gate.lock);
	gate.holders++;
	pthread_mutex_unlock(&gate.lock);
}

void weir__hold_forks(void)
{
	if (holds++ == 0)
		join_holders();
	if (is_enrolled)
		return;
	is_enrolled = true;
	(void)ERR_peek_error();
	if (has_exit_key)
		(void)pthread_setspecific(exit_key, &exit_key);
}

void weir__allow_forks(void)
{
	if (--holds)
		return;
	pthread_mutex_lock(&gate.lock);
	if (--gate.holders == 0 && gate.forkers)
		pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.lock);
}

void weir__enrol_thread(void)
{
	if (!is_enrolled) {
		weir__hold_forks();
		weir__allow_forks();
	}
}

static void withdraw_thread(void *unused)
{
	(void)unused;
	weir__hold_forks();
	OPENSSL_thread_stop();
	weir__allow_forks();
	is_enrolled = false;
}

/* A user's callback may fork within a hold, and must not wait for itself. */
static void close_gate(void)
{
	pthread_mutex_lock(&gate.lock);
	gate.holders -= holds != 0;
	gate.forkers++;
	while (gate.holders)
		pthread_cond_wait(&gate.changed, &gate.lock);
}

static void open_gate(void)
{
	gate.holders += holds != 0;
	gate.forkers--;
	pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.lock);
}

static void renew_gate(void)
{
	pthread_cond_init(&gate.changed, NULL);
	gate.forkers = 1;
	open_gate();
}

__attribute__((constructor)) static void install_gate(void)
{
	(void)pthread_atfork(close_gate, open_gate, renew_gate);
	has_exit_key = pthread_key_create(&exit_key, withdraw_thread) == 0;
}

/* No thread may call into the library once it is unloaded. */
__attribute__((destructor)) static void remove_exit_key(void)
{
	if (has_exit_key)
		pthread_key_delete(exit_key);
}

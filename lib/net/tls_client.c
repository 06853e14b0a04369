/* Sets up, verifies and resumes a client's TLS connections. */
#include "net/tls_client.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "net/fork_gate.h"
#include "net/tls.h"
#include "net/tls_context.h"
#include "net/tls_trust.h"

/* Resuming skips verification, so a session is offered only to the address that gave it. */
struct kept_session {
	char *address;
	SSL_SESSION *session;
	bool is_refused; /* the server fails a handshake that offers one */
};

struct weir_tls_client {
	SSL_CTX *context;
	bool verifies;
	char server_name[WEIR_MAX_HOST + 1];
	size_t next_evicted;
	struct kept_session sessions[WEIR_MAX_ADDRESSES];
};

/* Guards every client's sessions. It is taken only while forks are held off. */
static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_sessions(void)
{
	weir__hold_forks();
	pthread_mutex_lock(&sessions_lock);
}

static void unlock_sessions(void)
{
	pthread_mutex_unlock(&sessions_lock);
	weir__allow_forks();
}

static struct kept_session *find_session(struct weir_tls_client *client, const char *address)
{
	for (size_t i = 0; i < length_of(client->sessions); i++)
		if (client->sessions[i].address && !strcmp(client->sessions[i].address, address))
			return &client->sessions[i];
	return NULL;
}

static void forget_session(struct kept_session *kept)
{
	free(kept->address);
	SSL_SESSION_free(kept->session);
	*kept = (struct kept_session){0};
}

static struct kept_session *place_for(struct weir_tls_client *client, const char *address)
{
	struct kept_session *kept = find_session(client, address);

	if (!kept) {
		kept = &client->sessions[client->next_evicted++ % length_of(client->sessions)];
		forget_session(kept);
		kept->address = strdup(address);
	}
	return kept;
}

/* Sessions are copied in and out, as OpenSSL spoils the one of a connection that fails. */
static void keep_session(void *context, const char *address, const SSL_SESSION *session)
{
	struct kept_session *kept;

	lock_sessions();
	kept = place_for(context, address);
	SSL_SESSION_free(kept->session);
	kept->session = SSL_SESSION_dup(session);
	unlock_sessions();
}

static void stop_resuming(struct weir_tls_client *client, const char *address)
{
	lock_sessions();
	place_for(client, address)->is_refused = true;
	unlock_sessions();
}

static bool offer_session(struct weir_tls_client *client, SSL *ssl, const char *address)
{
	const struct kept_session *kept;
	SSL_SESSION *session = NULL;
	bool offered;

	lock_sessions();
	kept = find_session(client, address);
	if (kept && kept->session && !kept->is_refused)
		session = SSL_SESSION_dup(kept->session);
	unlock_sessions();
	offered = session && SSL_set_session(ssl, session) == 1;
	SSL_SESSION_free(session);
	return offered;
}

static int make_context(struct weir_tls_client *client, const struct weir_net_config *config)
{
	const struct weir_tls_source source = {config->tls_context, config->ca_file,
					       config->cert_file, config->key_file};
	const int error = weir__tls_context_open(&client->context, TLS_client_method(), &source);

	if (error || !client->verifies || source.context || source.ca_file)
		return error;
	return weir__tls_trust_system(client->context);
}

int weir__tls_client_create(struct weir_tls_client **client, const struct weir_net_config *config)
{
	const char *name = config->server_name;
	struct weir_tls_client *made;
	int error;

	/* OpenSSL takes an empty name as no check, and a leading dot as any subdomain. */
	if (name && (!*name || *name == '.' || strlen(name) > WEIR_MAX_HOST))
		return weir_fail(-EINVAL, "server_name \"%.120s\" is not a host's name", name);
	made = calloc(1, sizeof(*made));
	if (!made)
		return weir__fail_memory("TLS");
	made->verifies = !config->insecure_skip_verify;
	snprintf(made->server_name, sizeof(made->server_name), "%s", name ? name : "");
	weir__hold_forks();
	error = make_context(made, config);
	weir__allow_forks();
	if (error)
		weir__tls_client_free(made);
	else
		*client = made;
	return error;
}

void weir__tls_client_free(struct weir_tls_client *client)
{
	if (!client)
		return;
	weir__hold_forks();
	for (size_t i = 0; i < length_of(client->sessions); i++)
		forget_session(&client->sessions[i]);
	weir__tls_context_close(client->context);
	weir__allow_forks();
	free(client);
}

/* Certificates carry neither an IPv6 zone nor a name's final dot, and SNI carries no IP address. */
static bool expect_host(SSL *ssl, const char *host)
{
	char name[WEIR_MAX_HOST + 1];
	size_t length = strcspn(host, "%");

	if (length > 1 && host[length - 1] == '.')
		length--;
	snprintf(name, sizeof(name), "%.*s", (int)length, host);
	if (weir__host_is_ip(name))
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) == 1;
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set1_host(ssl, name) == 1 && SSL_set_tlsext_host_name(ssl, name) == 1;
}

static int push(struct weir_tls_client *client, struct weir_conn *conn, const char *host,
		bool *offered)
{
	SSL *ssl = SSL_new(client->context);

	if (!ssl || !expect_host(ssl, host)) {
		SSL_free(ssl);
		return weir__fail_openssl(WEIR_ETLS, "cannot set up TLS");
	}
	SSL_set_verify(ssl, client->verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
		       SSL_get_verify_callback(ssl));
	SSL_set_connect_state(ssl);
	*offered = offer_session(client, ssl, conn->address);
	return weir__tls_push(conn, ssl, (struct weir_session_sink){keep_session, client});
}

static int shake_hands(struct weir_conn *conn)
{
	int result = 0;

	while (!result) {
		result = weir__tls_handshake(conn);
		if (!weir__is_want(result))
			return result;
		result = weir__clock_now() < conn->deadline
				 ? weir__conn_wait(conn, result, WEIR_NEVER)
				 : -ETIMEDOUT;
	}
	return result == -ETIMEDOUT ? weir_fail(result, "the TLS handshake timed out") : result;
}

int weir__tls_client_connect(struct weir_tls_client *client, struct weir_conn *conn,
			     const struct weir_address *address)
{
	const char *host = *client->server_name ? client->server_name : address->host;
	bool offered = false;
	int error;

	weir__hold_forks();
	error = push(client, conn, host, &offered);
	weir__allow_forks();
	if (!error)
		error = shake_hands(conn);
	if (error == WEIR_ETLS && offered) {
		stop_resuming(client, conn->address);
		conn->must_redial = true;
	}
	return error;
}

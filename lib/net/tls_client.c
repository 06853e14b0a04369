/* Sets up, verifies and resumes a client's TLS connections. */
#include "net/tls_client.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "net/tls.h"
#include "net/tls_context.h"

/* Resuming skips verification, so a session is offered only to the address that gave it. */
struct kept_session {
	char *address;
	SSL_SESSION *session;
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

/* Sessions are copied in and out, as OpenSSL spoils the one of a connection that fails. */
static void keep_session(void *context, const char *address, const SSL_SESSION *session)
{
	struct weir_tls_client *client = context;
	struct kept_session *kept;

	weir__tls_hold_forks();
	pthread_mutex_lock(&sessions_lock);
	kept = find_session(client, address);
	if (!kept)
		kept = &client->sessions[client->next_evicted++ % length_of(client->sessions)];
	forget_session(kept);
	*kept = (struct kept_session){strdup(address), SSL_SESSION_dup(session)};
	pthread_mutex_unlock(&sessions_lock);
	weir__tls_allow_forks();
}

static void offer_session(struct weir_tls_client *client, SSL *ssl, const char *address)
{
	const struct kept_session *kept;
	SSL_SESSION *session;

	pthread_mutex_lock(&sessions_lock);
	kept = find_session(client, address);
	session = kept && kept->session ? SSL_SESSION_dup(kept->session) : NULL;
	pthread_mutex_unlock(&sessions_lock);
	if (session)
		SSL_set_session(ssl, session);
	SSL_SESSION_free(session);
}

static int make_context(struct weir_tls_client *client, const struct weir_net_config *config)
{
	const struct weir_tls_files files = {config->ca_file, config->cert_file, config->key_file};
	int error;

	if (config->tls_context) {
		if (files.ca_file || files.cert_file || files.key_file)
			return weir_fail(-EINVAL, "tls_context takes the place of ca_file, "
						  "cert_file and key_file: set one or the other");
		SSL_CTX_up_ref(config->tls_context);
		client->context = config->tls_context;
		return 0;
	}
	error = weir__tls_context_create(&client->context, TLS_client_method(), &files);
	if (!error && client->verifies && !files.ca_file &&
	    SSL_CTX_set_default_verify_paths(client->context) != 1)
		return weir__fail_openssl(WEIR_ETLS, "cannot load the system's certificates");
	return error;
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
	error = make_context(made, config);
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
	weir__tls_hold_forks();
	for (size_t i = 0; i < length_of(client->sessions); i++)
		forget_session(&client->sessions[i]);
	SSL_CTX_free(client->context);
	weir__tls_allow_forks();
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

static int push(struct weir_tls_client *client, struct weir_conn *conn, const char *host)
{
	SSL *ssl = SSL_new(client->context);

	if (!ssl || !expect_host(ssl, host)) {
		SSL_free(ssl);
		return weir__fail_openssl(WEIR_ETLS, "cannot set up TLS");
	}
	SSL_set_verify(ssl, client->verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
		       SSL_get_verify_callback(ssl));
	SSL_set_connect_state(ssl);
	offer_session(client, ssl, conn->address);
	return weir__tls_push(conn, ssl, (struct weir_session_sink){keep_session, client});
}

int weir__tls_client_connect(struct weir_tls_client *client, struct weir_conn *conn,
			     const struct weir_address *address)
{
	int result;

	weir__tls_hold_forks();
	result = push(client, conn, *client->server_name ? client->server_name : address->host);
	weir__tls_allow_forks();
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

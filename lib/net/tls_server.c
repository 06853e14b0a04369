/* Sets up a server's TLS context, and its connections. */
#include "net/tls_server.h"

#include <errno.h>

#include "net/fork_gate.h"
#include "net/tls.h"

static void configure(SSL_CTX *context, bool verifies)
{
	static const unsigned char session_context[] = "weir";

	if (verifies)
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
				   NULL);
	/* Without one, OpenSSL fails every verified client that tries to resume. */
	SSL_CTX_set_session_id_context(context, session_context, sizeof(session_context));
	/* Tickets resume sessions at no cost in memory here. */
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
}

int weir__tls_server_open(SSL_CTX **context, const struct weir_tls_source *source)
{
	int error;

	if (!source->context && !source->cert_file)
		return weir_fail(-EINVAL, "a tls:// address needs cert_file or tls_context");
	weir__hold_forks();
	error = weir__tls_context_open(context, TLS_server_method(), source);
	if (!error && !source->context)
		configure(*context, source->ca_file != NULL);
	weir__allow_forks();
	return error;
}

static int push(SSL_CTX *context, struct weir_conn *conn)
{
	SSL *ssl = SSL_new(context);

	if (!ssl)
		return weir__fail_openssl(WEIR_ETLS, "cannot set up TLS");
	SSL_set_accept_state(ssl);
	return weir__tls_push(conn, ssl, (struct weir_session_sink){0});
}

int weir__tls_server_accept(SSL_CTX *context, struct weir_conn *conn)
{
	int error;

	weir__hold_forks();
	error = push(context, conn);
	weir__allow_forks();
	return error;
}

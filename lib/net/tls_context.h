/* OpenSSL contexts made from files, and OpenSSL's errors as Weir's. */
#ifndef WEIR_NET_TLS_CONTEXT_H
#define WEIR_NET_TLS_CONTEXT_H

#include <openssl/ssl.h>

#include "base/internal.h"

/* The user's own context, or PEM files. Each may be NULL. The key is in cert_file by default. */
struct weir_tls_source {
	SSL_CTX *context;
	const char *ca_file;
	const char *cert_file;
	const char *key_file;
};

/*
 * A reference to the user's context, or else a new one for TLS 1.2 and later,
 * with the files loaded: a bad one fails here, by name. That trusts ca_file
 * alone, and leaves the verify mode to the caller. Call it with forks held.
 */
int weir__tls_context_open(SSL_CTX **context, const SSL_METHOD *method,
			   const struct weir_tls_source *source);

/* NULL is fine. */
void weir__tls_context_close(SSL_CTX *context);

/* Fails with OpenSSL's reason after `what`, and empties this thread's queue of its errors. */
int weir__fail_openssl(int code, const char *what);

#endif

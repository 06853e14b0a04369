/* OpenSSL contexts made from files, and OpenSSL's errors as Weir's. */
#ifndef WEIR_NET_TLS_CONTEXT_H
#define WEIR_NET_TLS_CONTEXT_H

#include <openssl/ssl.h>

#include "base/internal.h"

/* PEM files, each of which may be NULL. The key is in cert_file by default. */
struct weir_tls_files {
	const char *ca_file;
	const char *cert_file;
	const char *key_file;
};

/*
 * A context for TLS 1.2 and later, with the files loaded: a bad one fails here,
 * by name. It trusts ca_file alone, and leaves the verify mode to the caller.
 */
WEIR_PRIVATE int weir__tls_context_create(SSL_CTX **context, const SSL_METHOD *method,
					  const struct weir_tls_files *files);

/* Fails with OpenSSL's reason after `what`, and empties this thread's queue of its errors. */
WEIR_PRIVATE int weir__fail_openssl(int code, const char *what);

#endif

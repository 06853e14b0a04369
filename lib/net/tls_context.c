/* Loads certificates and keys into an OpenSSL context. */
#include "net/tls_context.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdio.h>

#include "base/error.h"
#include "net/fork_gate.h"
#include "net/socket.h"

int weir__fail_openssl(int code, const char *what)
{
	const unsigned long error = ERR_peek_error();
	const char *reason = ERR_reason_error_string(error);

	ERR_clear_error();
	if (ERR_SYSTEM_ERROR(error))
		return weir__fail_errno(ERR_GET_REASON(error), what);
	return weir_fail(code, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
}

static int fail_file(const char *field, const char *path)
{
	char what[WEIR_MESSAGE_CAPACITY];

	snprintf(what, sizeof(what), "cannot load %s \"%.300s\"", field, path);
	return weir__fail_openssl(-EINVAL, what);
}

/* OpenSSL would otherwise ask on the terminal. */
static int refuse_password(char *password, int capacity, int is_writing, void *was_asked)
{
	(void)is_writing;
	if (capacity > 0)
		password[0] = '\0';
	if (was_asked)
		*(bool *)was_asked = true;
	return -1;
}

static int load_identity(SSL_CTX *context, const char *cert_file, const char *key_file)
{
	bool needs_password = false;
	bool has_key;

	if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
		return fail_file("cert_file", cert_file);
	SSL_CTX_set_default_passwd_cb_userdata(context, &needs_password);
	has_key = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) == 1;
	SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
	if (has_key && SSL_CTX_check_private_key(context) == 1)
		return 0;
	if (!has_key && !needs_password)
		return fail_file("the key from", key_file);
	ERR_clear_error();
	return weir_fail(-EINVAL, "the key in \"%s\" %s", key_file,
			 has_key ? "is not that of the certificate"
				 : "needs a password; load it into a tls_context");
}

static int load_files(SSL_CTX *context, const struct weir_tls_source *files)
{
	SSL_CTX_set_default_passwd_cb(context, refuse_password);
	if (files->ca_file && SSL_CTX_load_verify_file(context, files->ca_file) != 1)
		return fail_file("ca_file", files->ca_file);
	if (files->cert_file)
		return load_identity(context, files->cert_file,
				     files->key_file ? files->key_file : files->cert_file);
	return files->key_file ? weir_fail(-EINVAL, "key_file is set without cert_file") : 0;
}

static int create(SSL_CTX **context, const SSL_METHOD *method, const struct weir_tls_source *files)
{
	int error;

	ERR_clear_error();
	*context = SSL_CTX_new(method);
	if (!*context)
		return weir__fail_openssl(WEIR_ETLS, "cannot set up TLS");
	/* The system's configuration may ask for more, and then it stands. */
	if (SSL_CTX_get_min_proto_version(*context) < TLS1_2_VERSION)
		SSL_CTX_set_min_proto_version(*context, TLS1_2_VERSION);
	error = load_files(*context, files);
	if (error) {
		SSL_CTX_free(*context);
		*context = NULL;
	}
	return error;
}

int weir__tls_context_open(SSL_CTX **context, const SSL_METHOD *method,
			   const struct weir_tls_source *source)
{
	if (!source->context)
		return create(context, method, source);
	if (source->ca_file || source->cert_file || source->key_file)
		return weir_fail(-EINVAL, "tls_context takes the place of ca_file, cert_file and "
					  "key_file: set one or the other, and not both");
	SSL_CTX_up_ref(source->context);
	*context = source->context;
	return 0;
}

void weir__tls_context_close(SSL_CTX *context)
{
	if (!context)
		return;
	weir__hold_forks();
	SSL_CTX_free(context);
	weir__allow_forks();
}

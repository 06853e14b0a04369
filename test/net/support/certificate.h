/* Certificates made at run time. They live in memory, so no failure leaves a key behind. */
#ifndef WEIR_TEST_NET_CERTIFICATE_H
#define WEIR_TEST_NET_CERTIFICATE_H

#include <openssl/x509.h>

struct certificate {
	X509 *x509;
	EVP_PKEY *key;
	int fd;
	char path[32]; /* PEM, with the key: a ca_file, cert_file or key_file for this process */
};

/* `names` is as in "DNS:db.test,IP:127.0.0.1". Without an issuer, it makes an authority. */
struct certificate certificate_make(const struct certificate *issuer, const char *names);
void certificate_free(struct certificate *certificate);

#endif

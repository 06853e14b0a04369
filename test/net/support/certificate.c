/* Makes and signs P-256 certificates that are good for a day either way. */
#include "certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "require.h"

#define DAY (24L * 60 * 60)

static void extend(X509 *x509, int kind, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);

	require(extension && X509_add_ext(x509, extension, -1));
	X509_EXTENSION_free(extension);
}

static void write_pem(const struct certificate *made)
{
	BIO *file = BIO_new_fd(made->fd, BIO_NOCLOSE);

	require(file && PEM_write_bio_X509(file, made->x509));
	require(PEM_write_bio_PrivateKey(file, made->key, NULL, NULL, 0, NULL, NULL));
	BIO_free(file);
}

struct certificate certificate_make(const struct certificate *issuer, const char *names)
{
	struct certificate made = {
		.x509 = X509_new(),
		.key = EVP_EC_gen("P-256"),
		.fd = memfd_create("certificate", MFD_CLOEXEC),
	};
	const struct certificate *signer = issuer ? issuer : &made;

	require(made.x509 && made.key && made.fd >= 0);
	snprintf(made.path, sizeof(made.path), "/proc/self/fd/%d", made.fd);
	X509_set_version(made.x509, X509_VERSION_3);
	ASN1_INTEGER_set(X509_get_serialNumber(made.x509), made.fd + 1);
	X509_gmtime_adj(X509_getm_notBefore(made.x509), -DAY);
	X509_gmtime_adj(X509_getm_notAfter(made.x509), DAY);
	X509_set_pubkey(made.x509, made.key);
	X509_NAME_add_entry_by_txt(X509_get_subject_name(made.x509), "O", MBSTRING_ASC,
				   (const unsigned char *)made.path, -1, -1, 0);
	X509_set_issuer_name(made.x509, X509_get_subject_name(signer->x509));
	if (issuer)
		extend(made.x509, NID_subject_alt_name, names);
	else
		extend(made.x509, NID_basic_constraints, "critical,CA:TRUE");
	require(X509_sign(made.x509, signer->key, EVP_sha256()) > 0);
	write_pem(&made);
	return made;
}

void certificate_free(struct certificate *certificate)
{
	X509_free(certificate->x509);
	EVP_PKEY_free(certificate->key);
	close(certificate->fd);
}

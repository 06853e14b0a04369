/* The system's certificate authorities. */
#ifndef WEIR_NET_TLS_TRUST_H
#define WEIR_NET_TLS_TRUST_H

#include <openssl/ssl.h>

/* Has a context trust them, as they are now, and no others. Call it with forks held. */
int weir__tls_trust_system(SSL_CTX *context);

#endif

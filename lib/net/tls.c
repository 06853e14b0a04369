/*
 * The TLS layer. OpenSSL reaches the layer below through a BIO of ours, so it
 * never touches the socket or raises SIGPIPE. One thread at a time may use an
 * SSL object; a lock, never held across a wait, lets a sender and a receiver share it.
 */
#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "net/fork_gate.h"
#include "net/tls_context.h"

#define RECORD_SIZE SSL3_RT_MAX_PLAIN_LENGTH
/* OpenSSL reads on for as long as records bring no data, and would never see a deadline. */
#define MAX_READ_AT_ONCE ((size_t)8 * RECORD_SIZE)

struct tls {
	pthread_mutex_t lock;
	SSL *ssl;
	struct weir_transport *below;
	int failure_below; /* in this call; its message is the thread's */
	int failure;	   /* after which OpenSSL allows no more calls */
	size_t bytes_read; /* from below, in this call */
	bool established;
	bool has_had_data;
	bool reached_end;
	const char *address;
	struct weir_session_sink sink;
	const SSL_SESSION *reported; /* only ever compared */
};

static pthread_once_t setup_once = PTHREAD_ONCE_INIT;
static BIO_METHOD *bio_method;

/* Turns a result from below into a BIO's. */
static int report_to_openssl(BIO *bio, ssize_t result, size_t *size)
{
	struct tls *tls = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	*size = result > 0 ? (size_t)result : 0;
	if (result == WEIR_WANT_READ)
		BIO_set_retry_read(bio);
	else if (result == WEIR_WANT_WRITE)
		BIO_set_retry_write(bio);
	else if (result == 0)
		tls->reached_end = true;
	else if (result < 0)
		tls->failure_below = (int)result;
	return result > 0;
}

static int read_bio(BIO *bio, char *data, size_t capacity, size_t *size)
{
	struct tls *tls = BIO_get_data(bio);
	const ssize_t result = tls->bytes_read < MAX_READ_AT_ONCE
				       ? weir_transport_read(tls->below, data, capacity)
				       : WEIR_WANT_READ;

	if (result > 0)
		tls->bytes_read += (size_t)result;
	return report_to_openssl(bio, result, size);
}

static int write_bio(BIO *bio, const char *data, size_t length, size_t *size)
{
	const struct tls *tls = BIO_get_data(bio);
	const struct iovec part = weir__part(data, length);

	return report_to_openssl(bio, weir_transport_write(tls->below, &part, 1), size);
}

static long control_bio(BIO *bio, int command, long number, void *pointer)
{
	const struct tls *tls = BIO_get_data(bio);

	(void)number;
	(void)pointer;
	return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && tls->reached_end);
}

static void make_bio_method(void)
{
	bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weir");
	if (bio_method) {
		BIO_meth_set_read_ex(bio_method, read_bio);
		BIO_meth_set_write_ex(bio_method, write_bio);
		BIO_meth_set_ctrl(bio_method, control_bio);
	}
}

static int describe_failure(const struct tls *tls)
{
	const long verdict = SSL_get_verify_result(tls->ssl);

	if (ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED)
		return weir_fail(WEIR_ECERTIFICATE, "the certificate was not accepted: %s",
				 X509_verify_cert_error_string(verdict));
	if (tls->reached_end)
		return weir_fail(WEIR_ECLOSED, "the peer closed the connection %s",
				 tls->established ? "without a TLS close_notify"
						  : "during the TLS handshake");
	if (tls->failure_below && !ERR_peek_error())
		return tls->failure_below;
	return weir__fail_openssl(WEIR_ETLS, "TLS failed");
}

/* What a call that did not succeed comes to: a WANT code, 0 for close_notify, or an error. */
static int explain(struct tls *tls, int result)
{
	switch (SSL_get_error(tls->ssl, result)) {
	case SSL_ERROR_WANT_READ:
		return WEIR_WANT_READ;
	case SSL_ERROR_WANT_WRITE:
		return WEIR_WANT_WRITE;
	case SSL_ERROR_ZERO_RETURN:
		if (!tls->failure_below)
			return 0;
		break;
	default:
		break;
	}
	tls->failure = describe_failure(tls);
	ERR_clear_error();
	return tls->failure;
}

/* Locks, and fails if TLS has failed before. Follow it with leave() either way. */
static int enter(struct tls *tls)
{
	weir__enrol_thread();
	pthread_mutex_lock(&tls->lock);
	tls->failure_below = 0;
	tls->bytes_read = 0;
	/* SSL_get_error() would blame this connection for what another left in the queue. */
	if (ERR_peek_error())
		ERR_clear_error();
	return tls->failure ? weir_fail(tls->failure, "TLS failed earlier on this connection") : 0;
}

/* TLS 1.3 sends its tickets after the handshake, so any read may bring a session. */
static void leave(struct tls *tls)
{
	const SSL_SESSION *session = SSL_get0_session(tls->ssl);

	if (!tls->failure && SSL_is_init_finished(tls->ssl)) {
		tls->established = true;
		if (tls->sink.keep && session != tls->reported &&
		    SSL_SESSION_is_resumable(session)) {
			tls->reported = session;
			tls->sink.keep(tls->sink.context, tls->address, session);
		}
	}
	pthread_mutex_unlock(&tls->lock);
}

static ssize_t read_record(struct tls *tls, void *data, size_t capacity)
{
	/* Tickets come ahead of the first data, and take the same locks as a handshake. */
	const bool holds_forks = !tls->has_had_data;
	size_t size;
	int succeeded;

	if (holds_forks)
		weir__hold_forks();
	succeeded = SSL_read_ex(tls->ssl, data, capacity, &size);
	if (holds_forks)
		weir__allow_forks();
	if (!succeeded)
		return explain(tls, 0);
	tls->has_had_data = true;
	return (ssize_t)size;
}

static ssize_t read_tls(void *context, struct weir_transport *below, void *data, size_t capacity)
{
	struct tls *tls = context;
	ssize_t result = enter(tls);

	(void)below;
	if (!result)
		result = read_record(tls, data, capacity);
	leave(tls);
	return result;
}

static ssize_t write_record(struct tls *tls, const void *data, size_t length)
{
	ssize_t result = enter(tls);
	/* A server's first send may carry out the handshake. */
	const bool holds_forks = !tls->established;
	size_t size;

	if (holds_forks)
		weir__hold_forks();
	if (!result)
		result = SSL_write_ex(tls->ssl, data, length, &size) ? (ssize_t)size
								     : explain(tls, 0);
	if (holds_forks)
		weir__allow_forks();
	leave(tls);
	return result ? result : weir_fail(-EPIPE, "the peer closed the connection");
}

/* Small parts share a record. A repeated call gathers the same bytes, as OpenSSL demands. */
static WEIR_NOINLINE ssize_t write_gathered(struct tls *tls, const struct iovec *parts,
					    size_t count)
{
	char record[RECORD_SIZE];
	size_t length = 0;

	for (size_t i = 0; i < count && length < sizeof(record); i++) {
		const size_t room = sizeof(record) - length;
		const size_t size = parts[i].iov_len < room ? parts[i].iov_len : room;

		/* The next send starts at that part, and refuses it. */
		if (size && !parts[i].iov_base)
			break;
		if (size)
			memcpy(record + length, parts[i].iov_base, size);
		length += size;
	}
	return write_record(tls, record, length);
}

static ssize_t write_tls(void *context, struct weir_transport *below, const struct iovec *parts,
			 size_t count)
{
	(void)below;
	if (count == 1 || parts->iov_len >= RECORD_SIZE)
		return write_record(context, parts->iov_base, parts->iov_len);
	return write_gathered(context, parts, count);
}

static bool has_input(void *context)
{
	struct tls *tls = context;
	bool holds;

	pthread_mutex_lock(&tls->lock);
	/* "RB": it has taken a record's header, and waits for the body. */
	holds = SSL_has_pending(tls->ssl) || strcmp(SSL_rstate_string(tls->ssl), "RB") == 0;
	pthread_mutex_unlock(&tls->lock);
	return holds;
}

static void say_goodbye(void *context, struct weir_transport *below)
{
	struct tls *tls = context;
	size_t size;

	(void)below;
	if (tls->failure || !SSL_is_init_finished(tls->ssl))
		return;
	weir__hold_forks();
	SSL_shutdown(tls->ssl);
	/* An unread ticket would make the close a reset, which drops what is yet to be sent. */
	tls->bytes_read = 0;
	SSL_read_ex(tls->ssl, &(char){0}, 1, &size);
	ERR_clear_error();
	weir__allow_forks();
}

static void free_tls(void *context)
{
	struct tls *tls = context;

	weir__hold_forks();
	SSL_free(tls->ssl);
	weir__allow_forks();
	free(tls);
}

static int attach(struct tls *tls)
{
	BIO *bio;

	pthread_once(&setup_once, make_bio_method);
	bio = bio_method ? BIO_new(bio_method) : NULL;
	if (!bio)
		return weir__fail_openssl(WEIR_ETLS, "cannot set up TLS");
	BIO_set_data(bio, tls);
	BIO_set_init(bio, 1);
	SSL_set_bio(tls->ssl, bio, bio);
	SSL_set_mode(tls->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
				       SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
	/* Renegotiation would have a sender read, behind the back of a waiting receiver. */
	SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION);
	SSL_set_read_ahead(tls->ssl, 1);
	return 0;
}

int weir__tls_push(struct weir_conn *conn, SSL *ssl, struct weir_session_sink sink)
{
	struct tls *tls = malloc(sizeof(*tls));
	const struct weir_layer layer = {
		.context = tls,
		.read = read_tls,
		.write = write_tls,
		.has_input = has_input,
		.goodbye = say_goodbye,
		.free_context = free_tls,
	};
	int error;

	if (!tls) {
		SSL_free(ssl);
		return weir__fail_memory("TLS");
	}
	*tls = (struct tls){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.ssl = ssl,
		.below = conn->top,
		.address = conn->address,
		.sink = sink,
	};
	error = attach(tls);
	if (!error)
		error = weir_conn_push_layer(conn, &layer);
	if (error)
		free_tls(tls);
	return error;
}

static int step_handshake(struct tls *tls)
{
	int result;

	weir__hold_forks();
	result = SSL_do_handshake(tls->ssl);
	weir__allow_forks();
	if (result == 1)
		return 0;
	result = explain(tls, result);
	return result ? result : weir_fail(WEIR_ECLOSED, "the peer ended the TLS handshake");
}

int weir__tls_handshake(struct weir_conn *conn)
{
	struct tls *tls = conn->top->layer.context;
	int result;

	if (conn->top->layer.read != read_tls)
		return 0;
	result = enter(tls);
	if (!result)
		result = step_handshake(tls);
	leave(tls);
	return result;
}

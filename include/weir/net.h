/**
 * @file
 * TCP, Unix and TLS connections as one allocator for the pool. pkg-config: weir-net.
 */
#ifndef WEIR_NET_H
#define WEIR_NET_H

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <weir/pool.h>

WEIR_BEGIN_DECLS

/** The most addresses in one list, and the most that are tried for one name. */
#define WEIR_MAX_ADDRESSES 64

/** The codes that connections add to enum weir_error_code. */
enum weir_net_code {
	WEIR_ERESOLVE = -5020,	   /**< the host's name gave no address */
	WEIR_ECERTIFICATE = -5021, /**< the peer's certificate was not accepted */
	WEIR_ETLS = -5022,	   /**< any other failure of TLS */
	WEIR_WANT_READ = -5023,	   /**< no failure: call again once the socket is readable */
	WEIR_WANT_WRITE = -5024,   /**< no failure: call again once the socket is writable */
};

/**
 * The lease.object of a connection pool. One thread may send while another
 * receives, over TLS too; no two may send, or receive, at once.
 */
struct weir_conn;

struct ssl_ctx_st; /* OpenSSL's SSL_CTX */

/**
 * Zero is the default for every field. Callbacks get the pool's context, and
 * several may run at once.
 */
struct weir_net_config {
	/**
	 * "host:port", "[::1]:port", "tcp://host:port", "tls://host:port" or
	 * "unix:PATH". Several, separated by commas, are tried in order.
	 */
	const char *address;
	const char *ca_file;	       /**< TLS trust; default: the system's */
	weir_duration connect_timeout; /**< connect, TLS and on_connect together; 10 s */

	/** Greeting and login. Success says that its exchange is over. */
	int (*on_connect)(void *context, struct weir_conn *conn);

	/** In place of `address`: writes the address, or the list, for one connect. */
	int (*choose_address)(void *context, char *address, size_t capacity);
	/** Each connect starts one address further on, which spreads the connections. */
	bool rotate;
	/** How long an address may stay silent before the next is tried beside it; 250 ms. */
	weir_duration failover_delay;
	/**
	 * In place of getaddrinfo(): writes up to `capacity` IPv4 or IPv6 socket
	 * addresses, whose ports Weir fills in, and returns how many.
	 */
	int (*resolve)(void *context, const char *host, struct sockaddr_storage *found,
		       size_t capacity);
	const char *local_address; /**< the IP address to connect from; the kernel's choice */

	/** A TCP peer that acknowledges nothing for this long is given up; 60 s. */
	weir_duration silence_timeout;
	/** Sets socket options: after Weir's own, and before connect(). */
	int (*on_socket)(void *context, int fd, int family);
	/** Runs on the connected socket ahead of any TLS: for STARTTLS, or a layer beneath. */
	int (*before_tls)(void *context, struct weir_conn *conn);

	const char *cert_file;	 /**< our certificate and its chain, as PEM; none */
	const char *key_file;	 /**< its key, as PEM without a password; in cert_file */
	const char *server_name; /**< the name to verify and to send as SNI; the address's host */
	/**
	 * In place of the three files. Weir takes a reference, leaves it unchanged,
	 * and still has the chain and the name verified.
	 */
	struct ssl_ctx_st *tls_context;
	bool insecure_skip_verify; /**< accepts any certificate, and so any impostor */

	/**
	 * Hears each failure of I/O, on the thread that met it, with the reason in
	 * weir_error_message(). If a receive timed out, true leaves the connection
	 * unmarked. The result counts for no other failure. It does not hear of
	 * failures in its own I/O, which always mark the connection.
	 */
	bool (*on_io_error)(void *context, struct weir_conn *conn, int error);
};

/** weir_net_pool_create() for configs of the given sizes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_net_pool_create_sized(struct weir_pool **pool,
							const struct weir_net_config *net,
							size_t net_size,
							const struct weir_pool_config *config,
							size_t config_size);

/**
 * Makes an ordinary pool: every call in pool.h applies to it. `config` leaves
 * allocate, deallocate, object_size and objects unset; max_allocating defaults
 * to 4. Its callbacks run after the connection's own checks, which
 * check_interval does not skip. Both configs, and their strings, are copied.
 *
 * @retval -EINVAL an address, or the content of a certificate file, is bad
 */
WEIR_MUST_CHECK static inline int weir_net_pool_create(struct weir_pool **pool,
						       const struct weir_net_config *net,
						       const struct weir_pool_config *config)
{
	return weir_net_pool_create_sized(pool, net, sizeof(*net), config, sizeof(*config));
}

/**
 * The exchange is over: no reply, or part of one, is still to come. A
 * connection released after I/O that this did not follow is discarded, so
 * that an early return cannot hand one caller's reply to the next.
 */
WEIR_API void weir_conn_done(struct weir_conn *conn);

/** Caps all the I/O of this lease together, whatever each call's timeout. */
WEIR_API void weir_conn_set_deadline(struct weir_conn *conn, weir_duration from_now);

/**
 * Sends every byte. In this call and all other I/O, any failure, a timeout or
 * the end of the stream included, marks the connection so that weir_release()
 * discards it. None raises SIGPIPE. After a failed send, no other is accepted.
 *
 * @retval WEIR_EREVOKED the pool has revoked the lease
 * @retval WEIR_EFORKED this is a forked child, and the connection is its parent's
 */
WEIR_API int weir_conn_send_all(struct weir_conn *conn, const void *data, size_t size,
				weir_duration timeout);

/** weir_conn_send_all() for any number of parts, in few system calls and TLS records. */
WEIR_API int weir_conn_sendv_all(struct weir_conn *conn, const struct iovec *parts, size_t count,
				 weir_duration timeout);

/**
 * What has arrived, at least one byte; 0 at the end of the stream. No receive
 * that times out consumes anything.
 *
 * @retval WEIR_ECLOSED a TLS stream was cut off, without close_notify
 */
WEIR_API ssize_t weir_conn_recv(struct weir_conn *conn, void *data, size_t capacity,
				weir_duration timeout);

/** Exactly `size` bytes. WEIR_ECLOSED if the stream ends first. */
WEIR_API int weir_conn_recv_exact(struct weir_conn *conn, void *data, size_t size,
				  weir_duration timeout);

/** One line without its LF or CRLF, NUL-terminated: its length, -EMSGSIZE or WEIR_ECLOSED. */
WEIR_API ssize_t weir_conn_recv_line(struct weir_conn *conn, char *line, size_t capacity,
				     weir_duration timeout);

/**
 * Sends what fits without waiting, and returns how many bytes that was, or
 * WEIR_WANT_WRITE or WEIR_WANT_READ. After either of those, TLS may have begun
 * on the bytes: the next send must start with all of them, at any address.
 */
WEIR_API ssize_t weir_conn_try_sendv(struct weir_conn *conn, const struct iovec *parts,
				     size_t count);

/** weir_conn_try_sendv() for one part. */
WEIR_API ssize_t weir_conn_try_send(struct weir_conn *conn, const void *data, size_t size);

/** weir_conn_recv() that returns WEIR_WANT_READ or WEIR_WANT_WRITE rather than wait. */
WEIR_API ssize_t weir_conn_try_recv(struct weir_conn *conn, void *data, size_t capacity);

/**
 * Whether input is buffered, which polling the socket would not show. Receive
 * until this is false before waiting. It is false after WEIR_WANT_READ.
 */
WEIR_API bool weir_conn_has_input(struct weir_conn *conn);

/**
 * The non-blocking socket: to poll, or for the caller's own I/O on a plain
 * socket. Asking for it counts as I/O. It stays the connection's to close,
 * which also ends the stream for any dup() of it.
 */
WEIR_API int weir_conn_fd(struct weir_conn *conn);

/** An earlier lease used it, so a failure may be the peer's idle close crossing ours. */
WEIR_API bool weir_conn_is_reused(const struct weir_conn *conn);

/** The address that it was made to, such as "tls://db:6379". It lasts as long as `conn`. */
WEIR_API const char *weir_conn_get_address(const struct weir_conn *conn);

/**
 * Attaches data that stays from lease to lease. `free_user`, unless NULL, gets
 * it when the connection closes or other data takes its place.
 */
WEIR_API void weir_conn_set_user(struct weir_conn *conn, void *user, void (*free_user)(void *user));

/** What weir_conn_set_user() attached, or NULL. */
WEIR_API void *weir_conn_get_user(const struct weir_conn *conn);

/**
 * Looks at an idle socket that another library owns, without waiting or
 * reading. Returns 0 if it is open and quiet, 1 if it is open and bytes wait,
 * WEIR_ECLOSED if the peer has closed or reset it, or -EBADF.
 */
WEIR_API int weir_socket_check(int fd);

WEIR_END_DECLS

#endif

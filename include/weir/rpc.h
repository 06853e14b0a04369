/**
 * @file
 * MessagePack-RPC over TCP, Unix sockets and TLS: client and server. pkg-config: weir-rpc.
 *
 * Parameters are one encoded array and a result is one encoded object, as from
 * weir_pack(). Empty bytes stand for no parameters, and for a nil result.
 */
#ifndef WEIR_RPC_H
#define WEIR_RPC_H

#include <weir/future.h>
#include <weir/net.h>
#include <weir/pack.h>

WEIR_BEGIN_DECLS

/** The codes that RPC adds to enum weir_error_code. A lost connection is WEIR_ECLOSED. */
enum weir_rpc_code {
	WEIR_ENOMETHOD = -5060, /**< the server has no such method */
	WEIR_EREMOTE = -5061,	/**< the method failed; the message quotes its error */
};

/** Any threads may call through one client at once. After fork(), it answers WEIR_EFORKED. */
struct weir_rpc_client;
/** After fork(), it and its requests and peers answer WEIR_EFORKED. */
struct weir_rpc_server;
/** A call or notification that has come in. One thread at a time may use it. */
struct weir_rpc_request;
/** The other end of one connection. Any threads may use it at once. */
struct weir_rpc_peer;

/** How a method or a callback is run. */
enum weir_rpc_flag {
	/** It never blocks, so it runs on the thread that read the message. */
	WEIR_RPC_INLINE = 1,
	/** Plain bytes in and out: on the wire, one binary parameter and a binary result. */
	WEIR_RPC_BYTES = 2,
};

/** Handles calls and notifications of one name. */
struct weir_rpc_method {
	const char *name; /**< copied */
	/**
	 * `params` lasts as long as the request. Reply, defer, or return: 0 answers
	 * nil, and any other value fails the call with the text from weir_fail().
	 */
	int (*handle)(void *context, struct weir_rpc_request *request, struct weir_bytes params);
	unsigned flags; /**< of enum weir_rpc_flag; by default it runs on a worker */
};

/**
 * Answers with an encoded object, or with plain bytes for a WEIR_RPC_BYTES method.
 * The result is copied or sent before this returns, and it never waits. If the
 * result cannot be sent, the caller gets an error in its place. The answer to a
 * notification goes nowhere.
 *
 * @retval -EINVAL the result is not exactly one object
 * @retval -EMSGSIZE it is over max_message
 * @retval WEIR_ECLOSED the caller has gone, which does no harm
 * @retval -EALREADY the handler has answered before
 */
WEIR_API int weir_rpc_reply(struct weir_rpc_request *request, struct weir_bytes result);

/** weir_rpc_reply() with the object that weir_pack() would make. */
WEIR_API int weir_rpc_reply_pack(struct weir_rpc_request *request, const char *format, ...);

/** weir_rpc_reply() with a failure, which the caller gets as WEIR_EREMOTE. */
WEIR_API int weir_rpc_reply_error(struct weir_rpc_request *request, const char *format, ...)
	WEIR_PRINTF(2, 3);

/**
 * In a handler: lets the request outlive it, and has its return value ignored.
 * Answer exactly once, from any thread and even after the server is destroyed.
 * The answer frees the request, whatever it returns.
 */
WEIR_API void weir_rpc_defer(struct weir_rpc_request *request);

/** A new handle on whoever sent the request. Each connection has one pointer. Free it. */
WEIR_API struct weir_rpc_peer *weir_rpc_request_get_peer(struct weir_rpc_request *request);

/**
 * Sends a notification, and never waits.
 *
 * @retval -EAGAIN max_unsent bytes are waiting for this peer to read them
 * @retval WEIR_ECLOSED the peer has gone
 */
WEIR_API WEIR_MUST_CHECK int weir_rpc_peer_notify(struct weir_rpc_peer *peer, const char *method,
						  struct weir_bytes params);

/** The connection's address: on a server, the client's. It lasts as long as the handle. */
WEIR_API const char *weir_rpc_peer_get_address(const struct weir_rpc_peer *peer);

/** Gives up a handle, which may outlive its connection and its server. NULL is fine. */
WEIR_API void weir_rpc_peer_free(struct weir_rpc_peer *peer);

/** Zero is the default for every field but `address`. */
struct weir_rpc_server_config {
	/**
	 * "host:port", "tls://host:port" or "unix:PATH", or several with commas
	 * between. Port 0 picks a free one. "0.0.0.0" and "[::]" mean every interface.
	 */
	const char *address;
	const struct weir_rpc_method *methods; /**< copied */
	size_t method_count;		       /**< how many there are in `methods` */
	void *context;			       /**< first argument of every handler */
	/** Runs after the last handler. It does not run if creation fails. */
	void (*free_context)(void *context);

	unsigned io_threads; /**< half of the usable cores, from 1 to 4 */
	unsigned workers;    /**< the most handlers that run at once, started on demand; 64 */
	bool never_spin;     /**< I/O threads sleep at once, which saves CPU and costs latency */

	size_t max_message;	/**< a larger one closes its connection; 16 MiB */
	size_t max_pending;	/**< one client's unanswered calls; more get -EAGAIN; 1,024 */
	size_t max_unhandled;	/**< their bytes, past which it is not read; 64 MiB */
	size_t max_unsent;	/**< bytes for one client, past which its calls wait; 16 MiB */
	size_t max_connections; /**< later clients wait in the kernel's backlog; 10,000 */
	/** A TCP client that acknowledges nothing for this long is given up; 60 s. */
	weir_duration silence_timeout;

	const char *cert_file; /**< for tls://: our certificate and its chain, as PEM */
	const char *key_file;  /**< its key, as PEM without a password; in cert_file */
	const char *ca_file;   /**< clients must show a certificate that this trusts; none need */
	/** In place of the three files. Weir takes a reference, and leaves it unchanged. */
	struct ssl_ctx_st *tls_context;
};

/** weir_rpc_server_create() for a config of `config_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int
weir_rpc_server_create_sized(struct weir_rpc_server **server,
			     const struct weir_rpc_server_config *config, size_t config_size);

/** Listens, and serves on threads of its own from now on. The config is copied. */
WEIR_MUST_CHECK static inline int
weir_rpc_server_create(struct weir_rpc_server **server, const struct weir_rpc_server_config *config)
{
	return weir_rpc_server_create_sized(server, config, sizeof(*config));
}

/** Where it listens, with the ports that were picked, in the form that a client takes. */
WEIR_API const char *weir_rpc_server_get_address(const struct weir_rpc_server *server);

/** In a busy server, each figure is from its own moment. */
struct weir_rpc_server_stats {
	size_t connections; /**< open now */
	size_t pending;	    /**< requests that are queued, on a worker or deferred */
	size_t unsent;	    /**< bytes that no socket has taken yet */
	uint64_t accepted;  /**< connections, in all */
	uint64_t rejected;  /**< connections closed for bad input */
	uint64_t refusals;  /**< calls that were told to retry */
};

/** weir_rpc_server_get_stats() for a struct of `stats_size` bytes, as bindings need. */
WEIR_API int weir_rpc_server_get_stats_sized(struct weir_rpc_server *server,
					     struct weir_rpc_server_stats *stats,
					     size_t stats_size);

/** Reads the statistics. It visits every connection. */
static inline int weir_rpc_server_get_stats(struct weir_rpc_server *server,
					    struct weir_rpc_server_stats *stats)
{
	return weir_rpc_server_get_stats_sized(server, stats, sizeof(*stats));
}

/**
 * Stops listening, tells new calls to retry, and waits for those in progress to
 * be answered. Then it closes what is left, and gives up the handle.
 *
 * @retval -ETIMEDOUT some were cut off; running handlers go on until free_context
 * @retval -EDEADLK called from its own handler or an inline one; nothing was done
 */
WEIR_API int weir_rpc_server_destroy(struct weir_rpc_server *server, weir_duration timeout);

/** How a client's calls use its connections. */
enum weir_rpc_mode {
	WEIR_RPC_MULTIPLEXED, /**< any number of calls share one */
	WEIR_RPC_EXCLUSIVE,   /**< each call has one to itself */
};

/** Zero is the default for every field, and a NULL config is all zero. */
struct weir_rpc_client_config {
	enum weir_rpc_mode mode; /**< multiplexed */
	size_t connections;	 /**< made up front, and kept; 1 */
	/** Under load it grows to this; `connections`, and at least 16 if exclusive. */
	size_t max_connections;
	weir_duration idle_timeout; /**< an extra connection goes once this idle; 60 s */
	bool never_spin;	    /**< threads sleep at once, which saves CPU and costs latency */
	/**
	 * A notification that closely follows another is left to the I/O thread, which writes many
	 * together. A stream is far faster, but an exit without a destroy loses the last of it.
	 */
	bool batch_notifications;

	/** For what the server sends. Those not inline run on a worker, in order. Copied. */
	const struct weir_rpc_method *methods;
	size_t method_count; /**< how many there are in `methods` */
	void *context;	     /**< for handlers, and for weir_net_config's callbacks */
	/** Runs after the last handler and callback. It does not run if creation fails. */
	void (*free_context)(void *context);

	size_t max_message; /**< in either direction; 16 MiB */
	size_t max_pending; /**< calls under way, in all; more get -EAGAIN; 65,536 */
	size_t max_unsent;  /**< bytes for one connection, past which calls wait; 16 MiB */
};

/** weir_rpc_client_create() for configs of the given sizes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int
weir_rpc_client_create_sized(struct weir_rpc_client **client, const struct weir_net_config *net,
			     size_t net_size, const struct weir_rpc_client_config *config,
			     size_t config_size);

/** Returns at once; it connects, and reconnects, in the background. The configs are copied. */
WEIR_MUST_CHECK static inline int
weir_rpc_client_create(struct weir_rpc_client **client, const struct weir_net_config *net,
		       const struct weir_rpc_client_config *config)
{
	return weir_rpc_client_create_sized(client, net, sizeof(*net), config, sizeof(*config));
}

/** Its pool, for statistics, events and weir_pool_await_ready(). Do not claim from it or end it. */
WEIR_API struct weir_pool *weir_rpc_client_get_pool(const struct weir_rpc_client *client);

/**
 * Waits for the calls under way, their callbacks and unsent notifications. Then
 * it fails what is left with -ESHUTDOWN, and gives up the handle.
 *
 * @retval -ETIMEDOUT some were cut off; callbacks go on until free_context
 * @retval -EDEADLK called from its own callback or an inline one; nothing was done
 */
WEIR_API int weir_rpc_client_destroy(struct weir_rpc_client *client, weir_duration timeout);

/** A result, in the buffer that it was read into. All zero is empty. It may outlive its client. */
struct weir_rpc_result {
	struct weir_bytes value; /**< one encoded object, or the plain bytes */
	void *private_buffer;	 /**< Weir's own */
};

/** Gives the buffer back, and empties *result. An empty one, or NULL, is fine. */
WEIR_API void weir_rpc_result_free(struct weir_rpc_result *result);

/**
 * Calls a method, and waits. The timeout covers connecting, queueing, writing
 * and the reply. No call is ever sent twice. Free *result, which a failure
 * leaves empty; or pass NULL.
 *
 * @retval WEIR_ENOMETHOD the server has no such method
 * @retval WEIR_EREMOTE the method failed
 * @retval WEIR_ECLOSED the connection was lost, so the method may or may not have run
 * @retval -ETIMEDOUT no reply came in time; the method may run yet
 * @retval -EAGAIN the client or the server is at a limit: it did not run, so retry
 * @retval WEIR_EALLOCATE no connection could be made; see weir_error_cause()
 * @retval -EINVAL the parameters are not exactly one array
 * @retval -EMSGSIZE the call is over max_message
 * @retval -EDEADLK called from an inline handler or callback
 */
WEIR_API WEIR_MUST_CHECK int weir_rpc_call(struct weir_rpc_client *client, const char *method,
					   struct weir_bytes params, weir_duration timeout,
					   struct weir_rpc_result *result);

/** weir_rpc_call() with plain bytes in and out, as WEIR_RPC_BYTES says. */
WEIR_API WEIR_MUST_CHECK int weir_rpc_call_bytes(struct weir_rpc_client *client, const char *method,
						 struct weir_bytes input, weir_duration timeout,
						 struct weir_rpc_result *output);

/**
 * Hears how a call ended: `error` is what weir_rpc_call() would return, or
 * -ECANCELED, and weir_error_message() has the reason. `value` is the result,
 * or the error object that the server sent, or empty. It lasts for this call.
 */
typedef void weir_rpc_callback(void *user, int error, struct weir_bytes value);

/** Zero is the default for every field, and NULL options are all zero. */
struct weir_rpc_call_options {
	/** Runs on a worker, one at a time for each client. Optional with a future. */
	weir_rpc_callback *callback;
	void *user; /**< the callback's first argument */
	/** Of enum weir_rpc_flag. Inline callbacks may run beside other callbacks. */
	unsigned flags;
};

/** weir_rpc_call_async() for options of `options_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_rpc_call_async_sized(struct weir_rpc_client *client,
						       const char *method, struct weir_bytes params,
						       weir_duration timeout,
						       const struct weir_rpc_call_options *options,
						       size_t options_size,
						       struct weir_future **future);

/**
 * Starts a call, and never waits: where weir_rpc_call() would wait for room, it
 * gets -EAGAIN. If this returns 0, the callback runs exactly once; otherwise it
 * never does. Free `future`, which may be NULL if there is a callback.
 */
WEIR_MUST_CHECK static inline int weir_rpc_call_async(struct weir_rpc_client *client,
						      const char *method, struct weir_bytes params,
						      weir_duration timeout,
						      const struct weir_rpc_call_options *options,
						      struct weir_future **future)
{
	return weir_rpc_call_async_sized(client, method, params, timeout, options, sizeof(*options),
					 future);
}

/**
 * Waits as weir_future_wait() does for a future from weir_rpc_call_async().
 * *value is what a callback would get, and lasts until the future is freed.
 */
WEIR_API WEIR_MUST_CHECK int weir_future_get_value(struct weir_future *future,
						   weir_duration timeout, struct weir_bytes *value);

/**
 * Sends a notification. It waits only for a connection and for room to queue,
 * and not at all in an inline handler. It fails as weir_rpc_call() does.
 *
 * It is written before this returns, unless the socket is full, another thread
 * is writing to it, or this is an inline handler; or see `batch_notifications`.
 */
WEIR_API WEIR_MUST_CHECK int weir_rpc_notify(struct weir_rpc_client *client, const char *method,
					     struct weir_bytes params, weir_duration timeout);

WEIR_END_DECLS

#endif

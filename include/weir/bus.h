/**
 * @file
 * Publish and subscribe among the threads of one process, routed by tags. pkg-config: weir-bus.
 *
 * Any thread may make any call, a handler included. In a forked child, every
 * call on an inherited bus that can fail gets WEIR_EFORKED.
 */
#ifndef WEIR_BUS_H
#define WEIR_BUS_H

#include <weir/base.h>

WEIR_BEGIN_DECLS

/** The longest tag, in bytes. */
#define WEIR_BUS_MAX_TAG 255
/** The most tags on one message. */
#define WEIR_BUS_MAX_MESSAGE_TAGS 256
/** The most tags in one subscription. */
#define WEIR_BUS_MAX_SUBSCRIPTION_TAGS 65536
/** The most headers on one message. */
#define WEIR_BUS_MAX_HEADERS 255
/** The most that max_message_size may be. */
#define WEIR_BUS_MAX_MESSAGE_SIZE ((size_t)1 << 30)
/** The most that workers may be. */
#define WEIR_BUS_MAX_WORKERS 1024

/** In C, sets `tags` and `tag_count` in an initialiser: `{WEIR_BUS_TAGS("a", "b"), ...}`. */
#define WEIR_BUS_TAGS(...)                                                                         \
	.tags = (const char *const[]){__VA_ARGS__},                                                \
	.tag_count = sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *)

struct weir_bus;

/** Zero is the default for every field, and a NULL config is all zero. */
struct weir_bus_config {
	const char *name; /**< for messages and metrics, up to 255 bytes; "bus-1" and so on */
	unsigned workers; /**< handlers that may run at once; one for each core, and at least 2 */
	size_t max_message_size; /**< of the body and the headers' text together; 16 MiB */
};

/** Two strings that travel with a message. The bus gives them no meaning. */
struct weir_bus_header {
	const char *name;  /**< may be empty, and may repeat */
	const char *value; /**< may be empty */
};

/** What a publisher gives. All of it is the publisher's again when the call returns. */
struct weir_bus_message {
	const char *const *tags;	       /**< at least one, and none empty */
	size_t tag_count;		       /**< how many there are in `tags` */
	const void *body;		       /**< may be NULL if size is zero */
	size_t size;			       /**< of the body, in bytes */
	const struct weir_bus_header *headers; /**< optional */
	size_t header_count;		       /**< how many there are in `headers` */
};

/** What a handler gets. It is valid during the call, and may be shared with other handlers. */
struct weir_bus_delivery {
	const char *tag;  /**< the first of the publisher's tags that the subscriber has */
	const void *body; /**< never NULL, and aligned as malloc() would */
	size_t size;	  /**< of the body, in bytes */
	const struct weir_bus_header *headers; /**< in the publisher's order */
	size_t header_count;		       /**< how many there are in `headers` */
};

/** What a message does to a full mailbox. */
enum weir_bus_overflow {
	WEIR_BUS_WAIT,	      /**< its publisher waits for room */
	WEIR_BUS_DROP_OLDEST, /**< it pushes out the oldest that is waiting */
	WEIR_BUS_DROP_NEWEST, /**< it does not reach this subscriber */
};

/** What a subscriber gives. Zero is the default for every field but the tags and the handler. */
struct weir_bus_subscription {
	const char *const *tags; /**< at least one, and none empty; they are copied */
	size_t tag_count;	 /**< how many there are in `tags` */
	/** Runs on one of the bus's workers, one call at a time. */
	void (*handler)(void *context, const struct weir_bus_delivery *delivery);
	void *context; /**< first argument of both callbacks */
	/** The last callback. It does not run if weir_bus_subscribe() fails. */
	void (*free_context)(void *context);
	const char *name; /**< for messages and metrics, up to 255 bytes; none */

	size_t capacity;       /**< the mailbox is full with this many messages waiting; 4,096 */
	size_t capacity_bytes; /**< or once they come to this many bytes; 16 MiB */
	enum weir_bus_overflow overflow; /**< WEIR_BUS_WAIT */
	unsigned reserved;		 /**< zero */
};

/** weir_bus_create() for a config of `config_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_bus_create_sized(struct weir_bus **bus,
						   const struct weir_bus_config *config,
						   size_t config_size);

/** Makes a bus. The config is copied. Workers start when there is something to deliver. */
WEIR_MUST_CHECK static inline int weir_bus_create(struct weir_bus **bus,
						  const struct weir_bus_config *config)
{
	return weir_bus_create_sized(bus, config, sizeof(*config));
}

/** The bus's name. It lasts as long as the handle. */
WEIR_API const char *weir_bus_get_name(const struct weir_bus *bus);

/** weir_bus_subscribe() for a subscription of `subscription_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int64_t
weir_bus_subscribe_sized(struct weir_bus *bus, const struct weir_bus_subscription *subscription,
			 size_t subscription_size);

/**
 * Returns a positive id, which this bus never gives out again. Every matching
 * publish that begins after this returns reaches the subscriber.
 *
 * @retval -EINVAL there is no handler or no tag, a tag is empty, or the name is too long
 * @retval -E2BIG there are too many tags
 * @retval -ENAMETOOLONG a tag is too long
 * @retval -ESHUTDOWN the bus is closed
 */
WEIR_MUST_CHECK static inline int64_t
weir_bus_subscribe(struct weir_bus *bus, const struct weir_bus_subscription *subscription)
{
	return weir_bus_subscribe_sized(bus, subscription, sizeof(*subscription));
}

/**
 * Ends a subscription, and discards what waits in its mailbox. After 0, its
 * handler is not running and never will be, and free_context has run. From a
 * callback of this bus it does not wait, and 0 means only that no new call starts.
 *
 * @retval -ETIMEDOUT it is ended, but a call is still running; free_context follows that
 * @retval -ENOENT there is no such subscription, or it was ended before
 */
WEIR_API int weir_bus_unsubscribe(struct weir_bus *bus, int64_t id, weir_duration timeout);

/**
 * Puts the message in the mailbox of each subscriber that has one of its tags,
 * and returns how many those are, leaving out any that dropped it as the newest.
 * A publish that fails has reached nobody.
 *
 * @retval -ETIMEDOUT a mailbox stayed full; the message says whose
 * @retval -EAGAIN a mailbox is full, and the caller is a callback of this bus, which never waits
 * @retval -EINVAL there is no tag, or a tag is empty
 * @retval -E2BIG there are too many tags or headers
 * @retval -ENAMETOOLONG a tag is too long
 * @retval -EMSGSIZE the message is larger than max_message_size
 * @retval -ESHUTDOWN the bus is closed
 */
WEIR_API WEIR_MUST_CHECK int weir_bus_publish(struct weir_bus *bus,
					      const struct weir_bus_message *message,
					      weir_duration timeout);

/** Exact on a quiet bus. On a busy one, each figure is from its own moment. */
struct weir_bus_stats {
	size_t subscribers;  /**< subscriptions that have not ended */
	size_t tags;	     /**< distinct tags among them */
	size_t workers;	     /**< how many handlers may run at once */
	size_t busy_workers; /**< workers serving a mailbox now */
	size_t waiting;	     /**< messages in all the mailboxes */
	uint64_t published;  /**< publishes that succeeded */
	uint64_t unmatched;  /**< those of them that matched no subscriber */
	uint64_t refused;    /**< publishes that failed because a mailbox was full */
	uint64_t delivered;  /**< calls to handlers, counted as they start */
	uint64_t dropped; /**< messages that full mailboxes dropped, by their subscribers' choice */
	uint64_t discarded; /**< messages still in a mailbox when its subscription ended */
};

/** weir_bus_get_stats() for a struct of `stats_size` bytes, as bindings need. */
WEIR_API int weir_bus_get_stats_sized(struct weir_bus *bus, struct weir_bus_stats *stats,
				      size_t stats_size);

/** Reads the statistics. It visits every mailbox. */
static inline int weir_bus_get_stats(struct weir_bus *bus, struct weir_bus_stats *stats)
{
	return weir_bus_get_stats_sized(bus, stats, sizeof(*stats));
}

/** One subscriber's mailbox. A message stops waiting when the call to the handler starts. */
struct weir_bus_mailbox {
	int64_t id;	    /**< from weir_bus_subscribe() */
	const char *name;   /**< from the subscription, or empty */
	size_t capacity;    /**< the most messages that may wait */
	size_t depth;	    /**< messages waiting */
	size_t peak;	    /**< the greatest depth so far */
	uint64_t delivered; /**< calls to the handler */
	uint64_t dropped;   /**< messages dropped because it was full */
};

/**
 * Calls `visit` on this thread for each subscriber, oldest first, and returns
 * how many there were. The list is a snapshot, so `visit` may use the bus.
 */
WEIR_API int weir_bus_list_mailboxes(struct weir_bus *bus,
				     void (*visit)(void *context,
						   const struct weir_bus_mailbox *mailbox),
				     void *context);

/** As weir_pool_render_metrics() in weir/metrics.h, but for buses, with the label `bus`. */
WEIR_API WEIR_MUST_CHECK int weir_bus_render_metrics(struct weir_bus *const *buses, size_t count,
						     char **text);

/**
 * Fails waiting and later publishes and subscriptions, then waits until all
 * that was accepted has been handled. Repeatable; after -ETIMEDOUT, which says
 * how much is left, delivery goes on. From a callback of this bus it does not
 * wait, and returns -EDEADLK.
 */
WEIR_API int weir_bus_close(struct weir_bus *bus, weir_duration timeout);

/**
 * Closes the bus, ends every subscription, and gives up the handle, whatever it
 * returns: so close, join the threads that use the bus, then destroy. After a
 * failure, undelivered messages are discarded; a handler that is still running
 * may go on using the handle, and its free_context follows. NULL is allowed.
 */
WEIR_API int weir_bus_destroy(struct weir_bus *bus, weir_duration timeout);

WEIR_END_DECLS

#endif

/**
 * @file
 * A pooled client for beanstalkd, blocking and asynchronous. pkg-config: weir-beanstalk.
 */
#ifndef WEIR_BEANSTALK_H
#define WEIR_BEANSTALK_H

#include <weir/future.h>
#include <weir/net.h>

WEIR_BEGIN_DECLS

/** The longest name of a tube, in bytes. */
#define WEIR_BEANSTALK_MAX_NAME 200
/** The most tubes that one reserve may watch. */
#define WEIR_BEANSTALK_MAX_TUBES 1024
/** The most that max_job_size may be, as on the server. */
#define WEIR_BEANSTALK_MAX_JOB_SIZE ((size_t)1 << 30)

/** The codes that the client adds to enum weir_error_code. */
enum weir_beanstalk_code {
	WEIR_BEANSTALK_ENOTFOUND = -5100, /**< the server has no such job or tube */
	WEIR_BEANSTALK_ENOJOB = -5101,	  /**< no job became ready while the reserve waited */
	WEIR_BEANSTALK_EDEADLINE = -5102, /**< a job on this connection is about to time out */
	WEIR_BEANSTALK_ETOOBIG = -5103,	  /**< the job is larger than the server accepts */
	WEIR_BEANSTALK_EDRAINING = -5104, /**< the server accepts no new jobs */
	WEIR_BEANSTALK_ESERVER = -5105,	  /**< the server is out of memory, or lacks the command */
	WEIR_BEANSTALK_ETORN = -5106, /**< the server has lost the body of the job in reply.id */
	WEIR_BEANSTALK_ELOST = -5107, /**< the reservation has timed out, or lost its connection */
	WEIR_BEANSTALK_EUNSENT = -5108,	 /**< the connection failed before the command went out */
	WEIR_BEANSTALK_EUNKNOWN = -5109, /**< the command went out, and was not answered */
};

/** What a result says about its command. */
enum weir_beanstalk_outcome {
	WEIR_BEANSTALK_DONE,	/**< the server has carried it out */
	WEIR_BEANSTALK_REFUSED, /**< it was answered with no, or its reservation is lost */
	WEIR_BEANSTALK_UNSENT,	/**< it has had no effect, so it is safe to repeat */
	WEIR_BEANSTALK_UNKNOWN, /**< the server may have carried it out */
};

/** Classifies the result of any command. weir_error_cause() has what lies beneath a failure. */
WEIR_API enum weir_beanstalk_outcome weir_beanstalk_get_outcome(int result);

/** A client, or one connection that is held from a client. Any threads may use it at once. */
struct weir_beanstalk;

/** Zero is the default for every field, and a NULL config is all zero. */
struct weir_beanstalk_config {
	const char *name; /**< of NAME-commands and NAME-reserves; "beanstalk-1" and so on */
	void *context;	  /**< for the callbacks in the weir_net_config */

	size_t size;		  /**< connections for commands that are kept open; 1 */
	size_t max_commands;	  /**< the most connections for commands; 16, or `size` */
	size_t max_reserves;	  /**< the most connections for reserves, jobs and holds; 256 */
	weir_duration burst_idle; /**< a connection beyond `size` goes once this idle; 60 s */
	weir_duration max_age;	  /**< a connection is replaced at about this age; 10 minutes */

	/** A connection is given up when a reply is due and it stays silent for this long; 10 s. */
	weir_duration io_timeout;
	size_t max_job_size; /**< the largest body to send or to receive; 64 MiB */

	size_t pipelines;	  /**< connections that async commands share, up to 1,024; 2 */
	size_t max_pending;	  /**< async commands unfinished on one connection; 1,024 */
	size_t max_pending_bytes; /**< the bytes in their bodies; 4 MiB */
	bool fail_when_full;	  /**< at either limit, give -EAGAIN rather than wait */

	/**
	 * Lets a batched or async put pass puts to other tubes, which saves a round
	 * trip for each change of tube. Each tube's puts keep their order, and none
	 * passes any other command. Ids and callbacks follow the order of sending.
	 */
	bool group_puts;
};

/** weir_beanstalk_create() for configs of the given sizes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_create_sized(struct weir_beanstalk **client,
							 const struct weir_net_config *net,
							 size_t net_size,
							 const struct weir_beanstalk_config *config,
							 size_t config_size);

/**
 * Makes a client, which connects in the background. Both configs are copied.
 * The callbacks in `net` must leave weir_conn_set_user() to the client.
 */
WEIR_MUST_CHECK static inline int weir_beanstalk_create(struct weir_beanstalk **client,
							const struct weir_net_config *net,
							const struct weir_beanstalk_config *config)
{
	return weir_beanstalk_create_sized(client, net, sizeof(*net), config, sizeof(*config));
}

/** A client has two pools, so that waiting reserves cannot starve the puts that they wait for. */
enum weir_beanstalk_pool {
	WEIR_BEANSTALK_COMMANDS, /**< for commands that the server answers at once */
	WEIR_BEANSTALK_RESERVES, /**< for reserves, reserved jobs and held connections */
};

/**
 * One of the client's pools: to read its statistics, listen to it, resize it or
 * expire its connections, until the client is destroyed. NULL for a bad argument.
 */
WEIR_API struct weir_pool *weir_beanstalk_get_pool(struct weir_beanstalk *client,
						   enum weir_beanstalk_pool which);

/**
 * Shuts the client down. It refuses new commands with -ESHUTDOWN, other than those on reserved
 * jobs, and ends waiting reserves at once. Then it waits for commands, callbacks, jobs and held
 * connections to finish. After `timeout` it closes the connections under them, and returns
 * -ETIMEDOUT. Repeatable. From a callback, it does not wait for callbacks.
 */
WEIR_API int weir_beanstalk_shutdown(struct weir_beanstalk *client, weir_duration timeout);

/**
 * Shuts down and gives up the handle, whatever it returns: so shut down, join
 * the threads that use the handle, then destroy. Jobs, held connections, futures
 * and workers stay valid until they are freed.
 */
WEIR_API int weir_beanstalk_destroy(struct weir_beanstalk *client, weir_duration timeout);

/**
 * Takes one connection for a run of commands. *held stands in for the client in
 * any command, and all of them go to one server, in order but for group_puts.
 * It never reconnects: once it has failed, commands get WEIR_BEANSTALK_EUNSENT.
 */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_hold(struct weir_beanstalk *client,
						 weir_duration timeout,
						 struct weir_beanstalk **held);

/**
 * Gives up a handle from weir_beanstalk_hold(); NULL is fine. The connection
 * goes back once its commands and its jobs are finished.
 */
WEIR_API void weir_beanstalk_let_go(struct weir_beanstalk *held);

/**
 * A job that was reserved or peeked at. A reserved one keeps its connection
 * until it is deleted, released, buried or freed. Any threads may use it at once.
 */
struct weir_beanstalk_job {
	uint64_t id;	  /**< unique on its server, until that restarts */
	const char *body; /**< followed by a NUL, and valid until the job is freed */
	size_t size;	  /**< of the body, without the NUL */
};

/**
 * Frees any job, finished or not; NULL is fine. If it is still reserved, its
 * connection is closed once nothing else uses that, which makes it ready again.
 */
WEIR_API void weir_beanstalk_job_free(struct weir_beanstalk_job *job);

/** One line of statistics, or one tube of a list. */
struct weir_beanstalk_field {
	const char *name; /**< such as "current-jobs-ready"; in a list, the tube */
	const char *text; /**< the value, without quotes; in a list, the tube */
};

/** Statistics, or a list of tubes, in the server's order. */
struct weir_beanstalk_report {
	size_t count;				   /**< how many fields there are */
	const struct weir_beanstalk_field *fields; /**< valid until the report is freed */
};

/** The value of the field called `name`, or NULL if there is none. */
WEIR_API const char *weir_beanstalk_report_get_text(const struct weir_beanstalk_report *report,
						    const char *name);

/**
 * Reads the field called `name` as a whole number.
 *
 * @retval -ENOENT there is no such field
 * @retval -EINVAL it is not a whole number that fits
 */
WEIR_API WEIR_MUST_CHECK int
weir_beanstalk_report_get_number(const struct weir_beanstalk_report *report, const char *name,
				 uint64_t *number);

/** Frees a report, with its fields; NULL is fine. */
WEIR_API void weir_beanstalk_report_free(struct weir_beanstalk_report *report);

/** What a command does, with the fields that it reads and those that its reply sets. */
enum weir_beanstalk_verb {
	WEIR_BEANSTALK_PUT = 1,		   /**< tube, body, size, priority, delay, ttr: id */
	WEIR_BEANSTALK_RESERVE,		   /**< tube or tubes, wait: job */
	WEIR_BEANSTALK_RESERVE_JOB,	   /**< id: job */
	WEIR_BEANSTALK_DELETE,		   /**< job, or the id of one that is not reserved */
	WEIR_BEANSTALK_RELEASE,		   /**< job, priority, delay */
	WEIR_BEANSTALK_BURY,		   /**< job, priority */
	WEIR_BEANSTALK_TOUCH,		   /**< job */
	WEIR_BEANSTALK_PEEK,		   /**< id: job */
	WEIR_BEANSTALK_PEEK_READY,	   /**< tube: job */
	WEIR_BEANSTALK_PEEK_DELAYED,	   /**< tube: job */
	WEIR_BEANSTALK_PEEK_BURIED,	   /**< tube: job */
	WEIR_BEANSTALK_KICK,		   /**< tube, count: count */
	WEIR_BEANSTALK_KICK_JOB,	   /**< id */
	WEIR_BEANSTALK_PAUSE_TUBE,	   /**< tube, delay */
	WEIR_BEANSTALK_STATS,		   /**< report */
	WEIR_BEANSTALK_STATS_TUBE,	   /**< tube: report */
	WEIR_BEANSTALK_STATS_JOB,	   /**< job or id: report */
	WEIR_BEANSTALK_LIST_TUBES,	   /**< report */
	WEIR_BEANSTALK_LIST_TUBE_USED,	   /**< report, of a held connection's state */
	WEIR_BEANSTALK_LIST_TUBES_WATCHED, /**< report, of a held connection's state */
};

/**
 * Zero is the default for every field but the verb. The server counts in whole
 * seconds, so durations are rounded up.
 */
struct weir_beanstalk_command {
	enum weir_beanstalk_verb verb;	/**< what to do */
	const char *tube;		/**< "default" */
	const char *const *tubes;	/**< in place of `tube`: several, ended by NULL */
	const void *body;		/**< any bytes */
	size_t size;			/**< of the body */
	struct weir_beanstalk_job *job; /**< a reserved job: the command uses its connection */
	uint64_t id;			/**< in place of `job` */
	uint32_t priority;		/**< lower is more urgent */
	uint32_t count;			/**< the most jobs to kick */
	weir_duration delay;		/**< until the job is ready, or the tube resumes */
	weir_duration ttr;		/**< how long a reservation of the job lasts; 60 s */
	weir_duration wait;		/**< how long the server waits for a job to be ready */
};

/** How a command ended. Its job and report are the receiver's to free; a failure has neither. */
struct weir_beanstalk_reply {
	int result;			      /**< zero, or the code of the failure */
	bool buried;			      /**< a put or release left the job buried */
	uint64_t id;			      /**< of the job that was put, reserved or found */
	uint64_t count;			      /**< how many jobs were kicked */
	struct weir_beanstalk_job *job;	      /**< from a reserve or a peek */
	struct weir_beanstalk_report *report; /**< from statistics or a list */
};

/** Frees the reply's job and report, and sets both to NULL. */
WEIR_API void weir_beanstalk_reply_clear(struct weir_beanstalk_reply *reply);

/**
 * Runs one command, and does its I/O on this thread. `reply` may be NULL.
 * `timeout` must be positive, and covers everything but a reserve's wait.
 *
 * @retval -EINVAL a name or a number is bad
 * @retval -EMSGSIZE the body is larger than max_job_size
 * @retval -ETIMEDOUT the time ran out before the command went out
 * @retval -ESTALE the job was finished before
 * @retval WEIR_EFORKED the client was made before fork()
 */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_call(struct weir_beanstalk *client,
						 const struct weir_beanstalk_command *command,
						 weir_duration timeout,
						 struct weir_beanstalk_reply *reply);

/**
 * Runs any number of commands in order, pipelined, and sets a reply for each.
 * It returns the first failure, with its message. One failure does not stop the
 * rest; but if any command is invalid, none is sent, and the others get -ECANCELED.
 * With group_puts, a put may pass puts to other tubes.
 */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_batch(struct weir_beanstalk *client,
						  const struct weir_beanstalk_command *commands,
						  size_t count, weir_duration timeout,
						  struct weir_beanstalk_reply *replies);

/**
 * Hears how a command ended, on one of Weir's workers, where it may block. On
 * failure, weir_error_message() has the reason. The struct lasts for the call.
 */
typedef void weir_beanstalk_callback(void *user, struct weir_beanstalk_reply *reply);

/**
 * Copies the command, with its body, and starts it. Pass a callback, a future
 * or both. If this returns 0 the command ends exactly once; otherwise it was not
 * started. It waits only when max_pending or max_pending_bytes is reached.
 *
 * One thread's commands are sent in order, and call back in order; but each
 * reserve, job and held connection has an order of its own. The future can be
 * cancelled until the command is sent, and a client's reserve while it waits too.
 * With group_puts, a put may pass puts to other tubes.
 */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_call_async(struct weir_beanstalk *client,
						       const struct weir_beanstalk_command *command,
						       weir_duration timeout,
						       weir_beanstalk_callback *callback,
						       void *user, struct weir_future **future);

/**
 * Waits for a command that was started without a callback, moves its reply out
 * of the future, and returns its result.
 *
 * @retval -EINPROGRESS `timeout` ran out, and the command goes on
 * @retval -EALREADY the reply was taken before
 */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_take_reply(struct weir_future *future,
						       weir_duration timeout,
						       struct weir_beanstalk_reply *reply);

/** weir_beanstalk_call() for a put with the defaults. `id` may be NULL. */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_put(struct weir_beanstalk *client, const char *tube,
						const void *body, size_t size,
						weir_duration timeout, uint64_t *id);

/** weir_beanstalk_call() for a reserve from one tube. On failure *job is NULL. */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_reserve(struct weir_beanstalk *client, const char *tube,
						    weir_duration wait, weir_duration timeout,
						    struct weir_beanstalk_job **job);

/** Finishes a reserved job by deleting it. The job still has to be freed. */
WEIR_API int weir_beanstalk_job_delete(struct weir_beanstalk_job *job, weir_duration timeout);

/** Finishes a reserved job by making it ready again, after `delay`. */
WEIR_API int weir_beanstalk_job_release(struct weir_beanstalk_job *job, uint32_t priority,
					weir_duration delay, weir_duration timeout);

/** Finishes a reserved job by setting it aside until it is kicked. */
WEIR_API int weir_beanstalk_job_bury(struct weir_beanstalk_job *job, uint32_t priority,
				     weir_duration timeout);

/** Starts a reserved job's time to run afresh. */
WEIR_API int weir_beanstalk_job_touch(struct weir_beanstalk_job *job, weir_duration timeout);

/** Runs a handler on jobs, several at a time. */
struct weir_beanstalk_worker;

/** What a handler wants done with its job. Any other result counts as a retry. */
enum weir_beanstalk_verdict {
	WEIR_BEANSTALK_JOB_DONE,  /**< delete it */
	WEIR_BEANSTALK_JOB_RETRY, /**< release it with a delay, or bury it after max_attempts */
	WEIR_BEANSTALK_JOB_BURY,  /**< bury it now */
};

/** Zero is the default for every field but the handler. Several callbacks may run at once. */
struct weir_beanstalk_worker_config {
	/** Returns an enum weir_beanstalk_verdict. It may finish the job, but not free it. */
	int (*handler)(void *context, struct weir_beanstalk_job *job);
	/** Hears each failure to reserve or finish a job; weir_error_message() says why. */
	void (*on_error)(void *context, int error);
	void *context; /**< first argument of both */

	const char *tube;	  /**< "default" */
	const char *const *tubes; /**< in place of `tube`: several, ended by NULL */
	size_t concurrency;	  /**< jobs at a time, up to the client's max_reserves; 1 */

	unsigned max_attempts; /**< a job is buried when it fails for this many times; 5 */
	/** The delay of the first retry, which doubles up to an hour; 1 s. weir_off() for none. */
	weir_duration retry_delay;
	/** How often a running job is touched; 300 ms, which suits the shortest time to run. */
	weir_duration touch_interval;
};

/** weir_beanstalk_worker_start() for a config of `config_size` bytes, as bindings need. */
WEIR_API WEIR_MUST_CHECK int weir_beanstalk_worker_start_sized(
	struct weir_beanstalk_worker **worker, struct weir_beanstalk *client,
	const struct weir_beanstalk_worker_config *config, size_t config_size);

/**
 * Starts a worker, and returns at once. It reconnects for as long as it takes, and runs until
 * it is stopped or the client shuts down. The config and its strings are copied.
 */
WEIR_MUST_CHECK static inline int
weir_beanstalk_worker_start(struct weir_beanstalk_worker **worker, struct weir_beanstalk *client,
			    const struct weir_beanstalk_worker_config *config)
{
	return weir_beanstalk_worker_start_sized(worker, client, config, sizeof(*config));
}

/**
 * Takes no more jobs, and waits for those in hand to be finished. Repeatable:
 * after -ETIMEDOUT they go on. A handler can stop its worker with a timeout of zero.
 */
WEIR_API int weir_beanstalk_worker_stop(struct weir_beanstalk_worker *worker,
					weir_duration timeout);

/**
 * Stops the worker and gives up the handle, whatever it returns. After
 * -ETIMEDOUT, handlers go on.
 */
WEIR_API int weir_beanstalk_worker_destroy(struct weir_beanstalk_worker *worker,
					   weir_duration timeout);

WEIR_END_DECLS

#endif

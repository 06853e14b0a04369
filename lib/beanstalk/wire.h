/*
 * The protocol on one connection: sends a queue of requests, pipelined, and
 * matches the answers to them. It takes no lock, and waits only if asked;
 * whichever thread drives its line has it to itself. Every command in every
 * form passes here.
 */
#ifndef WEIR_BEANSTALK_WIRE_H
#define WEIR_BEANSTALK_WIRE_H

#include "beanstalk/request.h"
#include "beanstalk/session.h"

/* The use, or the watches and ignores, that are on their way. Nothing is sent behind them. */
struct choice {
	size_t unanswered;
	enum answer_word success;
	const struct request *request; /* that it is for, until that ends */
	bool was_refused;
};

struct wire {
	int64_t io_timeout;
	bool groups_puts;
	struct request_queue unsent;
	struct request_queue sent; /* or at least in the output */
	size_t sent_count;
	bool last_may_repeat; /* the last one sent is a reserve that has more of its wait to come */

	/* The rest is about the attached connection. */
	struct weir_conn *conn;
	struct session *session;
	size_t quota; /* how many more commands it may be sent */
	struct choice choice;
	/* The end of the output: a large body, which is sent from where it lies, and its CRLF. */
	const char *body;
	size_t body_size;
	/* Places in the stream. */
	uint64_t output_start;
	uint64_t written;
	uint64_t exposed; /* up to here, bytes may have reached the server */
	int64_t progressed_at;
	/* By a full socket, which under TLS can stop a receive too. */
	bool send_is_blocked;
	bool receive_is_blocked;
	struct parser parser;
};

/* For a wire that is all zero, and a config that has its defaults. */
void weir__wire_init(struct wire *wire, const struct weir_beanstalk_config *config);

/* Fails only for lack of memory. */
int weir__wire_attach(struct wire *wire, struct weir_conn *conn, size_t quota);

/* Forgets the connection, which is fit for more only if no answer was due. */
void weir__wire_detach(struct wire *wire);

/*
 * These take what has arrived, and send what fits. On failure the connection is
 * done for, and the remaining requests are for weir__wire_abort().
 * With a `wait` other than zero, it is a failure that nothing arrives in that time.
 */
int weir__wire_receive(struct wire *wire, weir_duration wait);
int weir__wire_send(struct wire *wire);

/* Whether to wait for the socket to be writable, as well as readable. */
static inline bool weir__wire_wants_to_write(const struct wire *wire)
{
	return wire->send_is_blocked || wire->receive_is_blocked;
}

/* Whether anything has been started on the connection and is not answered. */
static inline bool weir__wire_is_busy(const struct wire *wire)
{
	return wire->sent_count || wire->choice.unanswered;
}

static inline bool weir__wire_is_empty(const struct wire *wire)
{
	return !weir__wire_is_busy(wire) && STAILQ_EMPTY(&wire->unsent);
}

/* Whether the oldest request is a reserve that has begun to wait, in a slice or between two. */
static inline bool weir__wire_is_waiting(const struct wire *wire)
{
	const struct request *oldest = STAILQ_FIRST(wire->sent_count ? &wire->sent : &wire->unsent);

	return oldest && oldest->waiting;
}

/* When the server will have been silent for too long, or WEIR_NEVER. */
int64_t weir__wire_patience(const struct wire *wire);
/* Fails, saying that that time has come. */
int weir__wire_fail_silent(const struct wire *wire);

/* Ends with the failure `cause`, whose message is the thread's, every request on the wire. */
void weir__wire_abort(struct wire *wire, int cause);

/* Ends with `result` a request that has been taken out of `unsent`. */
void weir__wire_end_unsent(struct wire *wire, struct request *request, int result);

#endif

/*
 * Three rules shape the pipeline. It always reads while it writes, as the server
 * stops reading while an answer is unsent. A command waits for the answer to its
 * use or watch, as a put behind a refused use would land in another tube. And a
 * long reserve is asked for a slice at a time, so that a silent server shows.
 */
#include "beanstalk/wire.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "beanstalk/outcome.h"
#include "beanstalk/reply.h"
#include "net/conn.h"

/* The most commands in flight, and so the most whose outcome one failure leaves unknown. */
#define WINDOW 256
/* Output is gathered up to here for one write. */
#define OUTPUT_TARGET 32768
#define LARGEST_COPIED_BODY 8192
#define INPUT_SIZE 8192
/* How far down the queue a change of tube looks for more puts to that tube. */
#define GROUPING_REACH 1024

void weir__wire_init(struct wire *wire, const struct weir_beanstalk_config *config)
{
	wire->io_timeout = config->io_timeout.ns;
	wire->groups_puts = config->group_puts;
	wire->parser.max_job_size = config->max_job_size;
	STAILQ_INIT(&wire->unsent);
	STAILQ_INIT(&wire->sent);
}

int weir__wire_attach(struct wire *wire, struct weir_conn *conn, size_t quota)
{
	wire->session = weir__session_of(conn);
	if (!wire->session)
		return weir__fail_memory("a connection's state");
	wire->conn = conn;
	wire->quota = quota;
	wire->output_start = wire->written = wire->exposed = 0;
	return 0;
}

void weir__wire_detach(struct wire *wire)
{
	if (wire->conn && !weir__wire_is_busy(wire))
		weir_conn_done(wire->conn);
	weir__parser_reset(&wire->parser);
	wire->conn = NULL;
	wire->session = NULL;
	wire->choice = (struct choice){0};
	wire->body_size = 0;
	wire->receive_is_blocked = false;
}

void weir__wire_end_unsent(struct wire *wire, struct request *request, int result)
{
	if (wire->choice.request == request)
		wire->choice.request = NULL;
	weir__request_end(request, result);
}

static struct request *pop_sent(struct wire *wire)
{
	if (--wire->sent_count == 0)
		wire->last_may_repeat = false;
	return weir__request_pop(&wire->sent);
}

/* Sending. */

static uint64_t output_end(const struct wire *wire)
{
	return wire->output_start + wire->session->output_size +
	       (wire->body_size ? wire->body_size + 2 : 0);
}

static int64_t next_slice(const struct wire *wire, const struct request *request)
{
	const int64_t longest = weir__whole_seconds((weir_duration){wire->io_timeout});

	return weir__earlier(request->wait_left, weir__earlier(longest, INT32_MAX));
}

static size_t copied_size(const struct weir_beanstalk_command *command)
{
	return command->size <= LARGEST_COPIED_BODY ? command->size : 0;
}

static void write_request(struct wire *wire, struct request *request,
			  const struct weir_beanstalk_command *command, char *start)
{
	char *end;

	request->waiting = next_slice(wire, request);
	request->wait_left -= request->waiting;
	end = start + weir__command_write(command, request->waiting, start);
	if (weir__command_has(command, SENDS_BODY)) {
		if (command->body && copied_size(command))
			end = mempcpy(end, command->body, command->size);
		wire->body = command->body;
		wire->body_size = command->size - copied_size(command);
		if (!wire->body_size)
			end = stpcpy(end, "\r\n");
	}
	wire->session->output_size += (size_t)(end - start);
	request->end = output_end(wire);
	STAILQ_INSERT_TAIL(&wire->sent, request, link);
	wire->sent_count++;
	wire->last_may_repeat = request->wait_left != 0;
	wire->quota--;
}

/* Writes the first unsent request, or the choice of tubes that it has to wait for. */
static void write_next(struct wire *wire)
{
	struct request *request = STAILQ_FIRST(&wire->unsent);
	const struct weir_beanstalk_command *command =
		request->torn_id ? &(struct weir_beanstalk_command){.verb = WEIR_BEANSTALK_BURY,
								    .id = request->torn_id}
				 : request->command;
	const int lines = weir__session_choose_tubes(wire->session, command);
	char *room = NULL;

	if (lines > 0) {
		wire->choice = (struct choice){
			.unanswered = (size_t)lines,
			.success =
				weir__command_has(command, USES_TUBE) ? WORD_USING : WORD_WATCHING,
			.request = request,
		};
		return;
	}
	weir__request_pop(&wire->unsent);
	if (lines == 0)
		room = weir__session_room(wire->session,
					  COMMAND_LINE_CAPACITY + copied_size(command));
	if (!room)
		weir__request_end(request, weir__fail_memory("a command"));
	else if (request->kind->commit && !request->kind->commit(request))
		weir__request_end(request, -ECANCELED);
	else
		write_request(wire, request, command, room);
}

static bool can_write(const struct wire *wire)
{
	return !STAILQ_EMPTY(&wire->unsent) && wire->quota && wire->sent_count < WINDOW &&
	       !wire->choice.unanswered && !wire->last_may_repeat && !wire->body_size &&
	       wire->session->output_size < OUTPUT_TARGET;
}

static void fill_output(struct wire *wire)
{
	/* Letting half of the window drain makes for few, large writes. */
	if (wire->sent_count > WINDOW / 2)
		return;
	if (!weir__wire_is_busy(wire))
		wire->progressed_at = weir__clock_now();
	while (can_write(wire))
		write_next(wire);
}

static ssize_t send_output(struct wire *wire)
{
	struct iovec parts[] = {
		weir__part(wire->session->output, wire->session->output_size),
		weir__part(wire->body, wire->body_size),
		weir__part("\r\n", 2),
	};
	size_t skip = (size_t)(wire->written - wire->output_start);
	size_t first = 0;

	while (first + 1 < length_of(parts) && skip >= parts[first].iov_len)
		skip -= parts[first++].iov_len;
	parts[first] =
		weir__part((char *)parts[first].iov_base + skip, parts[first].iov_len - skip);
	return weir_conn_try_sendv(wire->conn, parts + first,
				   (wire->body_size ? length_of(parts) : 1) - first);
}

static void note_written(struct wire *wire, size_t size)
{
	/* The kernel takes later commands even from a dead server, so only the oldest counts. */
	if (!wire->sent_count || wire->written < STAILQ_FIRST(&wire->sent)->end)
		wire->progressed_at = weir__clock_now();
	wire->written += size;
	if (wire->exposed < wire->written)
		wire->exposed = wire->written;
	if (wire->written == output_end(wire)) {
		wire->output_start = wire->written;
		wire->session->output_size = 0;
		wire->body_size = 0;
	}
}

static int send_all_that_fits(struct wire *wire)
{
	wire->send_is_blocked = false;
	for (fill_output(wire); wire->written < output_end(wire); fill_output(wire)) {
		const ssize_t size = send_output(wire);

		if (size < 0) {
			if (weir__conn_has_layers(wire->conn))
				wire->exposed = output_end(wire);
			wire->send_is_blocked = size == WEIR_WANT_WRITE;
			return weir__is_want(size) ? 0 : (int)size;
		}
		note_written(wire, (size_t)size);
	}
	return 0;
}

/* Receiving. */

/*
 * Brings forward the puts to the tube in use, past other puts and nothing else.
 * Only a change of tube does it, for the oldest request, so none waits for ever.
 */
static void group_puts(struct wire *wire)
{
	struct request_queue group = STAILQ_HEAD_INITIALIZER(group);
	struct request_queue passed = STAILQ_HEAD_INITIALIZER(passed);

	for (size_t i = 0; i < GROUPING_REACH && !STAILQ_EMPTY(&wire->unsent); i++) {
		struct request *request = STAILQ_FIRST(&wire->unsent);
		const char *tube = weir__command_tube(request->command);
		struct request_queue *place = strcmp(tube, wire->session->used) ? &passed : &group;

		if (request->command->verb != WEIR_BEANSTALK_PUT)
			break;
		weir__request_pop(&wire->unsent);
		STAILQ_INSERT_TAIL(place, request, link);
	}
	STAILQ_CONCAT(&group, &passed);
	STAILQ_CONCAT(&group, &wire->unsent);
	STAILQ_CONCAT(&wire->unsent, &group);
}

static int take_choice_answer(struct wire *wire, const struct answer *answer)
{
	struct choice *choice = &wire->choice;

	if (answer->word != choice->success) {
		const int code = weir__answer_refusal(
			choice->success == WORD_USING ? "use" : "watch", answer->word);

		if (code == -EPROTO)
			return code;
		choice->was_refused = true;
		if (choice->request)
			weir__wire_end_unsent(wire, weir__request_pop(&wire->unsent), code);
	} else if (answer->word == WORD_USING &&
		   strcmp(answer->name, wire->session->asked_to_use) != 0) {
		return weir_fail(-EPROTO, "the server answered use with another tube's name");
	}
	if (--choice->unanswered)
		return 0;
	if (!choice->was_refused)
		weir__session_confirm(wire->session, answer->word);
	if (answer->word == WORD_USING && wire->groups_puts)
		group_puts(wire);
	*choice = (struct choice){0};
	return 0;
}

static int take_answer(struct wire *wire, struct answer *answer)
{
	struct request *request = STAILQ_FIRST(&wire->sent);
	struct weir_beanstalk_reply reply;
	int error;

	if (!request && wire->choice.unanswered)
		return take_choice_answer(wire, answer);
	if (!request || wire->written < request->end) {
		/* After BAD_FORMAT, the part of a body that did go out is run as commands. */
		if (request && wire->exposed < request->end)
			wire->exposed = request->end;
		return weir_fail(-EPROTO, "the server sent %s before it had a whole command",
				 weir__word_text(answer->word));
	}
	if (answer->word == WORD_TIMED_OUT && request->wait_left) {
		pop_sent(wire);
		STAILQ_INSERT_HEAD(&wire->unsent, request, link);
		return 0;
	}
	/* Otherwise it would come back to every reserve, ahead of the jobs behind it. */
	if (answer->word == WORD_RESERVED && answer->is_torn && answer->number &&
	    !request->torn_id && weir__command_has(request->command, RESERVES)) {
		request->torn_id = answer->number;
		request->wait_left = 0;
		pop_sent(wire);
		STAILQ_INSERT_TAIL(&wire->unsent, request, link);
		return 0;
	}
	error = request->torn_id ? weir__burial_interpret(request->torn_id, answer, &reply)
				 : weir__command_interpret(request->command, answer, &reply);
	if (!error)
		request->kind->finish(pop_sent(wire), &reply);
	return error;
}

static int digest(struct wire *wire, const char *data, size_t size)
{
	while (size) {
		const ssize_t taken = weir__parser_feed(&wire->parser, data, size);
		int error;

		if (taken < 0)
			return (int)taken;
		data += taken;
		size -= (size_t)taken;
		if (!wire->parser.is_complete)
			continue;
		error = take_answer(wire, &wire->parser.answer);
		weir__parser_reset(&wire->parser);
		if (error)
			return error;
	}
	/* This would pass for the start of the next command's answer. */
	if (wire->parser.line_length && !weir__wire_is_busy(wire))
		return weir_fail(-EPROTO, "the server sent bytes that answer no command");
	return 0;
}

int weir__wire_receive(struct wire *wire, weir_duration wait)
{
	char input[INPUT_SIZE];
	size_t capacity;
	ssize_t size;

	do {
		char *place = weir__parser_room(&wire->parser, &capacity);
		int error;

		if (capacity < sizeof(input)) {
			place = input;
			capacity = sizeof(input);
		}
		size = wait.ns ? weir_conn_recv(wire->conn, place, capacity, wait)
			       : weir_conn_try_recv(wire->conn, place, capacity);
		wait.ns = 0;
		wire->receive_is_blocked = size == WEIR_WANT_WRITE;
		if (weir__is_want(size))
			return 0;
		if (size <= 0)
			return size ? (int)size : WEIR_ECLOSED;
		wire->progressed_at = weir__clock_now();
		error = digest(wire, place, (size_t)size);
		if (error)
			return error;
	} while (((size_t)size == capacity && weir__wire_is_busy(wire)) ||
		 weir_conn_has_input(wire->conn));
	return 0;
}

int weir__wire_send(struct wire *wire)
{
	const int error = send_all_that_fits(wire);
	struct weir_error_scope scope;

	if (!error)
		return 0;
	/* Answers may have come ahead of the failure, and each is an outcome that is known. */
	weir__error_scope_enter(&scope);
	weir__wire_receive(wire, (weir_duration){0});
	weir__error_scope_leave(&scope, 0);
	return error;
}

/* Failing. */

int64_t weir__wire_patience(const struct wire *wire)
{
	const int64_t wait = wire->sent_count ? STAILQ_FIRST(&wire->sent)->waiting : 0;

	if (!weir__wire_is_busy(wire))
		return WEIR_NEVER;
	return weir__after(weir__after(wire->progressed_at, wait * WEIR_SECOND), wire->io_timeout);
}

int weir__wire_fail_silent(const struct wire *wire)
{
	/* Not -ETIMEDOUT, which is only ever the caller's own timeout. */
	return weir_fail(-EHOSTUNREACH, "%s has been silent for %s with an answer due",
			 weir_conn_get_address(wire->conn), weir__span_text(wire->io_timeout).text);
}

void weir__wire_abort(struct wire *wire, int cause)
{
	char reason[WEIR_MESSAGE_CAPACITY];

	stpcpy(reason, weir_error_message());
	while (wire->sent_count) {
		struct request *request = pop_sent(wire);

		/* The server runs no command until it has the last byte. */
		weir__request_end(request,
				  wire->exposed < request->end
					  ? weir__fail_unsent(request->command, cause, reason)
					  : weir__fail_unknown(request->command, cause, reason));
	}
	while (!STAILQ_EMPTY(&wire->unsent)) {
		struct request *request = weir__request_pop(&wire->unsent);

		weir__request_end(request, weir__fail_unsent(request->command, cause, reason));
	}
}

/* Drives a line on the thread of a blocking call, which waits on the socket itself. */
#include "beanstalk/caller.h"

#include <errno.h>

#include "base/clock.h"
#include "beanstalk/outcome.h"
#include "beanstalk/pump.h"
#include "net/conn.h"
#include "net/socket.h"

static int fail_late(const struct caller *caller)
{
	return weir_fail(-ETIMEDOUT, "timed out after %s",
			 weir__span_text(caller->timeout.ns).text);
}

int weir__caller_start(struct caller *caller, struct line *line,
		       const struct weir_beanstalk_command *first)
{
	bool in_time = true;
	int error;

	pthread_mutex_lock(&line->lock);
	while (!(error = weir__line_admit(line, first)) && line->driver != DRIVER_NONE && in_time)
		in_time = weir__bell_wait_outside(&line->changed, &line->lock, caller->deadline);
	if (!error && line->driver != DRIVER_NONE)
		error = weir__fail_unsent(first, -ETIMEDOUT, "its connection stayed busy");
	if (!error)
		line->driver = DRIVER_CALLER;
	pthread_mutex_unlock(&line->lock);
	caller->line = line;
	return error;
}

void weir__caller_stop(const struct caller *caller)
{
	struct line *line = caller->line;

	weir__wire_detach(&line->wire);
	pthread_mutex_lock(&line->lock);
	line->driver = DRIVER_NONE;
	if (STAILQ_EMPTY(&line->pump.incoming))
		weir__bell_ring(&line->changed);
	else
		weir__pump_start(line);
	weir__line_settle(line);
	pthread_mutex_unlock(&line->lock);
}

int weir__caller_connect(const struct caller *caller)
{
	struct line *line = caller->line;
	struct weir_lease lease;
	int error;

	if (line->lease.object)
		return weir__line_attach(line, SIZE_MAX);
	error = weir_claim(line->handle.client->pools[line->pool],
			   (weir_duration){caller->deadline - weir__clock_now()}, &lease);
	if (error)
		return weir__claim_cause(error);
	pthread_mutex_lock(&line->lock);
	line->lease = lease;
	error = line->ended;
	pthread_mutex_unlock(&line->lock);
	return error ? weir__fail_ended(error) : weir__line_attach(line, SIZE_MAX);
}

/* Receives once the socket is ready for that, or for blocked output; or gives -ETIMEDOUT. */
static int await_socket(struct wire *wire, int64_t until, int64_t now)
{
	struct pollfd polled = {.fd = weir__conn_socket(wire->conn), .events = POLLIN | POLLOUT};
	int ready;

	if (!weir__wire_wants_to_write(wire))
		return weir__wire_receive(wire, (weir_duration){until > now ? until - now : 1});
	ready = weir__poll(&polled, 1, until);
	if (ready <= 0)
		return ready ? ready : -ETIMEDOUT;
	return weir__wire_receive(wire, (weir_duration){0});
}

/* It receives before it judges the time, as an answer that has come is better than none. */
static int advance(struct caller *caller, struct wire *wire)
{
	const bool is_waiting = weir__wire_is_waiting(wire);
	const int64_t patience = weir__wire_patience(wire);
	const int64_t until = is_waiting ? patience : weir__earlier(patience, caller->deadline);
	const int64_t start = weir__clock_now();
	const int error = await_socket(wire, until, start);

	/* The time that the server spends waiting for a job does not count. */
	if (is_waiting)
		caller->deadline = weir__after(caller->deadline, weir__clock_now() - start);
	if (error == -ETIMEDOUT)
		return until == patience ? weir__wire_fail_silent(wire) : fail_late(caller);
	if (error || weir__wire_is_empty(wire))
		return error;
	if (weir__wire_is_waiting(wire) || weir__clock_now() < caller->deadline)
		return weir__wire_send(wire);
	if (weir__wire_is_busy(wire))
		return fail_late(caller);
	weir__wire_abort(wire, fail_late(caller));
	return 0;
}

void weir__caller_drive(struct caller *caller)
{
	struct wire *wire = &caller->line->wire;
	int error;

	if (weir__clock_now() >= caller->deadline) {
		weir__wire_abort(wire, fail_late(caller));
		return;
	}
	error = wire->conn ? 0 : weir__caller_connect(caller);
	if (!error)
		error = weir__wire_send(wire);
	while (!error && !weir__wire_is_empty(wire))
		error = advance(caller, wire);
	if (error)
		weir__line_fail(caller->line, error);
}

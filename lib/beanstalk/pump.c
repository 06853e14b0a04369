/*
 * Drives a line on the loop's thread, from its first async command until none is
 * left. Other threads reach the loop only under the line's lock and while that
 * has a driver, so once no line has a driver, the loop can be stopped.
 */
#include "beanstalk/pump.h"

#include <errno.h>
#include <string.h>
#include <weir/lease.h>

#include "base/clock.h"
#include "beanstalk/outcome.h"
#include "net/conn.h"

/*
 * A shared line gives its connection back after this many commands, so that a
 * steady stream neither starves other claims nor keeps a connection from expiring.
 */
#define QUOTA 4096

/* Deadlines are found by a walk over all requests, so that is done no more often than this. */
#define DEADLINE_GRAIN WEIR_MILLISECOND

static struct weir_loop *loop_of(const struct line *line)
{
	return &line->handle.client->loop;
}

void weir__pump_wake(struct line *line)
{
	const bool has_work = line->driver == DRIVER_LOOP || !STAILQ_EMPTY(&line->pump.incoming);

	if (!has_work || line->pump.is_woken)
		return;
	line->pump.is_woken = true;
	weir__ref_take(&line->ref);
	weir__loop_post(loop_of(line), &line->pump.turn);
}

void weir__pump_start(struct line *line)
{
	line->driver = DRIVER_LOOP;
	weir__ref_take(&line->ref);
	weir__pump_wake(line);
}

void weir__pump_submit(struct line *line, struct timed_request *timed)
{
	struct pump *pump = &line->pump;

	STAILQ_INSERT_TAIL(&pump->incoming, &timed->request, link);
	pump->incoming_deadline = weir__earlier(pump->incoming_deadline, timed->deadline);
	if (line->driver == DRIVER_NONE)
		weir__pump_start(line);
	else
		weir__pump_wake(line);
}

/* Deadlines. */

static void wake_on_time(struct weir_timer *timer)
{
	struct line *line = container_of(timer, struct line, pump.timer);

	pthread_mutex_lock(&line->lock);
	weir__pump_wake(line);
	pthread_mutex_unlock(&line->lock);
}

/* If it is not, its deadline has a say in when to look next. */
static bool is_overdue(struct request *request, int64_t now, int64_t *next)
{
	const int64_t deadline = container_of(request, struct timed_request, request)->deadline;

	if (deadline <= now)
		return true;
	*next = weir__earlier(*next,
			      deadline < now + DEADLINE_GRAIN ? now + DEADLINE_GRAIN : deadline);
	return false;
}

/* Moves the overdue requests from one queue to the other, and returns when to look next. */
static int64_t take_overdue(struct request_queue *queue, struct request_queue *overdue, int64_t now)
{
	struct request_queue unchecked = STAILQ_HEAD_INITIALIZER(unchecked);
	int64_t next = WEIR_NEVER;

	STAILQ_CONCAT(&unchecked, queue);
	while (!STAILQ_EMPTY(&unchecked)) {
		struct request *request = weir__request_pop(&unchecked);
		struct request_queue *place = is_overdue(request, now, &next) ? overdue : queue;

		STAILQ_INSERT_TAIL(place, request, link);
	}
	return next;
}

static void expire_requests(struct line *line, int64_t now)
{
	struct request_queue overdue = STAILQ_HEAD_INITIALIZER(overdue);
	struct wire *wire = &line->wire;
	struct pump *pump = &line->pump;
	struct request *request;

	pump->deadline = take_overdue(&wire->unsent, &overdue, now);
	for (request = STAILQ_FIRST(&wire->sent); request; request = STAILQ_NEXT(request, link)) {
		struct timed_request *timed = container_of(request, struct timed_request, request);

		if (is_overdue(request, now, &pump->deadline))
			timed->give_up(timed);
	}
	while (!STAILQ_EMPTY(&overdue)) {
		request = weir__request_pop(&overdue);
		weir__wire_end_unsent(wire, request,
				      weir__fail_unsent(request->command, -ETIMEDOUT,
							wire->conn ? "its turn did not come in time"
								   : "no connection came in time"));
	}
}

static void set_timer(struct pump *pump, int64_t when)
{
	pump->has_used_timer = true;
	weir__timer_arm(&pump->timer, when);
}

/* While a caller drives, the wire is not the loop's, but the deadlines behind it still are. */
static void expire_incoming(struct line *line)
{
	struct request_queue overdue = STAILQ_HEAD_INITIALIZER(overdue);
	const int64_t now = weir__clock_now();
	struct pump *pump = &line->pump;
	int64_t next;

	pthread_mutex_lock(&line->lock);
	if (now >= pump->incoming_deadline)
		pump->incoming_deadline = take_overdue(&pump->incoming, &overdue, now);
	next = pump->incoming_deadline;
	pthread_mutex_unlock(&line->lock);
	set_timer(pump, next);
	while (!STAILQ_EMPTY(&overdue)) {
		struct request *request = weir__request_pop(&overdue);

		weir__request_end(request, weir__fail_unsent(request->command, -ETIMEDOUT,
							     "its connection stayed busy"));
	}
}

/* The connection. */

static void unwatch(struct line *line)
{
	if (line->pump.interest)
		weir__loop_remove(loop_of(line), &line->pump.watch);
	line->pump.interest = 0;
}

static int watch(struct line *line)
{
	const uint32_t interest =
		weir__wire_wants_to_write(&line->wire) ? EPOLLIN | EPOLLOUT : EPOLLIN;
	struct pump *pump = &line->pump;
	int error = 0;

	if (!pump->interest)
		error = weir__loop_add(loop_of(line), &pump->watch,
				       weir__conn_socket(line->wire.conn), interest);
	else if (interest != pump->interest)
		weir__loop_change(loop_of(line), &pump->watch, interest);
	pump->interest = error ? 0 : interest;
	return error;
}

static void fail(struct line *line, int cause)
{
	unwatch(line);
	weir__line_fail(line, cause);
}

/* On the pool's strand. The line may have lost its driver since it asked. */
static void hear_claim(void *user, int result, struct weir_lease *lease)
{
	struct line *line = user;
	struct pump *pump = &line->pump;

	pthread_mutex_lock(&line->lock);
	weir_future_free(pump->claim);
	pump->claim = NULL;
	if (line->driver != DRIVER_LOOP) {
		weir_release(lease);
	} else if (!result) {
		pump->claimed = *lease;
	} else if (result != -ETIMEDOUT && result != -ECANCELED) {
		pump->claim_failure.cause = weir__claim_cause(result);
		stpcpy(pump->claim_failure.message, weir_error_message());
	}
	weir__pump_wake(line);
	pthread_mutex_unlock(&line->lock);
	weir__ref_drop(&line->ref);
}

/* Spares the usual claim its trip through a worker. */
static bool claim_at_once(struct weir_pool *pool, weir_duration timeout, struct weir_lease *lease)
{
	struct weir_future *future;
	bool has_lease;

	if (weir_claim_future(pool, timeout, NULL, &future))
		return false;
	has_lease = weir_future_is_done(future) && !weir_future_take_lease(future, timeout, lease);
	weir_future_free(future);
	return has_lease;
}

/* Under the lock. Gets the line a lease if it can, or else sees that a claim is under way. */
static int claim(struct line *line, int64_t now)
{
	struct weir_pool *pool = line->handle.client->pools[line->pool];
	struct pump *pump = &line->pump;
	const weir_duration timeout = {pump->deadline - now};
	int error = pump->claim_failure.cause;

	pump->claim_failure.cause = 0;
	if (error)
		return weir_fail(error, "%s", pump->claim_failure.message);
	line->lease = pump->claimed;
	pump->claimed = (struct weir_lease){0};
	if (line->lease.object || pump->claim || claim_at_once(pool, timeout, &line->lease))
		return 0;
	/* The callback needs the lock, so it finds these two set. */
	error = weir_claim_async(pool, timeout, &(struct weir_claim_options){.user = line},
				 hear_claim, &pump->claim);
	if (!error)
		weir__ref_take(&line->ref);
	return error;
}

static int connect_line(struct line *line, int64_t now)
{
	int error;

	pthread_mutex_lock(&line->lock);
	error = line->lease.object ? 0 : claim(line, now);
	pthread_mutex_unlock(&line->lock);
	if (error || !line->lease.object)
		return error;
	return weir__line_attach(line, line->is_shared ? QUOTA : SIZE_MAX);
}

static void disconnect(struct line *line)
{
	unwatch(line);
	weir__wire_detach(&line->wire);
}

/* A turn. */

/* Returns line->ended. */
static int take_incoming(struct line *line)
{
	struct pump *pump = &line->pump;
	int ended;

	pthread_mutex_lock(&line->lock);
	STAILQ_CONCAT(&line->wire.unsent, &pump->incoming);
	pump->deadline = weir__earlier(pump->deadline, pump->incoming_deadline);
	pump->incoming_deadline = WEIR_NEVER;
	ended = line->ended;
	pthread_mutex_unlock(&line->lock);
	return ended;
}

static int advance(struct line *line, bool is_ready, int64_t now)
{
	struct wire *wire = &line->wire;
	const bool is_late = now >= weir__earlier(line->pump.deadline, weir__wire_patience(wire));
	/* Before giving up on an answer, look: it may have come while the loop was busy. */
	int error = wire->conn && (is_ready || is_late)
			    ? weir__wire_receive(wire, (weir_duration){0})
			    : 0;

	if (error)
		return error;
	if (now >= line->pump.deadline)
		expire_requests(line, now);
	if (!wire->conn && !weir__wire_is_empty(wire))
		error = connect_line(line, now);
	if (error || !wire->conn)
		return error;
	error = weir__wire_send(wire);
	if (error || !weir__wire_is_busy(wire))
		return error;
	return now >= weir__wire_patience(wire) ? weir__wire_fail_silent(wire) : watch(line);
}

/* The wire is empty. Stops driving, unless more has come. */
static void rest(struct line *line)
{
	struct pump *pump = &line->pump;
	bool leaves;

	pump->deadline = WEIR_NEVER;
	pthread_mutex_lock(&line->lock);
	leaves = STAILQ_EMPTY(&pump->incoming);
	if (leaves) {
		disconnect(line);
		if (pump->claim)
			weir_future_cancel(pump->claim);
		weir_release(&pump->claimed);
		pump->claim_failure.cause = 0;
		line->driver = DRIVER_NONE;
		weir__bell_ring(&line->changed);
		weir__line_settle(line);
	}
	weir__pump_wake(line);
	pthread_mutex_unlock(&line->lock);
	if (leaves)
		weir__ref_drop(&line->ref);
}

static void yield_connection(struct line *line)
{
	disconnect(line);
	pthread_mutex_lock(&line->lock);
	weir__line_release(line, !line->ended);
	weir__pump_wake(line);
	pthread_mutex_unlock(&line->lock);
}

static void serve(struct line *line, bool is_ready)
{
	struct wire *wire = &line->wire;
	const int ended = take_incoming(line);
	const int64_t now = weir__clock_now();
	const int error = ended ? weir__fail_ended(ended) : advance(line, is_ready, now);

	if (error)
		fail(line, error);
	if (wire->conn && !wire->quota && !weir__wire_is_busy(wire))
		yield_connection(line);
	if (weir__wire_is_empty(wire))
		rest(line);
	else
		set_timer(&line->pump,
			  weir__earlier(line->pump.deadline, weir__wire_patience(wire)));
}

static void serve_socket(struct weir_loop_watch *ready, uint32_t events)
{
	struct line *line = container_of(ready, struct line, pump.watch);

	serve(line, events != EPOLLOUT || line->wire.receive_is_blocked);
}

static void take_turn(struct weir_task *turn)
{
	struct line *line = container_of(turn, struct line, pump.turn);
	enum driver driver;

	pthread_mutex_lock(&line->lock);
	line->pump.is_woken = false;
	driver = line->driver;
	pthread_mutex_unlock(&line->lock);
	if (driver == DRIVER_LOOP)
		serve(line, false);
	else if (driver == DRIVER_CALLER)
		expire_incoming(line);
	weir__ref_drop(&line->ref);
}

void weir__pump_init(struct line *line)
{
	struct pump *pump = &line->pump;

	STAILQ_INIT(&pump->incoming);
	pump->incoming_deadline = WEIR_NEVER;
	pump->deadline = WEIR_NEVER;
	pump->turn.run = take_turn;
	pump->timer.fire = wake_on_time;
	pump->watch.on_ready = serve_socket;
}

void weir__pump_finish(struct line *line)
{
	if (line->pump.has_used_timer)
		weir__timer_cancel(&line->pump.timer);
}

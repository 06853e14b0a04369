/*
 * One connect, across every address. Candidates start in order, each as soon as
 * the one before has failed or stayed silent for failover_delay, and the first
 * to connect is greeted. If its greeting fails, the race goes on.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "net/dialer.h"
#include "net/socket.h"

#define DEFAULT_FAILOVER_DELAY (250 * WEIR_MILLISECOND)
#define LANES 8
/* A Unix listener whose backlog is full gives nothing to poll for. */
#define BACKLOG_RETRY (5 * WEIR_MILLISECOND)

/* A connect in progress, unless attempt.conn is NULL. */
struct lane {
	struct weir_stoppable attempt;
	const struct weir_address *address;
	struct sockaddr_storage peer;
	bool must_retry;
};

struct race {
	struct weir_dialer *dialer;
	const struct weir_address_list *list;
	size_t rotation;
	int64_t deadline;
	int64_t next_start;

	size_t addresses_begun;
	const struct weir_address *address; /* the latest of them, which resolved to `peers` */
	struct sockaddr_storage peers[WEIR_MAX_ADDRESSES];
	size_t peer_count;
	size_t peers_begun;

	struct lane lanes[LANES]; /* a ring: the next to be used is the oldest */
	size_t next_lane;
	size_t running;

	struct weir_error failures; /* the first cause, and as many reasons as fit */
};

/* Adds this thread's latest failure to the race's. */
static void note_failure(struct race *race, const struct weir_address *address,
			 const struct sockaddr_storage *peer, int code)
{
	char *message = race->failures.message;
	const size_t length = strlen(message);
	struct weir_address numeric;
	const bool is_named = peer && !weir__host_is_ip(address->host) &&
			      weir__sockaddr_to_address(peer, &numeric);

	if (!race->failures.cause)
		race->failures.cause = code;
	if (snprintf(message + length, WEIR_MESSAGE_CAPACITY - length, "%s%s%s%s: %s",
		     length ? "; " : "", weir__address_text(address).text, is_named ? " at " : "",
		     is_named ? numeric.host : "", weir_error_message()) < 0)
		message[length] = '\0';
}

static struct weir_conn *vacate(struct race *race, struct lane *lane)
{
	struct weir_conn *conn = lane->attempt.conn;

	weir__stopper_remove(&lane->attempt);
	race->running--;
	return conn;
}

static void fail_lane(struct race *race, struct lane *lane, int code)
{
	note_failure(race, lane->address, &lane->peer, code);
	weir__conn_close(vacate(race, lane));
	race->next_start = 0;
}

static void time_out(struct race *race, struct lane *lane)
{
	fail_lane(race, lane, weir_fail(-ETIMEDOUT, "timed out with no answer"));
}

/* A name that is not resolved yet counts as one. */
static size_t candidates_left(const struct race *race)
{
	return race->list->count - race->addresses_begun + race->peer_count - race->peers_begun;
}

static void connect_lane(struct race *race, struct lane *lane)
{
	const int failed = connect(lane->attempt.conn->raw.fd, (const struct sockaddr *)&lane->peer,
				   weir__sockaddr_length(&lane->peer));

	lane->must_retry = failed && errno == EAGAIN && lane->peer.ss_family == AF_UNIX;
	if (failed && !lane->must_retry && errno != EINPROGRESS)
		fail_lane(race, lane, weir__fail_errno(errno, NULL));
}

static void resolve_next(struct race *race)
{
	const struct weir_resolver resolver = {race->dialer->config.resolve, race->dialer->context};
	const int64_t start = weir__clock_now();
	int count;

	race->address =
		&race->list->items[(race->rotation + race->addresses_begun++) % race->list->count];
	count = weir__resolve(race->address, &resolver, race->peers, length_of(race->peers));
	race->peers_begun = 0;
	race->peer_count = count > 0 ? (size_t)count : 0;
	if (count < 0)
		note_failure(race, race->address, NULL, count);
	/* A resolver keeps its own time, and a slow one must not cost the addresses theirs. */
	race->deadline = weir__after(race->deadline, weir__clock_now() - start);
}

/* Early enough that every known candidate gets its turn before the deadline. */
static void schedule_next_start(struct race *race)
{
	const int64_t delay =
		weir__setting(race->dialer->config.failover_delay, DEFAULT_FAILOVER_DELAY);
	const int64_t now = weir__clock_now();
	const int64_t share = (race->deadline - now) / (int64_t)(candidates_left(race) + 1);

	race->next_start = weir__after(now, weir__earlier(delay, share));
}

static struct lane *take_lane(struct race *race)
{
	struct lane *lane;

	do
		lane = &race->lanes[race->next_lane++ % LANES];
	while (lane->attempt.conn && race->running < LANES);
	if (lane->attempt.conn)
		time_out(race, lane);
	return lane;
}

static void start_lane(struct race *race, struct lane *lane)
{
	struct weir_conn *conn;
	const int error =
		weir__dialer_open(race->dialer, lane->address, lane->peer.ss_family, &conn);

	if (error) {
		note_failure(race, lane->address, &lane->peer, error);
		return;
	}
	weir__stopper_add(&race->dialer->stopper, &lane->attempt, conn);
	race->running++;
	schedule_next_start(race);
	connect_lane(race, lane);
}

static void start_next_peer(struct race *race)
{
	const size_t first = race->rotation / race->list->count;
	struct lane *lane = take_lane(race);

	lane->address = race->address;
	lane->peer = race->peers[(first + race->peers_begun++) % race->peer_count];
	start_lane(race, lane);
}

/* TCP can connect to itself, when it dials a local port on which nothing listens. */
static bool met_itself(int fd, const struct sockaddr_storage *peer)
{
	struct sockaddr_storage own = {0};
	socklen_t length = sizeof(own);

	return peer->ss_family != AF_UNIX &&
	       getsockname(fd, (struct sockaddr *)&own, &length) == 0 &&
	       memcmp(&own, peer, length) == 0;
}

static int check_connected(const struct lane *lane)
{
	const int fd = lane->attempt.conn->raw.fd;
	int number = 0;
	socklen_t length = sizeof(number);

	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &length) != 0)
		number = errno;
	if (!number && met_itself(fd, &lane->peer))
		number = ECONNREFUSED;
	return number ? weir__fail_errno(number, NULL) : 0;
}

/* A peer that accepts and then stays mute leaves half of the time to the others. */
static int64_t greeting_deadline(const struct race *race)
{
	const int64_t now = weir__clock_now();

	if (race->running == 1 && !candidates_left(race))
		return race->deadline;
	return weir__after(now, (race->deadline - now) / 2);
}

static struct weir_conn *finish_lane(struct race *race, struct lane *lane)
{
	int error = check_connected(lane);

	if (!error)
		error = weir__dialer_greet(race->dialer, lane->address, lane->attempt.conn,
					   greeting_deadline(race));
	if (!error)
		return vacate(race, lane);
	if (lane->attempt.conn->must_redial) {
		weir__conn_close(vacate(race, lane));
		start_lane(race, lane);
	} else {
		fail_lane(race, lane, error);
	}
	return NULL;
}

/* Waits until a lane has news or a candidate is due. Returns the winner, if there is one. */
static struct weir_conn *advance(struct race *race)
{
	int64_t until = candidates_left(race) ? race->next_start : race->deadline;
	struct pollfd polled[LANES];
	struct lane *lanes[LANES];
	size_t count = 0;
	int ready;

	for (size_t i = 0; i < LANES; i++) {
		struct lane *lane = &race->lanes[(race->next_lane + i) % LANES];

		if (lane->attempt.conn && lane->must_retry)
			connect_lane(race, lane);
		if (!lane->attempt.conn)
			continue;
		if (lane->must_retry)
			until = weir__earlier(until, weir__clock_now() + BACKLOG_RETRY);
		polled[count] =
			(struct pollfd){.fd = lane->must_retry ? -1 : lane->attempt.conn->raw.fd,
					.events = POLLOUT};
		lanes[count++] = lane;
	}
	ready = count ? weir__poll(polled, count, until) : 0;
	for (size_t i = 0; i < count; i++) {
		if (ready < 0)
			fail_lane(race, lanes[i], ready);
		else if (polled[i].revents)
			return finish_lane(race, lanes[i]);
	}
	return NULL;
}

static bool is_stopped(const struct race *race)
{
	return weir__stopper_has_stopped(&race->dialer->stopper);
}

static struct weir_conn *run(struct race *race)
{
	struct weir_conn *winner = NULL;

	/* Stopping is tested after each connect(), since a shutdown(2) before it has no effect. */
	while (!winner && !is_stopped(race) && (race->running || candidates_left(race))) {
		const int64_t now = weir__clock_now();

		if (!candidates_left(race) || (race->running && now < race->next_start)) {
			winner = advance(race);
			if (now >= race->deadline)
				break;
		} else if (race->peers_begun < race->peer_count) {
			start_next_peer(race);
		} else {
			resolve_next(race);
		}
	}
	return winner;
}

static int dial_list(struct weir_dialer *dialer, const struct weir_address_list *list,
		     struct weir_conn **conn)
{
	struct race race = {
		.dialer = dialer,
		.list = list,
		.deadline = weir__after(weir__clock_now(), dialer->connect_timeout),
	};

	if (dialer->config.rotate)
		race.rotation =
			atomic_fetch_add_explicit(&dialer->rotation, 1, memory_order_relaxed);
	*conn = run(&race);
	for (size_t i = 0; i < LANES; i++) {
		if (race.lanes[i].attempt.conn && *conn)
			weir__conn_close(vacate(&race, &race.lanes[i]));
		else if (race.lanes[i].attempt.conn)
			time_out(&race, &race.lanes[i]);
	}
	if (*conn)
		return 0;
	if (is_stopped(&race))
		return weir_fail(-ESHUTDOWN, "the pool was shut down while it was connecting");
	return weir_fail(race.failures.cause, "cannot connect to %s", race.failures.message);
}

int weir__dial(struct weir_dialer *dialer, struct weir_conn **conn)
{
	struct weir_address_list *chosen = NULL;
	int error;

	if (dialer->addresses)
		return dial_list(dialer, dialer->addresses, conn);
	error = weir__dialer_choose(dialer, &chosen);
	if (chosen)
		error = dial_list(dialer, chosen, conn);
	free(chosen);
	return error;
}

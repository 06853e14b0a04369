/* Finds each call a link, and grows and shrinks a multiplexed client's set of them. */
#include <errno.h>
#include <stdlib.h>
#include <weir/lease.h>

#include "base/clock.h"
#include "base/error.h"
#include "rpc/client.h"

/* With this many calls under way on every link, another is worth having. */
#define FULL_LOAD 32
/* A claim is renewed for as long as calls wait, so this only ends one that nobody needs. */
#define CLAIM_TIMEOUT weir_seconds(1)
#define LONGEST_THINNING_INTERVAL WEIR_SECOND

static void on_claim(void *user, int result, struct weir_lease *lease);

/* Everything from here to thin_out() runs under the client's lock. */

static struct weir_call *unqueue(struct weir_call *call)
{
	struct weir_rpc_client *client = call->client;

	TAILQ_REMOVE(&client->backlog, call, in_backlog);
	client->backlog_bytes -= call->queued_size;
	free(call->queued);
	call->queued = NULL;
	return call;
}

/* With this thread's failure. A call that came after the claim began has yet to be tried. */
static void fail_backlog(struct weir_rpc_client *client, int error, uint64_t claims_before)
{
	struct weir_call *call;

	while ((call = TAILQ_FIRST(&client->backlog)) && call->claims_before < claims_before)
		weir__call_fail(unqueue(call), error);
}

static void claim_another(struct weir_rpc_client *client)
{
	const struct weir_claim_options options = {.user = client};
	struct weir_error_scope scope;
	int error;

	if (client->is_claiming || client->is_closed)
		return;
	weir__error_scope_enter(&scope);
	error = weir_claim_async(client->pool, CLAIM_TIMEOUT, &options, on_claim, NULL);
	if (error)
		fail_backlog(client, error, UINT64_MAX);
	weir__error_scope_leave(&scope, 0);
	client->is_claiming = !error;
	client->claims++;
}

static int enqueue(struct weir_call *call, const struct weir_outgoing *message)
{
	struct weir_rpc_client *client = call->client;

	if (client->is_closed)
		return weir_fail(-ESHUTDOWN, "the client was destroyed");
	if (!call->is_blocking && client->backlog_bytes >= client->endpoint.limits.max_unsent)
		return weir_fail(-EAGAIN, "%zu bytes are waiting for a connection: retry later",
				 client->backlog_bytes);
	call->queued = weir__outgoing_copy(message);
	if (!call->queued)
		return weir__fail_memory("a call");
	call->queued_size = message->size;
	client->backlog_bytes += message->size;
	call->claims_before = client->claims;
	weir__ref_take(&call->future.ref);
	TAILQ_INSERT_TAIL(&client->backlog, call, in_backlog);
	claim_another(client);
	return 0;
}

/* Sends the first call of the backlog. False if the link is lost, and the call stays. */
static bool send_queued(struct weir_rpc_client *client, struct weir_link *link)
{
	struct weir_call *call = TAILQ_FIRST(&client->backlog);
	/* A notification ends here, and its sender may then exit. */
	const unsigned later = call->queued->kind == WEIR_REQUEST ? SEND_LATER : 0;
	const int error = weir__link_send(link, call, call->queued, SEND_ALWAYS | later);

	if (error == WEIR_ECLOSED)
		return false;
	unqueue(call);
	if (error) {
		weir__call_fail(call, error);
	} else {
		/* It has a link to read now. Any other would take the ring for its end. */
		if (call->is_blocking)
			weir__bell_ring(&call->future.bell);
		weir__ref_drop(&call->future.ref);
	}
	return true;
}

/* Only calls that cannot wait are queued in exclusive mode. The first gets the lease. */
static void hand_over(struct weir_rpc_client *client, struct weir_lease *lease)
{
	struct weir_call *call = TAILQ_FIRST(&client->backlog);
	struct weir_link *link = lease->object;

	if (!call)
		return;
	call->lease = *lease;
	weir__ref_take(&link->channel.ref);
	if (send_queued(client, link))
		*lease = (struct weir_lease){0};
	else
		call->lease = (struct weir_lease){0};
	weir__ref_drop(&link->channel.ref);
}

static void start_using(struct weir_rpc_client *client, struct weir_lease *lease)
{
	struct weir_link *link = lease->object;

	/* If it closes after this look, weir__route_forget() will find it. */
	if (client->is_closed || !weir__link_is_usable(link))
		return;
	link->lease = *lease;
	link->was_used = true;
	*lease = (struct weir_lease){0};
	TAILQ_INSERT_TAIL(&client->links, link, place);
	if (++client->link_count > 1)
		weir__timer_arm(&client->thinning, weir__clock_now() + client->thinning_interval);
	while (!TAILQ_EMPTY(&client->backlog) && send_queued(client, link))
		;
}

static struct weir_lease stop_using(struct weir_rpc_client *client, struct weir_link *link)
{
	const struct weir_lease lease = link->lease;

	link->lease = (struct weir_lease){0};
	TAILQ_REMOVE(&client->links, link, place);
	client->link_count--;
	return lease;
}

static size_t load_of(const struct weir_link *link)
{
	return weir__channel_is_congested(&link->channel) ? SIZE_MAX
							  : weir__count(&link->channel.awaited);
}

/* The first that is not full, so that later ones fall idle as the load does. */
static struct weir_link *choose_link(struct weir_rpc_client *client)
{
	struct weir_link *link, *best = NULL;

	TAILQ_FOREACH(link, &client->links, place) {
		if (!weir__link_is_usable(link))
			continue;
		if (load_of(link) < FULL_LOAD)
			return link;
		if (!best || load_of(link) < load_of(best))
			best = link;
	}
	if (best && client->link_count < client->max_connections)
		claim_another(client);
	return best;
}

/* Gives idle links back to the pool, which closes those that stay so. The first is kept. */
static void thin_out(struct weir_timer *timer)
{
	struct weir_rpc_client *client = container_of(timer, struct weir_rpc_client, thinning);
	struct weir_link *link, *next;

	pthread_mutex_lock(&client->lock);
	link = TAILQ_FIRST(&client->links);
	for (link = link ? TAILQ_NEXT(link, place) : NULL; link; link = next) {
		const bool is_idle = !link->was_used && !load_of(link);

		next = TAILQ_NEXT(link, place);
		link->was_used = false;
		if (is_idle) {
			struct weir_lease lease = stop_using(client, link);

			weir_release(&lease);
		}
	}
	if (client->link_count > 1 && !client->is_closed)
		weir__timer_arm(timer, weir__clock_now() + client->thinning_interval);
	pthread_mutex_unlock(&client->lock);
}

/* The pool keeps the client's memory until its last callback has run. */
static void on_claim(void *user, int result, struct weir_lease *lease)
{
	struct weir_rpc_client *client = user;

	pthread_mutex_lock(&client->lock);
	client->is_claiming = false;
	if (!result && client->is_exclusive)
		hand_over(client, lease);
	else if (!result)
		start_using(client, lease);
	else if (result != -ETIMEDOUT)
		fail_backlog(client, result, client->claims);
	if (!result)
		weir_release(lease);
	if (!TAILQ_EMPTY(&client->backlog))
		claim_another(client);
	pthread_mutex_unlock(&client->lock);
}

static bool await_room(struct weir_link *link, int64_t deadline)
{
	const uint32_t heard = weir__bell_listen(&link->channel.has_room);

	return !weir__channel_is_congested(&link->channel) ||
	       weir__bell_wait(&link->channel.has_room, heard, deadline);
}

/* WEIR_ECLOSED means that nothing was written, so another link may be tried. */
static int send_when_room(struct weir_link *link, struct weir_call *call,
			  struct weir_outgoing *message)
{
	int error;

	while ((error = weir__link_send(link, call, message, 0)) == -EAGAIN && call->is_blocking &&
	       call->timeout.ns > 0)
		if (!await_room(link, call->deadline))
			return weir_fail(-ETIMEDOUT, "%s was not sent within %s: %s is not reading",
					 call->method, weir__span_text(call->timeout.ns).text,
					 link->channel.address);
	return error;
}

static int route_shared(struct weir_call *call, struct weir_outgoing *message)
{
	struct weir_rpc_client *client = call->client;
	struct weir_link *link;
	int error = 0;

	pthread_mutex_lock(&client->lock);
	link = choose_link(client);
	if (link) {
		link->was_used = true;
		weir__ref_take(&link->channel.ref);
	} else {
		error = enqueue(call, message);
	}
	pthread_mutex_unlock(&client->lock);
	if (!link)
		return error;
	if (weir__count(&link->channel.awaited) || weir__rpc_thread.reading == &link->channel ||
	    weir__link_probe(link))
		error = send_when_room(link, call, message);
	else
		error = WEIR_ECLOSED;
	weir__ref_drop(&link->channel.ref);
	return error;
}

/* Takes an idle link, unless earlier calls are waiting for one; otherwise joins them. */
static int claim_or_enqueue(struct weir_call *call, struct weir_outgoing *message,
			    struct weir_lease *lease)
{
	struct weir_rpc_client *client = call->client;
	struct weir_error_scope scope;
	int error = -EAGAIN;

	pthread_mutex_lock(&client->lock);
	weir__error_scope_enter(&scope);
	if (TAILQ_EMPTY(&client->backlog))
		error = weir_claim(client->pool, (weir_duration){0}, lease);
	weir__error_scope_leave(&scope, 0);
	if (error)
		error = enqueue(call, message);
	pthread_mutex_unlock(&client->lock);
	return error;
}

static int route_alone(struct weir_call *call, struct weir_outgoing *message)
{
	struct weir_lease lease = {0};
	struct weir_link *link;
	int error;

	if (call->is_blocking)
		error = weir_claim(call->client->pool,
				   (weir_duration){call->deadline - weir__clock_now()}, &lease);
	else
		error = claim_or_enqueue(call, message, &lease);
	link = lease.object;
	if (!link)
		return error;
	/* The reply may end the lease before the send has returned. */
	weir__ref_take(&link->channel.ref);
	call->lease = lease;
	error = send_when_room(link, call, message);
	if (error)
		weir_release(&call->lease);
	weir__ref_drop(&link->channel.ref);
	return error;
}

int weir__route(struct weir_call *call, struct weir_outgoing *message)
{
	int error;

	/* Each failure dooms a link, so this does not try the same one again. */
	do
		error = call->client->is_exclusive ? route_alone(call, message)
						   : route_shared(call, message);
	while (error == WEIR_ECLOSED);
	return error;
}

bool weir__route_quickly(struct weir_rpc_client *client, struct weir_outgoing *message)
{
	struct weir_link *link;
	bool is_queued;

	if (message->kind != WEIR_NOTIFICATION || !client->batches_notifications ||
	    message->size > WEIR_BUFFER_SIZE)
		return false;
	/* The lock stands in for a share of work: a stop takes it before it closes the links. */
	pthread_mutex_lock(&client->lock);
	link = weir__endpoint_is_stopping(&client->endpoint) ? NULL : choose_link(client);
	is_queued = link && weir__link_joins_burst(link, message);
	if (is_queued)
		link->was_used = true;
	pthread_mutex_unlock(&client->lock);
	return is_queued;
}

void weir__route_withdraw(struct weir_call *call)
{
	struct weir_rpc_client *client = call->client;
	struct weir_link *link;
	bool was_queued;

	pthread_mutex_lock(&client->lock);
	was_queued = call->queued != NULL;
	if (was_queued)
		unqueue(call);
	link = atomic_load_explicit(&call->link, memory_order_relaxed);
	pthread_mutex_unlock(&client->lock);
	if (was_queued || (link && weir__link_withdraw(link, call)))
		weir__call_fail(call, -ECANCELED);
}

void weir__route_forget(struct weir_rpc_client *client, struct weir_link *link)
{
	struct weir_lease lease = {0};

	pthread_mutex_lock(&client->lock);
	if (link->lease.object)
		lease = stop_using(client, link);
	pthread_mutex_unlock(&client->lock);
	weir_discard(&lease);
}

void weir__route_close(struct weir_rpc_client *client)
{
	pthread_mutex_lock(&client->lock);
	client->is_closed = true;
	fail_backlog(client, weir_fail(-ESHUTDOWN, "the client was destroyed"), UINT64_MAX);
	pthread_mutex_unlock(&client->lock);
	weir__timer_cancel(&client->thinning);
}

void weir__route_init(struct weir_rpc_client *client, int64_t idle_timeout)
{
	pthread_mutex_init(&client->lock, NULL);
	TAILQ_INIT(&client->links);
	TAILQ_INIT(&client->backlog);
	client->thinning.fire = thin_out;
	client->thinning_interval = weir__earlier(idle_timeout, LONGEST_THINNING_INTERVAL);
}
